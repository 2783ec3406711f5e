"""Names the classes of shapes, or answers that a shape is like none of them."""

import logging
import math
import re
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from gsir.errors import GsirError
from gsir.inference.embeddings import Embeddings
from gsir.inference.inputs import Inputs, Shape
from gsir.inference.loaded import LoadedModel
from gsir.inference.wholes import Whole
from gsir.saved.classifier import Classifier
from gsir.writers.result import Result, with_labels

logger = logging.getLogger(__name__)

UNKNOWN = "unknown"
CLASS_NAMED_UNKNOWN = "unknown (class)"
NO_CLASS_ID, UNKNOWN_ID = -1, -2


class Guess(NamedTuple):
    """A class, or `unknown`, whose margin and probability are NaN."""

    label: str
    margin: float  # the smallest pairwise margin; above 0 only for a class that beats all others
    probability: float | None = None  # None if the classifier is not calibrated
    closest: str | None = None  # for `unknown`, the best of the known classes


class PointClasses(NamedTuple):
    """The classes of a tile's objects, and so of its points."""

    labels: np.ndarray  # one a point; "" for one in no object
    objects: np.ndarray  # each point's place in `names` and `guesses`, or −1
    names: list[str]
    guesses: list[Guess]


def require_classifier(loaded: LoadedModel, up: str | None = None) -> Classifier:
    if not (classifier := loaded.model_for(up).classifier):
        raise GsirError(
            f"{loaded.path} has no classifier: use models/classifier.safetensors from a run "
            "on shapes in class folders"
        )
    return classifier


def _keep_unknown_free(classes: list[str]) -> list[str]:
    if UNKNOWN in classes:
        logger.warning(
            f"note: the class {UNKNOWN!r} is shown as {CLASS_NAMED_UNKNOWN!r}, since "
            f"{UNKNOWN!r} means a shape unlike every class"
        )
    return [CLASS_NAMED_UNKNOWN if name == UNKNOWN else name for name in classes]


def classify(loaded: LoadedModel, embeddings: Embeddings, top_k: int) -> list[list[Guess]]:
    """Return up to `top_k` guesses a shape, best first. `unknown` counts as one."""
    classifier, features = require_classifier(loaded, embeddings.up), embeddings.features
    probabilities, is_unknown = classifier.probabilities(features), classifier.is_unknown(features)
    classes = loaded.model.classes
    if is_unknown is not None:
        classes = _keep_unknown_free(classes)
    answers = []
    for row, margins in enumerate(classifier.margins(features)):
        guesses = []
        for label in np.argsort(-margins, stable=True)[:top_k]:
            if np.isfinite(margins[label]):  # else the class had no training shapes
                probability = None if probabilities is None else float(probabilities[row, label])
                guesses.append(Guess(classes[label], float(margins[label]), probability))
        if is_unknown is not None and is_unknown[row]:
            guesses.insert(0, Guess(UNKNOWN, math.nan, math.nan, closest=guesses[0].label))
        answers.append(guesses[:top_k])
    return answers


def classify_wholes(
    loaded: LoadedModel, inputs: Inputs, top_k: int, fields: bool = True
) -> Iterator[Whole[list[Guess]]]:
    """Yield each file with the guesses for its objects."""
    model = loaded.model_for(inputs.fixed_up)

    def prepare(shape: Shape) -> np.ndarray:
        return model.prepare(shape.scan, shape.up)

    for whole in inputs.wholes(prepare, fields):
        answers = []
        if whole.results:
            features = model.embed(whole.results)
            embeddings = Embeddings(whole.names, features, loaded.fingerprint, up=inputs.fixed_up)
            answers = classify(loaded, embeddings, top_k)
        yield whole.with_results(answers)


def point_classes(whole: Whole[list[Guess]]) -> PointClasses:
    best = [guesses[0] for guesses in whole.results]
    objects = whole.on_points(np.arange(len(best)), np.int32(-1))
    objects[~whole.scan.finite] = -1
    labels = np.array([*(guess.label for guess in best), ""], object)[objects]
    return PointClasses(labels, objects, whole.names, best)


def _class_ids(classes: list[str]) -> dict[str, int]:
    """Classes that are named by numbers, as a LAS field's are, keep them."""
    are_numbers = all(re.fullmatch(r"0|[1-9][0-9]{0,8}", name) for name in classes)
    ids = {name: int(name) if are_numbers else place for place, name in enumerate(classes)}
    return ids | {CLASS_NAMED_UNKNOWN: ids.get(UNKNOWN, UNKNOWN_ID), UNKNOWN: UNKNOWN_ID}


def with_classes(loaded: LoadedModel, whole: Whole[list[Guess]]) -> Result:
    """Add each object's best class to all that its file holds."""
    ids, best = _class_ids(loaded.model.classes), [guesses[0] for guesses in whole.results]
    probabilities = [math.nan if own.probability is None else own.probability for own in best]
    fields = {
        "class_id": whole.on_points([ids[own.label] for own in best], np.int32(NO_CLASS_ID)),
        "probability": whole.on_points(probabilities, np.float32("nan")),
    }
    legend = {ids[own.label]: own.label for own in best}
    return with_labels(whole.scan, fields | whole.object_field(), {"class_id": legend})
