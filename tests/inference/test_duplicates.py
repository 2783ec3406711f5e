import csv
from pathlib import Path

import pytest
from scipy.spatial.transform import Rotation

import gsir
from benchmarks.files import write_cloud

TURN = Rotation.random(rng=0).as_matrix()


def test_the_command_groups_copies_under_the_most_detailed(run, table_mesh, others):
    table_mesh.subdivide().apply_scale(25.4).export("shapes/z.stl")
    write_cloud(Path("shapes/=lamp.las"), others[0] @ TURN * 1000)
    run("duplicates shapes --out shapes/found.csv")
    first = Path("shapes/found.csv").read_text()
    rows = list(csv.DictReader(first.splitlines()))
    assert [(row["group"], Path(row["name"]).name) for row in rows] == [
        ("1", "=lamp.las"),
        ("1", "lamp.xyz"),
        ("2", "z.stl"),
        ("2", "table.ply"),
    ]
    distances = [float(row["distance"]) for row in rows]
    assert distances[0] == distances[2] == 0 and distances[1] < 0.001 < distances[3] < 0.02
    assert run("duplicates shapes").out == first  # which passes over the table of the first run


def test_a_file_is_not_its_own_duplicate(run):
    Path("link.xyz").symlink_to("shapes/lamp.xyz")
    output = run("duplicates shapes shapes/more/../lamp.xyz link.xyz --out found.csv")
    assert Path("found.csv").read_text() == "group,name,distance\n"
    assert "and 1 more, already given or linked" in output.err


def test_refusals(run):
    assert "depend on pose" in run("duplicates shapes --model modelnet40", fails=True)
    assert "tolerance must be" in run("duplicates shapes --tolerance nan", fails=True)
    assert "must end in" in run("duplicates shapes --out found.txt", fails=True)


@pytest.fixture(scope="module")
def model():
    return gsir.load()


def test_arrays_from_python(model, table, others):
    [group] = model.duplicates([table[:700] @ TURN, *others, table[700:2000]])
    assert [(member.name, member.row) for member in group] == [("cloud 3", 3), ("cloud 0", 0)]
    assert model.duplicates(table) == model.duplicates([]) == []
