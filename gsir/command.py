"""Runs a command so that bad input ends in a message, not a traceback."""

import gc
import os
import sys
from io import TextIOWrapper

import typer

from gsir.errors import GsirError
from gsir.files import printable

OBJECTS_A_COLLECTION = 200_000


def make_app() -> typer.Typer:
    return typer.Typer(add_completion=False, pretty_exceptions_enable=False)


def run_app(app: typer.Typer) -> None:
    # Read when torch is imported. Idle threads that spin can slow a second run 25-fold.
    os.environ.setdefault("OMP_WAIT_POLICY", "passive")
    # Torch's import makes a million objects that last, and collections would go over them often.
    gc.set_threshold(OBJECTS_A_COLLECTION)
    if isinstance(sys.stdout, TextIOWrapper):  # a name may not fit the terminal's encoding
        sys.stdout.reconfigure(errors="backslashreplace")
    from gsir.progress import show_logs

    show_logs()
    try:
        app()
    except (GsirError, OSError) as error:
        sys.exit(printable(f"error: {error}"))
