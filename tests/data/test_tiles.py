"""Splitting a tile into objects, and tiles as the pipeline's source."""

import numpy as np
import pandas as pd
import pytest
from scipy.sparse.csgraph import connected_components
from scipy.spatial.distance import cdist

from gsir.data.connected import connected_pieces
from gsir.data.scan import Scan
from gsir.errors import BadShape, GsirError
from gsir.readers.tiles import Tiling, cut_out, split
from tests.helpers import cloud

RNG = np.random.default_rng(0)
SHEET = np.column_stack([RNG.random((700, 2)), np.zeros(700)]) @ np.linalg.qr(cloud(3))[0]
NORMAL = np.linalg.qr(cloud(3))[0][2]
CLOUDS = {
    "scattered": (RNG.random((1500, 3)) * 14, 1.0),
    "on a map": (RNG.random((1500, 3)) * [60, 30, 1] + [5e5, 5.4e6, 0], 1.0),
    "a far stray": (np.vstack([RNG.random((1000, 3)) * 12, [[1e13, -1e13, 1e13]]]), 1.0),
    "dense sheets apart": (np.vstack([SHEET, SHEET + 1.001 * NORMAL]), 1.0),
    "dense sheets that touch once": (
        np.vstack([SHEET, SHEET[:1] + NORMAL * 0.99999, SHEET[1:] + 1.001 * NORMAL]),
        1.0,
    ),
    "repeated points": (np.repeat([[0.0, 0, 0], [0.9, 0, 0], [2, 0, 0]], 300, axis=0), 1.0),
    "a grid at the very distance": (RNG.integers(0, 12, (500, 3)) * 2.0, 2),
    "one point": (np.zeros((1, 3)), 1.0),
}


@pytest.mark.parametrize("name", CLOUDS)
def test_pieces_are_those_of_all_pairs_in_any_order(name):
    points, distance = CLOUDS[name]
    count, expected = connected_components(cdist(points, points) <= distance)
    found = connected_pieces(points, float(distance))
    assert found.max() + 1 == count == len(set(zip(found, expected, strict=True)))


def tile(classes=(6, 5, 5)):
    """Three posts on a strip of ground, of which the last two touch; a speck; and a NaN point."""
    post = np.column_stack([np.zeros((40, 2)), np.linspace(0.1, 4, 40)])
    ground = np.column_stack([np.linspace(-1, 21, 100), np.zeros((100, 2))])
    posts = [post + [x, 0, 0] + 0.02 * cloud(40, x) for x in (0, 10, 11)]
    points = np.vstack([ground, *posts, post[:3] + [20, 0, 0], [[np.nan] * 3]])
    counts = [100, 40, 40, 40, 3, 1]
    fields = {
        "Classification": np.repeat([2, *classes, 1, 1], counts),
        "id": np.repeat([np.nan, 7, 8, 9.5, 10, 7], counts),
    }
    return Scan(points, fields=fields)


@pytest.mark.parametrize(
    ("options", "sizes", "specks"),
    [
        ({"by": "ID"}, {"[id=7]": 40, "[id=8]": 40, "[id=9.5]": 40}, 1),
        ({"by": "id", "ground": 5}, {"[id=7]": 40}, 1),
        ({"gap": 1.5}, {"[object=1]": 40, "[object=2]": 80}, 1),
        ({"gap": 1.5, "ground": [2, 6]}, {"[object=1]": 80}, 1),
        ({"gap": 1.5, "ground": []}, {"[object=1]": 223}, 0),
        ({"gap": 1.5, "by": "id"}, {f"[object={i}]": 40 for i in (1, 2, 3)}, 1),
    ],
)
def test_a_tile_splits_as_asked(options, sizes, specks):
    found = split(tile(), Tiling(**options))
    assert {own.suffix: len(own.rows) for own in found.objects} == sizes
    assert (found.specks, found.lacks_ground) == (specks, False)


def test_a_missing_field_is_named_beside_those_that_exist():
    with pytest.raises(BadShape, match="no field tree for its objects; it has Classification, id"):
        split(tile(), Tiling(by="tree"))
    assert split(Scan(cloud(50)), Tiling(gap=9)).lacks_ground


@pytest.mark.parametrize("options", [{"gap": 0}, {"gap": np.nan}, {"gap": "1"}, {"ground": 2}])
def test_bad_options_are_refused(options):
    with pytest.raises(GsirError, match=next(iter(options))):
        Tiling(**options)


def test_a_mesh_splits_into_meshes():
    points, faces = cloud(7), np.array([[4, 5, 6], [0, 1, 2], [2, 3, 4], [1, 2, 3]])
    mesh = Scan(points, faces, fields={"id": np.array([1, 1, 1, 1, 2, 2, 2])})
    first, second = (cut_out(mesh, own) for own in split(mesh, Tiling(by="id")).objects)
    assert (first.points[first.faces] == points[faces[[1, 3]]]).all()
    assert (second.points[second.faces] == points[faces[:1]]).all()


def csv_tile(seed, field="id"):
    """Six objects of two classes, and one whose points coincide."""
    points = np.vstack([*(cloud(30, 10 * seed + i) + 50 * i for i in range(6)), np.ones((30, 3))])
    table = pd.DataFrame(points, columns=list("xyz"))
    table[field], table["classification"] = (
        np.repeat(range(7), 30),
        np.resize([5] * 30 + [6] * 30, 210),
    )
    table.loc[0, "classification"] = 6
    return table.to_csv(index=False).encode()


def test_tiles_are_a_source_whose_objects_take_their_commonest_class(prepared, caplog):
    tiles = [(f"tiles/{seed}.csv", csv_tile(seed, "label")) for seed in range(2)]
    index = prepared(tiles, by="label").index
    assert index.names[:2] == ["tiles/0[label=0]", "tiles/0[label=1]"]
    assert (index.classes, index.labels.tolist(), index.parts) == (["5", "6"], [0, 1] * 6, [])
    assert "could not describe 2 objects, such as tiles/0.csv[label=6]" in caplog.text
    assert prepared(tiles, by="label", class_field=None).index.classes == ["tiles"]


@pytest.mark.parametrize("groups", [r"(.*)\[", "groups.csv"])
def test_a_tiles_objects_can_share_a_split(prepared, groups):
    files = [(f"tiles/{seed}.csv", csv_tile(seed)) for seed in range(4)]
    files.append(("groups.csv", b"name,group\n0.csv,a\n1,b\n2,c\n3,d\n"))
    splits = prepared(files, by="id", groups=groups).index.splits.reshape(4, 6)
    assert (splits == splits[:, :1]).all() and set(splits[:, 0]) == {0, 1, 2}
