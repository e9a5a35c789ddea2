"""The ``pixelsieve`` command.

Each command imports the numerical libraries when it runs, so that ``--help`` answers at once.
"""

from typing import Annotated

import typer

from pixelsieve.cli.demo import demo
from pixelsieve.cli.evaluate import evaluate
from pixelsieve.cli.inspect import inspect
from pixelsieve.cli.predict import predict
from pixelsieve.cli.structure import mesh, structure
from pixelsieve.cli.terminal import say, with_error_messages
from pixelsieve.cli.train import train

app = typer.Typer(
    name="pixelsieve",
    help="Segment and measure images, with a model that learns from a few painted strokes.",
    epilog="Exit status: 0 on success, 1 if an input was refused or an image failed, 2 for wrong "
    "usage, 130 if interrupted.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    context_settings={"help_option_names": ["-h", "--help"]},
)
for _command in (demo, train, predict, evaluate, inspect, structure, mesh):
    app.command(no_args_is_help=_command is not demo)(with_error_messages(_command))


def _show_version(wanted: bool) -> None:
    if wanted:
        from importlib.metadata import version

        say(f"pixelsieve {version('napari-pixelsieve')}")
        raise typer.Exit


@app.callback()
def _main(
    version: Annotated[
        bool, typer.Option("--version", help="Show the version.", callback=_show_version)
    ] = False,
) -> None:
    pass
