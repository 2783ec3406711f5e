"""What `gsir init --data` sets up, and what the pipeline packs from that folder."""

from pathlib import Path
from zipfile import ZipFile

import pytest

from gsir.download.sources import fetch
from gsir.modelfile import save_model
from gsir.params import load_params
from gsir.params.unused import ignored_settings
from gsir.pretrain.encoders import make_encoders
from gsir.project import create_project
from stages import paths
from stages.plan import plan
from tests.helpers import changed
from tests.inference.test_models import small
from tests.pipeline.project import set_params


@pytest.fixture
def project(tmp_path):
    (tmp_path / "meshes").mkdir()
    create_project(tmp_path / "project", tmp_path / "meshes")
    return tmp_path / "project"


def test_the_folder_is_packed_and_prepared_once(project, tmp_path):
    planned = plan(load_params(project / "params.yaml"))
    assert planned[paths.settings("download", "objects")]["path"] == str(tmp_path / "meshes")
    idle = {path.stem for path, settings in planned.items() if settings is None}
    assert idle == {"download-parts", "preprocess-parts"}


@pytest.mark.parametrize(
    ("start", "pose"), [(None, "any"), ("gsir/models/modelnet40.safetensors", "aligned")]
)
def test_a_project_assumes_no_pose_unless_its_start_needs_one(project, monkeypatch, start, pose):
    monkeypatch.chdir(project)
    if start:
        set_params(project, f"pretrain.encoders.objects.start={start}")
    params = load_params()
    for name, expected in {params.extract.encoder: pose, params.segment.encoder: "any"}.items():
        encoder, _ = make_encoders(params.pretrain.encoders[name], False, name)
        assert encoder.pose == expected


def test_a_setting_of_the_unused_data_set_is_accepted_and_never_lost_silently(project):
    def notes(*overrides):
        set_params(project, *overrides)
        return ignored_settings(load_params(project / "params.yaml"))

    assert notes("preprocess.objects.points=2048") == []
    [note] = notes("preprocess.parts.up=z")
    assert note.startswith("preprocess.parts.up has no effect") and "preprocess.objects.up" in note
    assert notes("preprocess.objects.up=z") == []
    assert notes("preprocess.parts.up=x", "segment.data=parts") == []


def test_outputs_in_the_data_folder_leave_its_archive_as_it_was(run, params, caplog):
    source = changed(params.download["objects"], path="shapes")
    fetch("objects", source, Path("before.zip"))
    save_model(Path("narrow"), small())
    for ending in ("h5", "npy", "csv"):
        run(f"embed shapes --model narrow --out shapes/more/set.{ending}")
    run("search shapes/lamp.xyz --in shapes --model narrow --out shapes/more/found.csv")
    run("upsample shapes/lamp.xyz --out shapes/more/dense.ply")
    caplog.clear()
    fetch("objects", source, Path("after.zip"))
    assert ZipFile("after.zip").namelist() == ZipFile("before.zip").namelist()
    assert Path("after.zip").read_bytes() == Path("before.zip").read_bytes()
    assert "passed over gsir's own output shapes/more/dense.ply and 4 more" in caplog.text


def test_a_project_reads_one_tile_as_it_is_told_and_uses_every_label(run):
    run("init project --data shapes/table.ply --gap 0.5 --ground 2,9 --up z")
    params = load_params(Path("project/params.yaml"))
    settings = params.preprocess["objects"]
    assert (settings.gap, settings.ground, settings.up) == (0.5, [2, 9], "z")
    assert (params.segment.percents, params.segment.inits) == ([100], ["scratch"])
    fetch("objects", params.download["objects"], Path("raw.zip"))
    assert ZipFile("raw.zip").namelist() == ["table.ply"]
