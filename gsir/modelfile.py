"""A saved model: weights with all that is needed to use them, in one safetensors file."""

import hashlib
import json
from dataclasses import asdict, replace
from importlib import import_module
from pathlib import Path
from typing import Any

import torch
from safetensors import SafetensorError
from safetensors.torch import load, save
from torch import Tensor

from gsir.errors import GsirError
from gsir.files import atomic_write
from gsir.nn import ENCODERS, kind_of
from gsir.nn.base import Headed
from gsir.saved import classifier, proof
from gsir.saved.model import Model, Network, Preprocessing, Projection
from gsir.store.formats import make_header, read_header
from gsir.store.shapes import Shapes

PACKAGE = Path(__file__).resolve().parent
PROJECTION = "projection."


def trained_on(
    shapes: Shapes, network: Network, points: int, passes: int = 1, doublings: int = 0
) -> Model:
    """Describe a network so that it prepares a new cloud as `shapes` were prepared."""
    index = shapes.index
    preprocessing = Preprocessing(points, shapes.most_points, passes, index.seed, doublings)
    model = Model(network, preprocessing, index.classes, index.parts, index.part_labels)
    model = replace(model, part_names=index.part_names)
    return model if model.encoder.pose == "any" else replace(model, data_up=index.up)


def _architecture(model: Model) -> dict[str, Any]:
    head: dict[str, Any] = {"task": "embed"}
    if isinstance(network := model.network, Headed):
        head = {"task": network.task, **network.settings()}
    return head | {"encoder": {"kind": kind_of(model.encoder), **model.encoder.settings()}}


def _network(architecture: dict[str, Any], parts: list[list[int]]) -> Network:
    head = dict(architecture)
    task, settings = head.pop("task"), dict(head.pop("encoder"))
    encoder = ENCODERS[settings.pop("kind", "edgeconv")](**settings)  # version 2 has one kind
    if task == "embed":
        return encoder
    # Imported by name, so that a stage does not depend on the other tasks' code.
    network: Network = import_module(f"gsir.heads.{task}").build(encoder, parts, **head)
    return network


def weights_digest(model: Model) -> str:
    """Hash the encoder's weights. Version 1 embeddings keep this as their model's fingerprint."""
    weights = model.encoder.state_dict().values()
    return hashlib.sha256(b"".join(w.cpu().numpy().tobytes() for w in weights)).hexdigest()


def _fingerprint(model: Model, facts: dict[str, Any]) -> str:
    """Hash all that decides the features, which a head or a classifier does not.

    The settings count as the file has them, so that one added later changes no fingerprint.
    """
    deciding = [facts["architecture"]["encoder"], facts["preprocessing"], weights_digest(model)]
    deciding += [hashlib.sha256(array.tobytes()).hexdigest() for array in model.projection or ()]
    return hashlib.sha256(json.dumps(deciding, sort_keys=True).encode()).hexdigest()


def save_model(path: Path, model: Model) -> None:
    facts = {
        "architecture": _architecture(model),
        "preprocessing": asdict(model.preprocessing),
        "classes": model.classes,
        "parts": model.parts,
        "part_labels": model.part_labels,
        "data_up": model.data_up,
    }
    if model.part_names:
        facts["part_names"] = model.part_names
    tensors = model.network.state_dict()
    tensors |= {proof.PREFIX + name: rows for name, rows in proof.make_proof(model).items()}
    if model.projection:
        arrays = model.projection._asdict().items()
        tensors |= {PROJECTION + name: torch.from_numpy(x).contiguous() for name, x in arrays}
    if model.classifier:
        tensors |= {name: torch.from_numpy(x) for name, x in model.classifier.arrays().items()}
    with atomic_write(path) as draft:  # one metadata key, since several are written in random order
        draft.write_bytes(save(tensors, {"gsir": make_header("model", facts)}))


def _take(tensors: dict[str, Tensor], prefix: str) -> dict[str, Tensor]:
    names = [name for name in tensors if name.startswith(prefix)]
    return {name.removeprefix(prefix): tensors.pop(name) for name in names}


def _other_code(path: Path, symptom: str) -> GsirError:
    """Say how to reach the code that saved a model. A project has its own copy of the package."""
    packages = (folder / "gsir" for folder in path.resolve().parents)
    package = next((own for own in packages if (own / "modelfile.py").is_file()), None)
    if package == PACKAGE:
        remedy = f"run `dvc repro` in {PACKAGE.parent} to make it anew, or undo the code's edits"
    else:
        folder = package.parent if package else "the project that made it"
        remedy = f"run `python -m gsir` in place of `gsir`, or start Python, in {folder}"
    return GsirError(f"{path} was saved by other code than {PACKAGE}, which {symptom}: {remedy}")


def _read(path: Path) -> tuple[dict[str, Any], dict[str, Tensor]]:
    try:
        content = path.read_bytes()  # safe_open refuses a path that is not UTF-8
        tensors = load(content)
    except (OSError, SafetensorError) as error:
        raise GsirError(f"cannot read the model {path}: {error}") from error
    header = json.loads(content[8 : 8 + int.from_bytes(content[:8], "little")])
    return read_header(path, "model", header.get("__metadata__", {}).get("gsir")), tensors


def load_model(path: Path) -> Model:
    """Load a model on the CPU, in evaluation mode, if this code runs it as the saving code did."""
    facts, tensors = _read(path)
    svm = {name: x.numpy() for name, x in _take(tensors, classifier.PREFIX).items()}
    projection = {name: x.numpy() for name, x in _take(tensors, PROJECTION).items()}
    saved_proof = _take(tensors, proof.PREFIX)
    try:
        # New layers draw their first weights, which must not move the caller's random state.
        with torch.random.fork_rng(devices=[]), torch.device("cpu"):
            network = _network(facts["architecture"], facts["parts"])
        network.load_state_dict(tensors)
        preprocessing = Preprocessing(**facts["preprocessing"])
    except (TypeError, RuntimeError, KeyError, ModuleNotFoundError) as error:
        raise _other_code(path, "has other layers or settings") from error
    model = Model(
        network.eval(),
        preprocessing,
        facts["classes"],
        facts["parts"],
        facts.get("part_labels", []),
        classifier.Classifier(**svm) if svm else None,
        facts.get("data_up"),
        Projection(**projection) if projection else None,
        part_names=facts.get("part_names", []),
    )
    if saved_proof and not proof.proof_holds(model, saved_proof):
        raise _other_code(path, "gives other outputs with its weights")
    return replace(model, fingerprint=_fingerprint(model, facts))
