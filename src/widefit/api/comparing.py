"""Comparing methods on a table, and finding the features that matter in it."""

import shutil
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import Any

import pandas as pd

from widefit._core.errors import InputError
from widefit._core.spelling import python_messages
from widefit._runtime.console import Messenger
from widefit._runtime.files import write_csv
from widefit._runtime.fits import open_fits
from widefit._runtime.folder import Folder, claimed
from widefit._runtime.workers import Workers
from widefit.api.arguments import file_reading, listed, parameters_by_method, steps_of
from widefit.comparison import collecting
from widefit.comparison.findings import find, named_sets
from widefit.comparison.model_file import load_model
from widefit.comparison.preparation import prepare
from widefit.comparison.result import Comparison
from widefit.comparison.run import checked_fdr, running_comparison
from widefit.comparison.settings import Settings
from widefit.comparison.targets.survival import checked_times
from widefit.models.records import can_be_saved
from widefit.tables import Dataset, Roles, datasets_from_files, datasets_from_python

_STORE, _MODEL = "compare.sqlite", "model.npz"
_OUTPUTS = [*(f"{name}.csv" for name in Comparison.TABLES), _MODEL, "report.html"]


def _settings(
    exposure: Any,
    *,
    methods: Any = None,
    set: Any = None,
    preprocess: Any = (),
    folds: Any = None,
    cv: Any = None,
    panel: Any = None,
    times: Any = None,
    **as_given: Any,
) -> Settings:
    if cv is not None and folds is not None:
        raise InputError("cv and folds are two names for one option. Give one of them.")
    return Settings(
        methods=listed(methods) if isinstance(methods, str) else methods,
        parameters=parameters_by_method(set),
        preprocess=steps_of(preprocess),
        folds=folds if cv is None else cv,
        panel=int(panel) if isinstance(panel, str) and panel.isdecimal() else panel,
        times=checked_times(listed(times) if isinstance(times, str) else times),
        exposure=exposure
        if exposure is None or isinstance(exposure, str)
        else str(getattr(exposure, "name", None) or "exposure"),
        **as_given,
    )


def _write_tables_and_report(result: Comparison, drafts: Path, jobs: int | None = 1) -> None:
    from widefit.report.comparison_report import write_comparison_report

    for name in Comparison.TABLES:
        if (table := getattr(result, name)) is not None:
            if "features" in table:
                table = table.assign(features=[";".join(names) for names in table.features])
            write_csv(table, drafts / f"{name}.csv")
    write_comparison_report(result, drafts, jobs)


@contextmanager
def _claiming(out: str | Path | None, inputs: Sequence[Any] = ()) -> Iterator[Folder | None]:
    if out is None:
        yield None
    else:
        with claimed(Path(out), "compare", _OUTPUTS, inputs) as folder:
            yield folder


def _compare(
    data: Dataset,
    test: Dataset | None,
    settings: Settings,
    folder: Folder | None,
    jobs: Any,
    scheduler: Any,
    verbose: bool,
) -> Comparison:
    running = partial(
        running_comparison, data, test, settings, jobs=jobs, scheduler=scheduler, messenger=Messenger(verbose)
    )
    if folder is None:
        with running(store=None) as result:
            return result
    with open_fits(folder.path / _STORE) as store, running(store=store) as result:
        with folder.publishing() as drafts:
            if can_be_saved(result.model):
                result.model.save(drafts / _MODEL)
            _write_tables_and_report(result, drafts, jobs)
        collecting.put(store, collecting.OUTCOME, result.outcome)
    return result


