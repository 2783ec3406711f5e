"""Reads the names of parts, from a list that lies beside a class's shapes or above them."""

import re
from pathlib import PurePosixPath
from zipfile import ZipFile

from gsir.errors import GsirError
from gsir.preprocess.layouts import Entry
from gsir.preprocess.layouts.catalogue import lines

LIST_NAME = "parts.names"


def _names_for(archive: ZipFile, entry: Entry) -> dict[int, str]:
    file = PurePosixPath(entry.member.removesuffix(entry.suffix))
    nearest_first = (str(folder / LIST_NAME) for folder in file.parents)
    names = {}
    if listing := next((name for name in nearest_first if name in archive.NameToInfo), None):
        for line in lines(archive, listing):
            if not (match := re.fullmatch(r"(\d+)[\s,:;]+(.+)", line)):
                raise GsirError(f"{listing}: {line[:60]!r} is not a part's number and its name")
            names[int(match[1])] = match[2]
    return names


def part_names(
    archive: ZipFile, entries: list[Entry], parts: list[list[int]], part_labels: list[int]
) -> list[str]:
    """Name each part, by its label where no list does. Without any list, return no names."""
    examples = {entry.label: entry for entry in reversed(entries)}
    listed = {label: _names_for(archive, entry) for label, entry in examples.items() if parts}
    if not any(listed.values()):
        return []
    return [
        listed.get(label, {}).get(part_labels[part], str(part_labels[part]))
        for label, own in enumerate(parts)
        for part in own
    ]
