"""Runs a command so that bad input ends in a message, not a traceback."""

import sys

import typer

from gsir.errors import GsirError


def make_app() -> typer.Typer:
    return typer.Typer(add_completion=False, pretty_exceptions_enable=False)


def run_app(app: typer.Typer) -> None:
    try:
        app()
    except (GsirError, OSError) as error:
        sys.exit(f"error: {error}")
