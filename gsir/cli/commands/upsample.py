from typing import TYPE_CHECKING, Annotated

import typer

from gsir.cli.common import load
from gsir.cli.options import Clouds, Format, Inputs, Picture, reading_options
from gsir.files import printable
from gsir.inference.shipped import DEFAULT_UPSAMPLER

if TYPE_CHECKING:
    from gsir.inference.reading import Reading


@reading_options
def main(
    inputs: Inputs,
    out: Clouds,
    reading: "Reading",
    rate: Annotated[
        int | None,
        typer.Option("--rate", "-r", min=2, help="Output points for each input point. Default: 4."),
    ] = None,
    model: Annotated[
        str, typer.Option(help="As for the other commands; it sets the default rate.")
    ] = DEFAULT_UPSAMPLER,
    ending: Format = "ply",
    picture: Picture = False,
) -> None:
    """Write each cloud's points, followed by new ones between them."""
    import numpy as np

    from gsir.inference.outputs import write_picture
    from gsir.inference.targets import Targets
    from gsir.inference.upsample import Densifier
    from gsir.inference.wholes import dense_scan
    from gsir.writers.result import Result

    loaded = load(model)
    densify, targets = Densifier(loaded, rate, reading.up), Targets(inputs, out, f".{ending}")
    for whole in loaded.inputs(inputs, reading).wholes(densify):
        scan = dense_scan(whole)
        path, dense = targets.write(whole.name, Result(scan)), scan.points
        if picture:
            given = len(dense) - sum(len(own) - len(own) // densify.rate for own in whole.results)
            is_new = (np.arange(len(dense)) >= given).astype(int)
            views = {"input": (dense[:given], is_new[:given]), "output": (dense, is_new)}
            write_picture(path.with_suffix(".png"), views, whole.picture_up)
        how = "" if whole.scan.faces is None else " on its surface, without the faces"
        print(printable(f"{whole.name}: {len(dense):,} points{how} → {path}"))
