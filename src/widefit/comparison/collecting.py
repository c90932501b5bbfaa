"""Getting every result of a comparison: from the store if it is there, and else from the workers.

The store holds no rows of the table. A kernel method's record keeps their numbers, and gets the rows back on resuming.
"""

import hashlib
import json
from collections.abc import Iterator, Sequence
from contextlib import suppress
from functools import cache, partial
from typing import Any, NamedTuple
from zipfile import BadZipFile

import numpy as np

from widefit._core.arrays import Array
from widefit._runtime.fingerprint import fingerprint
from widefit._runtime.fits import Fits
from widefit._runtime.workers import Workers
from widefit.comparison.methods import ComparedMethod
from widefit.comparison.outer_splits import Outer
from widefit.comparison.problem import Problem
from widefit.comparison.tasks import WHOLE, ResultKey, Task, run_task
from widefit.comparison.training import train_on
from widefit.matrix import Matrix
from widefit.models.adjusting import remainder_of
from widefit.models.records import can_be_saved, flatten, rebuild, with_parts_changed

OUTCOME = "outcome"
_CELLS_WORTH_KEEPING = 2**20
_DATA = "data"  # the key of the digest that all other stored keys share
FITTING, DISCOVERING, REPORTING = "Fitting", "Discovering", "Reporting"


def put(store: Fits, key: str, value: Any) -> None:
    arrays: dict[str, Array] = {}
    store.put(key, json.dumps(flatten(value, "", arrays), default=int), arrays)


def get(store: Fits, key: str) -> Any:
    """None if it is absent or damaged, and so has to be computed again."""
    with suppress(ValueError, LookupError, TypeError, BadZipFile):
        found = store.get(key)
        return found and rebuild(json.loads(found[0]), found[1])
    return None


class Work(NamedTuple):
    problem: Problem
    splits: Sequence[Outer]
    compared_methods: Sequence[ComparedMethod]
    panel_sizes: Sequence[int]
    fdr: float | None

    def tasks(self) -> Iterator[Task]:
        """The longest first."""
        if self.fdr is not None:
            yield Task(fdr=self.fdr)
        small = np.prod(self.problem.values.shape) <= _CELLS_WORTH_KEEPING
        yield Task(WHOLE, None, self.compared_methods, self.panel_sizes, keeps_estimators=bool(small))
        for number, split in enumerate(self.splits, 1):
            yield Task(number, split, self.compared_methods, self.panel_sizes)


class _Keys:
    """A result's key in the store names the code, the data, the seed, its split, and its method or setting."""

    def __init__(self, work: Work) -> None:
        self.data = fingerprint(work.problem._replace(values=work.problem.values.stored()))  # type: ignore[arg-type]
        self._work = work
        self._methods = {compared.label: fingerprint(compared[1:-1]) for compared in work.compared_methods}

    def __call__(self, result_key: ResultKey) -> str:
        work = self._work
        settings = {"panels": work.panel_sizes, "findings": work.fdr}
        setting = settings.get(result_key.kind, self._methods.get(result_key.label))
        key = hashlib.sha256(repr((self.data, result_key.kind, result_key.number, setting)).encode())
        for rows in () if result_key.number == WHOLE else work.splits[result_key.number - 1][2:]:
            key.update(repr(len(rows)).encode() + rows.tobytes())
        return key.hexdigest()


def _results_of(task: Task) -> list[ResultKey]:
    if task.fdr is not None:
        return [ResultKey("findings")]
    kinds = ("fit", "record") if task.split is None else ("fit",)
    results = [ResultKey(kind, task.number, compared.label) for compared in task.compared_methods for kind in kinds]
    results += [ResultKey("predictor")] * (task.split is None)
    return results + [ResultKey("panels", task.number)] * bool(task.panel_sizes)


def _left_to_do(task: Task, known: dict[ResultKey, Any]) -> Task | None:
    missing = [result_key for result_key in _results_of(task) if result_key not in known]
    labels, kinds = {result_key.label for result_key in missing}, {result_key.kind for result_key in missing}
    compared_methods = [compared for compared in task.compared_methods if compared.label in labels]
    sizes = task.panel_sizes if "panels" in kinds else ()
    return task._replace(compared_methods=compared_methods, panel_sizes=sizes) if missing else None


def _kernel_rows(problem: Problem) -> Matrix:
    """The table as a kernel method's fit to all rows saw it."""
    workspace = train_on(problem, np.arange(len(problem.y))).workspace
    remainder = remainder_of(workspace)
    return (workspace if remainder is None else remainder.workspace).matrix


class Collector:
    def __init__(self, work: Work, store: Fits | None) -> None:
        self._work = work
        self._store = store
        self.results: dict[ResultKey, Any] = {}
        if store is not None:
            self._key = _Keys(work)
            if get(store, _DATA) != self._key.data:  # Fits to other data would only fill the disk.
                store.keep_only([OUTCOME])
                put(store, _DATA, self._key.data)
            wanted = (result_key for task in work.tasks() for result_key in _results_of(task))
            table = cache(partial(_kernel_rows, work.problem))
            self.results = {
                result_key: with_parts_changed(found[0], lambda part: part.with_rows(table()))
                for result_key in wanted
                if (found := get(store, self._key(result_key)))
            }
        self._tasks = [left for task in work.tasks() if (left := _left_to_do(task, self.results))]

    @property
    def fits_reused(self) -> int:
        return sum(result_key.kind == "fit" for result_key in self.results)

    def stages(self) -> dict[str, float]:
        """The work left, in methods fitted to one training set."""
        totals = dict.fromkeys((DISCOVERING, FITTING), 0.0)
        for task in self._tasks:
            totals[FITTING if task.fdr is None else DISCOVERING] += _weight(task)
        return {stage: total for stage, total in totals.items() if total}

    def run(self, workers: Workers, advance: Any) -> None:
        weights = {(task.number, task.fdr is None): _weight(task) for task in self._tasks}
        with workers.sharing(self._work.problem) as handle:
            for done in workers.run(run_task, self._tasks, handle):
                self.results |= done
                for result_key, value in done.items() if self._store is not None else ():
                    if result_key.kind != "estimator" and can_be_saved(value):
                        stored = with_parts_changed(value, lambda part: part.without_rows())
                        put(self._store, self._key(result_key), [stored])  # type: ignore[arg-type]
                first = next(iter(done))
                fitting = first.kind != "findings"
                advance(FITTING if fitting else DISCOVERING, weights[first.number, fitting])


def _weight(task: Task) -> float:
    """Discoveries take about as long as the six default methods on two training sets."""
    return 12.0 if task.fdr is not None else 0.5 + sum(not compared.is_baseline for compared in task.compared_methods)
