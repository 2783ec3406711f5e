import csv
import re
import shutil

from ruamel.yaml import YAML

from gsir.params import load_params
from tests.pipeline.project import ROOT, TINY, stages_run

RESULTS = ("models/**/*", "metrics/**/*", "plots/**/*", "data/**/*", "report/*")


def test_a_run_gives_the_headlines_and_an_offline_page(finished):
    summary = finished.json("metrics/summary.json")
    assert all(
        0 < summary["svm"][key] <= 100 for key in ("accuracy", "val_accuracy", "untrained_accuracy")
    )
    assert 0 < summary["segment"]["5pct"]["scratch"]["instance_miou"] < 100
    assert summary["upsample"]["2x"]["pretrained"]["repeat_chamfer_x1e4"] > 0
    assert summary["upsample"]["2x"]["pretrained"]["noisy_chamfer_share"] > 0
    page = (finished.folder / "report/index.html").read_text()
    assert page.count("<img") == 8 and page.count("<iframe") == 1
    assert "not a benchmark" in page and "paper," not in page
    assert all(
        link.startswith(("data:", "#")) for link in re.findall(r'(?:src|href)="(.*?)"', page)
    )
    assert not finished.checkpoints()


def test_only_what_changed_runs_again(project):
    assert stages_run(project.run("dvc repro", GSIR_THREADS="1", GSIR_DEVICE="cuda")) == []
    for file in ("gsir/report/figures.py", "gsir/params/report.py", "gsir/progress.py"):
        with (project.folder / file).open("a") as code:
            code.write("# edited\n")
    assert project.stale() == {"plan", "report"}
    project.set("segment.seeds=[0,1]")
    new_seeds = {"segment@5-pretrained-1", "segment@5-scratch-1"}
    assert project.stale_after_plan() == {"report"} | new_seeds


def test_an_experiment_reruns_svm_and_report_and_can_be_compared(project):
    output = project.run("dvc exp run -S svm.c=0.1 --name cost")
    assert stages_run(output) == ["plan", "svm", "report"]
    assert re.search(r"svm\.c +auto +0\.1", project.run("dvc params diff"))
    assert re.search(r"cost.*0\.1", project.run("dvc exp show --csv"))
    project.commit()
    assert re.search(r"metrics/svm.json +c .* 0\.1 ", project.run("dvc metrics diff HEAD~1 HEAD"))
    assert "WARN" not in project.run("dvc plots diff HEAD~1 HEAD")
    assert "pretrain/objects.csv" in (project.folder / "dvc_plots/index.html").read_text()


def test_the_documented_table_has_a_figure_in_a_project_without_a_report(project):
    project.run("git rm -q dvc.lock metrics/summary.json metrics/svm.json")
    project.commit()
    project.run("dvc exp run svm --name first")
    [command] = re.findall("^dvc exp show .*", (ROOT / "docs/workflows.md").read_text(), re.M)
    rows = csv.DictReader(project.run(f"{command} --csv").splitlines())
    [row] = [row for row in rows if row["Experiment"] == "first"]
    assert float(row["accuracy"]) == project.json("metrics/svm.json")["accuracy"]
    assert row["svm.c"] == "auto"


def test_the_releases_params_run(project):
    shutil.copyfile(ROOT / "tests/fixtures/params-v1.yaml", project.folder / "params.yaml")
    assert stages_run(project.run("dvc repro plan")) == ["plan"]
    project.set(*TINY)
    project.run("dvc repro")
    assert set(project.json("metrics/summary.json")) == {"svm", "segment", "upsample"}


def test_params_with_keys_left_out_run(project):
    yaml, file = YAML(), project.folder / "params.yaml"
    values = yaml.load(file)
    del values["seed"], values["report"], values["svm"]["whiten"], values["pretrain"]["augment"]
    del values["pretrain"]["encoders"]["parts"]["k"], values["segment"]["lr"]
    yaml.dump(values, file)
    assert stages_run(project.run("dvc repro")) == ["plan"]


def test_a_fresh_clone_repeats_every_byte(finished, tmp_path):
    clone = finished.clone(tmp_path / "clone")
    clone.run("dvc repro -f")
    assert clone.files(*RESULTS) == finished.files(*RESULTS)
    assert clone.run("git status --short") == ""


def test_another_seed_gives_other_weights(project, finished):
    project.set("seed=1")
    project.run("dvc repro pretrain@objects")
    ours, theirs = (own.files("models/encoders/objects-*") for own in (project, finished))
    assert all(ours[name] != theirs[name] for name in theirs)


