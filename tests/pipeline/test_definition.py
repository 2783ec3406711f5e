"""Checks dvc.yaml against the code and params.yaml, without running a stage."""

import ast
import subprocess
import sys

import pytest
from ruamel.yaml import YAML

from tests.pipeline.project import ROOT

STAGES = {
    name: stage.get("do", stage)
    for name, stage in YAML(typ="safe").load(ROOT / "dvc.yaml")["stages"].items()
}


def module_files(name):
    """The files that importing a dotted name runs, its packages included."""
    parts = name.split(".")
    for length in range(1, len(parts) + 1):
        base = "/".join(parts[:length])
        yield from (f for f in (f"{base}.py", f"{base}/__init__.py") if (ROOT / f).is_file())


def imported_files(file, seen):
    if file in seen:
        return seen
    seen.add(file)
    # One checks every section, though a stage uses only its own; the other's imports are lazy.
    if file in ("gsir/params/__init__.py", "gsir/__init__.py"):
        return seen
    for node in ast.walk(ast.parse((ROOT / file).read_text())):
        if isinstance(node, ast.Import | ast.ImportFrom):
            prefix = f"{node.module}." if isinstance(node, ast.ImportFrom) else ""
            for alias in node.names:
                for found in module_files(prefix + alias.name):
                    imported_files(found, seen)
    return seen


@pytest.mark.parametrize("name", STAGES)
def test_deps_are_exactly_what_a_stage_imports(name):
    imported = imported_files(f"stages/{name}.py", set())
    for key in STAGES[name]["params"]:  # a whole section brings the module that defines it
        if key.split(".")[0] == name or key in STAGES:
            imported = imported_files(f"gsir/params/{key.split('.')[0]}.py", imported)
    deps = [dep for dep in STAGES[name]["deps"] if dep.startswith(("gsir", "stages"))]
    covering = {
        file: [dep for dep in deps if f"{file}/".startswith(f"{dep}/")] for file in imported
    }
    assert [file for file, own in covering.items() if not own] == []
    assert set(deps) == {dep for own in covering.values() for dep in own}


def leaves(values, prefix=""):
    for key, value in values.items():
        yield from leaves(value, f"{prefix}{key}.") if isinstance(value, dict) else [prefix + key]


def test_every_parameter_is_tracked_by_its_own_stage_and_documented(params):
    manual = (ROOT / "docs/parameters.md").read_text()
    for key in leaves(params.model_dump()):
        section = key.split(".")[0]
        stages = [STAGES[section]] if section in STAGES else STAGES.values()
        tracked = [p.removesuffix(".${key}") for stage in stages for p in stage["params"]]
        tracked += [p[2:-1] for stage in stages for p in stage.get("matrix", {}).values()]
        assert any(f"{key}.".startswith(f"{p}.") for p in tracked), key
        assert f"{key.split('.')[-1]}`" in manual, key


@pytest.mark.parametrize("name", STAGES)
def test_help_loads_nothing_heavy(name):
    command = [sys.executable, "-X", "importtime", "-m", f"stages.{name}", "--help"]
    result = subprocess.run(command, cwd=ROOT, capture_output=True, text=True, check=True)
    assert "Usage" in result.stdout
    assert "numpy" not in result.stderr and "torch" not in result.stderr
