"""The command line. Commands import what they need when they run, so that --help is quick."""

from typing import Annotated

import typer
from typer import Option

from widefit import __version__
from widefit._core.spelling import on_command_line
from widefit.cli.common import Command
from widefit.cli.comparing import associate, compare, predict
from widefit.cli.studying import init, plan, report, study

app = typer.Typer(add_completion=False, no_args_is_help=True, pretty_exceptions_enable=False, rich_markup_mode=None)


def _print_version(wanted: bool) -> None:
    if wanted:
        typer.echo(f"widefit {__version__}")
        raise typer.Exit


@app.callback()
def main(
    context: typer.Context,
    version: Annotated[
        bool, Option("--version", callback=_print_version, is_eager=True, help="Show the version.")
    ] = False,
) -> None:
    """Prediction from wide data: which method predicts best, which features matter, and how sure that is."""
    context.with_resource(on_command_line())


for command in (compare, associate, predict, study, plan, report, init):
    app.command(cls=Command)(command)
