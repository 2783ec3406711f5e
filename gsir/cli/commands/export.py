import logging
from pathlib import Path
from typing import Annotated

import typer

from gsir.cli.options import Up
from gsir.errors import GsirError
from gsir.files import printable

logger = logging.getLogger(__name__)


def main(
    model: Annotated[
        str, typer.Argument(help="A shipped model's name, or a model from the pipeline.")
    ],
    out: Annotated[Path, typer.Option("--out", "-o", help="An .onnx file.")],
    up: Up = None,
) -> None:
    """Write an ONNX graph from float32 clouds (B, N, 3) to their features."""
    if out.suffix.lower() != ".onnx":
        raise GsirError(f"{out} must end in .onnx")
    if out.resolve() == Path(model).resolve():
        raise GsirError(f"{out} is the model itself: choose another --out")

    from gsir.inference.export import export_onnx
    from gsir.inference.module import load_module

    export_onnx(load_module(model, up), out)
    logger.info(printable(f"wrote {out}"))
