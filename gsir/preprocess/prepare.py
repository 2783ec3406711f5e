"""Turns an archive of raw shapes into the stored format."""

import logging
from pathlib import Path
from zipfile import ZipFile, is_zipfile

import h5py
import numpy as np

from gsir.data.scan import Wanted
from gsir.errors import GsirError
from gsir.files import atomic_write
from gsir.params.preprocess import Preprocess
from gsir.preprocess.groups import find_table, group_numbers, named_groups
from gsir.preprocess.layouts import Catalogue, Entry, read_catalogue
from gsir.preprocess.objects import objects_in
from gsir.preprocess.part_names import part_names
from gsir.preprocess.sampling import PARTS_A_CLASS, Found, Sampler, sampled, useful_processes
from gsir.preprocess.splits import Groups, leaking, listed_once, with_split, with_split_by_group
from gsir.preprocess.twins import twin_groups
from gsir.readers.notes import Notes
from gsir.readers.tiles import Tiling
from gsir.store.shapes import SPLITS, Index

logger = logging.getLogger(__name__)

BENCHMARK_TEST_SHAPES = {"modelnet40": 2468, "shapenetpart": 2874}
GROUPS_LISTED = 20
TWINS_LISTED = 5  # of one group


def _number_parts(
    catalogue: Catalogue, found: list[set[int]], entries: list[Entry], file: h5py.File
) -> tuple[list[list[int]], list[int]]:
    """Return each class's parts and the source's label for each part.

    Where classes number their own parts, the stored labels are renumbered.
    """
    if catalogue.parts is not None:
        for entry, own in zip(entries, found, strict=True):
            if foreign := own - set(catalogue.parts[entry.label]):
                raise GsirError(f"{entry.name} has part {min(foreign)}, which its category lacks")
        return catalogue.parts, sum(catalogue.parts, [])
    if not any(found):
        return [], []
    known: list[set[int]] = [set() for _ in catalogue.classes]
    for entry, own in zip(entries, found, strict=True):
        if not own:
            raise GsirError(f"{entry.member} has no part labels, while other shapes have")
        if entry.split != "test":  # test labels must not shape a model
            known[entry.label] |= own
    numbers = np.full((len(known), PARTS_A_CLASS), -1)
    for label, own in enumerate(known):
        numbers[label, sorted(own)] = numbers.max() + 1 + np.arange(len(own))
    table = file["parts"]
    for row, entry in enumerate(entries):
        table[row] = numbers[entry.label, table[row]]
    return [own[own >= 0].tolist() for own in numbers], sum(map(sorted, known), [])


def _write_shapes(
    file: h5py.File, sampler: Sampler, entries: list[Entry], processes: int
) -> tuple[list[Found], Notes]:
    """Store each shape's sample, a chunk each so that rows can be dropped."""
    row_shape, found, notes = (sampler.params.points, 3), [], sampler.notes()
    points, parts = (
        file.create_dataset(name, (len(entries), *shape), dtype, chunks=(1, *shape), fillvalue=0)
        for name, shape, dtype in (("points", row_shape, "f4"), ("parts", row_shape[:1], "i2"))
    )
    for rows, block in sampled(sampler, entries, processes):
        points[rows] = block.points
        if block.parts.any():  # chunks that are never written take no room
            parts[rows] = block.parts
        found += block.found
        notes.extend(block.notes)
    notes.finish()
    return found, notes


def _keep_rows(file: h5py.File, rows: list[int]) -> None:
    for table in (file["points"], file["parts"]):
        for place, row in enumerate(rows):
            if place != row:
                table[place] = table[row]
        table.resize(len(rows), axis=0)


