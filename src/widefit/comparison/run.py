"""A comparison from start to finish."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from copy import copy
from dataclasses import replace
from functools import partial
from typing import Any

from widefit._core.checks import real_number, whole_number
from widefit._core.errors import InputError
from widefit._core.spelling import spelled
from widefit._core.wording import counted, listing
from widefit._runtime.console import Messenger
from widefit._runtime.fits import Fits
from widefit._runtime.workers import Workers, open_workers
from widefit.comparison.collecting import REPORTING, Collector, Work
from widefit.comparison.conclusion import conclude
from widefit.comparison.finished import Finished
from widefit.comparison.footprint import affordable_workers
from widefit.comparison.methods import ComparedMethod, default_methods, make_methods
from widefit.comparison.outer_splits import outer_splits
from widefit.comparison.preparation import prepare
from widefit.comparison.problem import Problem
from widefit.comparison.result import Comparison
from widefit.comparison.settings import Settings
from widefit.comparison.targets import target_of
from widefit.comparison.tasks import WHOLE, ResultKey, Task, run_task
from widefit.discovery.panels import panel_sizes
from widefit.models.base import Estimator
from widefit.tables import Dataset
from widefit.tables.assay import judge_assay

_REPEATS = 3
_SECONDS_TO_REPORT = 1.5  # It hardly depends on the table or the methods.


def checked_fdr(fdr: Any) -> float:
    if not 0 < real_number("--fdr", fdr, 0, 1) < 1:
        raise InputError(f"--fdr must lie between 0 and 1, as in 0.1, and is {fdr}.")
    return float(fdr)


def _panel_sizes(problem: Problem, settings: Settings) -> list[int]:
    (n, p), wanted = problem.values.shape, None
    if settings.panel is not None and settings.final is not None:
        raise InputError("--panel and --final each choose the model to save. Give one of them.")
    if settings.panel not in (None, "auto"):
        wanted = whole_number("--panel, unless it is auto,", settings.panel, 1)
        if wanted > min(p, 1000):
            raise InputError(
                f"--panel is {wanted}, but a panel from these data can have at most {min(p, 1000):,} features."
            )
    return panel_sizes(n, p, wanted)


def _sized_defaults(problem: Problem, settings: Settings) -> list[str]:
    """Notes on how the defaults differ for this table's size."""
    methods = default_methods(problem) if settings.methods is None else {}
    notes = [f"Left out {name}, which would expand this compact table." for name, suits in methods.items() if not suits]
    if problem.is_cohort and methods:
        notes.append(f"For a cohort of this size the methods are {listing(methods)}; --methods picks others.")
    if problem.is_cohort and settings.repeats is None:
        notes.append("For a cohort of this size the cross-validation is run once; --repeats asks for more.")
    return notes


def _worker_count(
    problem: Problem, compared_methods: list[ComparedMethod], settings: Settings, jobs: int | None
) -> int:
    """Unless the user has set it, the number of cores is lowered to what the memory allows."""
    most, repeats = Workers(jobs).count, whole_number("--repeats", settings.repeats, 1)
    return affordable_workers(problem, compared_methods, repeats, most, fewest=1 if jobs in (None, -1) else most)


def _estimators(
    problem: Problem, compared_methods: list[ComparedMethod], known: dict[ResultKey, Any]
) -> dict[str, Any]:
    """Estimators are kept neither in the store nor for a large table, and are fitted again when they are asked for."""
    missing = [compared for compared in compared_methods if ResultKey("estimator", WHOLE, compared.label) not in known]
    if missing:
        known = known | next(Workers(1).run(run_task, [Task(WHOLE, None, missing, keeps_estimators=True)], problem))
    return {compared.label: known[ResultKey("estimator", WHOLE, compared.label)] for compared in compared_methods}


@contextmanager
def running_comparison(
    data: Dataset,
    test: Dataset | None,
    settings: Settings,
    store: Fits | None,
    jobs: int | None,
    scheduler: Any,
    messenger: Messenger,
) -> Iterator[Comparison]:
    """Yields the result while the progress of the last stage, which is to write it, is still shown."""
    say: Callable[[str], None] = lambda text: messenger.say(spelled(text))  # noqa: E731
    for note in data.notes + ([] if test is None else test.notes):
        say(note)
    if settings.times is not None and not target_of(data.family).takes_times:
        raise InputError("--times is for a survival target, which needs --event.")
    assay = judge_assay(data.values, data.schema, settings.assay)
    plain = Problem.of(data, None, (), 0)._replace(assay=assay.name)
    chosen = _sized_defaults(plain, settings)
    if settings.repeats is None:
        settings = replace(settings, repeats=1 if plain.is_cohort else _REPEATS)
    compared_methods, sizes = make_methods(plain, settings), _panel_sizes(plain, settings)
    fdr = checked_fdr(settings.fdr) if settings.discoveries else None
    foreign = [compared.estimator for compared in compared_methods if not (compared.seeded or compared.is_baseline)]
    foreign = [model for model in foreign if not isinstance(model, Estimator) or "estimators" in model.get_params()]
    count = _worker_count(
        plain._replace(steps=settings.preprocess), compared_methods, settings, 1 if scheduler else jobs
    )
    with open_workers(count, scheduler, foreign, say) as workers, messenger.announcing_compilation():
        prepared = prepare(data, test, settings, assay=assay)
        prepared.notes.extend(chosen)
        for text in [*prepared.notes, *(f"Check this: {alert}" for alert in prepared.alerts)]:
            say(text)
        work = Work(prepared.problem, outer_splits(prepared.problem, data, settings), compared_methods, sizes, fdr)
        collector = Collector(work, store)
        if collector.fits_reused:
            say(f"Reusing {counted(collector.fits_reused, 'stored fit')}.")
        with messenger.stages(collector.stages(), seconds_after=_SECONDS_TO_REPORT) as advance:
            collector.run(workers, advance)
            advance(REPORTING, 0)
            outcome, model = conclude(Finished(data, work, collector.results, settings.final), test, settings, prepared)
            scored = [compared for compared in compared_methods if compared.label in set(outcome.scores.method)]
            live = {key: value for key, value in collector.results.items() if key.kind == "estimator"}
            yield Comparison(outcome, partial(copy, model), partial(_estimators, work.problem, scored, live))
