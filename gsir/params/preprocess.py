from typing import Annotated, Literal

from pydantic import Field

from gsir.params.base import Section, Whole


class Preprocess(Section):
    points: Annotated[int, Field(ge=2, le=100_000)]
    up: Literal["x", "y", "z"]
    val_fraction: Annotated[float, Field(gt=0, lt=1)]
    seed: Whole
