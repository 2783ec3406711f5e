"""Typed, checked access to params.yaml, where the values themselves stand."""

from pathlib import Path
from typing import Self

from pydantic import ValidationError, model_validator
from ruamel.yaml import YAML, YAMLError

from gsir.errors import GsirError
from gsir.params.base import Name, Section, Whole
from gsir.params.download import Download
from gsir.params.extract import Extract
from gsir.params.preprocess import Preprocess
from gsir.params.pretrain import Pretrain
from gsir.params.report import Report
from gsir.params.segment import Segment
from gsir.params.svm import Svm
from gsir.params.upsample import Upsample


class Params(Section):
    seed: Whole
    score_test: bool
    download: dict[Name, Download]
    preprocess: dict[Name, Preprocess]
    pretrain: Pretrain
    extract: Extract
    svm: Svm
    segment: Segment
    upsample: Upsample
    report: Report

    @model_validator(mode="after")
    def _sections_agree(self) -> Self:
        if self.download.keys() != self.preprocess.keys():
            raise ValueError("download and preprocess must list the same data sets")
        for name, run in self.pretrain.encoders.items():
            self._check_data(f"pretrain.encoders.{name}", run.data, "view_points", run.view_points)
        for key in ("extract", "segment", "upsample"):
            task = getattr(self, key)
            self._check_data(key, task.data, "points", task.points or 0)
            if task.encoder not in self.pretrain.encoders:
                raise ValueError(
                    f"{key}.encoder must be one of {', '.join(self.pretrain.encoders)}"
                )
        return self

    def _check_data(self, section: str, data: str, key: str, points: int) -> None:
        if data not in self.preprocess:
            raise ValueError(f"{section}.data must be one of {', '.join(self.preprocess)}")
        if points > (stored := self.preprocess[data].points):
            raise ValueError(f"{section}.{key} must be at most preprocess.{data}.points, {stored}")


def load_params(path: Path = Path("params.yaml")) -> Params:
    try:
        return Params.model_validate(YAML(typ="safe").load(path))  # YAML 1.2: 1e-5 is a number
    except (OSError, YAMLError) as error:
        raise GsirError(f"cannot read {path}: {error}") from error
    except ValidationError as error:
        lines = [f"{path} is not valid:"]
        for problem in error.errors():
            # Pydantic appends the name of a union's branch, which is no key.
            keys = [str(k) for k in problem["loc"] if str(k).isidentifier()]
            key = ".".join(k for k in keys if k not in ("int", "float"))
            found = "" if isinstance(problem["input"], dict) else f", not {problem['input']!r}"
            cause = problem["msg"].removeprefix("Value error, ")
            lines.append(f"  {key}: {cause}{found}" if key else f"  {cause}")
        raise GsirError("\n".join(lines)) from None
