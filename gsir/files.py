"""Writes files whole or not at all."""

import csv
import json
import os
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from gsir.errors import GsirError


@contextmanager
def whole(path: Path) -> Iterator[Path]:
    """Yield a draft's path, and move the draft to `path` only if the block succeeds."""
    path.parent.mkdir(parents=True, exist_ok=True)
    draft = path.with_name(f"{path.name}.partial")
    try:
        yield draft
        with draft.open("rb+") as file:
            os.fsync(file.fileno())
        draft.replace(path)
    except OSError as error:
        raise GsirError(f"cannot write {path}: {error}") from error
    finally:
        draft.unlink(missing_ok=True)


def write_json(path: Path, content: Mapping[str, Any]) -> None:
    with whole(path) as draft:
        draft.write_text(json.dumps(content, indent=2, allow_nan=False) + "\n", newline="\n")


def _cell(value: Any) -> Any:
    if isinstance(value, str) and value.startswith(tuple("=+-@\t\r")):
        return f"'{value}"  # a spreadsheet would run it as a formula
    return f"{value:.6g}" if isinstance(value, float) else value


def write_csv(path: Path, rows: Sequence[Mapping[str, Any]]) -> None:
    with whole(path) as draft, draft.open("w", newline="", encoding="utf-8") as file:
        writer = csv.writer(file, lineterminator="\n")
        writer.writerows([row.keys() for row in rows[:1]])
        writer.writerows(map(_cell, row.values()) for row in rows)
