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


def chamfer_distance(a: Tensor, b: Tensor) -> Tensor:
    squares = torch.cdist(a, b).square()
    return squares.min(2).values.mean(1) + squares.min(1).values.mean(1)


def pool(features: Tensor) -> Tensor:
    return torch.cat([features.max(1).values, features.mean(1)], dim=1)


class PatchDecoder(nn.Module):
    def __init__(self, channels: int) -> None:
        super().__init__()
        layers = [nn.Linear(*pair) for pair in pairwise((2 + channels, 128, 128, 64, 3))]
        self.mlp = nn.Sequential(
            *[m for layer in layers for m in (layer, nn.ReLU(inplace=True))][:-1]
        )

    def forward(self, points: Tensor, features: Tensor, uv: Tensor) -> Tensor:
        joined = torch.cat([uv, features[:, :, None].expand(-1, -1, uv.shape[2], -1)], dim=3)
        return (points[:, :, None] + self.mlp(joined)).flatten(1, 2)


def _block(inputs: int, outputs: int) -> nn.Module:
    return nn.Sequential(
        nn.Conv1d(inputs, outputs, 1, bias=False), nn.BatchNorm1d(outputs), nn.ReLU(inplace=True)
    )


class PartHead(nn.Module):
    def __init__(self, channels: int, categories: int, parts: int) -> None:
        super().__init__()
        self.wide, self.category = _block(channels, 1024), nn.Embedding(categories, 64)
        blocks = [_block(*pair) for pair in pairwise((1024 + 64 + channels, 256, 256, 128))]
        self.mlp = nn.Sequential(*blocks, nn.Conv1d(128, parts, 1))

    def forward(self, features: Tensor, categories: Tensor) -> Tensor:
        x = features.mT
        shape = torch.cat([self.wide(x).max(2).values, self.category(categories)], dim=1)
        return self.mlp(torch.cat([shape[:, :, None].expand(-1, -1, x.shape[2]), x], dim=1)).mT
