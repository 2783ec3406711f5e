"""The EdgeConv encoder E of the paper."""

from collections.abc import Callable, Sequence
from itertools import pairwise
from typing import Any

import torch
from torch import Tensor, nn

from gsir.nn.base import Backbone, Summary
from gsir.nn.norm import SummedNorm
from gsir.nn.pooling import pool
from gsir.ops import edge_conv, edge_max, knn, scale_relu, scale_relu_pool
from gsir.ops.backend import fused_kernels


class EdgeConv(nn.Module):
    """Eq. 6 with batch norm: max_j ReLU(norm(θ(x_j − x_i) + φx_i)), with no tensor of edges.

    An edge is A_j + B_i, where A = θx and B = (φ − θ)x. The norm and ReLU are monotone in each
    channel, so the maximum is taken before them, on channels flipped to make them rise.
    """

    def __init__(self, in_channels: int, out_channels: int) -> None:
        super().__init__()
        self.linear = nn.Linear(2 * in_channels, out_channels, bias=False)
        self.norm = SummedNorm(out_channels)

    def forward(self, x: Tensor, neighbours: Tensor) -> Tensor:
        """(B, N, in) and (B, N, k) → (B, N, out)."""
        if not self.norm.training:
            return self.folded(x, neighbours)[0]
        return scale_relu(*self.peak(x, neighbours))

    def peak(self, x: Tensor, neighbours: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        """Return the maximum over edges, and the scale and shift that the norm gives it."""
        signs = self.norm.signs()
        weight = self._for_a_and_b(signs)
        pivot = (weight * x[0, 0]).detach().sum(1).view(2, -1).sum(0)
        peak, sums = edge_max(x, weight, neighbours, pivot)
        sums = torch.stack([sums[0] * signs, sums[1]])
        scale, shift = self.norm.scale_and_shift(pivot * signs, sums, neighbours.numel())
        return peak, scale * signs, shift

    def folded(
        self, x: Tensor, neighbours: Tensor, pooled_only: bool = False
    ) -> tuple[Tensor, Tensor]:
        """As `forward` in evaluation, whose fixed norm joins the weights. See `edge_conv`."""
        scale, shift = self.norm.scale_and_shift(torch.zeros_like(self.norm.bias), None, 0)
        return edge_conv(x, self._for_a_and_b(scale), neighbours, shift, pooled_only)

    def _for_a_and_b(self, scale: Tensor) -> Tensor:
        theta, phi = (self.linear.weight * scale[:, None]).chunk(2, dim=1)
        return torch.cat([theta, phi - theta])


class Encoder(Backbone):
    """Stacked EdgeConvs with their outputs joined: (B, N, 3) → (B, N, sum(widths)).

    With `dynamic`, each layer finds neighbours among its own inputs; otherwise all layers share
    the graph on the coordinates. `summary` and `describe` pool without joining the outputs, so
    what must hold for all three belongs in `_run`.
    """

    def __init__(
        self, widths: Sequence[int] = (32, 32, 64, 128, 256), k: int = 20, dynamic: bool = True
    ) -> None:
        super().__init__()
        self.widths, self.k, self.dynamic = tuple(widths), k, dynamic
        self.channels = sum(widths)
        self.layers = nn.ModuleList(EdgeConv(*pair) for pair in pairwise((3, *widths)))

    def settings(self) -> dict[str, Any]:
        return {"widths": list(self.widths), "k": self.k, "dynamic": self.dynamic}

    def forward(
        self, points: Tensor, up: Tensor | None = None, *, k: Tensor | None = None
    ) -> Tensor:
        [outputs] = self._run(lambda layer, *inputs: (layer(*inputs),), points, k)
        return torch.cat(outputs, dim=2)

    def summary(self, points: Tensor, up: Tensor | None, counts: Tensor, rows: int) -> Summary:
        if not (self.training and fused_kernels(points.detach())):
            return super().summary(points, up, counts, rows)
        outputs, taken, pooled = self._run(
            lambda layer, x, graph: scale_relu_pool(*EdgeConv.peak(layer, x, graph), rows), points
        )
        return Summary(outputs, torch.cat(pooled, 2).flatten(1), torch.cat(taken, 2))

    def describe(self, points: Tensor, density: float) -> Tensor:
        # In a sparser cloud, k neighbours reach further than the encoder has learnt. Cutting k in
        # proportion leaves too few to show a surface; the root did best on validation.
        k = torch.full((), self.k**2 * density, device="cpu").sqrt().round().long()
        k, last = k.clamp_min(min(2, self.k)), self.layers[-1]
        if any(layer.norm.training for layer in self.modules() if isinstance(layer, EdgeConv)):
            return pool(self(points, k=k))
        _, pooled = self._run(
            lambda layer, *inputs: layer.folded(*inputs, layer is last), points, k
        )
        return torch.cat(pooled, 2).flatten(1)

    def _run(
        self, step: Callable[..., Sequence[Tensor]], points: Tensor, k: Tensor | None = None
    ) -> list[tuple[Tensor, ...]]:
        """Collect each result of `step(layer, x, neighbours)`, whose first feeds the next layer."""
        if points.ndim != 3 or points.shape[2] != 3:
            raise ValueError(f"points must be (B, N, 3), not {tuple(points.shape)}")
        x, neighbours = points, self._graph(points, k)
        results: list[Sequence[Tensor]] = []
        for layer in self.layers:
            if self.dynamic and results:
                neighbours = self._graph(x, k)
            results.append(step(layer, x, neighbours))
            x = results[-1][0]
        return list(zip(*results, strict=True))

    def _graph(self, x: Tensor, k: Tensor | None) -> Tensor:
        """`k` is a tensor so that it can follow a point count that export leaves free."""
        count = self.k if k is None else k
        if not torch.compiler.is_exporting():
            return knn(x, int(count))
        found = knn(x, self.k)  # an exported loop has a fixed length; repeats change no maximum
        slots = torch.arange(self.k, device=x.device)
        return found[..., slots * (slots < count) * (slots < found.shape[2])]
