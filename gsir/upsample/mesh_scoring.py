"""Scores upsampling against meshes, on even, random and noisy input, beside the baselines."""

from collections import defaultdict
from collections.abc import Sequence
from functools import partial
from typing import Any

import numpy as np
from scipy.spatial import KDTree

from gsir.data.clouds import Frame
from gsir.data.scan import Scan
from gsir.heads.projector import Projector
from gsir.heads.upsample import Upsampler
from gsir.progress import track
from gsir.saved.model import Model
from gsir.seeds import derive_seed
from gsir.upsample.baselines import BASELINES, evenly
from gsir.upsample.densify import densify
from gsir.upsample.meshes import Mesh
from gsir.upsample.surfaces import generated_surface

POOL = 40_000 / 8192  # random points for each that an even sample keeps
NOISE = 0.01  # of the unit sphere's radius
SCORES = ("chamfer_x1e3", "hausdorff_x1e3", "surface_x1e3")


def held_out_surfaces(count: int) -> list[Scan]:
    """Generate the same meshes for every run. No run's training draws their seeds."""
    return [generated_surface(derive_seed("held out", number)) for number in range(count)]


def mesh_distances(output: np.ndarray, target: np.ndarray, mesh: Mesh) -> np.ndarray:
    """Return SCORES. Chamfer and Hausdorff add both ways' mean and greatest squared distance."""
    there, back = (KDTree(b).query(a)[0] ** 2 for a, b in ((output, target), (target, output)))
    chamfer, hausdorff = there.mean() + back.mean(), there.max() + back.max()
    return 1e3 * np.array([chamfer, hausdorff, mesh.distances(output).mean()])


def _in_unit_sphere(scan: Scan) -> Mesh:
    frame = Frame.around(Mesh(scan).sample(10_000, seed=0)[0].astype(float))
    return Mesh(Scan(frame.enter(scan.points).astype(float), scan.faces))


def score_on_meshes(model: Model, scans: Sequence[Scan], points: int, rate: int) -> dict[str, Any]:
    """Average over the meshes, by kind of input, by method and by score.

    The input has `points` points. The target is an even sample of `rate` times as many others.
    """
    assert isinstance(model.network, Upsampler | Projector)
    learnt = partial(densify, model.network, up="y", size=model.preprocessing.points)
    scores: dict[str, dict[str, list[np.ndarray]]] = defaultdict(lambda: defaultdict(list))
    for number, scan in enumerate(track(scans, "scoring on meshes")):
        mesh, drawn = _in_unit_sphere(scan), round(POOL * rate * points)
        seed = partial(derive_seed, "mesh", number)
        target = evenly(mesh.sample(drawn, seed("target"))[0], rate * points)
        pool = mesh.sample(drawn, seed("input"))[0]
        even = evenly(pool, points)
        noise = np.random.default_rng(seed("noise")).standard_normal(even.shape, np.float32)
        inputs = {"even": even, "random": pool[:points], "noisy": even + NOISE * noise}
        for kind, given in inputs.items():
            outputs = {"model": learnt(given.astype(float), rate=rate)}
            outputs |= {name: baseline(given, rate) for name, baseline in BASELINES.items()}
            for method, output in outputs.items():
                scores[kind][method].append(mesh_distances(output, target, mesh))
    return {
        kind: {
            method: dict(zip(SCORES, np.mean(each, 0).round(4).tolist(), strict=True))
            for method, each in by_method.items()
        }
        for kind, by_method in scores.items()
    }
