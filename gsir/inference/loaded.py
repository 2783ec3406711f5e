"""A model in use: where it came from, and how it treats the up axis. Every task starts here."""

import os
from functools import cached_property
from pathlib import Path
from typing import Self

from gsir import runtime
from gsir.errors import GsirError
from gsir.heads.projector import Projector
from gsir.inference.inputs import Inputs, Sources
from gsir.inference.reading import Reading
from gsir.inference.shipped import shipped_models
from gsir.modelfile import load_model
from gsir.saved.model import Model


class LoadedModel:
    def __init__(self, path: Path, name: str | None = None) -> None:
        self.path, self.name, self.model = path, name or str(path), load_model(path)
        self.model.network.to(runtime.choose_device())

    @classmethod
    def find(cls, name_or_path: str | os.PathLike[str]) -> Self:
        shipped, path = shipped_models(), Path(name_or_path)
        if isinstance(name_or_path, str) and name_or_path in shipped:
            return cls(shipped[name_or_path], name_or_path)
        if path.is_dir():  # a run of segment or upsample
            path /= "model.safetensors"
        if not path.is_file():
            names = ", ".join(shipped)
            raise GsirError(f"there is no model {path}; give a file, or one of {names}")
        return cls(path)

    @property
    def fingerprint(self) -> str | None:
        """Equal for models whose embeddings can be compared."""
        return self.model.fingerprint

    @property
    def width(self) -> int:
        """Features a shape."""
        return self.model.width

    @property
    def takes_any_pose(self) -> bool:
        return self.model.encoder.pose == "any" or isinstance(self.model.network, Projector)

    @cached_property
    def _upright(self) -> Model:
        return self.model.upright()

    def model_for(self, up: str | None) -> Model:
        """Return the model for shapes whose up axis was given as `up`, or was not given."""
        return self._upright if up else self.model

    def inputs(self, clouds: Sources, reading: Reading, library_up: str | None = None) -> Inputs:
        default_up = library_up if self.takes_any_pose else library_up or self.model.data_up
        return Inputs(clouds, reading, default_up, self.takes_any_pose)
