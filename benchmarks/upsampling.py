"""Scores an upsampler on a folder of meshes, and times it."""

from dataclasses import replace
from pathlib import Path
from typing import Annotated

import typer

from benchmarks.timing import seconds
from gsir.errors import GsirError
from stages._command import run

POINTS = 2048


def main(
    folder: Annotated[Path, typer.Argument(exists=True, help="Meshes, in any format.")],
    model: Annotated[str, typer.Option(help="A shipped model, or a file.")] = "upsample",
    rate: Annotated[int, typer.Option(min=2, max=16)] = 4,
    every: Annotated[int, typer.Option(min=1, help="Take every nth file.")] = 1,
    untrained: Annotated[bool, typer.Option(help="Reset a projector: the control.")] = False,
) -> None:
    """Print Chamfer / Hausdorff / surface distance × 10³ for 2,048 points, as a Markdown table."""
    import gsir
    from gsir import runtime
    from gsir.data.clouds import surface
    from gsir.heads.projector import Projector
    from gsir.inference.inputs import files_in, read
    from gsir.report.tables import mesh_rows
    from gsir.upsample.mesh_scoring import score_on_meshes

    device, loaded = runtime.start(), gsir.load(model)
    files = files_in(folder).shapes[::every]
    scans = [read(file) for file in files]
    for file, scan in zip(files, scans, strict=True):
        if scan.faces is None:
            raise GsirError(f"{file} is not a mesh")
    cloud = surface(scans[0], POINTS, seed=0).points
    taken = seconds(lambda: loaded.upsample(cloud, rate, up="y"))
    scored = loaded.model
    if untrained:
        scored = replace(scored, network=Projector(scored.encoder, rate).to(device))
    rows = mesh_rows(score_on_meshes(scored, scans, POINTS, rate))
    for cells in (rows[0], ["---"] * len(rows[0]), *(row.values() for row in rows)):
        print(f"| {' | '.join(cells)} |")
    print(f"\n{len(scans)} meshes; {taken:.3f} s for {POINTS:,} points")


if __name__ == "__main__":
    run(main)
