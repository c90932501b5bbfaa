"""The coordinator's memory during a study of 100,000 small tasks on a Dask cluster. It should stay flat.

Usage: many_tasks.py OUT_FOLDER [SCHEDULER_ADDRESS]
Without an address, it starts a scheduler and two workers on loopback, each in a process of its own.
"""

import subprocess
import sys
import threading
import time
from contextlib import contextmanager, nullcontext

import psutil
from distributed.utils import open_port

import widefit

STUDY = {
    "replicates": 1000,
    "data": {"n_train": [10, 12, 14, 16, 18], "n_test": 10, "n_features": [6, 8], "noise": [0.1, 0.3, 1.0, 2.0, 3.0]},
    "methods": {"mean": {}, "ridge": {"alpha": 1.0}},
}


@contextmanager
def loopback_cluster():
    port = open_port("127.0.0.1")
    address, dask = f"tcp://127.0.0.1:{port}", [sys.executable, "-m", "dask"]
    local = ["--host", "127.0.0.1", "--no-dashboard", "--dashboard-address", "127.0.0.1:0"]
    commands = [["scheduler", "--port", str(port)], *[["worker", address, "--nthreads", "1", "--no-nanny"]] * 2]
    processes = [subprocess.Popen([*dask, *command, *local], stderr=subprocess.DEVNULL) for command in commands]
    try:
        yield address
    finally:
        for process in processes:
            process.kill()


def watch(start):
    while True:
        time.sleep(10)
        print(f"{time.monotonic() - start:.0f} s: {psutil.Process().memory_info().rss / 1e6:.0f} MB", flush=True)


if __name__ == "__main__":
    start = time.monotonic()
    threading.Thread(target=watch, args=[start], daemon=True).start()
    with nullcontext(sys.argv[2]) if sys.argv[2:] else loopback_cluster() as address:
        results = widefit.run_study(STUDY, sys.argv[1], scheduler=address, verbose=True).results
    print(f"{len(results):,} results, {results.error.notna().sum()} failed, in {time.monotonic() - start:.0f} s")
