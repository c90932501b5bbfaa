"""Worker processes on this machine, which share one copy of the data and never outlive their coordinator."""

import mmap
import multiprocessing
import os
import pickle
import signal
import sys
import threading
import time
import traceback
import warnings
from collections.abc import Callable, Generator, Iterator
from contextlib import contextmanager, suppress
from functools import lru_cache
from itertools import islice
from multiprocessing.connection import wait
from pathlib import Path
from tempfile import NamedTemporaryFile, TemporaryFile, gettempdir
from typing import Any, NamedTuple

import cloudpickle
import psutil
from joblib.externals.loky.backend import get_context

from widefit._core.errors import InputError, described

_ALIGNMENT = 64  # of each array in a shared file, as vector instructions like it


def can_fork() -> bool:
    """A fork starts in milliseconds with everything imported, but copies any lock that another thread holds."""
    return sys.platform == "linux" and all(t.daemon or t is threading.current_thread() for t in threading.enumerate())


class Parked(NamedTuple):
    """A value in a file, whose arrays the workers map instead of each receiving a copy."""

    path: str
    spans: tuple[tuple[int, int], ...]  # the pickle's bytes, then each array's
    token: bytes  # A path may be used again.


@contextmanager
def parked(value: Any) -> Iterator[Parked]:
    """On Linux the file has no name, so not even a killed run leaves it behind."""
    buffers: list[pickle.PickleBuffer] = []
    head = cloudpickle.dumps(value, 5, buffers.append)
    nameless = Path(f"/proc/{os.getpid()}/fd").is_dir()
    file: Any = TemporaryFile() if nameless else NamedTemporaryFile(prefix="widefit-", delete=False)  # noqa: SIM115
    try:
        spans = []
        try:
            for part in (head, *(buffer.raw() for buffer in buffers)):
                file.write(bytes(-file.tell() % _ALIGNMENT))
                spans.append((file.tell(), file.tell() + file.write(part)))
            file.flush()
        except OSError as error:
            cure = "Point TMPDIR at a folder with room, or use --jobs 1."
            raise InputError(f"Cannot write the workers' data to {gettempdir()}: {error.strerror}. {cure}") from error
        yield Parked(f"/proc/{os.getpid()}/fd/{file.fileno()}" if nameless else file.name, tuple(spans), os.urandom(8))
    finally:
        with suppress(OSError):
            file.close()
        if not nameless:
            with suppress(OSError):
                os.unlink(file.name)


@lru_cache(maxsize=1)
def _fetch(place: Parked) -> Any:
    with open(place.path, "rb") as file:
        whole = memoryview(mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_COPY))
    head, *buffers = (whole[start:stop] for start, stop in place.spans)
    return pickle.loads(head, buffers=buffers)


def _end_with(coordinator: int) -> None:
    """A killed coordinator cannot stop its workers, so each watches for that itself."""
    with suppress(psutil.Error):
        process = psutil.Process(coordinator)
        while process.is_running() and process.status() != psutil.STATUS_ZOMBIE:
            time.sleep(0.2)
    os._exit(1)


def _serve(pipe: Any, coordinator: int, inherited: Any) -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    signal.signal(signal.SIGTERM, signal.SIG_DFL)
    multiprocessing.current_process().daemon = False  # A user's estimator may start processes of its own.
    threading.Thread(target=_end_with, args=(coordinator,), daemon=True).start()
    with suppress(EOFError, OSError):
        while True:
            message = pipe.recv_bytes()
            try:
                job, parcel, place = pickle.loads(message)
                reply = cloudpickle.dumps((job(parcel, _fetch(place) if place else inherited), None))
            except Exception as error:
                error.add_note(f"In a worker:\n{traceback.format_exc()}")
                try:
                    reply = cloudpickle.dumps((None, error))
                except Exception:
                    reply = cloudpickle.dumps((None, RuntimeError(described(error))))
            pipe.send_bytes(reply)


@contextmanager
def _interrupts_held_back() -> Iterator[None]:
    """A worker inherits the mask, so that Ctrl-C during its imports prints no traceback."""
    if sys.platform == "win32":
        yield
        return
    before = signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGINT])
    try:
        yield
    finally:
        signal.pthread_sigmask(signal.SIG_SETMASK, before)


def _death(process: Any) -> InputError:
    process.join(5)
    if process.exitcode == -9:
        return InputError(
            "A worker was killed, most likely for lack of memory. Run the same command again with fewer --jobs."
        )
    return InputError(
        f"A worker ended with status {process.exitcode}. Run the same command again, or with --jobs 1 to see why."
    )


class Processes:
    """Forked workers inherit the shared value and last for one `run`. Fresh ones are slow to start, and are kept."""

    def __init__(self, count: int, fork: bool) -> None:
        self._count = count
        self.fork = fork
        self._workers: dict[Any, Any] = {}  # by the pipe to each

    def _start(self, inherited: Any) -> None:
        context: Any = multiprocessing.get_context("fork") if self.fork else get_context("loky")
        near, far = multiprocessing.Pipe()
        process = context.Process(target=_serve, args=(far, os.getpid(), inherited), daemon=True)
        # Python warns of forking beside any thread, though those of Arrow and BLAS are made safe for it.
        with _interrupts_held_back(), warnings.catch_warnings(action="ignore", category=DeprecationWarning), far:
            process.start()
            self._workers[near] = process

    def run(self, job: Callable[..., Any], parcels: Iterator[Any], shared: Any) -> Generator[Any]:
        """Yield job(parcel, shared value) as each finishes."""
        place = shared if isinstance(shared, Parked) else None
        busy = set()

        def send(pipe: Any, parcel: Any) -> None:
            busy.add(pipe)
            with suppress(OSError):  # A dead worker is found when its reply is due.
                pipe.send_bytes(cloudpickle.dumps((job, parcel, place)))

        try:
            first = list(islice(parcels, self._count))
            while len(self._workers) < len(first):
                self._start(shared if self.fork else None)
            for pipe, parcel in zip(self._workers, first):
                send(pipe, parcel)
            while busy:
                for pipe in wait(busy):
                    try:
                        result, error = pickle.loads(pipe.recv_bytes())  # type: ignore[union-attr]
                    except EOFError, OSError:
                        raise _death(self._workers[pipe]) from None
                    if error is not None:
                        raise error
                    busy.remove(pipe)
                    for parcel in islice(parcels, 1):
                        send(pipe, parcel)
                    yield result
        finally:
            if busy or self.fork:
                self.close()

    def close(self) -> None:
        for process in self._workers.values():
            with suppress(psutil.Error):
                worker = psutil.Process(process.pid)
                for descendant in [*([] if self.fork else worker.children(recursive=True)), worker]:
                    descendant.kill()
        for pipe, process in self._workers.items():
            process.join()
            pipe.close()
        self._workers = {}
