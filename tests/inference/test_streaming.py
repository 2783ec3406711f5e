"""Many shapes: in blocks, on several threads and in several processes."""

import os
import socket
import subprocess
import sys
import threading
from pathlib import Path

import numpy as np
import pytest
import torch

import gsir
from gsir.data.clouds import normalise
from gsir.inference.embeddings import Embeddings, save_blocks
from gsir.saved.threads import map_in_threads
from tests.helpers import cloud


@pytest.fixture
def two_threads():
    before = torch.get_num_threads()
    torch.set_num_threads(2)
    yield
    torch.set_num_threads(before)


def test_jobs_keep_their_order_are_drawn_as_needed_and_leave_the_hosts_threads(two_threads):
    jobs = iter(range(100))
    results = map_in_threads(lambda job: (job, torch.get_num_threads()), jobs)
    assert [next(results) for _ in range(3)] == [(0, 1), (1, 1), (2, 1)]
    assert next(jobs) < 10
    counts = [torch.get_num_threads()]
    later = threading.Thread(target=lambda: counts.append(torch.get_num_threads()))
    later.start()
    later.join()
    assert counts == [2, 2]


@pytest.mark.parametrize("name", ["general", "modelnet40"])
def test_features_repeat_whatever_the_company_and_stay_near_float32(two_threads, name):
    model, clouds = gsir.load(name).model, [normalise(cloud(300, seed)) for seed in range(20)]
    features, exact = model.embed(clouds), model.embed(clouds, exact=True)
    assert np.array_equal(model.embed(clouds[::-1])[::-1], features)
    assert np.linalg.norm(features - exact) < 1e-3 * np.linalg.norm(exact)


@pytest.mark.parametrize("ending", ["npy", "csv", "h5"])
def test_blocks_are_saved_as_their_whole_is(tmp_path, ending):
    names, features = list("abcdefghijkl"), np.float32(cloud(12))
    parts = [Embeddings(names[rows], features[rows], "m") for rows in (slice(5), slice(5, None))]
    save_blocks(path := tmp_path / f"out.{ending}", iter(parts))
    saved = Embeddings.read(path)
    assert np.array_equal(saved.features, features) and (ending == "npy" or saved.names == names)


def test_two_processes_embed_as_one_does(run):
    np.save("shapes/stack.npy", np.stack([cloud(200, seed) for seed in range(20)]))
    run("embed shapes --up z --out one.h5")
    with socket.create_server(("127.0.0.1", 0)) as free:
        group = f"--nproc-per-node 2 --master-addr 127.0.0.1 --master-port {free.getsockname()[1]}"
    command = f"-m torch.distributed.run {group} -m gsir embed shapes --up z --out two.h5"
    env = os.environ | {"PYTHONPATH": str(Path(gsir.__file__).parents[1]), "GSIR_DEVICE": "cpu"}
    subprocess.run([sys.executable, *command.split()], env=env, check=True, timeout=300)
    one, two = Embeddings.read("one.h5"), Embeddings.read("two.h5")
    assert (two.names, two.up, two.model) == (one.names, "z", one.model) and len(one.names) == 23
    assert np.array_equal(two.features, one.features)
