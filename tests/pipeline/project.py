"""A copy of the pipeline with tiny params, driven through real git and DVC."""

import json
import os
import re
import shlex
import subprocess
import sys
from functools import reduce
from pathlib import Path

from ruamel.yaml import YAML

from gsir.project import create_project

ROOT = Path(__file__).parents[2]
TINY = """
    download.objects.demo_shapes=60 download.parts.demo_shapes=60
    preprocess.objects.points=64 preprocess.parts.points=64
    pretrain.epochs=2 pretrain.batch_size=8 pretrain.probe_every=1 pretrain.loss.chamfer=100
    pretrain.encoders.objects.widths=[8,16] pretrain.encoders.objects.view_points=32
    pretrain.encoders.objects.dynamic=true
    pretrain.encoders.parts.widths=[8,8] pretrain.encoders.parts.view_points=32
    svm.folds=2 svm.repeats=1
    segment.percents=[5] segment.points=32 segment.steps=3
    upsample.rates=[2] upsample.inits=[pretrained] upsample.points=64 upsample.steps=3
    upsample.meshes=1 upsample.mesh_points=32
""".split()  # noqa: SIM905


def set_params(folder, *overrides):
    yaml = YAML()
    values = yaml.load(folder / "params.yaml")
    for override in overrides:
        path, value = override.split("=")
        *sections, key = path.split(".")
        section = reduce(lambda outer, name: outer.setdefault(name, {}), sections, values)
        section[key] = yaml.load(value)
    yaml.dump(values, folder / "params.yaml")


class Project:
    def __init__(self, folder):
        self.folder = folder
        self.env = {
            key: value
            for key, value in os.environ.items()
            if not key.startswith(("GSIR", "GIT", "TRITON", "PYTHONDONTWRITEBYTECODE"))
        }
        self.env |= {
            "PATH": f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}",
            "GSIR_DEVICE": "cpu",
            "PYTHONPATH": str(Path(__file__).with_name("importable")),
            "NUMBA_CACHE_LOCATOR_CLASSES": "shared_kernels.Locator",
            "DVC_SITE_CACHE_DIR": str(folder.with_suffix(".site")),
            **{f"GIT_{who}_NAME": "test" for who in ("AUTHOR", "COMMITTER")},
            **{f"GIT_{who}_EMAIL": "test@example.invalid" for who in ("AUTHOR", "COMMITTER")},
        }

    @classmethod
    def create(cls, folder):
        create_project(folder)
        project = cls(folder)
        project.set(*TINY)
        project.commit()
        return project

    def clone(self, folder):
        self.run(f"git clone -q . {folder}")
        return Project(folder)

    def set(self, *overrides):
        set_params(self.folder, *overrides)

    def commit(self):
        self.run("git add -A")
        self.run("git commit -q -m change")

    def start(self, command, preexec_fn=None, **env):
        return subprocess.Popen(
            shlex.split(command),
            cwd=self.folder,
            env=self.env | env,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            text=True,
            start_new_session=True,
            preexec_fn=preexec_fn,
        )

    def run(self, command, fails=False, **options):
        process = self.start(command, **options)
        output = process.communicate(timeout=600)[0]
        assert bool(process.returncode) == fails, output
        return output

    def stale(self, **env):
        """Name the stages whose own deps or params have changed."""
        return set(json.loads(self.run("dvc status --json", **env)))

    def stale_after_plan(self):
        """A stage sees new params once `plan` has passed them on."""
        self.run("dvc repro plan")
        return self.stale()

    def json(self, name):
        return json.loads((self.folder / name).read_text())

    def files(self, *patterns):
        paths = [path for p in patterns for path in self.folder.glob(p) if path.is_file()]
        assert paths, patterns
        return {str(path.relative_to(self.folder)): path.read_bytes() for path in paths}

    def checkpoints(self):
        return list(self.folder.glob(".checkpoints/*.safetensors"))


def stages_run(output):
    return re.findall(r"Running stage '(.+)'", output)
