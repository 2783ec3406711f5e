import re
from typing import Annotated, Literal, Self

from pydantic import AfterValidator, Field, model_validator

from gsir.params.base import Count, Distinct, Positive, Section, Whole

Column = Count | Annotated[str, Field(min_length=1)]  # a name, or a number from 1


def names_a_table(groups: str) -> bool:
    return groups.lower().endswith(".csv")


def _table_or_pattern(groups: str) -> str:
    try:
        if not names_a_table(groups):
            re.compile(groups)
    except re.error as error:
        raise ValueError(f"must be a .csv file or a regular expression ({error})") from None
    return groups


class Preprocess(Section):
    points: Annotated[int, Field(ge=16, le=100_000)]
    up: Literal["auto", "x", "y", "z"]
    parts: Column | None
    columns: Annotated[Distinct[Column], Field(min_length=3, max_length=3)] | None
    by: Column | None
    gap: Positive | None
    ground: Distinct[Whole] | None
    class_field: Column | None
    groups: Annotated[str, Field(min_length=1), AfterValidator(_table_or_pattern)] | None
    test_fraction: Annotated[float, Field(ge=0, lt=1)]
    val_fraction: Annotated[float, Field(gt=0, lt=1)]
    seed: Whole

    @model_validator(mode="after")
    def _tiles_are_split(self) -> Self:
        is_set = self.ground is not None or self.class_field not in ("auto", None)
        if is_set and self.by is None and self.gap is None:
            raise ValueError("ground and class_field are for tiles, so they need by or gap")
        return self
