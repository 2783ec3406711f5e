"""The Python interface: `gsir.load(name_or_path)` and what its result can do."""

import hashlib
import os
from collections.abc import Callable
from functools import cached_property, partial
from pathlib import Path
from typing import NamedTuple, TypeVar

import numpy as np

from gsir import runtime
from gsir.data.clouds import sample, surface
from gsir.data.scan import MOST_POINTS
from gsir.errors import GsirError
from gsir.inference.dense import carry_to_points, densify
from gsir.inference.embeddings import Embeddings, Match, most_similar
from gsir.inference.inputs import Axis, Shape, Source, Sources, each_shape
from gsir.modelfile import load_model
from gsir.nn.models import Segmenter, Upsampler
from gsir.nn.subsets import embed_clouds, label_parts, point_means

T = TypeVar("T")
SHIPPED = Path(__file__).parents[1] / "models"


class Guess(NamedTuple):
    label: str
    margin: float  # the SVM's, in its closest contest; above 0 only for a class that wins them all


class Parts(NamedTuple):
    labels: np.ndarray  # one a point, as the training data numbered them; −1 for a NaN point
    category: str


def _only(cloud: Source, up: Axis | None, work: Callable[[Shape], T]) -> T:
    results = list(each_shape([cloud], up, work))
    if len(results) != 1:
        raise GsirError(f"expected one shape, not {len(results)}")
    return results[0]


def _check_top_k(top_k: int) -> None:
    if top_k < 1:
        raise GsirError(f"top_k must be at least 1, not {top_k}")


