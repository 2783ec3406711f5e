"""Several processes must prepare a data set as one does."""

import logging
from zipfile import ZipFile

import numpy as np
import pytest

from gsir.download.archive import write_zip
from gsir.errors import GsirError
from gsir.preprocess import sampling
from gsir.preprocess.prepare import prepare
from tests.helpers import cloud, npy


@pytest.fixture
def run(tmp_path, params, monkeypatch, caplog):
    """Return a function that prepares members on some cores, giving the file and the messages."""
    monkeypatch.setattr(sampling, "SHAPES_A_PROCESS", 5)
    settings = params.preprocess["objects"].model_copy(update={"columns": [1, 2, 3]})

    def on_cores(members, cores):
        write_zip(tmp_path / "raw.zip", members)
        caplog.clear()
        with caplog.at_level(logging.INFO, "gsir"):
            counts = prepare(tmp_path / "raw.zip", tmp_path / "x.h5", settings, cores)
        return (tmp_path / "x.h5").read_bytes(), counts, caplog.messages

    return on_cores


def test_two_processes_give_the_same_file_and_messages(run):
    clouds = [cloud(300, seed) for seed in range(20)]
    for spoilt in clouds[0], clouds[-1]:
        spoilt[0], spoilt[1] = 1e3, np.nan
    members = [(f"{'ab'[i // 10]}/{i:02}.npy", npy(rows)) for i, rows in enumerate(clouds)]
    alone, shared = run(members, 1), run(members, 2)
    assert shared == alone
    assert alone[1]["with_strays"] == 2


def test_bad_files_of_all_processes_are_listed_together(run):
    members = [(f"{i:02}.npy", npy(cloud(50, i)) if i % 19 else b"") for i in range(20)]
    with pytest.raises(GsirError, match=r"2 files cannot be used:\n  00.npy: .*\n  19.npy: it is"):
        run(members, 2)


def test_small_archives_and_huge_files_get_one_process(tmp_path, monkeypatch):
    write_zip(tmp_path / "raw.zip", [("a.npy", bytes(1000))])
    with ZipFile(tmp_path / "raw.zip") as archive:
        assert sampling.useful_processes(archive, 1500, 8) == 1
        assert sampling.useful_processes(archive, 100_000, 8) == 8
        monkeypatch.setattr(sampling, "BYTES_AT_ONCE", 1999)
        assert sampling.useful_processes(archive, 100_000, 8) == 1
