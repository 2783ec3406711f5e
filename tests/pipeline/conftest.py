import shutil

import pytest

from tests.pipeline.project import Project


@pytest.fixture(scope="session")
def finished(tmp_path_factory):
    """The tiny pipeline, run once and committed. Tests must not change it."""
    project = Project.create(tmp_path_factory.mktemp("finished") / "project")
    project.run("dvc repro")
    project.commit()
    return project


@pytest.fixture
def project(finished, tmp_path):
    return Project(shutil.copytree(finished.folder, tmp_path / "project"))
