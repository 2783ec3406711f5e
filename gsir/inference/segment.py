"""Labels each point of a shape with its part."""

from typing import NamedTuple

import numpy as np

from gsir.data import shapenetpart
from gsir.errors import GsirError
from gsir.heads.segment import Segmenter
from gsir.inference.dense import carry_to_points
from gsir.inference.inputs import Shape
from gsir.inference.loaded import LoadedModel
from gsir.inference.wholes import Whole
from gsir.saved.model import Model
from gsir.saved.subsets import embed_clouds
from gsir.segment.labelling import label_parts
from gsir.writers.result import Result, with_labels

NO_PART = np.int16(-1)


class _LabelsAndCategory(NamedTuple):
    labels: np.ndarray  # one a point, as the training data numbered them; −1 for one in no shape
    category: str  # of a tile, its objects' categories with commas between


class Parts(_LabelsAndCategory):
    """Unpacks as `labels, category`."""

    is_unknown = False  # the shape is unlike every category, and `category` only the likeliest
    names: dict[int, str]  # of the category's parts, where the model knows them
    face_labels: np.ndarray | None  # of a mesh, one for each face of its file
    categories: dict[str, str]  # of each shape or object, by its name


class ShapeParts(NamedTuple):
    """The parts of one shape, or of one object of a tile."""

    labels: np.ndarray
    triangle_labels: np.ndarray
    category: int
    is_unknown: bool


def part_names(model: Model) -> list[str]:
    """Name each of a model's parts, or none. ShapeNetPart's are known by their numbering."""
    is_shapenetpart = (model.classes, model.parts) == (shapenetpart.CLASSES, shapenetpart.PARTS)
    return model.part_names or (shapenetpart.PART_NAMES if is_shapenetpart else [])


class PartLabeller:
    """Labels shapes as `category`, or infers each one's."""

    def __init__(self, loaded: LoadedModel, category: str | None, up: str | None) -> None:
        self._model = loaded.model_for(up)
        if not isinstance(self._model.network, Segmenter):
            raise GsirError(f"{loaded.path} is not a segmentation model")
        self._network = self._model.network
        self._category = _category_number(loaded, category)
        source_labels = self._model.part_labels or sum(self._model.parts, [])
        self._source_labels = np.array(source_labels, np.int16)

    def __call__(self, shape: Shape) -> ShapeParts:
        settings = self._model.preprocessing
        if self._category is None:
            category, is_unknown = self._infer_category(shape)
        else:
            category, is_unknown = self._category, False

        def describe(cloud: np.ndarray) -> np.ndarray:
            found = label_parts(self._network, cloud, category, settings.points, settings.passes)
            return np.asarray(self._source_labels[found])

        labels = carry_to_points(shape, settings.seed, describe, int(NO_PART), with_faces=True)
        count = len(shape.scan.points)
        return ShapeParts(labels[:count], labels[count:], category, is_unknown)

    def joined(self, whole: Whole[ShapeParts]) -> Parts:
        """Return the parts of all of a file's points and faces."""
        found, classes = whole.results, self._model.classes
        categories = sorted({own.category for own in found})
        labels = whole.on_points([own.labels for own in found], NO_PART)
        parts = Parts(labels, ", ".join(classes[category] for category in categories))
        parts.is_unknown = any(own.is_unknown for own in found)
        parts.names, parts.face_labels = self._names(categories), None
        parts.categories = {
            name: classes[own.category] for name, own in zip(whole.names, found, strict=True)
        }
        if whole.scan.faces is not None:
            parts.face_labels = whole.on_faces([own.triangle_labels for own in found], NO_PART)
        return parts

    def result(self, whole: Whole[ShapeParts], parts: Parts) -> Result:
        """Add the parts to all that a file holds, and to a tile its objects' categories too."""
        fields, legends = {"part": parts.labels}, {"part": parts.names}
        if whole.is_tile:
            categories = [own.category for own in whole.results]
            fields |= {"category_id": whole.on_points(categories, NO_PART)} | whole.object_field()
            legends["category_id"] = {i: self._model.classes[i] for i in categories}
        on_faces = {} if parts.face_labels is None else {"part": parts.face_labels}
        return with_labels(whole.scan, fields, legends, on_faces)

    def _names(self, categories: list[int]) -> dict[int, str]:
        """Categories may each count their own parts, and a number then has a name for each."""
        model, names = self._model, part_names(self._model)
        meanings: dict[int, list[tuple[str, str]]] = {}
        for category in categories if names else []:
            for part in model.parts[category]:
                meaning = names[part], model.classes[category]
                meanings.setdefault(int(self._source_labels[part]), []).append(meaning)
        return {
            label: own[0][0] if len(own) == 1 else ", ".join(f"{a} ({b})" for a, b in own)
            for label, own in meanings.items()
        }

    def _infer_category(self, shape: Shape) -> tuple[int, bool]:
        """Return the likeliest category, and whether the shape is unlike all of them."""
        model = self._model
        assert model.classifier
        cloud = model.prepare(shape.scan, shape.up)
        # As `gsir.training.probe.category_classifier` describes the shapes that it is fitted on.
        features = embed_clouds(model.encoder, [cloud], model.preprocessing.points, passes=1)
        is_unknown = model.classifier.is_unknown(features)
        category = int(model.classifier.predict(features)[0])
        return category, is_unknown is not None and bool(is_unknown[0])


def _category_number(loaded: LoadedModel, name: str | None) -> int | None:
    """Return the named or only category's number, or None where it is to be inferred."""
    model = loaded.model
    numbers = {category: i for i, category in enumerate(model.classes) if model.parts[i]}
    listed = ", ".join(numbers)
    if name is None:
        if len(numbers) == 1:
            return next(iter(numbers.values()))
        if model.classifier:
            return None
        raise GsirError(f"{loaded.path} cannot infer a category; give one of {listed}")
    in_lower_case = {category.lower(): i for category, i in numbers.items()}
    if name.lower() not in in_lower_case:
        raise GsirError(f"the category must be one of {listed}, not {name!r}")
    return numbers.get(name, in_lower_case[name.lower()])
