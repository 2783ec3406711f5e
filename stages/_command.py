"""What every stage's command shares. Stages import the rest late, so that --help is instant."""

from collections.abc import Callable, Mapping
from typing import TypeVar

from gsir.command import make_app, run_app
from gsir.errors import GsirError

T = TypeVar("T")


def choose(section: str, entries: Mapping[str, T], name: str) -> T:
    if name not in entries:
        raise GsirError(f"{section} in params.yaml lists {', '.join(entries)}, not {name!r}")
    return entries[name]


def run(main: Callable[..., None]) -> None:
    app = make_app()
    app.command()(main)
    run_app(app)
