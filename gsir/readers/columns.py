"""Finds the columns of x, y, z and the part: as asked, by their names, or by their values."""

import re
from collections.abc import Sequence

import numpy as np

from gsir.data.fields import UNNAMED, unused_name
from gsir.data.scan import PartColumn, Wanted
from gsir.errors import BadShape

PART_NAMES = ("part", "parts", "part_id", "pid", "label", "labels", "seg", "segment")
_POSITION = "(p|pt|pos|position|point|coords?|coordinates?|loc|location|world)"
# The patterns of x, y and z, the surest first.
AXIS_NAMES = (
    ("x", "y", "z"),
    tuple(rf"{_POSITION}[ _.]?{axis}|{axis}[ _.-]?{_POSITION}" for axis in "xyz"),
    (
        r"(.*[_.])?x|x[_-]\w+|east(ing)?|points:0",
        r"(.*[_.])?y|y[_-]\w+|north(ing)?|points:1",
        r"(.*[_.])?z|z[_-]\w+|elev(ation)?|height|points:2",
    ),
)
NOT_AN_AXIS = re.compile(
    r"(.*[ _.])?(id|idx|index|no|nr|number|time|stamp|timestamp)|(point|gps|date)(id|time)"
    r"|time[ _].*|t|frame|intensity|class|classification|unnamed: 0|" + "|".join(PART_NAMES)
)
HOW_TO_CHOOSE = "with --columns, columns= or preprocess.NAME.columns"
MOST_CANDIDATES = 8
FEWEST_ROWS = 8  # in fewer, an order may be chance


def named_axes(names: Sequence[str]) -> list[int] | None:
    """Find the columns called x, y and z. A plain `x` wins over a `pos_x`, and that over others."""
    plain = [re.sub(r"\s*[(\[].*", "", name).strip().lower() for name in names]  # without units
    plain = ["" if "norm" in name else name for name in plain]
    for patterns in AXIS_NAMES:
        found = [
            [place for place, name in enumerate(plain) if re.fullmatch(pattern, name)]
            for pattern in patterns
        ]
        if all(found):
            first, *others = map(list, zip(*found, strict=False))
            if others and first != [0, 1, 2]:
                raise _doubt("several sets of columns have such names", names, first, others[0])
            return first
    return None


def _doubt(cause: str, names: Sequence[str], *choices: Sequence[int]) -> BadShape:
    by_name = all(name and not name.isdigit() for name in names) and len(set(names)) == len(names)
    labels = names if by_name else [str(place + 1) for place in range(len(names))]
    options = " or ".join(",".join(labels[place] for place in choice) for choice in choices)
    return BadShape(f"its x, y and z are in doubt, as {cause}: choose {options} {HOW_TO_CHOOSE}")


def find_column(names: Sequence[str], column: str | int) -> int | None:
    if not isinstance(column, str):
        return column - 1 if 1 <= column <= len(names) else None
    if column in names:
        return list(names).index(column)
    # CloudCompare puts scalar_ before a field's name.
    name, *plain = (name.lower().removeprefix("scalar_") for name in (column, *names))
    return plain.index(name) if name in plain else None


def _listed(names: Sequence[str]) -> str:
    return ", ".join(filter(None, names))[:200] or f"{len(names)} without names"


def _find(names: Sequence[str], column: str | int, purpose: str) -> int:
    if (place := find_column(names, column)) is None:
        raise BadShape(f"it has no column {column} for {purpose}; it has {_listed(names)}")
    return place


def part_column(names: Sequence[str], part: PartColumn, axes: Sequence[int] = ()) -> list[int]:
    """Return the place of the parts, or no place."""
    if part == "auto":
        places = (find_column(names, name) for name in PART_NAMES)
        return [place for place in places if place is not None and place not in axes][:1]
    return [] if part is None else [_find(names, part, "the parts")]


def known_axes(names: Sequence[str], wanted: Wanted) -> list[int] | None:
    """Return the places of x, y and z, if the user or the names say. No name is ""."""
    if wanted.axes is None:
        return named_axes(names)
    axes = [_find(names, column, "the coordinates") for column in wanted.axes]
    if not len(axes) == len(set(axes)) == 3:
        raise BadShape(f"columns must be three different ones, not {list(wanted.axes)}")
    return axes


def _no_axes(names: Sequence[str]) -> BadShape:
    found = f"it has no columns x, y and z, only {_listed(names)}"
    return BadShape(f"{found}: choose three {HOW_TO_CHOOSE}")


