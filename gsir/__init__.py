"""Geometric sampling invariant representations of point clouds, learnt without labels."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from gsir.errors import GsirError

if TYPE_CHECKING:
    from gsir.inference.embedder import Embedder
    from gsir.inference.inputs import read
    from gsir.inference.module import load_module
    from gsir.inference.predictor import Predictor, load

__version__ = "0.4.0"
__all__ = ["Embedder", "GsirError", "Predictor", "load", "load_module", "read"]
_MODULES = {
    "Embedder": "embedder",
    "Predictor": "predictor",
    "load": "predictor",
    "load_module": "module",
    "read": "inputs",
}


def __getattr__(name: str) -> Any:
    """Import on first use, so that `--help` and the stages do not pay for inference."""
    if name not in _MODULES:
        raise AttributeError(f"module 'gsir' has no attribute {name!r}")
    return getattr(import_module(f"gsir.inference.{_MODULES[name]}"), name)
