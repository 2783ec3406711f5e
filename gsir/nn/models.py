"""The encoder joined with a head for each downstream task."""

from collections.abc import Sequence

import torch
from torch import Tensor, nn

from gsir.nn.encoder import Encoder
from gsir.nn.heads import PartHead, PatchDecoder, fixed_patch


class Segmenter(nn.Module):
    """Labels points with parts. `parts` lists the parts of each category."""

    foreign: Tensor

    def __init__(self, encoder: Encoder, parts: Sequence[Sequence[int]]) -> None:
        super().__init__()
        count = 1 + max(max(own, default=0) for own in parts)
        self.encoder = encoder
        self.head = PartHead(encoder.channels, len(parts), count)
        foreign = torch.tensor([[part not in own for part in range(count)] for own in parts])
        self.register_buffer("foreign", foreign, persistent=False)

    def forward(self, points: Tensor, categories: Tensor) -> Tensor:
        """(B, N, 3) and (B,) → logits (B, N, parts), −∞ for other categories' parts."""
        logits = self.head(self.encoder(points), categories)
        return logits.masked_fill(self.foreign[categories, None], -torch.inf)


class Upsampler(nn.Module):
    """Returns the input points, followed by `rate` − 1 new ones from the patch of each."""

    uv: Tensor

    def __init__(self, encoder: Encoder, rate: int) -> None:
        super().__init__()
        self.encoder, self.rate = encoder, rate
        self.decoder = PatchDecoder(encoder.channels)
        self.register_buffer("uv", fixed_patch(rate - 1), persistent=False)

    def forward(self, points: Tensor) -> Tensor:
        """(B, N, 3) → (B, rate · N, 3)."""
        return torch.cat([points, self.decoder(points, self.encoder(points), self.uv)], dim=1)
