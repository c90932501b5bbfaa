"""Running tasks here, on worker processes or on a Dask cluster, through the same function."""

import multiprocessing
import threading
import time
from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack, closing, contextmanager, nullcontext
from functools import partial
from itertools import islice
from typing import Any

from joblib import cpu_count

from widefit._core.errors import InputError
from widefit._runtime.cluster import Cluster, connected
from widefit._runtime.fingerprint import origin, origins
from widefit._runtime.processes import Processes, can_fork, parked
from widefit._runtime.threads import one_blas_thread, thread_pools

_SECONDS_IN_A_PARCEL = 0.2


# Other people's code may use a global generator, so the threads of a Dask worker take turns at it.
_turn = threading.RLock()


def _require_same_code(expected: dict[str, str]) -> None:
    for name, version in expected.items():
        if origin(name) not in (None, version):
            raise InputError(
                f"A worker has another version of {name!r} than this run. Give the workers the same one and restart "
                "them; if you have just edited it, import it again here."
            )


def _run[R](
    function: Callable[..., R], foreign: dict[str, str] | None, tasks: list[Any], shared: Any
) -> tuple[list[R], float]:
    """The tasks' results, and the seconds that they took. OpenMP's limit, unlike that of BLAS, is each thread's own."""
    _require_same_code(foreign or {})
    with (
        nullcontext() if foreign is None else _turn,
        one_blas_thread,
        thread_pools().limit(limits=1, user_api="openmp"),
    ):
        start = time.perf_counter()
        results = [function(task) if shared is None else function(shared, task) for task in tasks]
        return results, time.perf_counter() - start


class _Parcels:
    """Tasks in lists. Quick ones travel together, since sending a task can take longer than doing it.

    A parcel is never more than a hundredth of the tasks done, so slow tasks that come late are still shared out.
    """

    def __init__(self, tasks: Iterable[Any]) -> None:
        self._tasks, self._done, self._seconds = iter(tasks), 0, 1e-9

    def __iter__(self) -> Iterator[list[Any]]:
        while True:
            size = min(self._done // 100, int(_SECONDS_IN_A_PARCEL * self._done / self._seconds))
            if not (parcel := list(islice(self._tasks, max(1, size)))):
                return
            yield parcel

    def note(self, done: int, seconds: float) -> None:
        self._done, self._seconds = self._done + done, self._seconds + seconds


class Workers:
    """`jobs` processes (None: every usable core), or the workers of a Dask client.

    `foreign` lists the estimators and functions of the tasks that are not widefit's own. Workers check that they have
    the same version of those, and are not forked, which another library's threads might not survive.
    """

    def __init__(
        self,
        jobs: int | None = None,
        client: Any = None,
        foreign: Iterable[Any] = (),
        say: Callable[[str], None] = lambda _: None,
    ) -> None:
        if jobs is not None and jobs != -1 and jobs < 1:
            raise InputError(f"--jobs must be at least 1, or -1 for every core, not {jobs}.")
        self.client = client
        self.count = cpu_count() if jobs in (None, -1) else int(jobs or 1)
        if multiprocessing.current_process().daemon:  # It may have no children.
            self.count = 1
        foreign = list(foreign)
        self._foreign = origins(foreign) if foreign else None
        self._processes = Processes(self.count, fork=not foreign and can_fork())
        self._cluster = None if client is None else Cluster(client, say)

    @contextmanager
    def sharing(self, value: Any) -> Iterator[Any]:
        """Give the workers one copy of a large value, dense or sparse. Yields a handle on it for `run`."""
        if self._cluster:
            yield self._cluster.share(value)
        else:
            with nullcontext(value) if self.count == 1 or self._processes.fork else parked(value) as handle:
                yield handle

    def run[R](self, function: Callable[..., R], tasks: Iterable[Any], shared: Any = None) -> Iterator[R]:
        """Yield function(task), or function(shared value, task), as each finishes. Tasks are drawn as needed."""
        if self._cluster is None and self.count == 1:
            yield from (_run(function, None, [task], shared)[0][0] for task in tasks)
            return
        thread_pools()  # Forked workers then need not look for them.
        parcels = _Parcels(tasks)
        job = partial(_run, function, self._foreign)
        with closing((self._cluster or self._processes).run(job, iter(parcels), shared)) as finished:
            for results, seconds in finished:
                parcels.note(len(results), seconds)
                yield from results

    def close(self) -> None:
        self._processes.close()


@contextmanager
def open_workers(
    jobs: int | None, scheduler: Any, foreign: Iterable[Any] = (), say: Callable[[str], None] = lambda _: None
) -> Iterator[Workers]:
    """`scheduler` is None, a Dask client, or the address of a Dask scheduler. `say` hears why a cluster is waiting."""
    with ExitStack() as stack:
        client = stack.enter_context(connected(scheduler)) if isinstance(scheduler, str) else scheduler
        yield stack.enter_context(closing(Workers(jobs, client, foreign, say)))
