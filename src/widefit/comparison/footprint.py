"""The memory that a comparison needs, and how many workers fit in what is free."""

from collections.abc import Sequence
from functools import partial

from widefit._runtime.memory import free_memory, require_memory
from widefit.comparison.methods import ComparedMethod
from widefit.comparison.problem import Problem
from widefit.tables.preprocessing import step_of

# Rounded up from the peaks that benchmarks/memory.py shows.
_FIXED = 2.5e8  # blocks of rows, the search for discoveries, compiling and figures
_FOR_A_FEATURE = 500  # moments and products of all folds
_FOR_A_LINE = 250  # of features.csv or predictions.csv
_COPIES_OF_COVARIATES = 16  # of their columns and of those columns' products
_LEFT_BEHIND = 0.3  # Methods take turns, and each leaves about this share of its memory in the workspace.


def _for_covariates(problem: Problem) -> float:
    (n, p), k = problem.values.shape, problem.covariate_widths.sum()
    return 8.0 * k * (_COPIES_OF_COVARIATES * (n + k) + 4 * p)


def _in_a_worker(problem: Problem, compared_methods: Sequence[ComparedMethod]) -> float:
    """A copy of the training rows, and what each method adds to it."""
    (n, p), as_dense = problem.values.shape, 8.0 * problem.values.shape[0] * problem.values.shape[1]
    stays = not problem.steps or (problem.values.is_sparse and all(step_of(step).keeps_zeros for step in problem.steps))
    table = problem.values.nbytes if stays else as_dense
    needs = [
        compared.footprint.bytes(n, p, table if getattr(compared.estimator, "takes_compact", False) else as_dense)
        for compared in compared_methods
    ]
    copies = 3 if problem.covariates.shape[1] else 1  # beside the covariates, and with them projected out
    fitting = copies * table + max(needs) + _LEFT_BEHIND * (sum(needs) - max(needs))
    return _FOR_A_FEATURE * p + _for_covariates(problem) + max((2 if stays else 4) * table, fitting)


def memory_needed(problem: Problem, compared_methods: Sequence[ComparedMethod], repeats: int, workers: int) -> float:
    """The bytes beyond the table itself. The tables of results are made once the workers have ended."""
    n, p = problem.values.shape
    tables = problem.values.nbytes + _FOR_A_LINE * len(compared_methods) * (p + n * repeats)
    return max(_FIXED + tables, workers * (_FIXED + _in_a_worker(problem, compared_methods)))


def affordable_workers(
    problem: Problem, compared_methods: Sequence[ComparedMethod], repeats: int, most: int, fewest: int
) -> int:
    """As many as the free memory allows. The comparison is refused if that is less than `fewest`."""
    needed = partial(memory_needed, problem, compared_methods, repeats)
    count = next((k for k in range(most, fewest, -1) if needed(k) <= free_memory(k)), fewest)
    job, widths = "This comparison", problem.covariate_widths
    if 2 * count * _for_covariates(problem) > needed(count):
        job += f", with {widths.max() + 1:,} categories in {problem.schema.names[-len(widths) :][widths.argmax()]!r},"
    require_memory(needed(count), job, count)
    return count
