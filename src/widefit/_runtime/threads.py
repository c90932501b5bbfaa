"""Running kernels, which release the GIL, on several threads, and the settings that threads share."""

import threading
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import AbstractContextManager, ExitStack
from functools import cache
from importlib import import_module
from typing import Any

from joblib import effective_n_jobs
from threadpoolctl import ThreadpoolController


class WhileAnyThread:
    """A setting of the whole process, which holds from when the first thread asks for it until the last has done."""

    def __init__(self, setting: Callable[[], AbstractContextManager[Any]]) -> None:
        self._setting = setting
        self._lock = threading.Lock()
        self._held = ExitStack()
        self._users = 0

    def __enter__(self) -> None:
        with self._lock:
            if not self._users:
                self._held.enter_context(self._setting())
            self._users += 1

    def __exit__(self, *_: Any) -> None:
        with self._lock:
            self._users -= 1
            if not self._users:
                self._held.close()


@cache
def thread_pools() -> ThreadpoolController:
    import_module("sklearn.base")  # Only the pools that are loaded by now are found.
    return ThreadpoolController()


one_blas_thread = WhileAnyThread(lambda: thread_pools().limit(limits=1, user_api="blas"))


def thread_map[T, R](function: Callable[[T], R], items: Iterable[T], n_jobs: int | None) -> Iterator[R]:
    """Yield function(item) in the order of the items. Ctrl-C waits only for the calls already running."""
    items = list(items)
    workers = 1 if n_jobs in (None, 1) else min(effective_n_jobs(n_jobs), len(items))
    if workers <= 1:
        yield from map(function, items)
        return
    pool = ThreadPoolExecutor(workers)
    try:
        yield from pool.map(function, items)
    finally:
        pool.shutdown(cancel_futures=True)


def blocks(total: int, size: int) -> list[slice]:
    """Consecutive slices of at most `size` items, and at least one, that cover range(total)."""
    size = max(1, size)
    return [slice(start, min(start + size, total)) for start in range(0, total, size)]
