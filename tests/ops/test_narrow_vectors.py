import os
import subprocess
import sys

from tests.pipeline.project import ROOT


def test_the_cpu_kernels_pass_without_this_processors_vector_units():
    tests = ["tests/ops/test_search.py", "tests/nn/test_encoder.py", "tests/ops/test_fused.py"]
    tests += ["-k", "cpu or grids or rounded"]
    env = os.environ | {"NUMBA_CPU_NAME": "generic", "NUMBA_CPU_FEATURES": ""}
    command = [sys.executable, "-m", "pytest", "-q", "-p", "no:cacheprovider", *tests]
    result = subprocess.run(command, cwd=ROOT, env=env, capture_output=True, text=True)
    assert result.returncode == 0, result.stdout