@python_messages
def compare(
    X: Any,
    y: Any,
    *,
    family: str | None = None,
    positive: Any = None,
    event: Any = None,
    exposure: Any = None,
    covariates: Any = None,
    groups: Any = None,
    sample_weight: Any = None,
    fold_labels: Any = None,
    test: tuple[Any, ...] | None = None,
    categories: Sequence[str] = (),
    missing: Sequence[str] = (),
    where: Any = None,
    layer: str | None = None,
    long: str | Sequence[str] = (),
    fill: float | None = None,
    annotation: str | Path | None = None,
    methods: Any = None,
    set: Any = None,
    final: str | None = None,
    panel: int | str | None = None,
    assay: str | None = None,
    preprocess: Sequence[str] = (),
    standardize: bool = True,
    folds: Any = None,
    cv: Any = None,
    repeats: int | None = None,
    seed: int = 0,
    fdr: float = 0.1,
    discoveries: bool = True,
    times: Any = None,
    jobs: int | None = None,
    scheduler: Any = None,
    out: str | Path | None = None,
    verbose: bool = False,
) -> Comparison:
    """Compare methods by repeated nested cross-validation, and find the features that matter.

    `y`, `event`, `exposure`, `covariates`, `groups`, `sample_weight` and `fold_labels` are each either data with a row
    for every row of X, or the names of columns of X.

    Parameters
    ----------
    X : frame, array, sparse matrix or AnnData
        Samples in rows. It may have text columns and missing values.
    y : data or str
        Numbers, class labels, counts or times. Survival may also come as two columns, time and event.
    family : {"numeric", "classes", "survival", "counts"}, optional
        By default, survival if there is an event; classes for text, booleans or two values; and otherwise numeric.
    positive : optional
        The label of the case class, of two.
    event : data or str, optional
        Whether each time ended in the event rather than in censoring. "COLUMN=VALUE" names the event's code.
    exposure : data or str, optional
        The time, area or size over which each count was taken.
    covariates : data or list of str, optional
        What every method adjusts for. The baseline becomes the covariates alone.
    groups : data or str, optional
        Rows with the same value stay together in every split.
    sample_weight : data or str, optional
        Each row's weight in fitting and scoring.
    fold_labels : data or str, optional
        Your own folds.
    test : tuple, optional
        An external (X, y), whose X holds any covariates. It gives the scores, and chooses nothing.
    categories : list of str
        Columns whose numbers are codes of categories.
    missing : list of str
        More codes that mean a missing value.
    where : str, list or dict, optional
        Keeps the rows that match, as in "site=north", "site!=north" or {"site": ["north", "east"]}.
    layer : str, optional
        The matrix to use if X is an AnnData, whose `obs` has the named columns.
    long : list of str, optional
        The columns of the sample, the feature and the value, if X has a row for each value.
    fill : float, optional
        The number that a gap among the features stands for, such as 0 in counts. By default gaps are missing.
    annotation : str or Path, optional
        A table of symbols and the like, joined to the discoveries and associations by feature.
    methods : list or dict, optional
        Names of built-in methods and scikit-learn estimators; a dict labels them.
    set : dict or list of str, optional
        Parameters of the methods, as in {"forest.n_estimators": 100}.
    final : str, optional
        The method to keep as `model`. By default the one with the lowest cross-validated loss.
    panel : int or "auto", optional
        Keep a model of this many features, or the smallest that is as good as the best method.
    assay : {"genotypes", "counts", "proportions", "spectra", "other"}, optional
        What the features measure. By default it is judged from them. Counts have their depth removed.
    preprocess : list of str
        Steps applied to each sample, in order: "snv", "msc", "savgol" or "savgol:WINDOW:ORDER:DERIVATIVE", "log",
        "log1p", "cpm", "clr".
    standardize : bool, default True
        Whether linear methods scale each feature to unit variance.
    folds, cv : int, splitter or list of (train, test), optional
        Two names for the outer splits. By default 5 shuffled folds, stratified and with groups kept whole.
    repeats : int, optional
        How often a number of folds is shuffled and run: by default 3, or 1 for a large table of genotypes.
    seed : int, default 0
        The seed of every random choice.
    fdr : float, default 0.1
        The share of discovered sets that may be false.
    discoveries : bool, default True
        Whether to make the tables `discoveries` and `associations`.
    times : list of float, optional
        For survival, the times at which `predictions` gives it.
    jobs : int, optional
        Worker processes; by default one for each core, as far as the memory allows.
    scheduler : Client or str, optional
        A Dask client, or the address of a scheduler.
    out : str or Path, optional
        A folder for the tables, the model and the report. The same call then resumes.
    verbose : bool, default False
        Whether to show notes and progress.

    Returns
    -------
    Comparison
    """
    settings = _settings(
        exposure, methods=methods, set=set, final=final, panel=panel, preprocess=preprocess, standardize=standardize,
        folds=folds, cv=cv, repeats=repeats, seed=seed, fdr=fdr, discoveries=discoveries, times=times, layer=layer,
        assay=assay,
    )  # fmt: skip
    data, held_out = datasets_from_python(
        X, y, test=test, family=family, positive=positive, categories=listed(categories), missing=listed(missing),
        where=where, covariates=covariates, groups=groups, fold_labels=fold_labels, event=event, exposure=exposure,
        sample_weight=sample_weight, layer=layer, annotation=annotation, long=listed(long), fill=fill,
    )  # fmt: skip
    with _claiming(out, [annotation]) as folder:
        return _compare(data, held_out, settings, folder, jobs, scheduler, verbose)


