from typing import Annotated

import typer

from stages import paths
from stages._command import run


def main(name: Annotated[str, typer.Argument(help="A data set under `preprocess`.")]) -> None:
    """Sample, normalise and split a data set into data/prepared/NAME.h5."""
    from stages._stage import begin

    params = begin("preprocess", name).preprocess[name]

    from joblib import cpu_count

    from gsir.environment import positive_setting
    from gsir.files import write_csv, write_json
    from gsir.preprocess.prepare import prepare
    from gsir.store.shapes import SPLITS, Shapes

    target = paths.prepared(name)
    counts = prepare(paths.raw(name), target, params, positive_setting("GSIR_THREADS", cpu_count()))
    shapes = Shapes(target)
    index = shapes.index
    write_csv(
        paths.plot("preprocess", name),
        [
            {"class": c, "shapes": int((index.labels == i).sum())}
            for i, c in enumerate(index.classes)
        ],
    )
    metrics = {split: len(index.rows(split)) for split in SPLITS}
    metrics |= {"short": int((shapes.counts < params.points).sum())} | counts
    write_json(paths.metrics("preprocess", name), metrics)


if __name__ == "__main__":
    run(main)