def _report_twins(entries: list[Entry], twins: Groups, leaks: set[int]) -> dict[str, int]:
    """Log and count the twins among entries in the splits that the data set gave them."""
    mixed = [group for group in twins if len({entries[place].label for place in group}) > 1]
    alike = [group for group in twins if len({entries[place].label for place in group}) == 1]
    crossing = [place for group in twins if leaks.intersection(group) for place in group]
    counts = {
        "twins": sum(map(len, twins)),
        "twins_conflicting": sum(map(len, mixed)),
        "twins_dropped": len(leaks),
        "twins_in_test": sum(entries[place].split == "test" for place in crossing),
    }
    for groups, what in ((mixed, "in different classes"), (alike, "in one class")):
        if groups:
            logger.warning(
                f"{sum(map(len, groups)):,} shapes are twins {what}; twins share a split:"
            )
        for group in groups[:GROUPS_LISTED]:
            named = " = ".join(entries[place].member for place in group[:TWINS_LISTED])
            unnamed = len(group) - TWINS_LISTED
            logger.warning(f"  {named} and {unnamed:,} more" if unnamed > 0 else f"  {named}")
        if len(groups) > GROUPS_LISTED:
            logger.warning(f"  and {len(groups) - GROUPS_LISTED:,} more sets")
    if leaks:
        logger.warning(
            f"dropped {len(leaks):,} of them, each for having a twin in a more held-out split"
        )
    return counts


def prepare(source: Path, target: Path, params: Preprocess, cores: int = 1) -> dict[str, int]:
    """Write `target`, and return counts of what was found and left out."""
    if not is_zipfile(source):
        raise GsirError(f"{source} is missing or damaged: run the download stage again")
    key = f"preprocess.{target.stem}"
    tiling = Tiling(by=params.by, gap=params.gap, ground=params.ground)
    with ZipFile(source) as archive, atomic_write(target) as draft, h5py.File(draft, "w") as file:
        table = find_table(archive, params.groups, f"{key}.groups")
        columns = tuple(params.columns) if params.columns else None
        wanted = Wanted(params.parts, columns, fields=tiling.splits)
        catalogue = read_catalogue(archive, wanted, ignored=table)
        if tiling.splits:
            catalogue = objects_in(catalogue, tiling, params)
        entries = listed_once(catalogue.entries)
        named = named_groups(archive, entries, table or params.groups, f"{key}.groups")
        if not any(entry.split == "train" for entry in entries):
            raise GsirError(f"{source} has no training shapes")
        tested = sum(entry.split == "test" for entry in entries)
        sampler = Sampler(source, wanted, table, params, key, catalogue.up)
        # Every process would have to read and split every tile.
        processes = 1 if tiling.splits else useful_processes(archive, len(entries), cores)
        stored, notes = _write_shapes(file, sampler, entries, processes)
        twins = twin_groups([shape.signature for shape in stored])
        leaks = leaking(entries, twins)
        counts = {"listed_twice": len(catalogue.entries) - len(entries)}
        counts |= _report_twins(entries, twins, leaks)
        for kind, strays in notes.strays.items():
            counts[f"stray_{kind}s"] = sum(count for _, count in strays)
        counts["with_strays"] = sum(map(len, notes.strays.values()))
        groups = group_numbers(len(entries), named + twins)
        for split, fraction in (("test", params.test_fraction), ("val", params.val_fraction)):
            if params.groups:
                entries = with_split_by_group(entries, groups, leaks, split, fraction, params.seed)
            else:
                entries = with_split(entries, twins, leaks, split, fraction, params.seed)
        rows = [row for row in range(len(entries)) if row not in leaks]
        entries, stored = [entries[row] for row in rows], [stored[row] for row in rows]
        if not any(entry.split == "train" for entry in entries):
            raise GsirError(f"every training shape of {source} is a twin of a held-out one")
        _keep_rows(file, rows)
        file["counts"] = np.array([shape.points for shape in stored], np.int32)
        found = [shape.parts for shape in stored]
        parts, part_labels = _number_parts(catalogue, found, entries, file)
        is_benchmark = BENCHMARK_TEST_SHAPES.get(catalogue.layout) == tested
        Index(
            names=[entry.name for entry in entries],
            labels=np.array([entry.label for entry in entries]),
            splits=np.array([SPLITS.index(entry.split) for entry in entries]),
            classes=catalogue.classes,
            parts=parts,
            benchmark=catalogue.layout if is_benchmark else None,
            part_labels=part_labels,
            part_names=part_names(archive, entries, parts, part_labels),
            seed=params.seed,
            up=notes.shared_up,
            radii=np.array([shape.radius for shape in stored]),
            groups=groups[rows],
        ).write(file, "shapes")
    return counts
