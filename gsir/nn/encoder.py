"""The EdgeConv encoder E of the paper."""

from collections.abc import Sequence
from itertools import pairwise
from typing import Any

import torch
from torch import Tensor, nn

from gsir.nn.base import Backbone
from gsir.nn.norm import SummedNorm
from gsir.nn.pooling import pool
from gsir.ops import edge_max, knn, pointwise_linear, scale_relu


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
        signs = self.norm.signs()
        theta, phi = (self.linear.weight * signs[:, None]).chunk(2, dim=1)
        ab = pointwise_linear(x, torch.cat([theta, phi - theta]))
        if self.norm.training:
            pivot = ab[0, 0].detach().view(2, -1).sum(0)
        else:
            pivot = self.norm.running_mean * signs
        peak, sums = edge_max(ab, neighbours, pivot)
        sums = torch.stack([sums[0] * signs, sums[1]])
        scale, shift = self.norm.scale_and_shift(pivot * signs, sums, neighbours.numel())
        return scale_relu(peak, scale * signs, shift)


class Encoder(Backbone):
    """Stacked EdgeConvs with their outputs joined: (B, N, 3) → (B, N, sum(widths)).

    With `dynamic`, each layer finds neighbours among its own inputs; otherwise all layers share
    the graph on the coordinates.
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

    def describe(self, points: Tensor, density: float) -> Tensor:
        # In a sparser cloud, k neighbours reach further than the encoder has learnt. Cutting k in
        # proportion leaves too few to show a surface; the root did best on validation.
        k = torch.full((), self.k**2 * density, device="cpu").sqrt().round().long()
        return pool(self(points, k=k.clamp_min(min(2, self.k))))

    def _graph(self, x: Tensor, k: Tensor | None) -> Tensor:
        """`k` is a tensor so that it can follow a point count that export leaves free."""
        count = self.k if k is None else k
        if not torch.compiler.is_exporting():
            return knn(x, int(count))
        found = knn(x, self.k)  # an exported loop has a fixed length; repeats change no maximum
        slots = torch.arange(self.k, device=x.device)
        return found[..., slots * (slots < count) * (slots < found.shape[2])]

    def forward(self, points: Tensor, up: Tensor | None = None, *, k: Tensor | None = None) -> Tensor:
        if points.ndim != 3 or points.shape[2] != 3:
            raise ValueError(f"points must be (B, N, 3), not {tuple(points.shape)}")
        x, neighbours = points, self._graph(points, k)
        outputs: list[Tensor] = []
        for layer in self.layers:
            if self.dynamic and outputs:
                neighbours = self._graph(x, k)
            x = layer(x, neighbours)
            outputs.append(x)
        return torch.cat(outputs, dim=2)
