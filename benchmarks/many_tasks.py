"""The coordinator's memory during a study of 100,000 small tasks on a Dask cluster. It should stay flat.

Usage: many_tasks.py OUT_FOLDER SCHEDULER_ADDRESS
"""

import sys
import threading
import time

import psutil

import widefit

STUDY = {
    "replicates": 1000,
    "data": {"n_train": [10, 12, 14, 16, 18], "n_test": 10, "n_features": [6, 8], "noise": [0.1, 0.3, 1.0, 2.0, 3.0]},
    "methods": {"mean": {}, "ridge": {"alpha": 1.0}},
}


def watch():
    while True:
        print(f"{psutil.Process().memory_info().rss / 1e6:.0f} MB", flush=True)
        time.sleep(20)


if __name__ == "__main__":
    threading.Thread(target=watch, daemon=True).start()
    print(len(widefit.run_study(STUDY, sys.argv[1], scheduler=sys.argv[2], verbose=True).results), "results")
