from typing import TYPE_CHECKING, Annotated

import typer

from gsir.cli.common import load
from gsir.cli.options import Clouds, Format, Inputs, Model, Picture, reading_options
from gsir.files import printable
from gsir.inference.shipped import DEFAULT_SEGMENTER

if TYPE_CHECKING:
    from gsir.inference.reading import Reading


@reading_options
def main(
    inputs: Inputs,
    out: Clouds,
    reading: "Reading",
    category: Annotated[str | None, typer.Option(help="Default: inferred and printed.")] = None,
    model: Model = DEFAULT_SEGMENTER,
    ending: Format = "ply",
    picture: Picture = False,
) -> None:
    """Label every point, or every vertex and face of a mesh, with its part."""
    from gsir.inference.outputs import write_picture
    from gsir.inference.segment import PartLabeller
    from gsir.inference.targets import Targets

    loaded = load(model)
    label, targets = PartLabeller(loaded, category, reading.up), Targets(inputs, out, f".{ending}")
    for whole in loaded.inputs(inputs, reading).wholes(label):
        scan, parts = whole.scan, label.joined(whole)
        path = targets.write(whole.name, label.result(whole, parts))
        if whole.is_tile:
            unknown = sum(own.is_unknown for own in whole.results)
            title = summary = f"{len(whole.results):,} objects ({unknown:,} of unknown category)"
        else:
            title = f"unknown, labelled as {parts.category}" if parts.is_unknown else parts.category
            summary = f"category {title}{'' if category or parts.is_unknown else ' (inferred)'}"
            summary += "".join(f", {number} = {name}" for number, name in parts.names.items())
        if picture:
            view = scan.real(scan.points), scan.real(parts.labels)
            write_picture(path.with_suffix(".png"), {title: view}, whole.picture_up)
        count = len(scan.points) - scan.dropped
        print(printable(f"{whole.name}: {summary}, {count:,} points → {path}"))
