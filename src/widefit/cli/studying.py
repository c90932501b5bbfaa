"""The commands that work on simulations."""

from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option

from widefit._core.errors import InputError
from widefit.cli.common import (
    Jobs,
    Out,
    Scheduler,
    arguments,
    column_option,
    echo,
    joined,
    mistakes_as_messages,
    names_option,
    reading,
    with_options,
)
from widefit.cli.comparing import print_comparison

_INTERRUPTED = "Interrupted. Finished tasks are stored, and the same command resumes."


def _conditions(where: list[str]) -> dict[str, list[str]]:
    conditions: dict[str, list[str]] = {}
    for condition in where:
        key, equals, value = condition.partition("=")
        if not equals:
            raise InputError(f"--where takes KEY=VALUE, as in n_features=500, not {condition!r}.")
        conditions.setdefault(key.strip(), []).extend(part.strip() for part in value.split(","))
    return conditions


def _print_findings(result: Any, out: Path) -> None:
    echo(f"{result!r}\n\nReport: {out / 'report.html'}")


def study(
    study: Annotated[str, Argument(metavar="STUDY", help="A TOML file, or a preset that `widefit init` lists.")],
    out: Out,
    replicates: Annotated[int | None, Option(metavar="N", help="Replicates, instead of the study's number.")] = None,
    methods: Annotated[list[str] | None, names_option("The study's methods or any built-in ones.")] = None,
    where: Annotated[list[str] | None, Option(metavar="KEY=VALUE", help="Keep matching scenarios; repeatable.")] = None,
    rerun: Annotated[
        list[str] | None, Option(metavar="METHOD", help="Fit this method again, even where it has finished.")
    ] = None,
    jobs: Jobs = None,
    scheduler: Scheduler = None,
) -> None:
    """Run a simulation study. The same command resumes it."""
    with mistakes_as_messages(_INTERRUPTED):
        from widefit.api.studying import run_study

        choices = {
            "replicates": replicates,
            "methods": joined(methods),
            "where": _conditions(where or []),
            "rerun": joined(rerun),
        }
        _print_findings(run_study(study, out, jobs=jobs, scheduler=scheduler, verbose=True, **choices), out)


@with_options(reading)
def plan(
    pilot: Annotated[Path, Argument(metavar="PILOT", help="A table of samples like those that you will collect.")],
    out: Out,
    rows: Annotated[str, Option(metavar="N,N", help="The sample sizes to try.")] = "50,100,200,400",
    effects: Annotated[str, Option(metavar="K", help="How many features matter; or several such numbers.")] = "5",
    snr: Annotated[str, Option(metavar="RATIO", help="Their variance together over the noise's; or several.")] = "2",
    family: Annotated[str | None, Option(metavar="KIND", help="numeric, classes, survival or counts.")] = None,
    target: Annotated[
        str | None, column_option("The pilot's target, if any: it gives the family and is no feature.")
    ] = None,
    event: Annotated[str | None, Option(metavar="COLUMN[=VALUE]", help="Whether the time ended in the event.")] = None,
    class_shares: Annotated[
        str | None, Option(metavar="A,B", help="By default the target's, or two equal classes.")
    ] = None,
    censored: Annotated[float | None, Option(metavar="SHARE", help="By default the target's, or 0.5.")] = None,
    mean_count: Annotated[float | None, Option(metavar="MEAN", help="By default the target's, or 5.")] = None,
    fdr: Annotated[float, Option(metavar="RATE", help="The false discovery rate of the analysis.")] = 0.1,
    methods: Annotated[list[str] | None, names_option("The methods whose error is measured; by default lasso.")] = None,
    replicates: Annotated[int, Option(metavar="N", help="Simulated studies of each size.")] = 30,
    seed: Annotated[int, Option(metavar="S", help="The seed of every random choice.")] = 0,
    jobs: Jobs = None,
    scheduler: Scheduler = None,
    **options: Any,
) -> None:
    """Say how many samples a study needs, from a pilot's features. The same command resumes."""
    options = arguments(locals())
    with mistakes_as_messages(_INTERRUPTED):
        from widefit.api import planning

        _print_findings(planning.plan(**options, verbose=True), out)


def report(folder: Annotated[Path, Argument(metavar="DIR", help="The --out folder of an earlier run.")]) -> None:
    """Redraw the tables and report of a study, plan or comparison from its stored results."""
    with mistakes_as_messages():
        if (folder / "compare.sqlite").is_file():
            from widefit.api.comparing import redraw_comparison

            print_comparison(redraw_comparison(folder), folder)
        elif (folder / "associations.csv").is_file():
            raise InputError(f"{folder} has no stored results to draw from. Run the command that wrote it again.")
        else:
            from widefit.api.studying import redraw_study

            _print_findings(redraw_study(folder), folder)


def init(
    preset: Annotated[str | None, Argument(metavar="PRESET", help="Leave it out to list the presets.")] = None,
) -> None:
    """Print a preset study, to save and edit."""
    with mistakes_as_messages():
        from widefit.study.presets import PRESETS, preset_path

        if preset is not None:
            echo(preset_path(preset).read_text(encoding="utf-8").removesuffix("\n"))
            return
        for name, path in PRESETS.items():
            echo(f"{name:21}{path.read_text(encoding='utf-8').splitlines()[0].removeprefix('# ')}")
