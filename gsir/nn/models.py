"""The encoder joined with a head for each downstream task."""

from collections.abc import Sequence

import torch
from torch import Tensor, nn

from gsir.nn.encoder import Encoder
from gsir.nn.heads import PartHead, PatchDecoder, fixed_patch
from gsir.nn.refiner import Refiner


class Segmenter(nn.Module):
    """Labels points with parts. `parts` lists the parts of each category."""

    foreign: Tensor

    def __init__(self, encoder: Encoder, parts: Sequence[Sequence[int]], width: int = 256) -> None:
        super().__init__()
        count = 1 + max(max(own, default=0) for own in parts)
        self.encoder, self.width = encoder, width
        self.head = PartHead(encoder.channels, len(parts), count, width)
        foreign = torch.tensor([[part not in own for part in range(count)] for own in parts])
        self.register_buffer("foreign", foreign, persistent=False)

    def forward(self, points: Tensor, categories: Tensor) -> Tensor:
        """(B, N, 3) and (B,) → logits (B, N, parts), −∞ for other categories' parts."""
        logits = self.head(self.encoder(points), categories)
        return logits.masked_fill(self.foreign[categories, None], -torch.inf)


class Upsampler(nn.Module):
    """Returns the input points, followed by `rate` − 1 new ones from the patch of each."""

    uv: Tensor

    def __init__(self, encoder: Encoder, rate: int, refinements: int = 0) -> None:
        super().__init__()
        self.encoder, self.rate = encoder, rate
        self.decoder = PatchDecoder(encoder.channels)
        self.refiners = nn.ModuleList(Refiner() for _ in range(refinements))
        self.register_buffer("uv", fixed_patch(rate - 1), persistent=False)

    def forward(self, points: Tensor) -> Tensor:
        """(B, N, 3) → (B, rate · N, 3)."""
        new = self.decoder(points, self.encoder(points), self.uv)
        for refiner in self.refiners:
            new = refiner(points, new)
        return torch.cat([points, new], dim=1)
