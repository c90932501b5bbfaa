"""The command line. Commands import what they need when they run, so that --help is quick."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Annotated, Any

import typer
from typer import Argument, Option

from widefit import __version__
from widefit.errors import InputError, brief

app = typer.Typer(add_completion=False, no_args_is_help=True, pretty_exceptions_enable=False, rich_markup_mode=None)

Data = Annotated[
    Path,
    Argument(
        metavar="DATA", help="CSV, TSV or whitespace text (or .gz), xlsx, Parquet, GCT, GEO series matrix, PLINK .raw."
    ),
]
Out = Annotated[Path, Option(metavar="DIR", help="The folder for the results.")]
Transpose = Annotated[bool, Option("--transpose", help="Features are rows and samples are columns.")]
IdColumn = Annotated[str | None, Option("--id", metavar="COLUMN", help="The column of sample IDs, if it is not found.")]
Sheet = Annotated[str | None, Option(metavar="NAME", help="The sheet of a workbook; by default the largest.")]
SampleFile = Annotated[
    Path | None,
    Option("--samples", metavar="FILE", help="A second table, joined by ID; only the columns named are used."),
]
Jobs = Annotated[int | None, Option(metavar="N", help="Worker processes; by default one for each core.")]
Scheduler = Annotated[str | None, Option(metavar="ADDRESS", help="Run on the Dask cluster with this scheduler.")]


def _names(help: str) -> Any:
    return Option(metavar="A,B", help=help)


def _column(help: str) -> Any:
    return Option(metavar="COLUMN", help=help)


def _joined(values: list[str] | None) -> Any:
    return None if values is None else ",".join(values)


@contextmanager
def _mistakes_as_messages(interrupted: str = "Interrupted.") -> Iterator[None]:
    try:
        yield
    except (InputError, MemoryError) as error:
        text = str(error) if isinstance(error, InputError) else "Out of memory. Use fewer --jobs or fewer features."
        typer.echo(f"Error: {text}", err=True)
        raise typer.Exit(2) from None
    except KeyboardInterrupt:
        typer.echo(interrupted, err=True)
        raise typer.Exit(130) from None


def _print_version(wanted: bool) -> None:
    if wanted:
        typer.echo(f"widefit {__version__}")
        raise typer.Exit


@app.callback()
def main(
    version: Annotated[
        bool, Option("--version", callback=_print_version, is_eager=True, help="Show the version.")
    ] = False,
) -> None:
    """Regression on wide data: which method predicts best, which features matter, and how sure that is."""


@app.command()
def compare(
    data: Data,
    target: Annotated[str, _column("The column to predict.")],
    out: Out,
    transpose: Transpose = False,
    id_column: IdColumn = None,
    sheet: Sheet = None,
    samples: SampleFile = None,
    drop: Annotated[list[str] | None, _names("Columns that are not features.")] = None,
    features: Annotated[
        str | None, Option(metavar="FIRST:LAST", help="Only these columns and those between are features.")
    ] = None,
    covariates: Annotated[list[str] | None, _names("Columns that are always in the model.")] = None,
    groups: Annotated[str | None, _column("Rows with the same value stay together in every split.")] = None,
    fold_column: Annotated[str | None, _column("Your own folds.")] = None,
    test: Annotated[Path | None, Option(metavar="FILE", help="An external test set, laid out like DATA.")] = None,
    preprocess: Annotated[
        list[str] | None, _names("In order: snv, savgol[:WINDOW:ORDER:DERIVATIVE], log, log1p.")
    ] = None,
    standardize: Annotated[bool, Option(help="Scale each feature to unit variance in linear methods.")] = True,
    methods: Annotated[
        list[str] | None, _names("What to compare; by default ridge, lasso, elastic_net, forest, additive, auto.")
    ] = None,
    final: Annotated[str | None, Option(metavar="METHOD", help="What to save; by default the lowest MSE.")] = None,
    folds: Annotated[
        int | None, Option(metavar="K", help="Outer folds; by default 5, or one for each group if fewer.")
    ] = None,
    repeats: Annotated[int, Option(metavar="R", help="Repeats of the cross-validation.")] = 3,
    seed: Annotated[int, Option(metavar="S", help="The seed of every random choice.")] = 0,
    jobs: Jobs = None,
    scheduler: Scheduler = None,
) -> None:
    """Compare methods on your own table."""
    with _mistakes_as_messages():
        from widefit.api import compare_file

        result = compare_file(
            data,
            target,
            transpose=transpose,
            id_column=id_column,
            sheet=sheet,
            samples=samples,
            drop=_joined(drop),
            features=features,
            covariates=_joined(covariates),
            groups=groups,
            fold_column=fold_column,
            test=test,
            preprocess=_joined(preprocess),
            standardize=standardize,
            methods=_joined(methods),
            final=final,
            folds=folds,
            repeats=repeats,
            seed=seed,
            jobs=jobs,
            scheduler=scheduler,
            out=out,
            verbose=True,
        )
        typer.echo(f"{result}\n\nReport: {out / 'report.html'}")


@app.command()
def predict(
    model: Annotated[Path, Argument(metavar="MODEL", help="The model.npz of a comparison.")],
    data: Data,
    out: Annotated[Path, Option(metavar="FILE", help="The CSV file to write.")],
    transpose: Transpose = False,
    id_column: IdColumn = None,
    sheet: Sheet = None,
    samples: SampleFile = None,
    # These two are accepted as in compare, but the model picks its own columns.
    drop: Annotated[list[str] | None, Option(hidden=True)] = None,
    features: Annotated[str | None, Option(hidden=True)] = None,
    level: Annotated[float, Option(help="The coverage of the prediction intervals.")] = 0.9,
) -> None:
    """Predict new samples with a saved model."""
    with _mistakes_as_messages():
        from widefit.comparison.model import load_model
        from widefit.files import refuse_to_overwrite, write_csv
        from widefit.tables.samples import read_samples

        refuse_to_overwrite([out], [model, data, samples])
        loaded = load_model(model)
        named = [loaded.target, *loaded.schema.names[loaded.schema.is_covariate], *loaded.feature_names[:2]]
        table = loaded.predict_table(read_samples(data, samples, transpose, id_column, sheet, named), level)
        write_csv(table, out)
        for note in [f"The model is {loaded.method}. {loaded.verdict}", *table.attrs["notes"]]:
            typer.echo(note, err=True)
        typer.echo(
            f"Predicted {loaded.target} for {len(table):,} samples, "
            f"{table.out_of_domain.sum():,} of them unlike the training data: {out}"
        )


def _conditions(where: list[str]) -> dict[str, list[str]]:
    conditions: dict[str, list[str]] = {}
    for condition in where:
        key, equals, value = condition.partition("=")
        if not equals:
            raise InputError(f"--where takes KEY=VALUE, as in n_features=500, not {condition!r}.")
        conditions.setdefault(key.strip(), []).extend(part.strip() for part in value.split(","))
    return conditions


def _print_findings(result: Any, out: Path) -> None:
    from widefit.study.findings import headline, winners

    table = winners(result).to_string(index=False, float_format=brief, na_rep="", max_rows=60)
    typer.echo(f"{headline(result)}\n\n{table}\n\nReport: {out / 'report.html'}")


@app.command()
def study(
    study: Annotated[str, Argument(metavar="STUDY", help="A TOML file, or a preset that `widefit init` lists.")],
    out: Out,
    replicates: Annotated[int | None, Option(metavar="N", help="Replicates, instead of the study's number.")] = None,
    methods: Annotated[list[str] | None, _names("The study's methods or any built-in ones.")] = None,
    where: Annotated[list[str] | None, Option(metavar="KEY=VALUE", help="Keep matching scenarios; repeatable.")] = None,
    rerun: Annotated[
        list[str] | None, Option(metavar="METHOD", help="Fit this method again, even where it has finished.")
    ] = None,
    jobs: Jobs = None,
    scheduler: Scheduler = None,
) -> None:
    """Run a simulation study. The same command resumes it."""
    with _mistakes_as_messages("Interrupted. Finished tasks are stored, and the same command resumes."):
        from widefit.api import run_study

        choices = {
            "replicates": replicates,
            "methods": _joined(methods),
            "where": _conditions(where or []),
            "rerun": _joined(rerun),
        }
        _print_findings(run_study(study, out, jobs=jobs, scheduler=scheduler, verbose=True, **choices), out)


@app.command()
def report(folder: Annotated[Path, Argument(metavar="DIR", help="The --out folder of a study.")]) -> None:
    """Redraw a study's report from its stored results."""
    with _mistakes_as_messages():
        from widefit.api import redraw_study

        _print_findings(redraw_study(folder), folder)


@app.command()
def init(
    preset: Annotated[str | None, Argument(metavar="PRESET", help="Leave it out to list the presets.")] = None,
) -> None:
    """Print a preset study, to save and edit."""
    with _mistakes_as_messages():
        from widefit.study.presets import PRESETS, preset_path

        if preset is not None:
            typer.echo(preset_path(preset).read_text(encoding="utf-8"), nl=False)
            return
        for name, path in PRESETS.items():
            typer.echo(f"{name:21}{path.read_text(encoding='utf-8').splitlines()[0].removeprefix('# ')}")
