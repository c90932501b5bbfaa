"""Running the tasks of a plan that the store does not hold yet."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager

import numpy as np

from widefit._core.arrays import Array
from widefit._core.errors import InputError
from widefit._core.wording import counted, suggestion
from widefit._runtime.console import Messenger
from widefit._runtime.memory import require_memory
from widefit._runtime.store import Store
from widefit._runtime.workers import Workers
from widefit.study.plan import Plan
from widefit.study.simulate import forget
from widefit.study.summary import numbers_in
from widefit.study.task import ReplicateTask, run_task

_BYTES_FOR_A_CELL = 32


def _wanted(plan: Plan, store: Store, numbers: Array, rerun: Sequence[str]) -> Array:
    """Replicates x scenarios x methods: whether the task is still to be run."""
    names = [entry.name for entry in plan.entries]
    for name in set(rerun) - set(names):
        raise InputError(f"--rerun names {name!r}, which is not a method of this run. {suggestion(name, names)}")
    wanted = np.ones((plan.manifest["replicates"], *numbers.shape[:2]), dtype=bool)
    for s, m in np.ndindex(wanted.shape[1:]):
        if names[m] not in rerun:
            wanted[[r for r in store.finished(*numbers[s, m].tolist()) if r < len(wanted)], s, m] = False
    return wanted


@contextmanager
def running_plan(
    plan: Plan, store: Store, workers: Workers, rerun: Sequence[str], messenger: Messenger, seconds_to_report: float
) -> Iterator[None]:
    """Runs the tasks. The progress is still shown inside the block, which is to report them."""
    numbers = np.array(
        [[numbers_in(store, s, method) for method in plan.manifest["methods"]] for s in plan.manifest["scenarios"]]
    )
    wanted = _wanted(plan, store, numbers, rerun)
    total = int(wanted.sum())
    cells = np.array(
        [float(s.scenario.n_train + s.scenario.n_test) * (s.scenario.n_features or 0) for s in plan.sources]
    )
    if total and workers.client is None:
        processes = min(workers.count, total)
        require_memory(cells.max() * _BYTES_FOR_A_CELL * processes, "The largest scenario", processes)
    store.begin_run(plan.manifest)
    sizes = " x ".join(counted(size, noun) for size, noun in zip(wanted.shape, ("replicate", "scenario", "method")))
    messenger.say(f"{sizes}: {counted(total, 'task')} to run, {wanted.size - total:,} already finished.")
    # Replicate by replicate, so that the time left is estimated from a fair mix and a partial run is balanced.
    tasks = (ReplicateTask(s, m, r) for r in range(len(wanted)) for s, m in np.argwhere(wanted[r]).tolist())
    weights = np.sqrt(cells)  # A fit's time grows with the cells, but less than in proportion on small tables.
    totals = dict(zip((entry.label for entry in plan.entries), weights @ wanted.sum(axis=0)))
    shared = plan.work() if total else None
    with messenger.stages(totals, "Fitting", seconds_to_report) as advance:
        if total:
            with workers.sharing(shared) as work:
                for task, outcome in workers.run(run_task, tasks, work):
                    scenario, method = numbers[task.scenario, task.method].tolist()
                    store.add((scenario, method, task.replicate), outcome)
                    advance(plan.entries[task.method].label, weights[task.scenario])
            forget()
        advance("Reporting", 0)
        yield
