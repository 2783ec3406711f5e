"""The `gsir` command."""

from importlib import import_module
from pkgutil import iter_modules
from typing import Annotated

import typer

from gsir import __version__
from gsir.cli import commands
from gsir.command import make_app, run_app

app = make_app()
for module in iter_modules(commands.__path__):
    app.command(module.name)(import_module(f"{commands.__name__}.{module.name}").main)


def _show_version(is_asked: bool) -> None:
    if is_asked:
        print(f"gsir {__version__}")
        raise typer.Exit


@app.callback(no_args_is_help=True)
def about(
    version: Annotated[
        bool,
        typer.Option("--version", callback=_show_version, is_eager=True, help="Show the version."),
    ] = False,
) -> None:
    """Features, classes, parts and denser clouds for your shapes. Only coordinates are used."""


def main() -> None:
    run_app(app)
