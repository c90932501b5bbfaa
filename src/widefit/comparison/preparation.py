"""What is settled before any fit: that the data can be used, which rows stay together, and what looks wrong."""

from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from widefit._core.arrays import Array
from widefit._core.checks import group_codes, whole_number
from widefit._core.errors import InputError
from widefit._core.wording import counted, listing
from widefit.comparison.alerts import censoring_alerts, column_alerts, lone_class_alerts, overlap_alerts
from widefit.comparison.normalising import normalised
from widefit.comparison.problem import Problem
from widefit.comparison.replicates import near_duplicates
from widefit.comparison.settings import Settings
from widefit.comparison.training import usable_rows
from widefit.matrix import as_matrix
from widefit.tables import FEWEST_ROWS, Dataset
from widefit.tables.assay import Assay, judge_assay
from widefit.tables.loci import chromosome_codes

_COLUMNS_COMPARED = 4000  # Two rows that agree in this many agree in the rest.
_CELLS_COMPARED = 2**23
_UNSHARED = 0.25  # of the target's variance. With more than this among them, rows are no measurements of one sample.
_MANY_INCOMPLETE = 0.2  # of the rows
_MANY_REPLICATES = 0.25  # Clean tables often have up to a sixth of their rows in close pairs.


class Prepared(NamedTuple):
    problem: Problem
    alerts: list[str]
    notes: list[str]


def _share_their_target(data: Dataset, labels: Array) -> bool:
    """Replicates do. Unrelated samples with the same genotypes do not, and so give nothing away to each other."""
    scores = pd.DataFrame(data.family.scores(data.y, np.ones(len(labels))))
    within = ((scores - scores.groupby(labels).transform("mean")) ** 2).sum().sum()
    return bool(within <= _UNSHARED * scores.var().sum() * (len(labels) - len(set(labels))))


def _completed(data: Dataset, labels: Array) -> Array:
    """A text column that parts no replicates, and is nearly as fine as they are, names the samples. It also joins the
    replicates that were too far apart to be seen."""
    for j in np.flatnonzero(data.schema.is_text[: data.schema.width]):
        names = pd.Series(data.values.dense()[:, j])
        if names.notna().all() and names.groupby(labels).nunique().max() == 1 and 2 * names.nunique() > labels.max():
            return pd.factorize(names)[0]
    return labels


def _with_replicates_together(data: Dataset, X: Array, folds: Any, alerts: list[str], notes: list[str]) -> Array | None:
    """The groups; without any from the user, near-identical rows are taken as replicates of one sample."""
    groups, labels = group_codes(data.groups, len(X)), near_duplicates(X)
    units = pd.Series(np.arange(len(X)) if groups is None else groups)
    apart = units.groupby(labels).transform("nunique").to_numpy() > 1
    if not apart.any() or not _share_their_target(data, labels):
        return groups
    example = listing(data.ids[labels == labels[apart][0]], 3)
    found = f"{counted(int(apart.sum()), 'row')} look like duplicates or near duplicates of others, such as {example}."
    said = alerts if apart.mean() >= _MANY_REPLICATES else notes
    ours = data.folds is None and (folds is None or isinstance(folds, int))
    if groups is None and ours and labels.max() >= max(folds or 0, FEWEST_ROWS):
        said.append(
            f"{found} They were treated as replicates and kept together in every split; "
            "--groups says which rows belong together."
        )
        return group_codes(_completed(data, labels), len(X))
    said.append(
        f"{found} If they are replicates, the scores are too good unless they share a group in --groups and a fold."
    )
    return groups


def _without_group_labels(problem: Problem, notes: list[str]) -> Problem:
    """A text feature whose categories each lie in one group is new in every held-out row, and can only mislead."""
    text, groups = np.flatnonzero(problem.schema.is_text[: problem.schema.width]), problem.groups
    if groups is None or not len(text):
        return problem
    labels = [j for j in text if pd.Series(groups).groupby(problem.values.dense()[:, j]).nunique().max() == 1]
    if not labels:
        return problem
    notes.append(f"Left out {listing(problem.schema.names[labels])}: no category of theirs occurs in two groups.")
    values = problem.values.dense().copy()
    values[:, labels] = np.nan
    return problem._replace(values=as_matrix(values))


def _check_covariates(problem: Problem, ids: Array) -> list[str]:
    n, width = len(problem.y), problem.covariate_widths.sum()
    names, gaps = problem.schema.names[problem.schema.is_covariate], np.isnan(problem.covariates)
    complete = len(usable_rows(problem, np.arange(n)))
    if complete < FEWEST_ROWS:
        cause = f"all of the covariates: {listing(names[gaps.any(axis=0)])} have gaps" if gaps.any() else "a weight"
        raise InputError(f"Only {counted(complete, 'row')} have {cause}. An analysis needs {FEWEST_ROWS}.")
    if width > complete // 2:
        raise InputError(
            f"The covariates make {width} columns, too many for {complete} rows. Use fewer, or fewer categories."
        )
    incomplete = ids[gaps.any(axis=1)]
    note = (
        f"Predicted but not learned from, since features would stand in for the missing "
        f"{listing(names[gaps.any(axis=0)])}: {counted(len(incomplete), 'row')}, {listing(incomplete)}."
    )
    advice = " Fill it in, or leave it out of --covariates." * (len(incomplete) > _MANY_INCOMPLETE * n)
    return [note + advice] if len(incomplete) else []


def prepare(
    data: Dataset, test: Dataset | None, settings: Settings, inspect_columns: bool = True, assay: Assay | None = None
) -> Prepared:
    problem = Problem.of(data, None, settings.preprocess, whole_number("--seed", settings.seed, 0))
    assay = assay or judge_assay(data.values, data.schema, settings.assay)
    problem = problem._replace(assay=assay.name)
    if assay.name == "genotypes":
        problem = problem._replace(chromosomes=chromosome_codes(problem.feature_names, data.about_features))
    else:
        data.unlabelled = None  # It would keep the table as it was read in memory.
    notes = [str(assay) + " --assay picks another." * (settings.assay is None)]
    gaps = _check_covariates(problem, data.ids)
    if not np.array_equal(problem.order, np.arange(len(problem.order))):
        notes.append("The wavelengths were out of order, and have been sorted.")
    encoder, raw = problem._replace(steps=()).encode()
    numeric, most = encoder.code < 0, min(_COLUMNS_COMPARED, max(200, _CELLS_COMPARED // len(data.y)))
    measured = raw if numeric.all() else raw.subset(features=np.flatnonzero(numeric))
    problem = normalised(problem, measured, notes)
    if settings.preprocess:
        notes.append(f"Each sample is preprocessed by {', then '.join(problem.steps)}.")
    if problem.steps:  # A value that a step cannot take is refused now, not after the fits.
        stepping = problem.encode()[0]
        for _, block in () if test is None else test.values.row_blocks():
            stepping.transform(block, data.schema)
    alerts = column_alerts(raw, data, data.schema.names[encoder.source], numeric) if inspect_columns else []
    alerts += censoring_alerts(data) + gaps
    measurements = measured.spaced(most)
    if assay.name in ("counts", "proportions"):  # One dominant taxon in common makes no replicate.
        measurements = np.sqrt(np.abs(measurements))
    groups = _with_replicates_together(data, measurements, settings.folds, alerts, notes)
    alerts += lone_class_alerts(data, groups)
    if test is not None:
        alerts += overlap_alerts(data, test, *(rows.values.spaced(most) for rows in (data, test)))
    return Prepared(_without_group_labels(problem._replace(groups=groups), notes), alerts, notes)
