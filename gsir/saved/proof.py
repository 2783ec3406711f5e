"""A model's outputs on a few probe clouds, saved with it to show that other code runs it alike."""

import logging
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from copy import deepcopy
from dataclasses import replace
from threading import Lock
from typing import Any

import numpy as np
import torch
from torch import Tensor

from gsir.data.scan import Scan
from gsir.nn.base import Backbone, Headed
from gsir.nn.pooling import pool
from gsir.saved.model import Model
from gsir.saved.subsets import evaluating

logger = logging.getLogger(__name__)

PREFIX = "proof."
PROBES, POINTS = 4, 96
KEPT_POINTS = 8  # of a head's output; an upsampler's new points come last
TOLERANCE = 1e-4  # relative; processors differ by about 1e-6


_settings_lock = Lock()  # or two threads could restore each other's settings


@contextmanager
def _plain_arithmetic() -> Iterator[None]:
    """Compute in float32 on one thread, whatever the caller has set up for its own networks."""
    onednn: Any = torch.backends.mkldnn
    with _settings_lock, torch.device("cpu"), torch.autocast("cpu", enabled=False):
        threads, was_enabled = torch.get_num_threads(), onednn.enabled
        torch.set_num_threads(1)
        onednn.enabled = False  # it may be allowed to round to bfloat16
        try:
            yield
        finally:
            torch.set_num_threads(threads)
            onednn.enabled = was_enabled


def _outputs(model: Model, probes: Tensor, with_points: bool = True) -> dict[str, Tensor]:
    """Run a model that is on the CPU. Each output has one row a probe."""
    # Every subset holds a whole probe, so that NumPy's random streams, which may change, decide
    # nothing.
    count = probes.shape[1]
    model = replace(model, preprocessing=replace(model.preprocessing, points=count, sample=count))
    with _plain_arithmetic(), evaluating(network := model.network):
        clouds = [model.prepare(Scan(probe.double().numpy()), "z") for probe in probes]
        outputs = {"features": torch.from_numpy(model.embed(clouds, exact=True))}
        if isinstance(network, Headed):
            outputs["head"] = network.probe(probes)[:, -KEPT_POINTS:]
        elif with_points:
            outputs["points"] = network(probes)[:, -KEPT_POINTS:]
    return {name: rows.flatten(1).nan_to_num(0, 0, 0) for name, rows in outputs.items()}


def _check_pooling(encoder: Backbone, probes: Tensor) -> None:
    """Fast paths pool without calling `forward`, and must not silently miss an edit to it."""
    with _plain_arithmetic(), evaluating(encoder):
        plain = pool(encoder.summarise(probes, None, torch.full((PROBES,), POINTS)))
        gaps = (encoder.describe(probes, 1) - plain).norm(dim=1)
    if (gaps > TOLERANCE * plain.norm(dim=1)).all():
        logger.warning(
            f"note: {type(encoder).__name__}.describe differs from its pooled `forward`. An edit "
            "to `forward` alone reaches neither a shape's features nor pretraining's `summary`"
        )


def make_proof(model: Model) -> dict[str, Tensor]:
    """Return the probes and a model's outputs, from the CPU wherever the model lies."""
    points = np.random.default_rng(0).uniform(-1, 1, (PROBES, POINTS, 3)) * [0.7, 0.5, 0.3]
    probes = torch.from_numpy(points.astype(np.float32))
    on_cpu = replace(model, network=deepcopy(model.network).cpu())
    _check_pooling(on_cpu.encoder, probes)
    return {"probes": probes} | _outputs(on_cpu, probes)


def proof_holds(model: Model, proof: Mapping[str, Tensor]) -> bool:
    """Tell whether some probe gives all of its saved outputs.

    Changed code alters every probe's, while rounding rarely picks another of two equally near
    neighbours in even one.
    """
    agrees = []
    for name, rows in _outputs(model, proof["probes"], "points" in proof).items():
        if rows.shape != proof[name].shape:
            return False
        agrees.append((rows - proof[name]).norm(dim=1) <= TOLERANCE * proof[name].norm(dim=1))
    return bool(torch.stack(agrees).all(0).any())