class Predictor:
    """A model, ready for arrays of (n, 3), files and folders in any units and position.

    `up` names the clouds' up axis. Without it, a format's convention holds, or else y.
    """

    def __init__(self, path: Path) -> None:
        self.path, self.model = path, load_model(path)
        self.model.network.to(runtime.choose_device())

    @cached_property
    def fingerprint(self) -> str:
        """Equal for models whose embeddings can be compared."""
        weights = self.model.encoder.state_dict().values()
        return hashlib.sha256(b"".join(w.cpu().numpy().tobytes() for w in weights)).hexdigest()

    @property
    def rate(self) -> int:
        """Output points for each input point, in one pass of an upsampling model."""
        if not isinstance(self.model.network, Upsampler):
            raise GsirError(f"{self.path} is not an upsampling model")
        return self.model.network.rate

    def embed(self, clouds: Sources, up: Axis | None = None) -> np.ndarray:
        """Return one row of features a shape, in the order given."""
        return self.embeddings(clouds, up).features

    def embeddings(self, clouds: Sources, up: Axis | None = None) -> Embeddings:
        """As `embed`, with the shapes' names, and ready to search or save."""
        names = []

        def prepare(shape: Shape) -> np.ndarray:
            names.append(shape.name)
            return self._sample(shape)

        settings, samples = self.model.preprocessing, each_shape(clouds, up, prepare)
        features = embed_clouds(
            self.model.encoder, samples, settings.points, settings.passes, settings.doublings
        )
        return Embeddings(names, features, self.fingerprint)

    def embed_points(self, cloud: Source, up: Axis | None = None) -> np.ndarray:
        """Return one row of features a point, NaN for a NaN point."""
        return _only(cloud, up, self.point_features)

    def classify(
        self, clouds: Sources | Embeddings, top_k: int = 1, up: Axis | None = None
    ) -> list[list[Guess]]:
        """Return each shape's likeliest classes, best first."""
        _check_top_k(top_k)
        if not (classifier := self.model.classifier):
            raise GsirError(
                f"{self.path} has no classifier: use models/classifier.safetensors from a run "
                "on shapes in class folders"
            )
        return [
            [
                Guess(self.model.classes[label], float(margins[label]))
                for label in np.argsort(-margins, stable=True)[:top_k]
                if np.isfinite(margins[label])
            ]
            for margins in classifier.margins(self._embedded(clouds, up).features)
        ]

    def search(
        self,
        queries: Sources | Embeddings,
        among: Sources | Embeddings,
        top_k: int = 5,
        up: Axis | None = None,
    ) -> list[list[Match]]:
        """Return the shapes most like each query, best first."""
        _check_top_k(top_k)
        asked, known = self._embedded(queries, up), self._embedded(among, up)
        scale = self.model.classifier.standardise if self.model.classifier else np.asarray
        return most_similar(scale(asked.features), scale(known.features), known.names, top_k)

    def segment(self, cloud: Source, category: str | None = None, up: Axis | None = None) -> Parts:
        """Label every point with its part. Without `category`, the model infers one."""
        return _only(cloud, up, self.segmenter(category))

    def upsample(
        self, cloud: Source, rate: int | None = None, up: Axis | None = None
    ) -> np.ndarray:
        """Return the points followed by new ones, `rate` times as many, in their coordinates."""
        return _only(cloud, up, self.upsampler(rate))

    # What follows works on one shape that has been read, for commands that go through many.

    def point_features(self, shape: Shape) -> np.ndarray:
        encoder, settings = self.model.encoder, self.model.preprocessing

        def describe(cloud: np.ndarray) -> np.ndarray:
            return point_means(encoder, encoder, cloud, settings.points, settings.passes).numpy()

        return carry_to_points(shape, settings.seed, describe, np.nan)

    def segmenter(self, category: str | None) -> Callable[[Shape], Parts]:
        model, network, settings = self.model, self.model.network, self.model.preprocessing
        if not isinstance(network, Segmenter):
            raise GsirError(f"{self.path} is not a segmentation model")
        given = self._category(category)
        own_labels = np.array(model.part_labels or sum(model.parts, []), np.int16)

        def segment(shape: Shape) -> Parts:
            label = self._infer_category(shape) if given is None else given
            describe = partial(
                label_parts, network, category=label, size=settings.points, passes=settings.passes
            )
            labels = carry_to_points(shape, settings.seed, lambda x: own_labels[describe(x)], -1)
            return Parts(labels, model.classes[label])

        return segment

    def upsampler(self, rate: int | None) -> Callable[[Shape], np.ndarray]:
        network, settings, own = self.model.network, self.model.preprocessing, self.rate
        assert isinstance(network, Upsampler)
        if (times := own if rate is None else rate) < 2 or times != int(times):
            raise GsirError(f"rate must be a whole number from 2, not {rate}")

        def upsample(shape: Shape) -> np.ndarray:
            scan = surface(shape.scan, settings.points, settings.seed)
            if (total := times * len(points := scan.real(scan.points))) > MOST_POINTS:
                raise ValueError(f"it would get {total:,} points; the limit is {MOST_POINTS:,}")
            return densify(network, points, shape.up, settings.points, int(times))

        return upsample

    def _sample(self, shape: Shape) -> np.ndarray:
        settings = self.model.preprocessing
        return sample(shape.scan, shape.up, settings.sample, settings.seed).points

    def _embedded(self, clouds: Sources | Embeddings, up: Axis | None) -> Embeddings:
        if not isinstance(clouds, Embeddings):
            return self.embeddings(clouds, up)
        width = 2 * self.model.encoder.channels
        if clouds.model not in (None, self.fingerprint) or clouds.features.shape[1] != width:
            raise GsirError(f"{clouds.origin} did not come from the model {self.path}")
        return clouds

    def _category(self, name: str | None) -> int | None:
        """Return the named or only category's number, or None where it is to be inferred."""
        known = {c: i for i, c in enumerate(self.model.classes) if self.model.parts[i]}
        if name is None:
            if len(known) == 1:
                return next(iter(known.values()))
            if self.model.classifier:
                return None
            raise GsirError(f"{self.path} cannot infer a category; give one of {', '.join(known)}")
        any_case = {c.lower(): i for c, i in known.items()}
        if name.lower() not in any_case:
            raise GsirError(f"the category must be one of {', '.join(known)}, not {name!r}")
        return known.get(name, any_case[name.lower()])

    def _infer_category(self, shape: Shape) -> int:
        assert self.model.classifier
        size = self.model.preprocessing.points
        features = embed_clouds(self.model.encoder, [self._sample(shape)], size, passes=1)
        return int(self.model.classifier.predict(features)[0])


def load(name_or_path: str | os.PathLike[str] = "modelnet40") -> Predictor:
    """Load a model that ships with gsir by its name, or one from the pipeline by its path."""
    shipped = {path.stem: path for path in sorted(SHIPPED.glob("*.safetensors"))}
    path = shipped.get(name_or_path) if isinstance(name_or_path, str) else None
    path = path or Path(name_or_path)
    if path.is_dir():  # a run of segment or upsample
        path /= "model.safetensors"
    if not path.is_file():
        raise GsirError(f"there is no model {path}; give a file, or one of {', '.join(shipped)}")
    return Predictor(path)
