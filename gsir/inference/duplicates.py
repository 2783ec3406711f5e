"""Finds the shapes that are the same but for pose, units, format, meshing or sampling."""

import logging
from typing import NamedTuple

import numpy as np

from gsir.compare.outline import Outline, outline
from gsir.data.clouds import sample
from gsir.data.scan import Scan
from gsir.errors import GsirError
from gsir.files import printable
from gsir.inference.inputs import Inputs, Shape
from gsir.inference.loaded import LoadedModel
from gsir.inference.origins import origin

logger = logging.getLogger(__name__)

POINTS = 4096
LEAST_TOLERANCE, MOST_TOLERANCE = 0.002, 0.05


class Duplicate(NamedTuple):
    name: str
    row: int  # among the shapes given
    distance: float  # from the group's first shape once aligned, as a share of the radius


def _check(loaded: LoadedModel, tolerance: float) -> None:
    if not LEAST_TOLERANCE <= tolerance <= MOST_TOLERANCE:
        raise GsirError(
            f"tolerance must be between {LEAST_TOLERANCE} and {MOST_TOLERANCE}, not {tolerance}"
        )
    if not loaded.takes_any_pose or loaded.model.preprocessing.size:
        raise GsirError(
            f"the features of {loaded.name} depend on pose or units, so it would miss duplicates: "
            "use the default model"
        )


def outline_of(scan: Scan) -> Outline:
    return outline(sample(scan, "y", POINTS, seed=0).points)


def _detail(scan: Scan) -> tuple[int, int]:
    """Rank a mesh above any cloud."""
    return 0 if scan.faces is None else len(scan.faces), len(scan.points)


def _first_mentions(names: list[str]) -> list[int]:
    """Leave out a file's second mention, or deleting the "copy" would delete the only one."""
    firsts: dict[object, int] = {}
    for row, name in enumerate(names):
        firsts.setdefault(origin(name) or row, row)
    if repeats := sorted(set(range(len(names))) - set(firsts.values())):
        more = f" and {len(repeats) - 1:,} more" if len(repeats) > 1 else ""
        logger.warning(printable(f"passed over {names[repeats[0]]}{more}, already given or linked"))
    return list(firsts.values())


def find_duplicates(loaded: LoadedModel, inputs: Inputs, tolerance: float) -> list[list[Duplicate]]:
    """Return the groups in input order, each with its most detailed shape first."""
    from gsir.compare.groups import duplicate_groups  # SciPy is slow to import

    _check(loaded, tolerance)
    model, outlines, details = loaded.model_for(inputs.fixed_up), [], []

    def prepare(shape: Shape) -> np.ndarray:
        outlines.append(outline_of(shape.scan))
        details.append(_detail(shape.scan))
        return model.prepare(shape.scan, shape.up)

    features = model.embed(inputs.map(prepare))
    names = inputs.names
    rows = sorted(
        _first_mentions(names), key=lambda row: (len(outlines[row]), details[row]), reverse=True
    )
    groups = [
        [Duplicate(names[rows[place]], rows[place], distance) for place, distance in group]
        for group in duplicate_groups([outlines[row] for row in rows], features[rows], tolerance)
    ]
    return sorted(groups, key=lambda group: min(member.row for member in group))
