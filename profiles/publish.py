"""Copies the published runs in results/ into the docs' tables and the shipped models."""

import logging
import shutil
from pathlib import Path

from gsir.files import atomic_write
from profiles.records import published_records
from profiles.shipped import SHIPPED, picture
from profiles.tables import Runs, with_fresh_tables
from stages._command import run

logger = logging.getLogger("gsir.profiles")

PAGES = tuple(map(Path, ("README.md", "docs/results.md", "docs/paper.md", "docs/models.md")))


def write_tables(runs: Runs) -> None:
    fresh = {page: with_fresh_tables(page.read_text(encoding="utf-8"), runs) for page in PAGES}
    for page, text in fresh.items():
        with atomic_write(page) as draft:
            draft.write_text(text, encoding="utf-8", newline="\n")


def copy_models(runs: Runs) -> None:
    for name, model in SHIPPED.items():
        source = runs[model.profile][0].folder / model.file
        if not source.exists():
            logger.info(f"keeping {name}, since {source} is not here")
            continue
        with atomic_write(Path(f"gsir/models/{name}.safetensors")) as draft:
            shutil.copyfile(source, draft)


def main() -> None:
    """Check the published runs, then update the tables, gsir/models and their picture."""
    runs = published_records()
    write_tables(runs)
    copy_models(runs)
    with atomic_write(Path("docs/models.png")) as draft:
        draft.write_bytes(picture())


if __name__ == "__main__":
    run(main)
