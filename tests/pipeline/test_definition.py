"""Checks dvc.yaml against the code and params.yaml, without running a stage."""

import ast
import json
import subprocess
import sys

import pytest
from ruamel.yaml import YAML

from gsir.params import check_params
from stages import paths
from stages.plan import plan
from tests.pipeline.project import ROOT

STAGES = {
    name: stage.get("do", stage)
    for name, stage in YAML(typ="safe").load(ROOT / "dvc.yaml")["stages"].items()
}
# These move settings, bytes and messages about, and decide no result.
PLUMBING = """
    gsir/__init__.py gsir/command.py gsir/environment.py gsir/errors.py gsir/files.py gsir/params
    gsir/progress.py gsir/runtime.py stages/_command.py stages/_stage.py stages/_training.py
    stages/paths.py
""".split()  # noqa: SIM905


def module_files(name):
    """The files that importing a dotted name runs, its packages included."""
    parts = name.split(".")
    for length in range(1, len(parts) + 1):
        base = "/".join(parts[:length])
        yield from (f for f in (f"{base}.py", f"{base}/__init__.py") if (ROOT / f).is_file())


def is_within(file, paths):
    return any(f"{file}/".startswith(f"{path}/") for path in paths)


def imported_files(file, seen):
    if file in seen or is_within(file, PLUMBING):
        return seen
    seen.add(file)
    for node in ast.walk(ast.parse((ROOT / file).read_text())):
        if isinstance(node, ast.Import | ast.ImportFrom):
            prefix = f"{node.module}." if isinstance(node, ast.ImportFrom) else ""
            for alias in node.names:
                for found in module_files(prefix + alias.name):
                    imported_files(found, seen)
    return seen


def code_deps(stage):
    return [dep for dep in STAGES[stage]["deps"] if dep.startswith(("gsir", "stages"))]


@pytest.mark.parametrize("name", sorted(STAGES.keys() - {"plan"}))
def test_deps_are_exactly_what_a_stage_imports(name):
    imported, deps = imported_files(f"stages/{name}.py", set()), code_deps(name)
    # A package's bare docstring decides nothing.
    imported = {file for file in imported if len(ast.parse((ROOT / file).read_text()).body) > 1}
    assert [file for file in imported if not is_within(file, deps)] == []
    assert [dep for dep in deps if not any(is_within(file, [dep]) for file in imported)] == []


@pytest.mark.parametrize(
    ("file", "stages"),
    [
        ("gsir/progress.py", set()),
        ("gsir/heads/upsample.py", {"upsample"}),
        ("gsir/pretrain/losses/chamfer.py", {"pretrain"}),
        ("gsir/svm/fitting.py", {"svm"}),
    ],
)
def test_an_edit_repeats_only_what_it_can_change(file, stages):
    assert (ROOT / file).exists()
    assert {name for name in STAGES if is_within(file, code_deps(name))} == stages


def leaves(values, prefix=""):
    for key, value in values.items():
        is_branch = isinstance(value, dict) and value
        yield from leaves(value, f"{prefix}{key}.") if is_branch else [prefix + key]


def test_every_parameter_reaches_its_stages_settings_and_is_documented(params):
    manual = (ROOT / "docs/parameters.md").read_text()
    planned = {path.stem: json.dumps(values) for path, values in plan(params).items()}
    del planned["report"]  # which has them all
    for key in leaves(params.model_dump()):
        section, name = key.split(".")[0], key.split(".")[-1]
        texts = [text for stage, text in planned.items() if stage.startswith(section)]
        is_listed = f"${{{key}}}" in STAGES.get(section, {}).get("matrix", {}).values()
        is_planned = any(f'"{name}"' in text for text in texts or planned.values())
        assert is_planned or is_listed or section == "report", key
        assert f"{name}`" in manual, key


def test_dvc_yaml_names_the_files_that_the_stages_write():
    run = paths.Run("segment", 5, "scratch", 1)
    cell = {"${item.percent}": "5", "${item.init}": "scratch", "${item.seed}": "1"}
    text = (ROOT / "dvc.yaml").read_text().replace("${key}", "own")
    for variable, value in cell.items():
        text = text.replace(variable, value)
    named = [paths.raw("own"), paths.prepared("own"), paths.encoder("own", "scratch")]
    named += [paths.FEATURES, paths.EMBEDDER, paths.CLASSIFIER, paths.REPORT]
    named += [run.model.parent, run.metrics, run.curve, run.categories]
    assert [path for path in named if path.as_posix() not in text] == []


def idle(**sections):
    planned = plan(check_params(sections, "a test"))
    return {path.stem for path, settings in planned.items() if settings is None}


def test_what_no_task_needs_is_idle():
    assert idle() == set()
    assert idle(segment={"percents": []}) == set()
    parts = {f"{stage}-parts" for stage in ("download", "preprocess", "pretrain")}
    assert idle(segment={"percents": []}, upsample={"seeds": []}) == parts
    objects = {name.replace("parts", "objects") for name in parts}
    assert idle(extract={"enabled": False}) == objects | {"extract", "svm"}


@pytest.mark.parametrize("name", STAGES)
def test_help_loads_nothing_heavy(name):
    command = [sys.executable, "-X", "importtime", "-m", f"stages.{name}", "--help"]
    result = subprocess.run(command, cwd=ROOT, capture_output=True, text=True, check=True)
    assert "Usage" in result.stdout
    assert "numpy" not in result.stderr and "torch" not in result.stderr