@python_messages
def compare_file(
    data: str | Path,
    target: str,
    *,
    transpose: bool = False,
    id_column: str | None = None,
    sheet: str | None = None,
    samples: str | Path | Sequence[str | Path] | None = None,
    samples_sheet: str | None = None,
    by_position: bool = False,
    encoding: str | None = None,
    layer: str | None = None,
    long: str | Sequence[str] = (),
    fill: float | None = None,
    missing: Sequence[str] = (),
    categories: Sequence[str] = (),
    where: Any = None,
    annotation: str | Path | None = None,
    drop: Sequence[str] = (),
    features: str | Sequence[str] | None = None,
    family: str | None = None,
    positive: str | None = None,
    event: str | None = None,
    exposure: str | None = None,
    covariates: Sequence[str] = (),
    groups: str | None = None,
    fold_column: str | None = None,
    test: str | Path | None = None,
    jobs: int | None = None,
    scheduler: Any = None,
    out: str | Path | None = None,
    verbose: bool = False,
    **options: Any,
) -> Comparison:
    """`compare` on files, read as the command reads them.

    Parameters
    ----------
    data : str or Path
        The table.
    target : str
        The column to predict.
    transpose : bool, default False
        Whether features are rows and samples are columns.
    id_column : str, optional
        The column of sample IDs, if it is not found.
    sheet, samples_sheet : str, optional
        The sheets of workbooks, by default the largest; or the objects in R's files.
    samples : str, Path or list, optional
        Further tables, joined by ID. Only the columns that are named are used.
    by_position : bool, default False
        Pair the rows of `samples` with the samples in order, when neither file has IDs.
    encoding : str, optional
        Of text files; by default UTF-8.
    layer : str, optional
        Of an .h5ad file.
    annotation : str or Path, optional
        A table of symbols and the like, joined to the discoveries and associations by feature.
    drop : list of str
        Columns that are not features, or patterns such as "diagnostics_*".
    features : str or list of str, optional
        The only features: ranges "FIRST:LAST", names or patterns.
    fold_column : str, optional
        The column with your own folds.
    test : str or Path, optional
        An external test set, laid out like `data`.
    long, fill, missing, categories, where, family, positive, event, exposure, covariates, groups
        As for `compare`, with columns given by name.
    jobs, scheduler, out, verbose
        As for `compare`.
    **options
        `compare`'s options from `methods` to `times`.

    Returns
    -------
    Comparison
    """
    settings = _settings(exposure, layer=layer, **options)
    test, annotation = (None if path is None else Path(path) for path in (test, annotation))
    reading = file_reading(
        transpose=transpose, id_column=id_column, sheet=sheet, samples=samples, samples_sheet=samples_sheet,
        by_position=by_position, encoding=encoding, layer=layer, missing=missing, where=where, long=long, fill=fill,
    )  # fmt: skip
    roles = Roles(
        target, listed(covariates), groups, fold_column, listed(drop), features, family, positive, event, exposure,
        listed(categories),
    )  # fmt: skip
    training, held_out = datasets_from_files(Path(data), reading, roles, test, annotation)
    with _claiming(out, [data, *reading.sample_files, test, annotation]) as folder:
        return _compare(training, held_out, settings, folder, jobs, scheduler, verbose)


@python_messages
def redraw_comparison(out: str | Path) -> Comparison:
    """Write the tables and report of a folder's latest finished comparison again, without its data.

    Parameters
    ----------
    out : str or Path
        The folder that `compare` wrote to.

    Returns
    -------
    Comparison
    """
    path = Path(out)
    if not (path / _STORE).is_file():
        raise InputError(f"{path} has no {_STORE}. Give the --out folder of `widefit compare`.")
    with claimed(path, "compare") as folder, open_fits(path / _STORE) as store:
        outcome = collecting.get(store, collecting.OUTCOME)
        if outcome is None:
            raise InputError(
                f"The comparison in {path} did not finish, or its result in {_STORE} is damaged. "
                "Run the same command again, and it resumes."
            )
        result = Comparison(outcome, partial(load_model, path / _MODEL))
        with folder.publishing() as drafts:
            if (path / _MODEL).is_file():
                shutil.copyfile(path / _MODEL, drafts / _MODEL)
            _write_tables_and_report(result, drafts)
    return result


@python_messages
def discover(
    X: Any,
    y: Any,
    covariates: Any = None,
    groups: Any = None,
    family: str | None = None,
    fdr: float = 0.1,
    *,
    positive: Any = None,
    event: Any = None,
    exposure: Any = None,
    sample_weight: Any = None,
    assay: str | None = None,
    preprocess: Sequence[str] = (),
    seed: int = 0,
) -> pd.DataFrame:
    """Small sets of features, each very likely to hold one that matters given all the others.

    Parameters
    ----------
    X, y, covariates, groups, family, fdr, positive, event, exposure, sample_weight, assay, preprocess, seed
        As for `compare`.

    Returns
    -------
    DataFrame
        What `compare` has as `discoveries`. One row a set: `lead`, `features`, `size`, `probability`, `shape`, and the
        lead's `effect` with its 95% interval from `low` to `high`.
    """
    settings = _settings(exposure, assay=assay, preprocess=preprocess, seed=seed, fdr=checked_fdr(fdr))
    data, _ = datasets_from_python(
        X, y, family=family, positive=positive, covariates=covariates, groups=groups, event=event, exposure=exposure,
        sample_weight=sample_weight,
    )  # fmt: skip
    problem = prepare(data, None, settings, inspect_columns=False).problem
    findings = next(Workers(1).run(partial(find, with_associations=False), [settings.fdr], problem))
    return named_sets(findings.sets, problem.feature_names)
