"""The workers of a Dask cluster."""

import pickle
import queue
import time
import warnings
from collections.abc import Callable, Generator, Iterator
from concurrent.futures import CancelledError
from contextlib import contextmanager
from itertools import islice
from typing import Any

import cloudpickle

from widefit._core.errors import InputError
from widefit._runtime.fingerprint import code_digest

_SECONDS_BETWEEN_COUNTS = 1.0
_LOST = "The connection to the Dask scheduler was lost. Run the same command again."
_KILLED = (
    "One task lost several workers in a row. Either they ran out of memory, or the batch system ended them "
    "(pre-emption or a time limit); their logs say which. The same command resumes."
)


def _envelope(expected: str) -> Callable[..., Any]:
    """A function that travels by value and opens pickled work, so that the scheduler needs no widefit.

    It may use no global of this module, and it returns a complaint rather than raise one of our errors.
    """

    def opened(work: bytes, shared: Any = (None, None)) -> tuple[Any, str | None]:
        import pickle
        import socket

        worker = f"The Dask worker on {socket.gethostname()}"
        try:
            from widefit._runtime.fingerprint import code_digest

            if code_digest() != expected:
                raise ImportError
        except ImportError:
            return None, f"{worker} lacks this build of widefit. Install the same one there, and restart the workers."
        if shared[1]:
            return shared
        try:
            function, *arguments = pickle.loads(work)
        except (ImportError, AttributeError) as error:
            return None, f"{worker} cannot load the task's code: {error}. Install it there, and restart the workers."
        return function(*arguments, shared[0]), None

    return opened


def _first(value: Any, _: Any) -> Any:
    return value


def _pickled(job: Callable[..., Any], parcel: Any, shared: Any) -> bytes:
    """Dask's own way of sending a result may turn its named tuples into plain ones."""
    return cloudpickle.dumps(job(parcel, shared))


class Cluster:
    def __init__(self, client: Any, say: Callable[[str], None]) -> None:
        self._client = client
        self._say = say
        self._opened = _envelope(code_digest())

    def _submit(self, work: tuple[Any, ...], shared: Any = None) -> Any:
        arguments = [cloudpickle.dumps(work, pickle.HIGHEST_PROTOCOL)] + ([] if shared is None else [shared])
        with warnings.catch_warnings(action="ignore"):  # Dask warns of any large task.
            return self._client.submit(self._opened, *arguments, pure=False)

    def share(self, value: Any) -> Any:
        """As a task, unlike scattered data, it is made again if the worker that holds it dies."""
        return self._submit((_first, value))

    def _threads(self) -> int:
        try:
            return sum(self._client.nthreads().values())
        except (OSError, AttributeError) as error:  # A client that has closed has no scheduler.
            raise InputError(_LOST) from error

    def run(self, job: Callable[..., Any], parcels: Iterator[Any], shared: Any) -> Generator[Any]:
        """Yield job(parcel, shared value) as each finishes. The number sent out follows the workers that there are."""
        from distributed import KilledWorker

        running: set[Any] = set()
        finished: queue.SimpleQueue[Any] = queue.SimpleQueue()
        threads = -1
        counted_at = float("-inf")
        try:
            while True:
                if time.monotonic() - counted_at >= _SECONDS_BETWEEN_COUNTS:
                    before, threads = threads, self._threads()
                    counted_at = time.monotonic()
                    if before and not threads:
                        self._say("The Dask cluster has no workers. Waiting for some to join.")
                for parcel in islice(parcels, max(0, 32 + 4 * threads - len(running))):
                    running.add(future := self._submit((_pickled, job, parcel), shared))
                    future.add_done_callback(finished.put)
                if not running:
                    return
                try:
                    running.remove(future := finished.get(timeout=_SECONDS_BETWEEN_COUNTS))
                except queue.Empty:
                    continue
                result, complaint = future.result()
                if complaint:
                    raise InputError(complaint)
                yield pickle.loads(result)
        except KilledWorker as error:
            raise InputError(_KILLED) from error
        except CancelledError as error:
            raise InputError(_LOST) from error
        finally:
            for future in running:
                future.release()


@contextmanager
def connected(address: str) -> Iterator[Any]:
    try:
        from distributed import Client
    except ImportError as error:
        raise InputError("--scheduler needs Dask. Install widefit with its `cluster` extra.") from error
    try:
        client = Client(address, timeout=10, set_as_default=False)
    except (OSError, ValueError) as error:
        raise InputError(f"No Dask scheduler answers at {address!r}: {error}. Check the address and port.") from error
    with client:
        yield client
