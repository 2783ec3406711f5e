import io
import json

import h5py
import numpy as np
import pytest

from gsir.data.clouds import normalise
from gsir.errors import GsirError
from tests.helpers import cloud, npy


def modelnet():
    members = {"m/shape_names.txt": b"bed\r\nsofa\r\n\r\n"}
    for split, count in (("train", 20), ("test", 4)):
        shard = io.BytesIO()
        with h5py.File(shard, "w") as file:
            file["data"] = np.float32([cloud(100, seed) * 5 + 3 for seed in range(count)])
            file["label"] = np.arange(count, dtype=np.uint8)[:, None] % 2
        ids = [f"{split}{i}.ply" for i in range(count)]
        members[f"m/ply_data_{split}0.h5"] = shard.getvalue()
        members[f"m/ply_data_{split}_0_id2file.json"] = json.dumps(ids).encode()
        members[f"m/{split}_files.txt"] = f"data/m/ply_data_{split}0.h5\n".encode()
    return members


def shapenet():
    members = {"s/synsetoffset2category.txt": b"Airplane\t01\nBag\t02\n"}
    for name, points, parts in (("01/a", 90, [0, 3]), ("02/b", 30, [4, 5]), ("01/c", 70, [1])):
        rows, text = cloud(points, parts=parts), io.BytesIO()
        rows[:, 1] += 100 * rows[:, 3]  # so that height tells the part
        np.savetxt(text, np.insert(rows, [3, 3, 3], 0, axis=1), "%.6f")
        members[f"s/{name}.txt"] = text.getvalue()
    for split, names in {
        "train": ["01/a", "01/c"],
        "val": ["02/b", "01/c"],
        "test": ["01/c"],
    }.items():
        listing = json.dumps([f"shape_data/{name}" for name in names]).encode()
        members[f"s/train_test_split/shuffled_{split}_file_list.json"] = listing
    return members


def test_modelnet_is_normalised_and_gets_a_validation_split(prepared):
    shapes = prepared(modelnet().items())
    index, points = shapes.index, shapes.points(range(24))
    assert (index.classes, index.parts, index.names[21]) == (["bed", "sofa"], [], "test1")
    assert sorted(index.labels[index.rows("val")]) == [0, 1]
    assert index.rows("test").tolist() == [20, 21, 22, 23]
    assert index.benchmark is None  # a part of the benchmark is not the benchmark
    np.testing.assert_allclose(points.mean(1), 0, atol=1e-6)
    np.testing.assert_allclose(np.linalg.norm(points, axis=2).max(1), 1, atol=1e-6)


def test_shapenet_keeps_parts_counts_and_its_test_shapes_apart(prepared):
    shapes = prepared(shapenet().items())
    index = shapes.index
    assert (index.names, index.splits.tolist()) == (["01/a", "02/b", "01/c"], [0, 1, 2])
    assert shapes.counts.tolist() == [64, 30, 64]
    assert (index.parts[1], index.parts[-1]) == ([4, 5], [47, 48, 49])
    assert ((shapes.points([1])[0, :30, 1] > 0) == (shapes.parts([1])[0, :30] == 5)).all()


def test_order_repeats_units_and_up_axis_do_not_matter(prepared):
    points = cloud(50)
    z_up = np.roll(points[::-1], 1, axis=1) * 1000 + 5e6
    shapes = prepared([("a/train/x.npy", npy(np.vstack([z_up, z_up])))], up="z")
    assert shapes.counts.tolist() == [50]
    stored, expected = shapes.points([0])[0, :50], normalise(points)
    np.testing.assert_allclose(
        stored[stored[:, 0].argsort()], expected[expected[:, 0].argsort()], atol=1e-6
    )


def test_parts_are_numbered_across_classes_from_training_shapes_alone(prepared):
    files = {"a/train/x": [1, 2], "b/Train/y": [1, 7], "a/test/z": [1, 9]}
    shapes = prepared(
        [(f"{name}.npy", npy(cloud(64, parts=parts))) for name, parts in files.items()]
    )
    assert shapes.index.parts == [[0, 1], [2, 3]]
    assert [set(own) for own in shapes.parts(range(3))] == [{0, -1}, {0, 1}, {2, 3}]
    assert len(shapes.index.rows("train")) == 2  # a class's only shape stays in training


@pytest.mark.parametrize(
    ("members", "message"),
    [
        ({"a/train/x.npy": npy(np.ones((9, 3)))}, "a/train/x .*coincide"),
        ({"a/train/x.npy": npy(cloud(9) * np.nan)}, "a/train/x .*not finite"),
        ({"a/train/x.npy": npy(cloud(9).T)}, "a/train/x .*rows of x, y, z"),
        ({"a/train/x.npy": npy(cloud(9, parts=[0.5]))}, "a/train/x .*whole numbers"),
        ({"a/train/x.npy": npy(cloud(9))[:-8]}, "cannot read a/train/x.npy"),
        ({"a/train/x.npy": npy(np.array([{}]))}, "cannot read a/train/x.npy"),
        ({"a/test/x.npy": npy(cloud(9))}, "no training shapes"),
        ({"notes.md": b""}, "no known layout"),
        (modelnet() | {"m/ply_data_test0.h5": b"\x89HDF"}, "cannot read m/ply_data_test0.h5"),
        (shapenet() | {"s/02/b.txt": b"1 2 3 0 0 0 4\n1 2"}, "cannot read s/02/b.txt"),
        (shapenet() | {"s/02/b.txt": b"1 2 3 0 0 0 4\n1 2 4 0 0 0 9"}, "02/b has part 9"),
    ],
)
def test_bad_data_is_named_and_leaves_nothing(prepared, tmp_path, members, message):
    with pytest.raises(GsirError, match=message):
        prepared(members.items())
    assert [path.name for path in tmp_path.iterdir()] == ["raw.zip"]
