"""Installs the wheel outside the checkout, and follows the guide to one's own data."""

import csv
import os
import subprocess
import sys
import tomllib
import zipfile

import numpy as np
import pytest
import trimesh

import gsir
from gsir.errors import GsirError
from gsir.project import PIPELINE, create_project
from gsir.store.features import read_features
from tests.pipeline.project import ROOT, TINY, Project, stages_run


def test_the_wheel_lists_what_init_copies():
    settings = tomllib.loads((ROOT / "pyproject.toml").read_text())["tool"]["hatch"]["build"]
    listed = settings["targets"]["wheel"]["force-include"]
    assert listed == {name: f"gsir/template/{name}" for name in PIPELINE}


def test_init_overwrites_nothing(tmp_path):
    (tmp_path / "params.yaml").write_text("mine")
    with pytest.raises(GsirError, match="already has params.yaml"):
        create_project(tmp_path)
    with pytest.raises(GsirError, match="lies within the data"):
        create_project(tmp_path / "inner", data=tmp_path)
    assert [path.name for path in tmp_path.iterdir()] == ["params.yaml"]


def write_meshes(folder):
    makers = {"crate": trimesh.creation.box, "ball": trimesh.creation.icosphere}
    for name, make in makers.items():
        (folder / name).mkdir(parents=True)
        for number, ending in enumerate(["obj", "stl", "off", "ply", "glb"] * 2):
            mesh = make().apply_scale(np.random.default_rng(number).uniform(0.8, 1.2, 3))
            mesh.export(folder / name / f"{number}.{ending}")


def test_an_installed_wheel_goes_from_meshes_to_a_classifier_and_a_search(tmp_path):
    pip = [sys.executable, "-m", "pip", "--quiet"]
    offline = ["--no-deps", "--no-index", "--no-build-isolation"]
    subprocess.run([*pip, "wheel", *offline, "--wheel-dir", tmp_path, ROOT], check=True)
    [wheel] = tmp_path.glob("*.whl")
    names = zipfile.ZipFile(wheel).namelist()
    assert wheel.name.startswith(f"gsir-{gsir.__version__}-") and "gsir/py.typed" in names
    tops = {name.split("/")[0] for name in names}
    assert {top for top in tops if not top.endswith(".dist-info")} == {"gsir"}
    subprocess.run(
        [*pip, "install", *offline, "--target", site := tmp_path / "site", wheel], check=True
    )

    write_meshes(meshes := tmp_path / "meshes")
    outside, project = Project(tmp_path), Project(tmp_path / "project")
    for variable, first in (("PYTHONPATH", site), ("PATH", site / "bin")):
        outside.env[variable] = f"{first}{os.pathsep}{outside.env[variable]}"
    assert str(site) in outside.run("python -c 'import gsir; print(gsir)'")
    outside.run("gsir init project --data meshes")
    assert project.run("git status --short") == ""
    project.set(
        *(line for line in TINY if "objects" not in line and "chamfer" not in line),
        "upsample.rates=[]",
        "preprocess.objects.up=z",
    )
    output = project.run("dvc repro")
    assert "report" in stages_run(output) and "y, assumed" not in output
    assert not (project.folder / "data/raw/parts.zip").read_bytes().strip()
    summary = project.json("metrics/summary.json")
    assert summary["svm"]["accuracy"] == 100
    assert "no part labels" in summary["segment"]["5pct"]["scratch"]["skipped"]

    model = project.folder / "models/classifier.safetensors"
    assert gsir.load(model).model.encoder.pose == "upright"
    index, features = read_features(project.folder / "data/features.h5")
    assert index.names[:2] == ["ball/0", "ball/1"]
    # GLB files are y-up unless told otherwise; the model's axis holds for the rest.
    others = [row for row, name in enumerate(index.names) if name[-1] not in "49"]
    unaided, given = (gsir.load(model).embed(meshes, up) for up in (None, "z"))
    np.testing.assert_allclose(given, features["pretrained"], atol=1e-5)
    np.testing.assert_allclose(unaided[others], given[others], atol=1e-5)
    search = f"search {meshes}/ball/0.obj --in {meshes} --model {model} --out found.csv"
    project.run(f"python -m gsir {search}")
    found = list(csv.DictReader((project.folder / "found.csv").read_text().splitlines()))
    assert len(found) == 5 and all("ball" in row["name"] for row in found)

    with (project.folder / "gsir/svm/fitting.py").open("a") as code:
        code.write("# edited\n")
    assert project.stale() == {"svm"}
