import csv
import shutil
from pathlib import Path

import numpy as np
import pytest
from scipy.spatial.distance import cdist

import gsir
from gsir.inference import search


@pytest.mark.parametrize("top_k", [1, 10, 200])
def test_blocks_give_the_ranking_of_the_whole(monkeypatch, top_k):
    monkeypatch.setattr(search, "ROWS_AT_ONCE", 7)
    queries, library = np.split(np.random.default_rng(0).normal(size=(105, 8)), [5])
    rows, cosines = search.most_similar(queries, library, top_k, lambda x: x + 1)
    distances = cdist(queries + 1, library + 1, "cosine")
    assert rows.tolist() == distances.argsort(1)[:, :top_k].tolist()
    np.testing.assert_allclose(cosines, 1 - np.sort(distances)[:, :top_k], atol=1e-6)


def found(output):
    return [Path(row["name"]).name for row in csv.DictReader(output.out.splitlines())]


def test_the_query_is_left_out_by_any_spelling_but_its_copy_is_not(run):
    shutil.copy("shapes/lamp.xyz", "shapes/copy.xyz")
    Path("shapes/link.xyz").symlink_to("lamp.xyz")
    Path("shapes/second.xyz").hardlink_to("shapes/lamp.xyz")
    assert "lamp.xyz" in found(run("search shapes/lamp.xyz --in shapes"))
    names = found(run("search shapes/more/../link.xyz --in shapes --exclude-self -k 2"))
    assert names in (["copy.xyz", "table.ply"], ["copy.xyz", "plane.npy"])


def test_the_query_is_left_out_of_a_library_from_another_folder(run, monkeypatch):
    run("embed shapes --out library.h5")
    Path("other/shapes").mkdir(parents=True)
    shutil.copy("shapes/more/plane.npy", "other/shapes/plane.npy")
    np.savetxt("other/shapes/lamp.xyz", np.load("shapes/more/plane.npy"))
    monkeypatch.chdir("shapes")
    options = "--in ../library.h5 --exclude-self"
    assert sorted(found(run(f"search lamp.xyz {options}"))) == ["plane.npy", "table.ply"]
    assert len(found(run(f"search ../other/shapes/plane.npy {options}"))) == 3
    assert len(found(run(f"search ../other/shapes/lamp.xyz {options}"))) == 3


def test_a_library_without_names_cannot_leave_the_query_out(run):
    run("embed shapes --out library.npy")
    assert "no names" in run("search shapes --in library.npy --exclude-self", fails=True)


def test_only_the_query_is_left_out_of_a_stack(tmp_path, others):
    model, stack = gsir.load(), np.stack([cloud[:300] for cloud in others])
    np.save(path := tmp_path / "stack.npy", stack)
    library = model.embeddings(stack)
    for queries, among in ((path, path), (library, library)):
        matches = model.search(queries, among, exclude_self=True)
        assert [[match.row for match in each] for each in matches] == [[1], [0]]
