"""The steps that several subcommands share."""

import logging
import sys
from pathlib import Path
from typing import TYPE_CHECKING, Any

from gsir.files import printable, write_csv, write_rows
from gsir.inference.shipped import DEFAULT_MODEL

if TYPE_CHECKING:
    from gsir.inference.embeddings import Embeddings
    from gsir.inference.loaded import LoadedModel

logger = logging.getLogger(__name__)


def load(model: str | None, library: "Embeddings | None" = None) -> "LoadedModel":
    from gsir import runtime
    from gsir.inference.loaded import LoadedModel
    from gsir.inference.makers import load_maker

    runtime.start()
    if library and not model:
        maker = load_maker(library)
        logger.info(printable(f"using the model {maker.name}, to match {library.origin}"))
        return maker
    return LoadedModel.find(model or DEFAULT_MODEL)


def check_output(out: Path | None, endings: tuple[str, ...], inputs: list[Path]) -> None:
    from gsir.inference.inputs import files_in
    from gsir.inference.outputs import Guard

    if out:
        Guard(file for path in inputs for file in files_in(path).shapes).allow(out, endings)


def answer(names: list[str], answers: list[list[Any]], out: Path | None) -> None:
    """Show or save each shape's ranked answers, which are named tuples."""
    rows = [
        {"shape": name, "rank": rank, **answer._asdict()}
        for name, ranked in zip(names, answers, strict=True)
        for rank, answer in enumerate(ranked, 1)
    ]
    if out:
        write_csv(out, rows)
    else:
        write_rows(sys.stdout, rows)
