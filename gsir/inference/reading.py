"""How users want their files read."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal, TypedDict

from gsir.data.scan import Columns
from gsir.errors import GsirError
from gsir.readers.tiles import Tiling

Axis = Literal["x", "y", "z"]


def parse_columns(columns: Columns | None) -> Columns | None:
    """Take "2,3,4" as well as (2, 3, 4)."""
    if columns is None:
        return None
    parsed = list(columns)
    if isinstance(columns, str):
        words = [word.strip() for word in columns.split(",")]
        parsed = [int(word) if word.isdecimal() else word for word in words]
    if not len(parsed) == len(set(parsed)) == 3:
        raise GsirError(f"columns must be three different names or numbers, not {columns!r}")
    return parsed


class TileOptions(TypedDict, total=False):
    """The keywords of `Tiling`, for the methods that pass them on."""

    by: str | int | None
    gap: float | None
    ground: int | Sequence[int] | None


@dataclass(frozen=True)
class Reading(Tiling):
    up: str | None = None
    columns: Columns | None = None
    by_is_optional: bool = False  # a file without the field `by` is then one shape

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.up not in (None, "x", "y", "z"):
            raise GsirError(f"up must be x, y or z, not {self.up!r}")
