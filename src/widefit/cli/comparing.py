"""The commands that work on a user's table."""

from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option

from widefit.cli.common import (
    Data,
    Jobs,
    Out,
    Scheduler,
    arguments,
    column_option,
    echo,
    mistakes_as_messages,
    names_option,
    reading,
    with_options,
)

Times = Annotated[list[str] | None, Option(metavar="T1,T2", help="For survival: the times at which to give it.")]


def roles(
    family: Annotated[str | None, Option(metavar="KIND", help="numeric, classes, survival or counts.")] = None,
    positive: Annotated[str | None, Option(metavar="LABEL", help="The case class, of two.")] = None,
    event: Annotated[str | None, Option(metavar="COLUMN[=VALUE]", help="Whether the time ended in the event.")] = None,
    exposure: Annotated[str | None, column_option("The time, area or size over which each count was taken.")] = None,
    categories: Annotated[list[str] | None, names_option("Columns whose numbers are codes of categories.")] = None,
    covariates: Annotated[list[str] | None, names_option("Columns that every method adjusts for.")] = None,
    groups: Annotated[str | None, column_option("Rows with the same value stay together in every split.")] = None,
    assay: Annotated[
        str | None, Option(metavar="KIND", help="genotypes, counts, proportions, spectra or other; by default judged.")
    ] = None,
    preprocess: Annotated[
        list[str] | None, names_option("In order: snv, msc, savgol[:WINDOW:ORDER:DERIVATIVE], log, log1p, cpm, clr.")
    ] = None,
    annotation: Annotated[Path | None, Option(metavar="FILE", help="Symbols and the like, joined by feature.")] = None,
) -> None:
    """The options that say what a table's columns are."""


@with_options(roles, reading)
def compare(
    data: Data,
    target: Annotated[str, column_option("The column to predict.")],
    out: Out,
    fold_column: Annotated[str | None, column_option("Your own folds.")] = None,
    test: Annotated[Path | None, Option(metavar="FILE", help="An external test set, laid out like DATA.")] = None,
    standardize: Annotated[bool, Option(help="Scale each feature to unit variance in linear methods.")] = True,
    methods: Annotated[
        list[str] | None, names_option("What to compare; by default ridge, lasso, elastic_net, forest, additive, auto.")
    ] = None,
    final: Annotated[
        str | None, Option(metavar="METHOD", help="What to save; by default the best in cross-validation.")
    ] = None,
    folds: Annotated[
        int | None, Option(metavar="K", help="Outer folds; by default 5, or one for each group if fewer.")
    ] = None,
    repeats: Annotated[int | None, Option(metavar="R", help="Of the cross-validation: 3, or 1 for a cohort.")] = None,
    seed: Annotated[int, Option(metavar="S", help="The seed of every random choice.")] = 0,
    set: Annotated[
        list[str] | None, Option(metavar="METHOD.PARAMETER=VALUE", help="Change a method; repeatable.")
    ] = None,
    fdr: Annotated[float, Option(metavar="RATE", help="The share of discovered sets that may be false.")] = 0.1,
    discoveries: Annotated[bool, Option(help="Find the features that matter.")] = True,
    panel: Annotated[
        str | None, Option(metavar="K|auto", help="Save a model of K features, or of as few as will do.")
    ] = None,
    times: Times = None,
    jobs: Jobs = None,
    scheduler: Scheduler = None,
    **options: Any,
) -> None:
    """Compare methods on your own table, and find the features that matter. The same command resumes."""
    options = arguments(locals())
    with mistakes_as_messages("Interrupted. Finished fits are stored, and the same command resumes."):
        from widefit.api.comparing import compare_file

        print_comparison(compare_file(**options, verbose=True), out)


def print_comparison(result: Any, out: Path) -> None:
    saving = "".join(f"{note}\n" for note in result.outcome.saving)
    echo(f"{result}\n\n{saving}Report: {out / 'report.html'}")


@with_options(roles, reading)
def associate(
    data: Data,
    target: Annotated[str, column_option("The column to test the features against.")],
    out: Out,
    fdr: Annotated[float, Option(metavar="RATE", help="The share of reported associations that may be false.")] = 0.1,
    jobs: Annotated[int | None, Option(metavar="N", help="Threads for genotypes; by default one a core.")] = None,
    **options: Any,
) -> None:
    """Test each feature by itself. Genotypes get a mixed model, and a heritability."""
    options = arguments(locals())
    with mistakes_as_messages():
        from widefit.api.associating import associate_file

        echo(f"{associate_file(**options)}\n\nReport: {out / 'report.html'}")


@with_options(reading)
def predict(
    model: Annotated[Path, Argument(metavar="MODEL", help="The model.npz of a comparison.")],
    data: Data,
    out: Annotated[Path, Option(metavar="FILE", help="The CSV file to write.")],
    level: Annotated[float, Option(help="The coverage of the prediction intervals.")] = 0.9,
    times: Times = None,
    **options: Any,
) -> None:
    """Predict new samples with a saved model."""
    options = arguments(locals())
    with mistakes_as_messages():
        from widefit.api.predicting import predict_file

        loaded, table = predict_file(**options)
        for note in [f"The model is {loaded.method}. {loaded.verdict}", *table.attrs["notes"]]:
            echo(note, err=True)
        echo(
            f"Predicted {'the risk' if 'risk' in table else loaded.target} for {len(table):,} samples, "
            f"{table.out_of_domain.sum():,} of them unlike the training data: {out}"
        )
