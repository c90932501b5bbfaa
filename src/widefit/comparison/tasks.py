"""The work of a comparison in pieces that a worker can do and the store can keep."""

import gc
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from widefit._core.errors import ParameterError, described
from widefit._runtime.caught import caught_warnings, is_transient
from widefit.comparison.contenders import Contender
from widefit.comparison.findings import find
from widefit.comparison.fits import Fit, fit_contender, summarise
from widefit.comparison.joining import joined
from widefit.comparison.outer_splits import Outer
from widefit.comparison.predictor import Predictor
from widefit.comparison.problem import Problem
from widefit.comparison.training import Training, train_on
from widefit.discovery.panels import fit_panels
from widefit.matrix import as_matrix
from widefit.models import fitting, registry
from widefit.models.base import Estimator
from widefit.models.records import Record
from widefit.tuning.workspace import Workspace

_CELLS_WORTH_COLLECTING = 2**21
WHOLE = 0  # the number of the fit to all rows; the splits follow from 1


class Piece(NamedTuple):
    """Names one result: the "fit" or "record" of a method, the "predictor", "panels" or "findings"."""

    kind: str
    number: int = WHOLE
    label: str = ""


class Task(NamedTuple):
    """Methods on one training set, which share a workspace; or else the search for discoveries."""

    number: int = WHOLE
    split: Outer | None = None
    contenders: Sequence[Contender] = ()
    panel_sizes: Sequence[int] = ()
    fdr: float | None = None
    keeps_estimators: bool = False  # They may hold on to a copy of the table.


def predictor_for(contender: Contender, predictor: Predictor) -> Predictor:
    return predictor if contender.adjusted else predictor._replace(adjustment=None)


def _fit(problem: Problem, training: Training, contender: Contender, task: Task) -> tuple[Fit, Any]:
    """A fit that fails is a result like any other, unless it was the machine's fault or would fail on any data."""
    if not contender.adjusted:
        rows = np.arange(len(problem.y)) if task.split is None else task.split.train
        blank = as_matrix(np.broadcast_to(0.0, (len(rows), training.workspace.matrix.shape[1])))
        plain = Workspace(blank, problem.y[rows], problem.family, problem.weights[rows])
        training = training._replace(workspace=plain)
    with caught_warnings() as warned:
        try:
            model, seconds = fit_contender(problem, training, contender, problem.seed_for(1, task.number))
            fit = (
                Fit(seconds, 0)
                if contender.is_baseline
                else summarise(model, problem, training, seconds, task.split is None)
            )
        except Exception as error:
            if isinstance(error, ParameterError) or is_transient(error):
                raise
            return Fit(error=described(error)), None
    return fit._replace(warnings=tuple(warned)), model


class _Guarded(NamedTuple):
    """Notes a record's failure to predict, so that the other methods can go on."""

    record: Record
    fallback: Record
    errors: list[str]

    def predict(self, X: Any) -> Any:
        try:
            if np.isfinite(prediction := self.record.predict(X)).all():
                return prediction
            self.errors.append("it predicted a value that is not finite")
        except MemoryError:
            raise
        except Exception as error:
            self.errors.append(described(error))
        return self.fallback.predict(X)


def run_task(problem: Problem, task: Task) -> dict[Piece, Any]:
    if np.prod(problem.values.shape) > _CELLS_WORTH_COLLECTING:
        gc.collect()  # A workspace and its fits may refer to each other, and so outlive their task.
    if task.fdr is not None:
        return {Piece("findings"): find(problem, task.fdr)}
    training = train_on(problem, np.arange(len(problem.y)) if task.split is None else task.split.train)
    fits, records, done = {}, {}, dict[Piece, Any]()
    fallback = training.workspace.fit(registry.build("mean", family=problem.family.name)).record()
    errors: dict[str, list[str]] = {contender.label: [] for contender in task.contenders}
    for contender in task.contenders:
        fits[contender.label], model = _fit(problem, training, contender, task)
        if model is not None:
            record = fitting.record_of(model, problem.family)
            if task.split is not None:
                record = _Guarded(record, fallback, errors[contender.label])  # type: ignore[assignment]
            held_out = model.held_out() if isinstance(model, Estimator) else None
            records[contender.label] = joined(record, held_out, training.offset, training.workspace)
        if task.split is None:
            done[Piece("record", WHOLE, contender.label)] = records.get(contender.label)
        if task.keeps_estimators:
            done[Piece("estimator", WHOLE, contender.label)] = model
    panels = (
        fit_panels(training.workspace, task.panel_sizes, problem.seed_for(3, task.number)) if task.panel_sizes else []
    )
    if task.split is None:
        done |= {Piece("predictor"): training.predictor} | ({Piece("panels"): panels} if panels else {})
    else:
        test = problem.values.subset(task.split.test), problem.covariates[task.split.test], problem.schema
        predictions = training.predictor.predict([*records.values(), *panels], *test)
        for contender, predicted in zip((c for c in task.contenders if c.label in records), predictions):
            label = contender.label
            if not contender.adjusted:
                (predicted,) = predictor_for(contender, training.predictor).predict([records[label]], *test)
            fits[label] = fits[label]._replace(predicted=predicted, error=next(iter(errors[label]), None))
        if panels:
            done[Piece("panels", task.number)] = np.array(predictions[len(records) :])
    return done | {Piece("fit", task.number, label): fit for label, fit in fits.items()}
