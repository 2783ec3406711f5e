"""Lists the objects in a data set's tiles as its shapes."""

import logging
from collections.abc import Callable
from dataclasses import replace
from functools import lru_cache, partial

import numpy as np

from gsir.data.clouds import body
from gsir.data.fields import is_numeric
from gsir.data.scan import Scan
from gsir.errors import GsirError
from gsir.params.preprocess import Preprocess
from gsir.preprocess.layouts import Catalogue, Entry
from gsir.progress import track
from gsir.readers.notes import Notes
from gsir.readers.tiles import (
    CLASS_FIELDS,
    Tiling,
    cut_out,
    find_field,
    has_value,
    required_field,
    spelt,
    split,
)

logger = logging.getLogger(__name__)


def _class_field(tile: Scan, setting: str | int | None, has_folders: bool) -> str | None:
    if setting == "auto":
        return None if has_folders else find_field(tile, *CLASS_FIELDS)
    return None if setting is None else required_field(tile, "the classes", setting)


def _commonest(values: np.ndarray) -> str | None:
    distinct, counts = np.unique(values[has_value(values)], return_counts=True)
    return spelt(distinct[counts.argmax()]) if len(distinct) else None


def _without_false_parts(tile: Scan, params: Preprocess) -> Scan:
    """A column called `label` may hold the objects or their classes."""
    named = (find_field(tile, name) for name in (params.by, params.class_field) if name)
    if params.parts == "auto" and tile.parts is not None:
        for field in filter(None, named):
            if is_numeric(values := tile.fields[field]) and np.array_equal(
                values, tile.parts, True
            ):
                return replace(tile, parts=None)
    return tile


def objects_in(catalogue: Catalogue, tiling: Tiling, params: Preprocess) -> Catalogue:
    """Replace each tile by those of its objects that can be described."""

    @lru_cache(maxsize=1)  # entries are read in order, so one tile at a time
    def opened(read_tile: Callable[[], Scan]) -> Callable[[int], Scan]:
        tile = _without_false_parts(read_tile(), params)
        objects = split(tile, tiling).objects
        return lambda place: cut_out(tile, objects[place])

    def read(read_tile: Callable[[], Scan], place: int) -> Scan:
        return opened(read_tile)(place)

    notes = Notes(None if params.up == "auto" else params.up, "")
    found: list[tuple[Entry, str]] = []
    class_fields = set()
    for entry in track(catalogue.entries, "finding objects"):
        with notes.reading(entry.member):
            tile = entry.read()
            field = _class_field(tile, params.class_field, len(catalogue.classes) > 1)
            class_fields.add(field)
            for place, member in enumerate(notes.objects(entry.member, tile, tiling)):
                with notes.describing(entry.member + member.suffix):
                    body(cut_out(tile, member), notes.likely_up(tile))
                    name = _commonest(tile.fields[field][member.rows]) if field else None
                    own = entry._replace(
                        name=entry.name + member.suffix,
                        member=entry.member + member.suffix,
                        read=partial(read, entry.read, place),
                        suffix=member.suffix,
                    )
                    found.append((own, name or catalogue.classes[entry.label]))
    notes.finish()
    if not found:
        raise GsirError("the tiles hold no object that can be described")
    for field in filter(None, class_fields):
        logger.info(f"each object's class is its commonest {field}")
    labels = {name: label for label, name in enumerate(sorted({name for _, name in found}))}
    entries = [entry._replace(label=labels[name]) for entry, name in found]
    return catalogue._replace(classes=list(labels), entries=entries)
