"""A saved model: weights with all that is needed to use them, in one safetensors file."""

from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any

import torch
from safetensors import SafetensorError, safe_open
from safetensors.torch import save

from gsir.classifier import PREFIX, Classifier
from gsir.data.store import Shapes
from gsir.errors import GsirError
from gsir.files import whole
from gsir.formats import make_header, read_header
from gsir.nn.encoder import Encoder
from gsir.nn.models import Segmenter, Upsampler

Network = Encoder | Segmenter | Upsampler


@dataclass(frozen=True)
class Preprocessing:
    """How a cloud must be prepared for a model."""

    points: int  # the density it was trained at
    sample: int = 2048  # the points taken of a shape, which subsets of that density cover
    passes: int = 1  # how many times they cover them
    seed: int = 0  # chooses the sample
    doublings: int = 0  # further subset sizes for a shape's features, each twice the last
    centre: str = "centroid"
    scale: str = "unit sphere"
    up: str = "y"


@dataclass(frozen=True)
class Model:
    network: Network
    preprocessing: Preprocessing
    classes: list[str]
    parts: list[list[int]]  # of each class; empty without part labels
    part_labels: list[int] = field(default_factory=list)  # the training data's label for each part
    classifier: Classifier | None = None  # on the encoder's pooled features

    @property
    def encoder(self) -> Encoder:
        return self.network if isinstance(self.network, Encoder) else self.network.encoder


def trained_on(
    shapes: Shapes, network: Network, points: int, passes: int = 1, doublings: int = 0
) -> Model:
    """Describe a network so that it prepares a new cloud as `shapes` were prepared."""
    index = shapes.index
    preprocessing = Preprocessing(points, shapes.most_points, passes, index.seed, doublings)
    return Model(network, preprocessing, index.classes, index.parts, index.part_labels)


def save_model(path: Path, model: Model) -> None:
    encoder = model.encoder
    architecture: dict[str, Any] = {"task": "embed"}
    if isinstance(model.network, Segmenter):
        architecture = {"task": "segment", "width": model.network.width}
    elif isinstance(model.network, Upsampler):
        architecture = {"task": "upsample", "rate": model.network.rate}
        architecture["refinements"] = len(model.network.refiners)
    architecture["encoder"] = {"widths": encoder.widths, "k": encoder.k, "dynamic": encoder.dynamic}
    facts = {
        "architecture": architecture,
        "preprocessing": asdict(model.preprocessing),
        "classes": model.classes,
        "parts": model.parts,
        "part_labels": model.part_labels,
    }
    arrays = model.classifier.arrays() if model.classifier else {}
    weights = model.network.state_dict() | {k: torch.from_numpy(v) for k, v in arrays.items()}
    with whole(path) as draft:  # one metadata key, since several are written in random order
        draft.write_bytes(save(weights, {"gsir": make_header("model", facts)}))


def load_model(path: Path) -> Model:
    """Load a model on the CPU, in evaluation mode."""
    try:
        with safe_open(path, "pt") as file:
            facts = read_header(path, "model", (file.metadata() or {}).get("gsir"))
            weights = {name: file.get_tensor(name) for name in file.keys()}  # noqa: SIM118
    except (OSError, SafetensorError) as error:
        raise GsirError(f"cannot read the model {path}: {error}") from error
    options = facts["architecture"]
    task, encoder = options.pop("task"), Encoder(**options.pop("encoder"))
    network: Network = encoder
    if task == "segment":
        network = Segmenter(encoder, facts["parts"], **options)
    elif task == "upsample":
        network = Upsampler(encoder, **options)
    arrays = {
        name.removeprefix(PREFIX): weights.pop(name).numpy()
        for name in list(weights)
        if name.startswith(PREFIX)
    }
    network.load_state_dict(weights)
    return Model(
        network.eval(),
        Preprocessing(**facts["preprocessing"]),
        facts["classes"],
        facts["parts"],
        facts.get("part_labels", []),
        Classifier(**arrays) if arrays else None,
    )
