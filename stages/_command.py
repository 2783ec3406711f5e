"""What every stage's command shares. Stages import the rest late, so that --help is instant."""

import sys
from collections.abc import Callable, Mapping
from typing import TypeVar

import typer

from gsir.errors import GsirError

T = TypeVar("T")


def choose(section: str, entries: Mapping[str, T], name: str) -> T:
    if name not in entries:
        raise GsirError(f"{section} in params.yaml lists {', '.join(entries)}, not {name!r}")
    return entries[name]


def run(main: Callable[..., None]) -> None:
    app = typer.Typer(add_completion=False, pretty_exceptions_enable=False)
    app.command()(main)
    try:
        app()
    except (GsirError, OSError) as error:
        sys.exit(f"error: {error}")