def choose_columns(names: Sequence[str], wanted: Wanted) -> list[int]:
    """Return the places of x, y, z and perhaps the part, in a format that names its columns."""
    if not (axes := known_axes(names, wanted)):
        raise _no_axes(names)
    return axes + part_column(names, wanted.part, axes)


def other_columns(names: Sequence[str], chosen: Sequence[int], wanted: Wanted) -> dict[str, int]:
    """Name the places of all columns but x, y and z, if fields are wanted."""
    places: dict[str, int] = {}
    for place, name in enumerate(names if wanted.fields else []):
        if place not in chosen[:3]:
            places[unused_name(name or f"{UNNAMED}{place + 1}", places)] = place
    return places


def possible_axes(
    names: Sequence[str], numeric: Sequence[int], part: PartColumn, may_be_title: bool = False
) -> list[int]:
    """Keep those `numeric` places that are not known to hold something else."""
    taken = [] if part == "auto" else part_column(names, part)
    if not may_be_title:
        taken += [i for i, name in enumerate(names) if NOT_AN_AXIS.fullmatch(name.lower())]
    places = [i for i in numeric if i not in taken]
    if len(places) < 3:
        raise _no_axes(names)
    return places[:MOST_CANDIDATES]


def _is_integral(column: np.ndarray) -> bool:
    return not (abs(column - column.round()) > 0).any()


def _is_even(steps: np.ndarray) -> bool:
    """Tell the ticks of a clock or a grid from the gaps between sorted random numbers."""
    return len(steps) > 0 and np.mean(abs(steps / np.median(steps) - 1) < 0.5) > 0.8


@np.errstate(all="ignore")  # values may be infinite
def count_row_numbers(columns: Sequence[np.ndarray]) -> int:
    """Count the leading columns that only number the rows."""
    for count, column in enumerate(columns[:-3]):
        if len(column) < 3 or not _is_integral(column[:FEWEST_ROWS]):
            return count
        steps = np.diff(column.astype(np.float64))
        if not ((steps >= 1).all() and np.median(steps) == 1):
            return count
    return len(columns) - 3


@np.errstate(all="ignore")  # values may be infinite
def _other_meaning(columns: Sequence[np.ndarray]) -> str | None:
    """Say what the first of four or more columns seems to hold, unless that is a coordinate."""
    start = columns[0][:64]
    if not (_is_integral(start) or (start[1:] >= start[:-1]).all()):
        return None
    leading = np.stack(columns[:3], dtype=np.float64)
    first, second, third = leading = leading[:, np.isfinite(leading).all(0)]
    if len(first) < 3:
        return None
    if len(columns) == 6 and np.allclose(np.linalg.norm(columns[3:], axis=0), 1, atol=0.01):
        return None  # a normal follows
    integral = [_is_integral(column) for column in (first, second, third, columns[3])]
    if integral == [True, False, False, False]:
        return "IDs"
    if len(first) < FEWEST_ROWS or integral == [False, False, False, True]:  # a label follows
        return None
    steps, levels = np.diff(first), np.unique(first)
    # In a grid, x also counts up, but y stands still meanwhile.
    counts_up = np.mean((steps == 1) & (np.diff(second) != 0)) > 0.5
    is_dense = np.ptp(first) == len(first) - 1
    if integral[0] and (counts_up or (len(levels) == len(first) and (is_dense or steps.min() > 0))):
        return "IDs"
    if steps.min() < 0 or len(levels) == 1:
        return None
    # A cloud sorted by x also rises, but unevenly, and on the scale of y and z.
    ticks = _is_even(level_steps := np.diff(levels))
    if ticks and len(levels) < len(first):  # so does x on a grid, or when rounded as y is
        other_steps = np.diff(np.unique(second))
        same_pitch = np.isclose(
            other_steps.min(initial=np.inf), level_steps.min(), rtol=0.1, atol=0
        )
        ticks = not (same_pitch or _is_even(other_steps))
    extent = max(np.ptp(second), np.ptp(third))
    in_scale = extent / 30 < np.ptp(first) < extent * 30
    in_reach = abs(first).max() < 100 * abs(leading[1:]).max()
    return "times" if ticks or not (in_scale and in_reach) else None


def check_leading(
    names: Sequence[str], places: Sequence[int], columns: Sequence[np.ndarray]
) -> None:
    """Refuse to take the first three `places` for x, y and z if their `columns` leave a doubt.

    Columns after the third may be given by their first rows alone.
    """
    if len(places) > 3 and (meaning := _other_meaning(columns[:6])):
        cause = f"column {places[0] + 1} seems to hold {meaning}"
        raise _doubt(cause, names, places[1:4], places[:3])
