import numpy as np
import pytest

from gsir import GsirError
from gsir.maps.layout import MOST_SHAPES, lay_out
from gsir.maps.page import miniature, points_a_picture
from gsir.maps.review import Suspect, oddness, suspects


def blobs(*sizes):
    rng = np.random.default_rng(0)
    kinds = np.repeat(np.arange(len(sizes)), sizes)
    return rng.normal(size=(len(sizes), 32))[kinds] + 0.2 * rng.normal(size=(len(kinds), 32)), kinds


def test_kinds_become_clusters_that_lie_apart_and_repeat():
    features, kinds = blobs(15, 25, 20)
    layout = lay_out(features)
    assert layout.clusters.tolist() == np.array([2, 0, 1])[kinds].tolist()
    gaps = np.linalg.norm(layout.places[:, None] - layout.places, axis=2)
    assert (kinds[gaps.argsort(1)[:, :10]] == kinds[:, None]).all()
    np.testing.assert_array_equal(lay_out(features).places, layout.places)
    assert lay_out(features, resolution=8).clusters.max() > 2


def test_neighbours_are_the_other_shapes_of_highest_cosine():
    features, _ = blobs(12, 12)
    directions = features / np.linalg.norm(features, axis=1, keepdims=True)
    cosines = directions @ directions.T - 9 * np.eye(24)
    layout = lay_out(features)
    np.testing.assert_array_equal(layout.neighbours, (-cosines).argsort(1)[:, :10])
    np.testing.assert_allclose(layout.similarities, -np.sort(-cosines)[:, :10])


def test_odd_copies_and_wrong_labels_are_listed_but_not_a_small_folder():
    features, kinds = blobs(20, 20, 3, 2)
    features[-1] = features[-2]
    folders = ["abcd"[kind] for kind in kinds]
    folders[5] = "b"
    layout = lay_out(features)
    assert set(oddness(layout).argsort()[-2:]) == {43, 44}
    assert suspects(layout, folders) == [Suspect(5, "a", 10, 10)]
    assert suspects(layout, list(map(str, range(45)))) == []


@pytest.mark.parametrize("features", [np.eye(2), np.eye(3), np.ones((2, 4)), np.ones((40, 4))])
def test_tiny_collections_and_copies_get_places(features):
    layout = lay_out(features.astype(np.float32))
    assert layout.places.shape == (len(features), 2) and np.isfinite(layout.places).all()
    assert (layout.neighbours != np.arange(len(features))[:, None]).all()


@pytest.mark.parametrize(("count", "cause"), [(1, "at least 2"), (MOST_SHAPES + 1, "at most")])
def test_too_few_or_many_shapes_are_refused(count, cause):
    with pytest.raises(GsirError, match=cause):
        lay_out(np.ones((count, 2)))


def test_pictures_fill_a_byte_and_thin_out_in_large_collections():
    assert miniature(np.array([[0, -50.0, 0], [10, 0, 0]])).tolist() == [[0, -127, 0], [25, 0, 0]]
    assert [points_a_picture(count) for count in (10, 10_000, MOST_SHAPES)] == [2048, 600, 128]
