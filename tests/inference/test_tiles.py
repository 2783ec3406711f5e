"""Tiles in each command, and what `segment` and `upsample` keep of their input."""

from dataclasses import replace
from pathlib import Path

import laspy
import numpy as np
import pandas as pd
import pytest
from scipy.spatial import KDTree

import gsir
from benchmarks.files import write_cloud
from gsir.data.clouds import normalise
from gsir.writers import write_result
from gsir.writers.result import Result
from tests.inference.test_cli import rows
from tests.inference.test_predictor import z_up

NAMES = ["tile.laz[id=1]", "tile.laz[id=2]"]


@pytest.fixture
def tile(run, table, others):
    """A table and a toy of no known class on the ground, specks, and 20 equal points."""
    ground = np.random.default_rng(0).random((300, 3)) * [12, 4, 0] - [2, 2, 1]
    pieces = [z_up(normalise(table[:500])), z_up(normalise(others[1][:500])) + [5, 0, 0]]
    pieces += [ground[:5] + [0, 0, 9], np.full((20, 3), 20), ground]
    counts, order = list(map(len, pieces)), np.random.default_rng(0).permutation(1325)
    las = laspy.create(point_format=1)
    las.header.scales, las.header.offsets = [0.001] * 3, [5e5, 5.4e6, 0]
    las.add_extra_dim(laspy.ExtraBytesParams("id", "u4"))
    las = laspy.LasData(las.header)
    las.xyz = np.vstack(pieces)[order] + las.header.offsets
    las.id = np.repeat([1, 2, 3, 4, 0], counts)[order]
    las.classification = np.repeat([1, 1, 1, 1, 2], counts)[order]
    las.intensity = np.arange(len(order))
    las.write("tile.laz")
    return las


def test_objects_are_described_as_if_each_had_a_file(run, tile):
    notes = run("embed tile.laz --by id --ground 2 --out set.npy").err
    assert "passed over 1 object of under 16 points" in notes
    assert "could not describe 1 object, such as tile.laz[id=4]" in notes
    model = gsir.load()
    alone = model.embed([tile.xyz[tile.id == i] for i in (1, 2)])
    np.testing.assert_allclose(np.load("set.npy"), alone, atol=1e-4)
    frame = pd.DataFrame(tile.xyz, columns=list("xyz")).assign(
        name=np.array([None, "a", "b", None, None])[tile.id]
    )
    np.testing.assert_allclose(model.embed(frame, by="name"), alone, atol=1e-4)
    np.testing.assert_allclose(model.embed("tile.laz", gap=1), alone, atol=1e-4)
    assert (
        np.isfinite(model.embed_points("tile.laz", gap=1)[:, 0]) == np.isin(tile.id, [1, 2])
    ).all()


def test_a_shape_is_found_in_a_tile(run, tile):
    write_cloud(Path("query.xyz"), tile.xyz[tile.id == 2])
    assert rows(run("search query.xyz --in tile.laz --by id").out)[0]["name"] == NAMES[1]


def test_classify_writes_each_points_class_into_the_tile(run, tile):
    answers = rows(run("classify tile.laz --gap 1 --out out").out)
    assert [row["label"] for row in answers] == ["table", "unknown"]
    assert rows(run("classify tile.laz --gap 1").out) == answers
    written, classes = laspy.read("out/tile.laz"), gsir.load().model.classes
    ids = np.array([-1, classes.index("table"), -2, -1, -1])
    assert (written.class_id == ids[tile.id]).all()
    assert (written.object == np.array([0, 1, 2, 0, 0])[tile.id]).all()
    assert written.probability[tile.id == 1][0] == pytest.approx(
        float(answers[0]["probability"]), 1e-5
    )
    assert (written.X == tile.X).all() and np.array_equal(
        written.classification, tile.classification
    )
    assert f"class_id {ids[1]} table" in gsir.read("out/tile.laz").comments
    labels = gsir.load().classify_points("tile.laz", by="id", ground=2).labels
    assert (labels == np.array(["", "table", "unknown", "", ""])[tile.id]).all()


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("classify tile.laz --by tree", "tile.laz: it has no field tree for its objects"),
        ("classify tile.laz --by intensity", "no object that can be described"),
        ("classify tile.laz --by id --out tile.laz", "never overwritten"),
        ("classify tile.laz --gap 0", "gap must be a distance above 0"),
    ],
)
def test_a_tile_is_refused_with_the_cause(run, tile, line, message):
    assert message in run(line, fails=True)


