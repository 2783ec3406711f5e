"""Probabilities, and the answer `unknown`."""

import math
import pickle
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest

from benchmarks.files import write_cloud
from gsir.modelfile import save_model
from gsir.saved.classifier import Classifier
from tests.inference.test_cli import rows
from tests.inference.test_models import SHAPES, small

FAMILIAR, STRANGE = SHAPES[:2]


@pytest.fixture(autouse=True)
def only_one_shape_is_known(monkeypatch):
    """Have a calibrated classifier know the shapes near its mean, however it would judge them."""

    def is_unknown(self, features):
        if self.temperature is None:
            return None
        return abs(features - self.mean).max(1) > 1e-4

    monkeypatch.setattr(Classifier, "is_unknown", is_unknown)


@pytest.fixture
def with_classifier(saved):
    def make(task="embed", classes="abc", calibrated=True):
        """Every shape gets the margins −1, 0 and 1."""
        model = replace(small(task), classes=list(classes))
        classifier = Classifier(
            mean=saved(model).embed(FAMILIAR)[0],
            spread=np.ones(model.width),
            weight=np.zeros((model.width, 3)),
            bias=np.array([-1.0, 0, 1]),
            sides=np.array([[0, 1, 2], [-1, -1, -1]]),
            temperature=np.ones(1) if calibrated else None,
        )
        return replace(model, classifier=classifier)

    return make


def test_unknown_comes_first_and_counts_as_one_answer(saved, with_classifier):
    model = saved(with_classifier())
    [[familiar], [strange]] = model.classify([FAMILIAR, STRANGE])
    best = math.e / (1 / math.e + 1 + math.e)
    assert familiar == ("c", 1, pytest.approx(best), None)
    assert (strange.label, strange.closest) == ("unknown", "c")
    assert math.isnan(strange.margin) and math.isnan(strange.probability)
    assert [guess.label for guess in model.classify(STRANGE, 3)[0]] == ["unknown", "c", "b"]
    [[_, *known]] = model.classify(STRANGE, top_k=9)
    assert [guess.label for guess in known] == ["c", "b", "a"]
    assert sum(guess.probability for guess in known) == pytest.approx(1)


def test_a_classifier_without_calibration_knows_every_shape(saved, with_classifier):
    model = saved(with_classifier(classes=["a", "b", "unknown"], calibrated=False))
    assert model.classify(STRANGE) == [[("unknown", 1, None, None)]]


def test_a_class_named_unknown_is_told_apart(saved, with_classifier, caplog):
    model = saved(with_classifier(classes=["a", "b", "unknown"]))
    [[familiar], [strange]] = model.classify([FAMILIAR, STRANGE])
    assert (familiar.label, strange.label) == ("unknown (class)", "unknown")
    assert strange.closest == "unknown (class)" and "is shown as" in caplog.text


def test_segment_labels_an_unknown_shape_as_the_likeliest_category(saved, with_classifier, caplog):
    model = saved(with_classifier("segment"))
    assert not model.segment(FAMILIAR).is_unknown and "unknown" not in caplog.text
    labels, category = parts = model.segment(STRANGE)
    assert parts.is_unknown and category == "c" and "category unknown" in caplog.text
    named = model.segment(STRANGE, "c")
    assert (labels == named.labels).all() and not named.is_unknown
    assert pickle.loads(pickle.dumps(parts)).is_unknown  # as from a pool of workers


def test_the_commands_show_the_best_known_class(run, with_classifier):
    save_model(Path("m"), with_classifier("segment"))
    write_cloud(Path("a.npy"), FAMILIAR)
    write_cloud(Path("b.npy"), STRANGE)
    assert run("classify a.npy b.npy --model m").out.splitlines() == [
        "shape,rank,label,margin,probability,closest",
        "a.npy,1,c,1,0.665241,",
        "b.npy,1,unknown,nan,nan,c",
    ]
    familiar, strange = run("segment a.npy b.npy --model m --out parts").out.splitlines()
    assert "category c (inferred)" in familiar and "category unknown, labelled as c" in strange
    save_model(Path("m"), with_classifier(calibrated=False))
    assert rows(run("classify b.npy --model m").out)[0]["probability"] == ""
