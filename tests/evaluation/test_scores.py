import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from gsir.data.store import Index
from gsir.errors import GsirError
from gsir.evaluation import svm
from gsir.evaluation.parts import predict_parts, score_parts, shape_iou
from gsir.evaluation.subsets import cover, embed_shapes
from gsir.evaluation.upsampling import distances, full_rows
from gsir.nn import Encoder, pool
from gsir.nn.models import Segmenter
from tests.helpers import changed, cloud, npy


@pytest.fixture
def uneven(prepared):
    sizes = {"a/train/x": 64, "a/train/y": 10, "b/train/z": 40, "a/val/w": 64}
    return prepared([(f"{name}.npy", npy(cloud(n, n, [0, 1]))) for name, n in sizes.items()])


@given(st.lists(st.tuples(st.integers(4, 6), st.integers(4, 6)), min_size=1))
def test_iou_matches_a_loop(pairs):
    ious = []
    for part in (4, 5, 6, 7):
        union = sum(part in pair for pair in pairs)
        ious.append(pairs.count((part, part)) / union if union else 1)
    assert shape_iou(*np.array(pairs).T, [4, 5, 6, 7]) == pytest.approx(sum(ious) / 4)


def test_means_weigh_shapes_or_categories_and_ignore_padding(uneven):
    predicted = {row: uneven.parts([row])[0, :n] for row, n in enumerate(uneven.counts)}
    predicted[3] = np.full(40, 2)  # half of b's points: IoUs of 1/2 and 0
    means, by_class = score_parts(uneven, predicted)
    assert by_class == {"a": 100, "b": 25}
    assert means == {"instance_miou": 81.25, "category_miou": 62.5}


@given(st.integers(1, 90), st.integers(1, 40), st.integers(1, 3))
def test_subsets_cover_a_shape_without_repeats_inside_one(count, size, passes):
    subsets = cover(count, size, passes)
    assert np.bincount(subsets.ravel(), minlength=count).min() >= passes
    assert all(len(set(subset)) == min(size, count) == len(subset) for subset in subsets)


def test_a_short_shape_is_embedded_at_its_own_size(uneven):
    encoder = Encoder((8, 8), 4).eval()
    features = embed_shapes(encoder, uneven, np.arange(4), 32, passes=1)
    short, halves = uneven.points([1])[:, :10], uneven.points([0]).reshape(2, 32, 3)
    for row, subsets in ((1, short), (0, halves)):
        expected = pool(encoder(torch.from_numpy(subsets))).mean(0).detach()
        np.testing.assert_allclose(features[row], expected, atol=1e-6)


def test_each_real_point_gets_its_own_label(uneven):
    class BySide(Segmenter):
        def forward(self, points, categories):
            return torch.stack([-points[..., 0], points[..., 0]], dim=2)

    predicted = predict_parts(BySide(Encoder((4,)), [[0, 1]]), uneven, np.arange(4), 24)
    for row, count in enumerate(uneven.counts):
        assert predicted[row].tolist() == (uneven.points([row])[0, :count, 0] > 0).tolist()


def test_upsampling_leaves_short_shapes_out(uneven):
    assert full_rows(uneven, "train", 40).tolist() == [0, 3]


def test_upsampling_scores_by_hand():
    target, dense = (torch.tensor([[[0.0, 0, 0], [x, 0, 0]]]) for x in (0.1, 0.07))
    scores = {name: float(value) for name, value in distances(target[:, :1], dense, target).items()}
    expected = {
        "chamfer_x1e4": 9,
        "repeat_chamfer_x1e4": 50,
        "held_out_x1e4": 9,
        "hausdorff_x1e2": 3,
    }
    assert scores == pytest.approx(expected, rel=1e-4)


def blobs(splits):
    labels = np.arange(len(splits)) % 3
    labels[0] = 3  # a class with one shape
    features = np.eye(4)[labels] * 9 + np.random.default_rng(0).normal(size=(len(splits), 4))
    return features, Index([""] * len(splits), labels, np.array(splits), list("abcd"), [], None)


@pytest.mark.parametrize("gram_shapes", [svm.GRAM_SHAPES, 10])
def test_svm_separates_blobs(params, monkeypatch, gram_shapes):
    monkeypatch.setattr(svm, "GRAM_SHAPES", gram_shapes)
    monkeypatch.setattr(svm, "BLOCK", 7)
    features, index = blobs([0] * 300 + [1] * 9 + [2] * 9)
    outcome = svm.classify(features, index, changed(params.svm, c=0.1), score_test=True)
    assert svm.accuracy(outcome.predicted["test"], index.labels[-9:]) == 100


def test_blocks_add_up_to_the_gram_matrix(monkeypatch):
    monkeypatch.setattr(svm, "BLOCK", 4)
    known, asked = cloud(11), cloud(6, seed=1)
    for rows in (known, asked):
        np.testing.assert_allclose(svm._products(rows, known), rows @ known.T)


def test_c_is_chosen_on_validation_and_screening_scores_no_test(params):
    features, index = blobs([0] * 30 + [1] * 9 + [2] * 9)
    settings = changed(params.svm, c="auto", candidates=[1e-9, 1.0])
    outcome = svm.classify(features, index, settings, score_test=False)
    assert (outcome.c, list(outcome.predicted)) == (1.0, ["val"])
    with pytest.raises(GsirError, match="set svm.c to a number"):
        svm.classify(*blobs([0] * 30), settings, score_test=True)
