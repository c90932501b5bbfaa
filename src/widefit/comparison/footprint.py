"""The memory that a comparison needs, and how many workers fit in what is free."""

from collections.abc import Sequence
from functools import partial

from widefit._runtime.memory import free_memory, require_memory
from widefit.comparison.contenders import Contender
from widefit.comparison.problem import Problem

# Rounded up from the peaks that benchmarks/memory.py shows.
_FIXED = 2.5e8  # blocks of rows, the search for discoveries, compiling and figures
_FOR_A_FEATURE = 500  # moments and products of all folds
_FOR_A_LINE = 250  # of features.csv or predictions.csv
_LEFT_BEHIND = 0.3  # Methods take turns, and each leaves about this share of its memory in the workspace.


def _in_a_worker(problem: Problem, contenders: Sequence[Contender]) -> float:
    """A copy of the training rows, and what each method adds to it."""
    (n, p), as_dense = problem.values.shape, 8.0 * problem.values.shape[0] * problem.values.shape[1]
    keeps_zeros = problem.values.is_sparse and set(problem.steps) <= {"log1p"}
    transformed = bool(problem.covariates.shape[1]) or (bool(problem.steps) and not keeps_zeros)
    table = as_dense if transformed else problem.values.nbytes
    compact = problem.values.is_compact and not transformed
    needs, densified = [], False
    for contender in contenders:
        takes_it = not compact or getattr(contender.estimator, "takes_compact", False)
        needs.append(contender.footprint.bytes(n, p, table if takes_it else as_dense))
        densified |= not takes_it
    fitting = table + densified * as_dense + max(needs) + _LEFT_BEHIND * (sum(needs) - max(needs))
    return _FOR_A_FEATURE * p + max((4 if transformed else 2) * table, fitting)


def memory_needed(problem: Problem, contenders: Sequence[Contender], repeats: int, workers: int) -> float:
    """The bytes beyond the table itself. The tables of results are made once the workers have ended."""
    n, p = problem.values.shape
    tables = problem.values.nbytes + _FOR_A_LINE * len(contenders) * (p + n * repeats)
    return max(_FIXED + tables, workers * (_FIXED + _in_a_worker(problem, contenders)))


def affordable_workers(problem: Problem, contenders: Sequence[Contender], repeats: int, most: int, fewest: int) -> int:
    """As many as the free memory allows. The comparison is refused if that is less than `fewest`."""
    needed = partial(memory_needed, problem, contenders, repeats)
    count = next((k for k in range(most, fewest, -1) if needed(k) <= free_memory(k)), fewest)
    require_memory(needed(count), "This comparison", count)
    return count
