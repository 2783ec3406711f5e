import sys
from pathlib import Path

import numpy as np
import pytest

import gsir
from benchmarks.files import write_cloud
from gsir import cli
from gsir.data.clouds import surface
from gsir.data.scan import Scan
from gsir.download.demo import demo_shape
from gsir.modelfile import save_model
from tests.inference.test_predictor import FAR


@pytest.fixture(scope="session")
def table_mesh():
    """A y-up table: a slab on four legs."""
    import trimesh

    def box(extents, centre):
        return trimesh.creation.box(extents).apply_translation(centre)

    legs = [box([0.07, 0.7, 0.07], [x, 0.35, z]) for x in (-0.4, 0.4) for z in (-0.7, 0.7)]
    return trimesh.util.concatenate([box([0.9, 0.05, 1.5], [0, 0.725, 0]), *legs])


@pytest.fixture(scope="session")
def table(table_mesh):
    return surface(Scan(table_mesh.vertices, table_mesh.faces), 12_000, seed=5).points


@pytest.fixture(scope="session")
def others():
    return [demo_shape(name, np.random.default_rng(0))[:, :3] for name in ("lamp", "airplane")]


@pytest.fixture
def saved(tmp_path):
    def save(model, name="m"):
        save_model(tmp_path / name, model)
        return gsir.load(tmp_path / name)

    return save


@pytest.fixture
def run(tmp_path, monkeypatch, capsys, table, others):
    """Run the command in a folder that holds shapes/{lamp.xyz, more/plane.npy, table.ply}."""
    monkeypatch.chdir(tmp_path)
    write_cloud(Path("shapes/table.ply"), table[:3000] + FAR)
    write_cloud(Path("shapes/lamp.xyz"), others[0])
    write_cloud(Path("shapes/more/plane.npy"), others[1])
    Path("shapes/README.txt").write_text("Three shapes")

    def run(line, fails=False):
        monkeypatch.setattr(sys, "argv", ["gsir", *line.split()])
        with pytest.raises(SystemExit) as stop:
            cli.main()
        output = capsys.readouterr()
        assert bool(stop.value.code) == fails, stop.value.code
        return stop.value.code if fails else output

    return run
