"""The work of a comparison in tasks that a worker can do and the store can keep."""

import gc
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from widefit._core.arrays import Array
from widefit._core.errors import ParameterError, described
from widefit._runtime.caught import caught_warnings, is_transient
from widefit.comparison.findings import find
from widefit.comparison.fits import MethodFit, fit_compared, summarise
from widefit.comparison.methods import ComparedMethod
from widefit.comparison.outer_splits import Outer
from widefit.comparison.problem import Problem
from widefit.comparison.training import Training, train_on
from widefit.discovery.panels import fit_panels
from widefit.families import Family
from widefit.models.adjusting import Fitted
from widefit.models.records import Record

_CELLS_WORTH_COLLECTING = 2**21
WHOLE = 0  # the number of the fit to all rows; the splits follow from 1


class ResultKey(NamedTuple):
    """Names one result: the "fit" or "record" of a method, the "predictor", "panels" or "findings"."""

    kind: str
    number: int = WHOLE
    label: str = ""


class Task(NamedTuple):
    """Methods on one training set, which share a workspace; or else the search for discoveries."""

    number: int = WHOLE
    split: Outer | None = None
    compared_methods: Sequence[ComparedMethod] = ()
    panel_sizes: Sequence[int] = ()
    fdr: float | None = None
    keeps_estimators: bool = False  # They may hold on to a copy of the table.


def _fit(problem: Problem, training: Training, compared: ComparedMethod, task: Task) -> tuple[MethodFit, Fitted | None]:
    """A fit that fails is a result like any other, unless it was the machine's fault or would fail on any data."""
    with caught_warnings() as warned:
        try:
            fitted, seconds = fit_compared(problem, training, compared, problem.seed_for(1, task.number))
            fit = MethodFit(seconds, 0)
            if not compared.is_baseline:
                fit = summarise(fitted.model, problem, training, seconds, task.split is None)
        except Exception as error:
            if isinstance(error, ParameterError) or is_transient(error):
                raise
            return MethodFit(error=described(error)), None
    return fit._replace(warnings=tuple(warned)), fitted


class _Guarded(NamedTuple):
    """Notes a record's failure to predict, so that the other methods can go on."""

    record: Record
    family: Family
    errors: list[str]

    def predict(self, X: Array) -> Array:
        try:
            if np.isfinite(prediction := self.record.predict(X)).all():
                return prediction
            self.errors.append("it predicted a value that is not finite")
        except MemoryError:
            raise
        except Exception as error:
            self.errors.append(described(error))
        return self.family.response(np.zeros((len(X), self.family.outputs)))

    def used(self, p: int) -> Array:
        return self.record.used(p)


def run_task(problem: Problem, task: Task) -> dict[ResultKey, Any]:
    if np.prod(problem.values.shape) > _CELLS_WORTH_COLLECTING:
        gc.collect()  # A workspace and its fits may refer to each other, and so outlive their task.
    if task.fdr is not None:
        return {ResultKey("findings"): find(problem, task.fdr)}
    training = train_on(problem, np.arange(len(problem.y)) if task.split is None else task.split.train)
    results = {compared.label: _fit(problem, training, compared, task) for compared in task.compared_methods}
    seed = problem.seed_for(3, task.number)
    panels = fit_panels(training.workspace, task.panel_sizes, seed) if task.panel_sizes else []
    done: dict[ResultKey, Any] = {ResultKey("fit", task.number, label): fit for label, (fit, _) in results.items()}
    if task.split is None:
        for label, (_, fitted) in results.items():
            done[ResultKey("record", WHOLE, label)] = fitted and fitted.record
            if task.keeps_estimators:
                done[ResultKey("estimator", WHOLE, label)] = fitted and fitted.model
        return done | {ResultKey("predictor"): training.predictor} | ({ResultKey("panels"): panels} if panels else {})
    guarded = {label: _Guarded(fitted.record, problem.family, []) for label, (_, fitted) in results.items() if fitted}
    test = problem.values.subset(task.split.test), problem.covariates[task.split.test], problem.schema
    predictions = training.predictor.predict([*guarded.values(), *(record for _, record in panels)], *test)
    for (label, record), predicted in zip(guarded.items(), predictions):
        error = next(iter(record.errors), None)
        done[ResultKey("fit", task.number, label)] = results[label][0]._replace(predicted=predicted, error=error)
    return done | ({ResultKey("panels", task.number): np.array(predictions[len(guarded) :])} if panels else {})
