"""Measures a whole process."""

import os
import subprocess
import sys
import time
from pathlib import Path


def time_and_memory(command: str) -> tuple[float, float]:
    """Return the seconds of `python -m COMMAND`, and the peak GB of its largest process."""
    env = os.environ | {"PYTHONSAFEPATH": "1"} if command.startswith("gsir") else None
    start = time.perf_counter()
    with Path("log").open("w") as log:
        arguments = [sys.executable, "-m", *command.split()]
        process = subprocess.Popen(arguments, stdout=log, stderr=log, env=env)
        _, status, usage = os.wait4(process.pid, 0)
    if status:
        sys.exit(Path("log").read_text())
    unit = 1 if sys.platform == "darwin" else 1024
    return time.perf_counter() - start, usage.ru_maxrss * unit / 1e9
