"""DGCNN and its heads as usually written, with every edge in memory."""

from collections.abc import Sequence
from itertools import pairwise

import torch
from torch import Tensor, nn
from torch.nn import functional


def knn(x: Tensor, k: int) -> Tensor:
    """(B, C, N) → (B, N, k)."""
    squares = x.square().sum(1, keepdim=True)
    return (2 * x.mT @ x - squares - squares.mT).topk(min(k, x.shape[2])).indices


class EdgeConv(nn.Module):
    def __init__(self, in_channels: int, out_channels: int) -> None:
        super().__init__()
        self.linear = nn.Linear(2 * in_channels, out_channels, bias=False)
        self.norm = nn.BatchNorm2d(out_channels)

    def forward(self, x: Tensor, neighbours: Tensor) -> Tensor:
        """(B, in, N) and (B, N, k) → (B, out, N)."""
        batch, channels, points = x.shape
        rows = x.mT.reshape(-1, channels)
        others = rows[neighbours + points * torch.arange(batch, device=x.device)[:, None, None]]
        own = rows.view(batch, points, 1, channels).expand_as(others)
        edges = torch.cat([others - own, own], dim=3).permute(0, 3, 1, 2).contiguous()
        edges = functional.conv2d(edges, self.linear.weight[:, :, None, None])
        return self.norm(edges).relu_().max(3).values


class Encoder(nn.Module):
    """Takes the state dict, inputs and outputs of `gsir.nn.Encoder`."""

    def __init__(
        self, widths: Sequence[int] = (32, 32, 64, 128, 256), k: int = 20, dynamic: bool = True
    ) -> None:
        super().__init__()
        self.k, self.dynamic = k, dynamic
        self.layers = nn.ModuleList(EdgeConv(*pair) for pair in pairwise((3, *widths)))

    def forward(self, points: Tensor) -> Tensor:
        x = points.mT
        outputs: list[Tensor] = []
        for layer in self.layers:
            if self.dynamic or not outputs:
                neighbours = knn(x.detach(), self.k)
            x = layer(x, neighbours)
            outputs.append(x)
        return torch.cat(outputs, dim=1).mT
