"""Shows what 16-bit products do to a model's features and classes."""

from pathlib import Path

import numpy as np
import typer

import gsir
from gsir.store.shapes import Shapes


def main(prepared: Path, model: str = "modelnet40") -> None:
    """Compare with float32 on the test shapes of a file such as data/prepared/objects.h5."""
    saved, shapes = gsir.load(model).model, Shapes(prepared)
    if (classifier := saved.classifier) is None:
        raise typer.BadParameter("the model needs a classifier, which standardises its features")
    rows = shapes.index.rows("test")
    rounded, exact = (saved.embed(shapes.clouds(rows), exact) for exact in (False, True))
    a, b = (classifier.standardise(features).astype(float) for features in (rounded, exact))
    cosines = (a * b).sum(1) / np.linalg.norm(a, axis=1) / np.linalg.norm(b, axis=1)
    changed = np.count_nonzero(classifier.predict(rounded) != classifier.predict(exact))
    print(f"{len(rows):,} shapes: least cosine {cosines.min():.8f}, {changed} changed classes")


if __name__ == "__main__":
    typer.run(main)
