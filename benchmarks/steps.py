"""A training step on random clouds, built from gsir's parts or the textbook's. Needs no data."""

from collections.abc import Callable
from types import SimpleNamespace
from typing import Any

import torch
from torch import Tensor, nn

from gsir.nn import Encoder, pool
from gsir.nn.layers import PatchDecoder
from gsir.ops import chamfer_distance, gather_points
from gsir.pretrain.losses.contrast import cross_view

Work = Callable[[], object]
GSIR = SimpleNamespace(
    Encoder=Encoder,
    PatchDecoder=PatchDecoder,
    pool=pool,
    chamfer_distance=chamfer_distance,
)


def _adam_step(modules: list[nn.Module], loss: Callable[[], Tensor]) -> Work:
    optimiser = torch.optim.Adam(nn.ModuleList(modules).parameters(), fused=True)

    def step() -> None:
        optimiser.zero_grad()
        loss().backward()
        optimiser.step()

    return step


def pretraining_step(parts: Any, device: str = "cpu", compiled: bool = False) -> Work:
    """The paper's step: 32 shapes of 1,024 points, two views of 512, InfoNCE and Chamfer."""
    encoder, decoder = parts.Encoder().to(device), parts.PatchDecoder(512).to(device)
    clouds = torch.randn(32, 1024, 3, device=device).repeat(2, 1, 1)

    def loss() -> Tensor:
        views = gather_points(clouds, torch.rand(64, 1024, device=device).argsort(1)[:, :512])
        features = encoder(views)
        shapes = parts.pool(features)
        dense = decoder(views, features, torch.rand(64, 512, 2, 2, device=device) * 2 - 1)
        return (
            cross_view(shapes[:, None], shapes, 0.1) + parts.chamfer_distance(dense, clouds).mean()
        )

    return _adam_step([encoder, decoder], torch.compile(loss) if compiled else loss)