def test_a_pulled_clone_has_nothing_to_run(project, tmp_path):
    project.run(f"dvc remote add -d store {tmp_path / 'remote'}")
    project.commit()
    project.run("dvc push")
    clone = project.clone(tmp_path / "clone")
    clone.run("dvc pull")
    assert stages_run(clone.run("dvc repro")) == []
    assert clone.files(*RESULTS) == project.files(*RESULTS)


def test_queued_experiments_use_their_own_code_and_params(project):
    code = project.folder / "gsir/svm/fitting.py"
    code.write_text(code.read_text().replace("Outcome(c, ", "Outcome(1000 * c, "))
    project.run("dvc exp run svm --queue --name sweep -S svm.c=0.5,0.25")
    project.run("git checkout .")
    project.run("dvc exp run --run-all --jobs 2")
    for name, expected in (("sweep-1", 500), ("sweep-2", 250)):
        project.run(f"dvc exp apply {name}")
        assert project.json("metrics/svm.json")["c"] == expected


def test_a_profile_runs_aside_whatever_the_workspace_holds(project):
    lines = "# no test figures\nscore_test=false\nextract.enabled=false\n"
    (project.folder / "profiles/screen.txt").write_text(lines)
    project.commit()
    project.set("upsample.steps=1", "upsample.unheard_of=1")
    edited = project.files("params.yaml")
    shutil.copyfile(project.folder / "data/raw/parts.zip", project.folder / "archives/own.zip")
    extra = ["segment.percents=[]", "upsample.seeds=[0,1]", "download.parts.path=archives/own.zip"]
    project.run(f"python -m profiles.run screen -S {' -S '.join(extra)}")
    assert project.run("git status --short") == " M params.yaml\n?? results/\n"
    assert project.files("params.yaml") == edited

    params = load_params(project.folder / "results/screen/params.yaml")
    assert (params.score_test, params.upsample.steps) == (False, 3)
    facts = project.json("results/screen/run.json")
    assert (facts["profile"], facts["overrides"], facts["dirty"]) == ("screen", extra, False)
    assert project.run("git rev-parse HEAD").startswith(facts["commit"])
    assert "cpu" in facts["device"]
    summary = project.json("results/screen/metrics/summary.json")
    assert set(summary) == {"upsample"}
    assert summary["upsample"]["2x"]["pretrained"]["val_chamfer_x1e4_std"] > 0
    kept = project.files("results/screen/**/*")
    assert "results/screen/models/upsample/2x-pretrained-1/model.safetensors" in kept
    assert [name for name in kept if re.search("objects|svm|segment|classifier", name)] == []


def test_a_task_that_is_off_does_no_work_and_leaves_no_metrics(project):
    (project.folder / "archives/page.zip").write_text("reading this would fail")
    project.set("segment.percents=[]", "upsample.seeds=[]", "download.parts.path=archives/page.zip")
    output = project.run("dvc repro")
    assert output.count("skipped: no task") == 3 and "device" not in output
    assert "parts" not in "".join(re.findall("WARNING.*", output))
    assert set(project.files("metrics/*/parts.json").values()) == {b"{}\n"}
    assert set(project.json("metrics/summary.json")) == {"svm"}
    page = (project.folder / "report/index.html").read_text()
    assert re.findall("<h2.*>(.+)</h2>", page) == ["Classification", "Pretraining", "Parameters"]
    assert "“parts”" not in page


def test_svm_can_probe_another_data_set(project):
    project.set("preprocess.parts.val_fraction=0.5", "extract.data=parts", "score_test=false")
    output = project.run("dvc repro svm")
    assert stages_run(output) == ["plan", "preprocess@parts", "extract", "svm"]
    assert len((project.folder / "plots/svm/predictions.csv").read_text().splitlines()) == 1 + 20


def test_a_misspelt_key_stops_the_run_before_any_training(project):
    project.set("upsample.stepz=5", "pretrain.lr=0.02")
    output = project.run("dvc repro", fails=True)
    assert "upsample: unknown key 'stepz'; allowed:" in output
    assert stages_run(output) == ["plan"] and "Traceback" not in output


def test_a_loss_that_is_not_finite_ends_the_stage(project):
    project.set("pretrain.lr=1e30")
    output = project.run("dvc repro pretrain@objects", fails=True)
    assert re.search("error: the loss stopped being finite .* lower pretrain.lr", output)
    assert not (project.folder / "models/encoders/objects-pretrained.safetensors").exists()
