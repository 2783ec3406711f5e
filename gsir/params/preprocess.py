from typing import Annotated, Literal

from pydantic import Field

from gsir.params.base import Count, Section, Whole


class Preprocess(Section):
    points: Annotated[int, Field(ge=2, le=100_000)]
    up: Literal["auto", "x", "y", "z"]
    parts: Count | Annotated[str, Field(min_length=1)] | None
    test_fraction: Annotated[float, Field(ge=0, lt=1)]
    val_fraction: Annotated[float, Field(gt=0, lt=1)]
    seed: Whole
