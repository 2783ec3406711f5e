"""How users want their files read."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal, TypedDict

from gsir.data.scan import Columns
from gsir.errors import GsirError
from gsir.readers.tiles import Tiling

Axis = Literal["x", "y", "z"]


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
