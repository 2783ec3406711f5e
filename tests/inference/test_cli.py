import csv
import os
import shutil
import subprocess
import sys
from pathlib import Path

import h5py
import numpy as np
import pytest

import gsir
from benchmarks.files import write_cloud
from gsir.inference import shipped
from gsir.inference.embeddings import Embeddings
from gsir.modelfile import save_model, weights_digest
from gsir.readers import read_scans
from gsir.writers import WRITERS
from tests.inference.test_models import small
from tests.inference.test_predictor import FAR, z_up


def rows(text):
    return list(csv.DictReader(text.splitlines()))


def test_embed_keeps_input_order_and_says_which_axis_it_took(run, table):
    write_cloud(Path("table.LAS"), z_up(table[:3000]) + FAR)
    notes = run("embed table.LAS shapes --model modelnet40 --out all.npy").err
    assert "1 shape: z, by the format" in notes and "3 shapes: y, assumed" in notes
    files = ["shapes/table.ply", "shapes/lamp.xyz", "shapes/more/plane.npy", "shapes/table.ply"]
    np.testing.assert_allclose(np.load("all.npy"), gsir.load("modelnet40").embed(files), atol=1e-3)
    assert "z, as given" in run("embed shapes/lamp.xyz --up Z --out all.npy").err


def test_per_point_rows_match_the_files_rows(run):
    Path("holes.xyz").write_text("nan nan nan\n" + Path("shapes/lamp.xyz").read_text())
    notes = run("embed holes.xyz shapes/table.ply --per-point --out points.h5").err
    assert "dropped 1 points that are NaN or infinite from holes.xyz" in notes
    with h5py.File("points.h5") as file:
        assert file["counts"][:].tolist() == [1 + len(gsir.read("shapes/lamp.xyz").points), 3000]
        assert np.isnan(file["features"]).any(1).nonzero()[0].tolist() == [0]


def test_classify_and_search_answer_in_csv(run):
    guesses = rows(run("classify shapes -k 2 --model modelnet40").out)
    assert [row["rank"] for row in guesses] == ["1", "2"] * 3
    assert (guesses[4]["shape"], guesses[4]["label"]) == ("shapes/table.ply", "table")
    run("embed shapes --out set.h5")
    matches = run("search shapes/lamp.xyz --in shapes").out
    assert (rows(matches)[0]["name"], rows(matches)[0]["similarity"]) == ("shapes/lamp.xyz", "1")
    run("search shapes/lamp.xyz --in set.h5 --out found.csv")
    assert Path("found.csv").read_text() == matches


@pytest.mark.parametrize("ending", WRITERS)
def test_parts_are_written_at_the_inputs_own_coordinates(run, table, ending):
    shown = run(f"segment shapes/table.ply --model shapenetpart --out parts{ending}").out
    assert "category Table (inferred)" in shown
    path, part = Path(f"parts{ending}"), 4 if ending in (".xyz", ".txt") else "auto"
    [written] = read_scans(lambda: path.open("rb"), path.name, 1, part)
    np.testing.assert_allclose(written.points, table[:3000] + FAR, rtol=0, atol=1e-8)
    assert (written.parts == gsir.load("shapenetpart").segment("shapes/table.ply").labels).all()


def test_a_folder_is_mirrored_with_pictures(run, others):
    np.save("shapes/stack.npy", np.stack([points[:200] for points in others]))
    run("upsample shapes --rate 2 --out dense --format xyz --picture")
    names = ["lamp", "more/plane", "stack-0", "stack-1", "table"]
    assert sorted(map(str, Path("dense").rglob("*.*"))) == [
        f"dense/{name}.{ending}" for name in names for ending in ("png", "xyz")
    ]
    assert len(gsir.read("dense/table.xyz").points) == 6000
    assert Path("dense/table.png").read_bytes().startswith(b"\x89PNG")


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("segment shapes/table.ply --out shapes/table.ply", "never overwritten"),
        ("segment shapes/table.ply --out link.ply", "never overwritten"),
        ("upsample shapes --out shapes", "never overwritten"),
        ("embed shapes --out shapes/more/plane.npy", "never overwritten"),
        ("segment shapes --out one.ply", "must be a folder"),
        ("segment shapes/table.ply --out one.e57", "must end in"),
        ("embed shapes --out set.mat", "must end in"),
        ("embed absent.ply --out set.npy", "absent.ply: there is no such file"),
        ("search shapes --in shapes/more/plane.npy", "did not come from the model"),
        ("embed shapes bad --out set.npy", "2 files cannot be used:\n  bad/a.ply: it is empty\n"),
    ],
)
def test_a_refusal_changes_no_file(run, line, message):
    Path("link.ply").symlink_to("shapes/table.ply")
    Path("bad").mkdir()
    Path("bad/a.ply").touch()
    Path("bad/b.csv").write_text("x,y,z\n")

    def files():
        return {path: path.read_bytes() for path in Path().rglob("*") if path.is_file()}

    before = files()
    assert message in run(line, fails=True)
    assert files() == before


def test_search_takes_the_model_and_the_axis_from_a_library(run):
    run("embed shapes --model shapenetpart --up z --out set.h5")
    found = run("search shapes/lamp.xyz --in set.h5 -k 1")
    assert found.out.splitlines()[1] == "shapes/lamp.xyz,1,shapes/lamp.xyz,0,1"
    assert "1 shape: z, as the model or library" in found.err
    refusal = run("search shapes/lamp.xyz --in set.h5 --model modelnet40", fails=True)
    assert "model modelnet40, but from shapenetpart" in refusal


