"""Maps a collection of shapes, or a saved library of them."""

import logging
import os
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path, PurePosixPath

import numpy as np

from gsir.data.clouds import TO_Y_UP, sample
from gsir.errors import GsirError
from gsir.files import atomic_write, printable, write_csv
from gsir.inference.embeddings import Embeddings
from gsir.inference.inputs import Inputs, Shape, Sources
from gsir.inference.loaded import LoadedModel
from gsir.inference.makers import check_maker
from gsir.inference.origins import file_and_place
from gsir.inference.reading import Reading
from gsir.leftovers import holds_features
from gsir.maps import review
from gsir.maps.layout import Layout, check_size, lay_out
from gsir.maps.page import MOST_POINTS, miniature, render_map
from gsir.preprocess.layouts.catalogue import UNLABELLED
from gsir.preprocess.layouts.folders import class_names

logger = logging.getLogger(__name__)

NO_PICTURE = np.zeros((0, 3), np.int8)


@dataclass(frozen=True)
class ShapeMap:
    """Lists and arrays have one row a shape, in the order given."""

    names: list[str] = field(repr=False)
    folders: list[str] = field(repr=False)
    miniatures: list[np.ndarray] = field(repr=False)
    layout: Layout = field(repr=False)

    @property
    def places(self) -> np.ndarray:
        return self.layout.places

    @property
    def clusters(self) -> np.ndarray:
        return self.layout.clusters

    @property
    def oddness(self) -> np.ndarray:
        return review.oddness(self.layout)

    @property
    def suspects(self) -> list[review.Suspect]:
        """The shapes whose neighbours lie in another folder, the surest first."""
        return review.suspects(self.layout, self.folders)

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write the page as .html, or the clusters and places as .csv."""
        path = Path(path)
        if path.suffix.lower() == ".csv":
            write_csv(path, self._table())
        elif path.suffix.lower() == ".html":
            page = render_map(self.names, self.folders, self.miniatures, {"": self.layout})
            with atomic_write(path) as draft:
                draft.write_text(page, encoding="utf-8", newline="\n")
        else:
            raise GsirError(f"{path} must end in one of .html .csv")

    def _table(self) -> list[dict[str, object]]:
        likely = {suspect.row: suspect.likely_folder for suspect in self.suspects}
        columns: dict[str, Sequence[object]] = {
            "name": self.names,
            "folder": self.folders,
            "cluster": self.clusters.tolist(),
            "x": self.places[:, 0].tolist(),
            "y": self.places[:, 1].tolist(),
            "oddness": self.oddness.tolist(),
            "likely_folder": [likely.get(row, "") for row in range(len(self.names))],
        }
        return [dict(zip(columns, row, strict=True)) for row in zip(*columns.values(), strict=True)]


def folders_of(names: Sequence[str]) -> list[str]:
    """Name each shape's folder as the pipeline would name its class."""
    paths = [Path(name) for name in names]
    if any(len(path.parts) > 1 for path in paths):  # or else they may not be files at all
        paths = [Path(os.path.abspath(path)) for path in paths]  # noqa: PTH100
    return class_names([PurePosixPath(path.as_posix()) for path in paths], outside=UNLABELLED)


def _embed_and_picture(loaded: LoadedModel, inputs: Inputs) -> tuple[np.ndarray, list[np.ndarray]]:
    """Keep a miniature of each cloud on its way to the model, so that files are read once."""
    model, miniatures = loaded.model_for(inputs.fixed_up), []

    def prepare(shape: Shape) -> np.ndarray:
        cloud = model.prepare(shape.scan, shape.up)
        miniatures.append(miniature(cloud @ TO_Y_UP[shape.up].T @ TO_Y_UP[shape.picture_up]))
        check_size(len(miniatures))
        return cloud

    return model.embed(inputs.map(prepare)), miniatures


def _stored_file(name: str, home: Path) -> tuple[Path, str] | None:
    """Find a shape's file from `home` or from here, and return it with the present name."""
    if not (found := file_and_place(name, home) or file_and_place(name)):
        return None
    file, place = found
    return file, f"{file}{place}"


def _picture_library(
    loaded: LoadedModel, library: Embeddings, reading: Reading
) -> list[np.ndarray]:
    """Read the library's shapes again. Those that are gone or unreadable get no picture."""
    found = [_stored_file(name, Path(library.origin).parent) for name in library.names]
    files = list(dict.fromkeys(place[0] for place in found if place))
    by_name = {}

    def picture(shape: Shape) -> tuple[str, np.ndarray]:
        return shape.name, miniature(sample(shape.scan, shape.picture_up, MOST_POINTS, 0).points)

    inputs = loaded.inputs(files, replace(reading, up=reading.up or library.up))
    try:
        for name, cloud in inputs.map(picture):
            by_name[name] = cloud
    except GsirError as error:  # raised after the last good shape
        logger.warning(printable(str(error)))
    miniatures = [by_name.get(place[1], NO_PICTURE) if place else NO_PICTURE for place in found]
    missing = [
        name for name, cloud in zip(library.names, miniatures, strict=True) if not len(cloud)
    ]
    if missing:
        counts = f"{len(missing):,} of {len(miniatures):,} shapes"
        logger.warning(printable(f"no picture of {counts}: cannot read {missing[0]}, for one"))
    return miniatures


def map_shapes(
    loaded: LoadedModel,
    shapes: Sources | Embeddings,
    reading: Reading,
    labels: Sequence[object] | None = None,
    resolution: float = 1,
) -> ShapeMap:
    if not 0 < resolution < np.inf:
        raise GsirError(f"resolution must be above 0, not {resolution}")
    if isinstance(shapes, str | os.PathLike) and holds_features(Path(shapes), loaded.width):
        shapes = Embeddings.read(shapes)
    if isinstance(shapes, Embeddings):
        check_maker(loaded, shapes)
        check_size(len(shapes.names))
        names, features = shapes.names, shapes.features
        miniatures = _picture_library(loaded, shapes, reading)
    else:
        inputs = loaded.inputs(shapes, reading)
        features, miniatures = _embed_and_picture(loaded, inputs)
        names = inputs.names
    folders = folders_of(names) if labels is None else [str(label) for label in labels]
    if len(folders) != len(names):
        raise GsirError(f"there are {len(names):,} shapes but {len(folders):,} labels")
    if classifier := loaded.model.classifier:  # so that similarities are those of `search`
        features = classifier.standardise(features)
    return ShapeMap(names, folders, miniatures, lay_out(features, resolution))
