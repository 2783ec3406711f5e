from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import gsir
from benchmarks.files import write_cloud
from gsir.inference import inputs
from gsir.inference.map import folders_of


def test_the_command_writes_a_page_and_a_table_that_later_runs_pass_over(run, monkeypatch):
    Path("shapes/more").rename("shapes/=more")
    opened, read = [], inputs.read_scans
    monkeypatch.setattr(inputs, "read_scans", lambda *a, **k: opened.append(a[1]) or read(*a, **k))
    run("map shapes --out shapes/map.html")
    assert opened == ["plane.npy", "lamp.xyz", "table.ply"]
    table, page = pd.read_csv("shapes/map.csv"), Path("shapes/map.html").read_text()
    assert list(table) == ["name", "folder", "cluster", "x", "y", "oddness", "likely_folder"]
    assert table["folder"].tolist() == ["'=more", "unlabelled", "unlabelled"]
    assert '"names":["=more/plane.npy","lamp.xyz","table.ply"]' in page
    assert "passed over gsir's own output" in run("map shapes --out shapes/map.html").err
    pd.testing.assert_frame_equal(pd.read_csv("shapes/map.csv"), table)


def test_nothing_of_the_users_is_overwritten(run):
    Path("labels.csv").write_text("mine")
    assert "name another file as --csv" in run("map shapes --out labels.html", fails=True)
    assert Path("labels.csv").read_text() == "mine" and not Path("labels.html").exists()
    run("embed shapes --out library.csv")
    assert "is an input" in run("map library.csv --out a.html --csv library.csv", fails=True)
    assert "only input" in run("map library.csv shapes --out a.html", fails=True)
    assert "must end in one of .html" in run("map shapes --out a.png", fails=True)
    run("map library.csv --out labels.html --csv places.csv")
    assert len(pd.read_csv("places.csv")) == 3


def test_a_library_maps_as_its_shapes_do_with_the_pictures_that_remain(run, others, monkeypatch):
    np.save("shapes/both.npy", others)
    run("embed shapes --out library.h5")
    model = gsir.load()
    direct = model.map("shapes")
    Path("shapes/lamp.xyz").unlink()
    Path("shapes/more/plane.npy").write_text("damaged")
    assert "no picture of 2 of 5 shapes" in run("map library.h5 --out a.html").err
    monkeypatch.chdir("shapes/more")
    saved = model.map("../../library.h5")
    np.testing.assert_array_equal(saved.places, direct.places)
    assert [len(cloud) > 0 for cloud in saved.miniatures] == [True, True, False, False, True]
    np.testing.assert_allclose(saved.miniatures[1], direct.miniatures[1], atol=1)
    with pytest.raises(gsir.GsirError, match="did not come from the model modelnet40"):
        gsir.load("modelnet40").map("../../library.h5")


def test_arrays_take_labels_and_similarities_are_those_of_search(table, others):
    model, clouds = gsir.load(), [table, *others]
    shapes = model.map(clouds, labels=[7, 8, 8])
    assert shapes.folders == ["7", "8", "8"]
    [matches] = model.search(table, among=others)
    found = [match.similarity for match in matches]
    np.testing.assert_allclose(shapes.layout.similarities[0], found, atol=1e-5)
    with pytest.raises(gsir.GsirError, match="3 shapes but 1 labels"):
        model.map(clouds, labels=[7])
    with pytest.raises(gsir.GsirError, match="resolution"):
        model.map(clouds, resolution=0)


def test_pictures_stand_as_the_format_says(tmp_path):
    pole = np.random.default_rng(0).uniform(size=(300, 3)) * (1, 1, 9)
    write_cloud(tmp_path / "pole.las", pole)
    shapes = gsir.load().map([tmp_path / "pole.las", pole])
    assert [cloud.std(0).argmax() for cloud in shapes.miniatures] == [1, 2]


@pytest.mark.parametrize(
    ("names", "folders"),
    [
        ("set/cat/train/1.off set/cat/test/2.off set/dog/train/3.off", "cat cat dog"),
        ("cat/1/model.obj cat/2/model.obj dog/3/model.obj", "cat cat dog"),
        ("1.ply cat/2.h5[0]", "unlabelled cat"),
    ],
)
def test_folders_are_the_pipelines_classes(names, folders):
    assert folders_of(names.split()) == folders.split()
