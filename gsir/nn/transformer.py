"""An encoder for shapes in any pose: a transformer that sees only `invariants`."""

from contextlib import nullcontext
from typing import Any

import torch
from torch import Tensor, nn

from gsir.nn import invariants as geometry
from gsir.nn.base import Backbone, Pose
from gsir.nn.layers import Pointwise, Rectifier
from gsir.nn.pooling import pool
from gsir.ops import gather_points, lesser, max_in_groups, pair_attention, pair_layers
from gsir.ops.backend import has_bfloat16

HEADS, PAIR_WIDTH = 4, 32
FALLOFFS = (2.0, 1.0, 0.5, 0.0)  # of each head's attention with distance, at the start
BLENDED_CENTRES = 3


def _mlp(inputs: int, hidden: int, outputs: int) -> nn.Sequential:
    return nn.Sequential(Pointwise(inputs, hidden), Rectifier(), Pointwise(hidden, outputs))


class Block(nn.Module):
    """Attention in which each pair's geometry biases the weights and joins the values."""

    def __init__(self, width: int) -> None:
        super().__init__()
        self.norms = nn.ModuleList(nn.LayerNorm(width) for _ in range(2))
        self.qkv = Pointwise(width, 3 * width)
        self.out = Pointwise(width + HEADS * PAIR_WIDTH, width)
        self.mlp = _mlp(width, 2 * width, width)

    def forward(self, x: Tensor, pairs: Tensor, bias: Tensor) -> Tensor:
        """(B, M, width), (B, M, M, PAIR_WIDTH) and (B, HEADS, M, M) → (B, M, width)."""
        x = x + self.out(pair_attention(self.qkv(self.norms[0](x)), pairs, bias))
        return x + self.mlp(self.norms[1](x))


class InvariantEncoder(Backbone):
    """Describes evenly spread centres by their neighbourhoods, and then by each other.

    Its pose only decides whether it takes y for up: the same weights serve with and without.
    """

    def __init__(
        self,
        pose: Pose = "any",
        width: int = 128,
        depth: int = 4,
        centres: int = 64,
        neighbours: int = 24,
    ) -> None:
        super().__init__()
        if any(type(size) is not int or size < 1 for size in (width, depth, centres, neighbours)):
            raise ValueError("width, depth, centres and neighbours must be whole numbers from 1")
        if width % HEADS:
            raise ValueError(f"width must be a multiple of {HEADS}")
        self.pose = "any" if pose == "any" else "upright"
        self.width, self.centres, self.neighbours = width, centres, neighbours
        self.channels = 4 * width
        self.from_neighbours = _mlp(geometry.STEP_CHANNELS, width // 4, width // 2)
        self.from_centre = _mlp(geometry.CENTRE_CHANNELS + width // 2, width, width)
        self.from_pairs = Pointwise(geometry.PAIR_CHANNELS, PAIR_WIDTH)
        self.to_biases = Pointwise(PAIR_WIDTH, depth * HEADS, bias=False)
        self._initialise_inputs(depth)
        self.blocks = nn.ModuleList(Block(width) for _ in range(depth))
        self.norms = nn.ModuleList(nn.LayerNorm(width) for _ in range(2))
        self.out = Pointwise(width, 3 * width)

    @torch.no_grad()
    def _initialise_inputs(self, depth: int) -> None:
        for layers in (self.from_neighbours, self.from_centre, self.from_pairs):
            for weight in (each for each in layers.parameters() if each.ndim == 2):
                nn.init.kaiming_normal_(weight)
        # A pair's first channel starts as its length, and each head with its own reach.
        self.from_pairs.weight[0] = 0
        self.from_pairs.weight[0, 0] = 2
        self.to_biases.weight[:, 0] = -torch.tensor(FALLOFFS).repeat(depth)

    def settings(self) -> dict[str, Any]:
        sizes = {"width": self.width, "depth": len(self.blocks), "centres": self.centres}
        return {"pose": self.pose, **sizes, "neighbours": self.neighbours}

    def forward(self, points: Tensor, up: Tensor | None = None) -> Tensor:
        features, centres = self._at_centres(points, up)
        squared = torch.cdist(points, gather_points(points, centres)).square()
        squared, near = squared.topk(lesser(BLENDED_CENTRES, centres.shape[1]), largest=False)
        weights = 1 / (squared + 0.01 * squared[..., -1:] + 1e-12)
        weights = weights / weights.sum(2, keepdim=True)
        blend = weights.new_zeros(*near.shape[:2], centres.shape[1]).scatter_(2, near, weights)
        return blend @ features

    def summarise(self, points: Tensor, up: Tensor | None, counts: Tensor) -> Tensor:
        return self._at_centres(points, up, counts)[0]

    def padded_length(self, count: int, usual: int) -> int:
        # Repeats change nothing once every centre has a point, and let any clouds share a batch.
        return usual if count >= self.centres else count

    def describe(self, points: Tensor, density: float) -> Tensor:
        counts = 1 + (points != points[:, :1]).any(2).sum(1)
        return pool(self._at_centres(points, None, counts)[0])

    def _at_centres(
        self, points: Tensor, up: Tensor | None = None, counts: Tensor | None = None
    ) -> tuple[Tensor, Tensor]:
        """Return the centres' features (B, M, channels), and which points they are."""
        if up is None:
            up = torch.zeros_like(points[:, 0])
            up[:, 1] = self.pose == "upright"
        if counts is None:
            counts = torch.full(points.shape[:1], points.shape[1], device=points.device)
        halved = self.training and has_bfloat16(points.device)
        dtype = torch.bfloat16 if halved else points.dtype
        seen = geometry.invariants(points, up, counts, self.centres, self.neighbours, dtype)
        with torch.autocast(points.device.type, torch.bfloat16) if halved else nullcontext():
            return self._layers(seen).to(points.dtype), seen.centres

    def _layers(self, seen: geometry.Invariants) -> Tensor:
        neighbours = seen.neighbours.shape[2]
        around = max_in_groups(self.from_neighbours(seen.neighbours.flatten(1, 2)), neighbours)
        x = local = self.norms[0](self.from_centre(torch.cat([seen.centre, around], 2)))
        weights = self.from_pairs.weight, self.from_pairs.bias, self.to_biases.weight
        pairs, biases = pair_layers(seen.between, seen.alike, *weights, HEADS)
        for block, bias in zip(self.blocks, biases, strict=True):
            x = block(x, pairs, bias)
        return torch.cat([local, self.out(self.norms[1](x)).relu()], 2)
