"""Finds the shapes that belong together, as those of one patient do, from names or a table."""

import csv
import re
from collections import defaultdict
from collections.abc import Iterator
from itertools import product
from pathlib import PurePosixPath
from zipfile import ZipFile

import numpy as np

from gsir.errors import GsirError
from gsir.params.preprocess import names_a_table
from gsir.preprocess.layouts import Entry
from gsir.preprocess.layouts.catalogue import opened
from gsir.preprocess.splits import Groups

HEAD_LINES = 20


def _tails(path: str) -> list[str]:
    """a/b/c → a/b/c, b/c and c."""
    parts = path.split("/")
    return ["/".join(parts[start:]) for start in range(len(parts))]


def find_table(archive: ZipFile, setting: str | None, key: str) -> str | None:
    """Return the member that `setting` names, if it names a table."""
    if not setting or not names_a_table(setting):
        return None
    if setting in archive.NameToInfo:
        return setting
    found = [member for member in archive.namelist() if setting in _tails(member)]
    if len(found) != 1:
        raise GsirError(
            f"{key} must name one file inside the folder of the shapes, "
            f"and {len(found)} there are called {setting}"
        )
    return found[0]


def _pairs(text: str, member: str) -> Iterator[tuple[str, str]]:
    """Yield each name and group below the first line that has both of those words."""
    lines = text.splitlines()
    for place, separator in product(range(min(len(lines), HEAD_LINES)), ",;\t|"):
        rows = csv.reader(lines[place:], delimiter=separator, skipinitialspace=True)
        titles = [title.strip().lower() for title in next(rows)]
        if {"name", "group"} <= set(titles):
            for row in rows:
                cells = dict(zip(titles, map(str.strip, row), strict=False))
                yield cells.get("name", ""), cells.get("group", "")
            return
    raise GsirError(f"{member} needs the columns name and group, and to be saved as UTF-8")


def _from_table(archive: ZipFile, member: str, entries: list[Entry]) -> list[str]:
    with opened(archive, member) as file:
        text = file.read().decode("utf-8-sig", "backslashreplace")
    table: dict[str, str] = {}
    for name, group in _pairs(text, member):
        if name and group and table.setdefault(name, group) != group:
            raise GsirError(f"{member} puts {name} in two groups, {table[name]} and {group}")
    groups = []
    for entry in entries:
        ending = PurePosixPath(entry.member.removesuffix(entry.suffix)).suffix
        tails = _tails(entry.name.removesuffix(entry.suffix))
        files = [name for tail in tails for name in (tail + ending, tail)]
        spellings = [file + entry.suffix for file in files] + files  # an object, or else its tile
        if not (listed := [name for name in spellings if name in table]):
            raise GsirError(f"{member} gives no group for {entry.name}")
        groups.append(table[listed[0]])
    return groups


def _from_pattern(pattern: str, name: str, key: str) -> str:
    text = name if "/" in pattern else PurePosixPath(name).name
    if not (match := re.search(pattern, text)):
        raise GsirError(f"{key}: the pattern {pattern} does not match {text}")
    return "/".join(match.groups("")) if match.re.groups else match[0]


def named_groups(archive: ZipFile, entries: list[Entry], setting: str | None, key: str) -> Groups:
    """Return the places of each group's shapes. `setting` is a pattern, or a table's member."""
    if not setting:
        return []
    if names_a_table(setting):
        names = _from_table(archive, setting, entries)
    else:
        names = [_from_pattern(setting, entry.name, key) for entry in entries]
    groups: dict[str, list[int]] = defaultdict(list)
    for place, (name, entry) in enumerate(zip(names, entries, strict=True)):
        groups[name].append(place)
        if (first := entries[groups[name][0]]).split != entry.split:
            raise GsirError(
                f"{key}: group {name} has {first.name} in {first.split} and {entry.name} in "
                f"{entry.split}; move it into one split"
            )
    if len(groups) == 1:
        raise GsirError(f"{key} puts every shape in one group, {names[0]!r}")
    return list(groups.values())


def group_numbers(count: int, groups: Groups) -> np.ndarray:
    """Number each of `count` shapes after the first one that any chain of groups joins it to."""
    from scipy.cluster.hierarchy import DisjointSet  # slow to import

    sets, numbers = DisjointSet(range(count)), np.empty(count, np.int32)
    for first, *others in groups:
        for other in others:
            sets.merge(first, other)
    for joined in sets.subsets():
        numbers[list(joined)] = min(joined)
    return numbers