def test_each_object_gets_the_parts_of_its_own_category(run, tile):
    run("segment tile.laz --gap 1 --out parts.csv")
    written = pd.read_csv("parts.csv")
    assert (written.intensity == tile.intensity).all()
    assert set(written.part_name[tile.id == 1]) == {"top", "leg"}
    alone = gsir.load("general-parts").segment(tile.xyz[tile.id == 2])
    assert set(written.category_name[tile.id == 2]) == {alone.category} != {"Table"}
    assert (written.part[tile.id == 2] == alone.labels).all()
    assert set(written.part[~np.isin(tile.id, [1, 2])]) == {-1}


def test_new_points_take_the_fields_of_their_objects_nearest_point(run, tile):
    run("upsample tile.laz --by id --ground 2 --rate 2 --out dense.las")
    written = laspy.read("dense.las")
    assert (written.points.array[:1325] == tile.points.array).all()
    assert np.bincount(written.id[1325:]).tolist() == [0, 500, 500]
    new, sources = written.xyz[1325:], tile.xyz[written.intensity[1325:]]
    nearest = KDTree(tile.xyz[np.isin(tile.id, [1, 2])]).query(new)[0]
    np.testing.assert_allclose(np.linalg.norm(new - sources, axis=1), nearest, atol=0.002)


def test_a_mesh_comes_back_with_named_parts_on_faces_and_vertices(run, table_mesh):
    table_mesh.export("table.off")
    shown = run("segment table.off --category table --model shapenetpart --out parts.ply").out
    given, written = gsir.read("table.off"), gsir.read("parts.ply")
    assert (written.faces == given.faces).all() and (written.points == given.points).all()
    heights = given.points[given.faces].mean(1)[:, 1]
    assert set(written.face_fields["part"][heights > 0.74]) == {47}
    assert set(written.face_fields["part"][heights < 0.5]) == {48}
    assert set(written.fields["part"][given.points[:, 1] < 0.1]) == {48}
    assert "47 = top" in shown and "part 48 leg" in written.comments


def test_an_upsampled_mesh_has_its_vertices_colours(run, table_mesh):
    table_mesh.export("table.off")
    given = gsir.read("table.off")
    is_left = np.uint8(given.points[:, 0] < 0)
    write_result(Path("sides.ply"), Result(replace(given, fields={"left": is_left})))
    assert "without the faces" in run("upsample sides.ply --rate 2 --out dense.ply").out
    written = gsir.read("dense.ply")
    assert (written.fields["left"] == (written.points[:, 0] < 0)).all()


def test_a_model_keeps_the_names_of_its_parts(saved, others):
    model = gsir.load("shapenetpart").model
    own = saved(replace(model, part_names=[f"p{i}" for i in range(50)]))
    assert own.segment(others[0][:100], "Bag").names == {4: "p4", 5: "p5"}


def test_a_tile_is_mapped_and_its_objects_are_compared(run, tile):
    run("map tile.laz --gap 1 --out map.html")
    assert [name[:16] for name in pd.read_csv("map.csv")["name"]] == ["tile.laz[object="] * 2
    Path("again.laz").write_bytes(Path("tile.laz").read_bytes())
    groups = gsir.load().duplicates(["tile.laz", "again.laz"], by="id", ground=2)
    assert sorted(sorted(member.name for member in group) for group in groups) == [
        [name.replace("tile", "again"), name] for name in NAMES
    ]
    found = rows(run("search tile.laz --in tile.laz --by id --ground 2 --exclude-self").out)
    assert [(row["shape"], row["name"]) for row in found] == [tuple(NAMES), tuple(NAMES[::-1])]
