"""A saved model: weights with all that is needed to use them, in one safetensors file."""

from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

from safetensors import SafetensorError, safe_open
from safetensors.torch import save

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
    centre: str = "centroid"
    scale: str = "unit sphere"
    up: str = "y"


@dataclass(frozen=True)
class Model:
    network: Network
    preprocessing: Preprocessing
    classes: list[str]
    parts: list[list[int]]  # of each class; empty without part labels

    @property
    def encoder(self) -> Encoder:
        return self.network if isinstance(self.network, Encoder) else self.network.encoder


def save_model(path: Path, model: Model) -> None:
    encoder = model.encoder
    architecture: dict[str, Any] = {"task": "embed"}
    if isinstance(model.network, Segmenter):
        architecture = {"task": "segment"}
    elif isinstance(model.network, Upsampler):
        architecture = {"task": "upsample", "rate": model.network.rate}
    architecture["encoder"] = {"widths": encoder.widths, "k": encoder.k, "dynamic": encoder.dynamic}
    facts = {
        "architecture": architecture,
        "preprocessing": asdict(model.preprocessing),
        "classes": model.classes,
        "parts": model.parts,
    }
    with whole(path) as draft:  # one metadata key, since several are written in random order
        draft.write_bytes(save(model.network.state_dict(), {"gsir": make_header("model", facts)}))


def load_model(path: Path) -> Model:
    """Load a model on the CPU, in evaluation mode."""
    try:
        with safe_open(path, "pt") as file:
            facts = read_header(path, "model", (file.metadata() or {}).get("gsir"))
            weights = {name: file.get_tensor(name) for name in file.keys()}  # noqa: SIM118
    except (OSError, SafetensorError) as error:
        raise GsirError(f"cannot read the model {path}: {error}") from error
    architecture = facts["architecture"]
    encoder = Encoder(**architecture["encoder"])
    network: Network = encoder
    if architecture["task"] == "segment":
        network = Segmenter(encoder, facts["parts"])
    elif architecture["task"] == "upsample":
        network = Upsampler(encoder, architecture["rate"])
    network.load_state_dict(weights)
    preprocessing = Preprocessing(**facts["preprocessing"])
    return Model(network.eval(), preprocessing, facts["classes"], facts["parts"])
