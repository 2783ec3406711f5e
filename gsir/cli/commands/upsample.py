from typing import TYPE_CHECKING, Annotated

import typer

from gsir.cli.common import load
from gsir.cli.options import Clouds, Columns, Format, Inputs, Picture, Up
from gsir.files import printable
from gsir.inference.shipped import default_upsampler

if TYPE_CHECKING:
    from gsir.inference.inputs import Shape


def main(
    inputs: Inputs,
    out: Clouds,
    rate: Annotated[
        int | None,
        typer.Option("--rate", "-r", min=2, help="Output points for each input point. Default: 4."),
    ] = None,
    model: Annotated[
        str | None, typer.Option(help="As for the other commands; it sets the default rate.")
    ] = None,
    up: Up = None,
    columns: Columns = None,
    ending: Format = "ply",
    picture: Picture = False,
) -> None:
    """Write each cloud's points, followed by new ones between them."""
    import numpy as np

    from gsir.inference.outputs import write_picture
    from gsir.inference.targets import Targets
    from gsir.inference.upsample import Densifier

    loaded = load(model or default_upsampler(rate))
    densify, targets = Densifier(loaded, rate, up), Targets(inputs, out, f".{ending}")

    def work(shape: "Shape") -> str:
        dense = densify(shape)
        path = targets.write(shape.name, dense)
        if picture:
            given = len(dense) // densify.rate
            is_new = (np.arange(len(dense)) >= given).astype(int)
            views = {"input": (dense[:given], is_new[:given]), "output": (dense, is_new)}
            write_picture(path.with_suffix(".png"), views, shape.picture_up)
        return f"{shape.name}: {len(dense):,} points → {path}"

    for line in loaded.inputs(inputs, up, columns).map(work):
        print(printable(line))
