"""The Python interface: `gsir.load(name_or_path)`. Each task's work is in a module of its name."""

import logging
import os
from collections.abc import Callable, Sequence
from functools import partial
from typing import TYPE_CHECKING, Unpack

import numpy as np

from gsir.compare import TOLERANCE
from gsir.data.scan import Columns
from gsir.errors import GsirError
from gsir.inference.classify import (
    Guess,
    PointClasses,
    classify,
    classify_wholes,
    point_classes,
    require_classifier,
)
from gsir.inference.duplicates import Duplicate, find_duplicates
from gsir.inference.embed import embed_shapes, point_features
from gsir.inference.embeddings import Embeddings
from gsir.inference.inputs import Shape, Source, Sources, only
from gsir.inference.loaded import LoadedModel
from gsir.inference.makers import check_maker
from gsir.inference.reading import Axis, Reading, TileOptions
from gsir.inference.search import Match, search
from gsir.inference.segment import PartLabeller, Parts
from gsir.inference.shipped import DEFAULT_MODEL
from gsir.inference.upsample import Densifier
from gsir.inference.wholes import Whole, dense_points

if TYPE_CHECKING:
    from gsir.inference.map import ShapeMap

logger = logging.getLogger(__name__)


def _check_top_k(top_k: int) -> None:
    if top_k < 1:
        raise GsirError(f"top_k must be at least 1, not {top_k}")


class Predictor(LoadedModel):
    """A model, ready for arrays of (n, 3), files and folders in any units and position.

    `up` names the clouds' up axis. Without it, a model for any pose uses none. Another takes the
    format's convention, or else the axis of its training data, or else y. `columns` names x, y
    and z, or numbers them from 1. `by`, `gap` and `ground` split each cloud into objects.
    """

    def _whole[T](self, cloud: Source, reading: Reading, work: Callable[[Shape], T]) -> Whole[T]:
        return only(self.inputs([cloud], reading).wholes(work, fields=False))

    @property
    def rate(self) -> int:
        """Output points for each input point, in one pass of an upsampling model."""
        return Densifier(self, rate=None, up=None).rate

    def embed(
        self,
        clouds: Sources,
        up: Axis | None = None,
        columns: Columns | None = None,
        **tile: Unpack[TileOptions],
    ) -> np.ndarray:
        """Return one row of features a shape, in the order given."""
        return self.embeddings(clouds, up, columns, **tile).features

    def embeddings(
        self,
        clouds: Sources,
        up: Axis | None = None,
        columns: Columns | None = None,
        **tile: Unpack[TileOptions],
    ) -> Embeddings:
        """As `embed`, with the shapes' names, and ready to search or save."""
        return embed_shapes(self, self.inputs(clouds, Reading(up, columns, **tile)))

    def embed_points(
        self,
        cloud: Source,
        up: Axis | None = None,
        columns: Columns | None = None,
        **tile: Unpack[TileOptions],
    ) -> np.ndarray:
        """Return one row of features a point, NaN for one that is NaN or in no object."""
        describe = partial(point_features, self.model_for(up))
        whole = self._whole(cloud, Reading(up, columns, **tile), describe)
        if not whole.is_tile:
            return whole.results[0]
        return whole.on_points(whole.results, np.full_like(whole.results[0][0], np.nan))

    def classify(
        self,
        clouds: Sources | Embeddings,
        top_k: int = 1,
        up: Axis | None = None,
        columns: Columns | None = None,
        **tile: Unpack[TileOptions],
    ) -> list[list[Guess]]:
        """Return each shape's `top_k` likeliest classes, best first.

        For a shape unlike the training data, the first of them is `unknown`.
        """
        _check_top_k(top_k)
        require_classifier(self)
        if isinstance(clouds, Embeddings):
            check_maker(self, clouds)
            return classify(self, clouds, top_k)
        return classify(self, self.embeddings(clouds, up, columns, **tile), top_k)

    def classify_points(
        self,
        cloud: Source,
        up: Axis | None = None,
        columns: Columns | None = None,
        **tile: Unpack[TileOptions],
    ) -> PointClasses:
        """Give each point of a tile the likeliest class of its object."""
        require_classifier(self)
        inputs = self.inputs([cloud], Reading(up, columns, **tile))
        return point_classes(only(classify_wholes(self, inputs, top_k=1, fields=False)))

    def search(
        self,
        queries: Sources | Embeddings,
        among: Sources | Embeddings,
        top_k: int = 5,
        up: Axis | None = None,
        columns: Columns | None = None,
        exclude_self: bool = False,
        **tile: Unpack[TileOptions],
    ) -> list[list[Match]]:
        """Return the shapes most like each query, best first.

        `among` may be a file of embeddings. Their up axis is then the queries' default.
        `exclude_self` leaves out a query's own file, or its own row if `queries` is `among`.
        """
        _check_top_k(top_k)
        _, matches = search(self, queries, among, top_k, Reading(up, columns, **tile), exclude_self)
        return matches

    def map(
        self,
        clouds: Sources | Embeddings,
        up: Axis | None = None,
        columns: Columns | None = None,
        labels: Sequence[object] | None = None,
        resolution: float = 1,
        **tile: Unpack[TileOptions],
    ) -> "ShapeMap":
        """Lay shapes or a saved library out in the plane, ready to save as a page or a table.

        `labels` take the place of the shapes' folders. A higher `resolution` gives more clusters.
        """
        from gsir.inference.map import map_shapes  # its libraries take a second to import

        return map_shapes(self, clouds, Reading(up, columns, **tile), labels, resolution)

    def duplicates(
        self,
        clouds: Sources,
        tolerance: float = TOLERANCE,
        columns: Columns | None = None,
        **tile: Unpack[TileOptions],
    ) -> list[list[Duplicate]]:
        """Group the shapes that are the same but for pose, units, format, meshing or sampling.

        `tolerance` is how far two surfaces may lie apart, as a share of their radius.
        """
        inputs = self.inputs(clouds, Reading(columns=columns, **tile))
        return find_duplicates(self, inputs, tolerance)

    def segment(
        self,
        cloud: Source,
        category: str | None = None,
        up: Axis | None = None,
        columns: Columns | None = None,
        **tile: Unpack[TileOptions],
    ) -> Parts:
        """Label every point with its part. Without `category`, the model infers one."""
        label = PartLabeller(self, category, up)
        parts = label.joined(self._whole(cloud, Reading(up, columns, **tile), label))
        if parts.is_unknown:
            logger.warning(f"category unknown: labelled as the likeliest, {parts.category}")
        return parts

    def upsample(
        self,
        cloud: Source,
        rate: int | None = None,
        up: Axis | None = None,
        columns: Columns | None = None,
        **tile: Unpack[TileOptions],
    ) -> np.ndarray:
        """Return the points followed by new ones, `rate` times as many, in their coordinates."""
        whole = self._whole(cloud, Reading(up, columns, **tile), Densifier(self, rate, up))
        return dense_points(whole)


def load(name_or_path: str | os.PathLike[str] = DEFAULT_MODEL) -> Predictor:
    """Load a model that ships with gsir by its name, or one from the pipeline by its path."""
    return Predictor.find(name_or_path)
