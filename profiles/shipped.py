"""The models that come with the package: which run gives each, and a picture of them at work."""

from pathlib import Path
from typing import NamedTuple

import numpy as np

import gsir
from gsir.data.clouds import normalise
from gsir.download.demo import clean_shape
from gsir.pictures import Cloud, gallery
from gsir.report.differences import flatten
from profiles.records import Record
from stages import paths


class Shipped(NamedTuple):
    """A model of a profile's first seed, so that no test score picks it."""

    profile: str
    file: Path
    metrics: Path
    key: str  # of its test score, dotted
    unit: str
    digits: int = 2

    def describe(self, record: Record) -> str:
        return f"{flatten(record.read(self.metrics))[self.key]:.{self.digits}f}{self.unit}"


def _classifier(profile: str, key: str = "accuracy", unit: str = "% accuracy") -> Shipped:
    return Shipped(profile, paths.CLASSIFIER, paths.metrics("svm"), key, unit)


def _segmenter(profile: str, init: str = "pretrained") -> Shipped:
    run, unit = paths.Run("segment", 100, init, 0), " instance mIoU, given the category"
    return Shipped(profile, run.model, run.metrics, "test.instance_miou", unit)


def _upsampler(profile: str, rate: int) -> Shipped:
    run = paths.Run("upsample", rate, "pretrained", 0)
    return Shipped(profile, run.model, run.metrics, "test.chamfer_x1e4", " Chamfer × 10⁴")


def _projector(profile: str) -> Shipped:
    run, unit = paths.Run("upsample", 4, "scratch", 0), " Chamfer × 10³, on generated meshes"
    return Shipped(profile, run.model, run.metrics, "meshes.even.model.chamfer_x1e3", unit, 3)


SHIPPED = {
    "general": _classifier("general", "stress.rotated", "% accuracy, in any pose"),
    "general-parts": _segmenter("general-parts", "scratch"),
    "modelnet40": _classifier("modelnet40-shipped"),
    "shapenetpart": _segmenter("all-labels"),
    "upsample": _projector("upsample"),
    "upsample2x": _upsampler("shapenetpart", 2),
    "upsample4x": _upsampler("shapenetpart", 4),
}


def picture() -> bytes:
    """Show the shipped models on generated shapes, since the benchmarks' may not be passed on."""
    segmenter, upsampler = gsir.load("shapenetpart"), gsir.load("upsample")
    rows: dict[str, list[Cloud]] = {"input": [], "upsampled 4×": [], "parts": []}
    for name in ("airplane", "chair", "lamp", "table", "armchair"):
        points = clean_shape(name, rng := np.random.default_rng(1))[0]
        sparse = normalise(rng.permutation(points)[:512, ::-1] * (1, 1, -1))  # facing x, as they do
        dense = upsampler.upsample(sparse)
        rows["input"].append((sparse, np.zeros(len(sparse), int)))
        rows["upsampled 4×"].append((dense, np.zeros(len(dense), int)))
        rows["parts"].append((dense, segmenter.segment(dense).labels))
    return gallery(rows)
