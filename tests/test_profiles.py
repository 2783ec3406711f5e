import shutil
import subprocess
from contextlib import chdir
from pathlib import Path

import pytest
from dvc.utils.hydra import apply_overrides

from gsir.errors import GsirError
from gsir.params import load_params
from gsir.report.differences import differences
from profiles.definition import base_of, load_profile, profile_files, profiles_in
from profiles.run import planned_runs, replacing_overrides
from stages import paths
from stages._stage import is_active
from stages.plan import plan
from tests.pipeline.project import ROOT, set_params

with chdir(ROOT):
    RUNNABLE = sorted(profile_files().keys() - {"small-set"})


@pytest.fixture
def workspace(tmp_path, monkeypatch):
    """A project whose committed params name its own data, and whose workspace has an edit."""
    shutil.copytree(ROOT / "profiles", tmp_path / "profiles")
    shutil.copyfile(ROOT / "params.yaml", tmp_path / "params.yaml")
    monkeypatch.chdir(tmp_path)
    set_params(tmp_path, "download.objects.path=/scans")
    for command in ("init", "add .", "-c user.name=a -c user.email=a@b.invalid commit -m start"):
        subprocess.run(["git", *command.split()], check=True, capture_output=True)
    set_params(tmp_path, "svm.c=0.1")
    return tmp_path


def own(text, name="own"):
    Path(f"profiles/{name}.txt").write_text(text)
    return load_profile(name)


@pytest.mark.parametrize("name", RUNNABLE)
def test_a_shipped_profile_uses_real_data_and_no_quarter_turns_on_benchmarks(monkeypatch, name):
    monkeypatch.chdir(ROOT)
    profile = load_profile(name)
    assert profile.base == "defaults"
    params = profile.params()
    if params.upsample.network == "projector":  # it learns from generated surfaces, not from data
        assert not params.extract.enabled and not params.segment.percents
        return
    used = [source for key, source in params.download.items() if is_active(params, "download", key)]
    assert used and not any(source.is_demo for source in used)
    for key, encoder in params.pretrain.encoders.items():
        if is_active(params, "pretrain", key) and encoder.pose == "auto":
            assert params.pretrain.recipe(key).augment.rotation != "quarter"


def test_the_ladder_leads_from_the_printed_method_to_the_recipe(monkeypatch):
    monkeypatch.chdir(ROOT)
    rungs = profiles_in("ladder")
    assert list(map(base_of, rungs)) == ["paper", *rungs[:-1]]

    def deciding(name):
        planned = plan(load_profile(name).params())
        stages = [("pretrain", "objects"), ("extract",), ("svm",)]
        return {stage[0]: planned[paths.settings(*stage)] for stage in stages}

    scoring = {
        "epochs",
        "probe_every",
        "score_test",
        "stress",
        "cross_validate",
        "folds",
        "repeats",
    }
    # The patch belongs to the Chamfer term, which the recipe lacks.
    ends = [(rungs[0], "paper", set()), (rungs[-1], "modelnet40", {"patch", "use_val"})]
    for rung, goal, others in ends:
        differing = differences(deciding(rung), deciding(goal))
        assert {key.rpartition(".")[2] for key in differing} == scoring | others


def test_a_profile_with_a_base_ignores_the_projects_params(workspace, params):
    wide = load_profile("wide").params()
    assert (wide.svm, wide.download["objects"].source) == (params.svm, "modelnet40")
    assert wide.download["objects"].path == params.download["objects"].path
    assert (wide.pretrain.epochs, wide.pretrain.encoders["objects"].widths[-1]) == (20, 512)


def test_a_plain_list_keeps_the_projects_committed_data_and_none_of_its_edits(workspace):
    params = own("# mine\npretrain.lr=1e-5\n").params()
    assert params.download["objects"].path == "/scans"
    assert (params.svm.c, params.pretrain.lr) == ("auto", 1e-5)


def test_later_profiles_add_only_their_own_lines(workspace):
    assert load_profile("modelnet40", "wide").params() == load_profile("wide").params()
    params = load_profile("short", "wide").params()
    assert (params.pretrain.epochs, params.pretrain.encoders["objects"].widths[-1]) == (12, 512)


@pytest.mark.parametrize(
    ("names", "extra", "keep_as", "seed", "seeds"),
    [
        (["wide"], [], None, None, {"wide": 0, "wide-seed1": 1, "wide-seed2": 2}),
        (["wide"], [], "w", None, {"w": 0, "w-seed1": 1, "w-seed2": 2}),
        (["wide"], [], None, 0, {"wide": 0}),
        (["wide"], [], None, 2, {"wide-seed2": 2}),
        (["wide"], ["seed=1"], None, None, {"wide-seed1": 1}),
        (["wide"], ["seed=7"], None, None, {"wide-seed7": 7}),
        (["modelnet40", "wide"], ["seed=1"], "wide-seed1", None, {"wide-seed1": 1}),
        (["paper", "ablation"], [], None, None, {"paper-ablation": 0}),
        (["ladder/07-crop"], [], None, 1, {"ladder/07-crop-seed1": 1}),
        (["wide", "readings/cold"], [], None, 0, {"wide-readings-cold": 0}),
        (["short"], ["seed=1"], None, None, {"short": 1}),
    ],
)
def test_each_seed_has_its_folder(monkeypatch, names, extra, keep_as, seed, seeds):
    monkeypatch.chdir(ROOT)
    runs = planned_runs(load_profile(*names), extra, keep_as, seed)
    assert {folder: params.seed for folder, params in runs.items()} == {
        Path("results", name): seed for name, seed in seeds.items()
    }


@pytest.mark.parametrize(
    ("name", "extra", "bases"),
    [
        ("general", [], ["general-base"]),
        ("general", ["seed=7"], ["general-base-seed7"]),
        ("general-repeat", [], ["general-base-seed1", "general-base-seed2"]),
    ],
)
def test_a_run_starts_from_its_own_seeds_base(monkeypatch, name, extra, bases):
    monkeypatch.chdir(ROOT)
    runs = planned_runs(load_profile(name), extra, None, None).values()
    assert [Path(run.pretrain.encoders["objects"].start).parts[1] for run in runs] == bases


def test_dvc_is_told_to_replace_all_of_the_workspaces_params(workspace):
    params = load_profile("spines").params(1, [r"download.objects.path='a b/c\'s=1,[2]'"])
    set_params(workspace, "download.more.source=demo", "pretrain.encoders.parts.loss.chamfer=1")
    apply_overrides("params.yaml", replacing_overrides(params))
    assert load_params() == params
    assert params.download["objects"].path == "a b/c's=1,[2]"


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("base: nowhere", "there is no profile 'nowhere'; choose from ablation"),
        ("base: own", "circle: own → own"),
        ("seeds: one two", "own.txt: 'seeds: one two' is not of the form"),
        ("svm.cc=1", "the profile 'own' is not valid: Could not override 'svm.cc'"),
        ("svm.c=-1", "the profile 'own' is not valid:\n  svm.c: .*greater than 0"),
    ],
)
def test_a_bad_profile_is_refused_with_its_cause(workspace, text, message):
    with pytest.raises(GsirError, match=message):
        own(text).params()
