import shutil

import numpy as np

from tests.helpers import cloud
from tests.pipeline.project import stages_run

CHOICES = ("c", "val_accuracy", "untrained_c", "untrained_val_accuracy")


def use_folder(project):
    folder = project.folder / "archives/scans"
    shutil.unpack_archive(project.folder / "data/raw/parts.zip", folder)
    project.set("download.objects.path=archives/scans", "download.parts.path=archives/scans")
    return folder


def test_the_test_split_changes_no_weight_and_no_choice(project, finished):
    folder = use_folder(project)
    for seed, file in enumerate(sorted(folder.glob("*/test/*.npy"))):
        file.unlink()
        np.save(folder / f"lamp/test/{seed}.npy", cloud(40 + 5 * seed, seed, parts=[0, 9]))
    assert "segment@5-pretrained-0" in stages_run(project.run("dvc repro svm segment upsample"))
    weights = ("models/**/*.safetensors", "plots/probe/*")
    assert project.files(*weights) == finished.files(*weights)
    ours, theirs = (own.json("metrics/svm.json") for own in (project, finished))
    assert [ours[key] for key in CHOICES] == [theirs[key] for key in CHOICES]
    assert project.files("plots/svm/predictions.csv") != finished.files("plots/svm/predictions.csv")

    np.save(folder / "lamp/train/00000.npy", cloud(64, parts=[0, 1]))
    assert stages_run(project.run("dvc repro preprocess@parts")) == [
        "download@parts",
        "preprocess@parts",
    ]
    assert "pretrain@parts" in project.stale()


def test_stages_without_their_labels_or_points_are_skipped_and_names_stay_text(project):
    folder = use_folder(project)
    for file in folder.rglob("*.npy"):
        np.save(file, np.load(file)[:50, :3])
    (folder / "lamp").rename(folder / "=<b>$^$")
    project.run("dvc repro")
    summary = project.json("metrics/summary.json")
    assert "no part labels" in summary["segment"]["5pct"]["scratch"]["skipped"]
    assert "64 points" in summary["upsample"]["2x"]["pretrained"]["skipped"]
    assert ",'=<b>$^$," in (project.folder / "plots/svm/predictions.csv").read_text()
    assert "<b>" not in (project.folder / "report/index.html").read_text()
