"""Writes files whole or not at all."""

import csv
import json
import os
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import IO, Any

from gsir.errors import GsirError


@contextmanager
def atomic_write(path: Path) -> Iterator[Path]:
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
    with atomic_write(path) as draft:
        draft.write_text(json.dumps(content, indent=2, allow_nan=False) + "\n", newline="\n")


def printable(text: str) -> str:
    r"""Spell out the bytes of a file name that are not UTF-8: Latin-1 café becomes caf\xe9."""
    return text.encode(errors="surrogateescape").decode(errors="backslashreplace")


def spreadsheet_text(text: str) -> str:
    """Make text printable, and mark it if a spreadsheet would run it as a formula."""
    text = printable(text)
    return f"'{text}" if text.startswith(tuple("=+-@\t\r")) else text


def _cell(value: Any) -> Any:
    if isinstance(value, str):
        return spreadsheet_text(value)
    return f"{value:.6g}" if isinstance(value, float) else value


def write_rows(file: IO[str], rows: Sequence[Mapping[str, Any]]) -> None:
    writer = csv.writer(file, lineterminator="\n")
    writer.writerow(rows[0].keys() if rows else [])  # DVC warns of a file without a byte
    writer.writerows(map(_cell, row.values()) for row in rows)


def write_csv(path: Path, rows: Sequence[Mapping[str, Any]]) -> None:
    with atomic_write(path) as draft, draft.open("w", newline="", encoding="utf-8") as file:
        write_rows(file, rows)
