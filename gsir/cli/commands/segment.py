from typing import TYPE_CHECKING, Annotated

import typer

from gsir.cli.common import load
from gsir.cli.options import Clouds, Columns, Format, Inputs, Model, Picture, Up
from gsir.files import printable
from gsir.inference.shipped import DEFAULT_SEGMENTER

if TYPE_CHECKING:
    from gsir.inference.inputs import Shape


def main(
    inputs: Inputs,
    out: Clouds,
    category: Annotated[str | None, typer.Option(help="Default: inferred and printed.")] = None,
    model: Model = DEFAULT_SEGMENTER,
    up: Up = None,
    columns: Columns = None,
    ending: Format = "ply",
    picture: Picture = False,
) -> None:
    """Label every point, or every vertex of a mesh, with its part."""
    from gsir.inference.outputs import write_picture
    from gsir.inference.segment import PartLabeller
    from gsir.inference.targets import Targets

    loaded = load(model)
    label, targets = PartLabeller(loaded, category, up), Targets(inputs, out, f".{ending}")

    def work(shape: "Shape") -> str:
        scan, parts = shape.scan, label(shape)
        points, labels = scan.real(scan.points), scan.real(parts.labels)
        path = targets.write(shape.name, points, labels)
        title = f"unknown, labelled as {parts.category}" if parts.is_unknown else parts.category
        if picture:
            write_picture(path.with_suffix(".png"), {title: (points, labels)}, shape.picture_up)
        how = "" if category or parts.is_unknown else " (inferred)"
        return f"{shape.name}: category {title}{how}, {len(points):,} points → {path}"

    for line in loaded.inputs(inputs, up, columns).map(work):
        print(printable(line))