@pytest.mark.parametrize("ending", [".npy", ".csv", ".h5"])
def test_a_released_library_keeps_its_model_under_another_default(run, monkeypatch, ending):
    released = gsir.load("modelnet40")
    made, library = released.embeddings("shapes/lamp.xyz"), f"old{ending}"
    Embeddings(made.names, made.features, weights_digest(released.model)).save(library)
    save_model(Path("shipped/general.safetensors"), small())
    shutil.copy(released.path, "shipped")
    monkeypatch.setattr(shipped, "FOLDER", Path("shipped"))
    monkeypatch.setattr(shipped, "DEFAULT_MODEL", "general")
    found = run(f"search shapes/lamp.xyz --in {library}")
    assert rows(found.out)[0]["similarity"] == "1" and "the model modelnet40" in found.err
    with pytest.raises(gsir.GsirError, match=r"model general, but .* gsir.load\('modelnet40'\)"):
        gsir.load("general").search("shapes/lamp.xyz", library)
    run(f"embed shapes --model general --out new{ending}")
    assert "the model general" in run(f"search shapes/lamp.xyz --in new{ending}").err


def test_the_version_is_shown(run):
    assert run("--version").out == f"gsir {gsir.__version__}\n"


@pytest.mark.parametrize(
    "line",
    [
        "embed {} --out o.csv",
        "embed {} --per-point --out o.csv",
        "classify {} --out o.csv",
        "search {0} --in {0} --out o.csv",
        "segment {} --out o.csv",
        "upsample {} --out o.csv",
    ],
)
def test_every_command_takes_columns(run, others, line):
    Path("one").mkdir()
    np.savetxt("one/a.txt", points := others[0][:100])
    run(line.format("one"))
    expected = Path("o.csv").read_text()
    np.savetxt("one/a.txt", points[:, [2, 0, 1]])
    run(line.format("one") + " --columns 2,3,1")
    assert Path("o.csv").read_text() == expected


@pytest.mark.parametrize(
    "line",
    [
        "embed few --out few/set.h5",
        "embed few --out few/set.npy",
        "embed few --out few/narrow.npy --model narrow --per-point",
        "embed few --out few/set.csv",
        "classify few --out few/classes.csv",
        "search few/a.xyz --in few --out few/found.csv",
        "segment few --out few/parts --format xyz --category lamp",
        "segment few/a.xyz --out few/parts.las --category lamp",
        "upsample few --out few --format npy",
    ],
)
def test_an_output_inside_an_input_folder_is_no_input(run, others, line):
    write_cloud(Path("few/a.xyz"), others[0][:100])
    write_cloud(Path("few/deep/b.ply"), np.float64(others[1][:100]))
    save_model(Path("narrow"), small())
    assert run(line).out == run(line).out
    answers = run("classify few")
    assert [row["shape"] for row in rows(answers.out)] == ["few/a.xyz", "few/deep/b.ply"]
    assert "passed over gsir's own output few/" in answers.err


def test_an_output_is_read_when_asked_for_or_replaced(run, others):
    write_cloud(Path("few/a.xyz"), others[0][:100])
    run("upsample few --out few/dense")
    for given in ("few/dense", "few/dense/a.ply"):
        assert gsir.load().embeddings(given).names == ["few/dense/a.ply"]
    write_cloud(Path("few/dense/a.ply"), np.float64(others[1][:400]))
    assert gsir.load().embeddings("few").names == ["few/a.xyz", "few/dense/a.ply"]
    assert "never overwritten" in run("upsample few --out few/dense", fails=True)


@pytest.mark.skipif(sys.platform != "linux", reason="other systems refuse such names")
def test_a_latin_1_name_is_spelt_out_in_text_and_kept_in_file_names(run, others):
    name, shown = os.fsdecode(b"caf\xe9"), r"caf\xe9/caf\xe9.xyz"
    write_cloud(Path(name, f"{name}.xyz"), others[0][:100])
    assert rows(run(f"classify {name}").out)[0]["shape"] == shown
    save_model(Path(f"{name}.model"), small())
    for library in (f"{name}.h5", f"{name}.csv"):
        run(f"embed {name} --out {library} --model {name}.model")
        assert Embeddings.read(library).names == [shown]
        run(f"search {name} --in {library} --model {name}.model --out found.csv")
        assert rows(Path("found.csv").read_text())[0]["name"] == shown
    assert run(f"upsample {name} --out dense").out.startswith(shown)
    assert shown in run(f"segment {name} --out parts --format laz").out
    assert Path("dense", f"{name}.ply").exists() and Path("parts", f"{name}.laz").exists()
    assert r"caf\xe9.ply: there is no" in run(f"classify {name}.ply", fails=True)
    assert r"cannot track dense/caf\xe9.ply" in run("init project --data dense", fails=True)


def test_help_loads_nothing_heavy():
    command = [sys.executable, "-X", "importtime", "-m", "gsir", "segment", "--help"]
    result = subprocess.run(command, capture_output=True, text=True, check=True)
    assert "--category" in result.stdout
    assert "numpy" not in result.stderr and "torch" not in result.stderr
