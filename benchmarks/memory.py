"""The resident memory that a fit adds, against its allowance: 2.5 times the matrix, the model, and 100 MB.

Usage: memory.py [SHAPE ...]. Linux only. Each fit has a process of its own.
"""

import pickle
import re
import sys
import time
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

import pandas as pd
from common import markdown
from sklearn.base import clone
from speed_models import data

import widefit as wf

SHAPES = ["100x50000", "1000x20000", "1000x200000", "2500x2500", "20000x100", "200000x100"]
MODELS = [wf.RidgeCV(), wf.RidgeCV(cv=5), wf.LassoCV(), wf.ElasticNetCV(), wf.RandomForest(50, max_features="sqrt")]


def resident(name):
    return 1024 * int(re.search(rf"{name}:\s*(\d+)", Path("/proc/self/status").read_text())[1])


def measure(shape, model):
    X, y, *_ = data(shape)
    clone(model).fit(X[:50, :2000].copy(), y[:50])
    Path("/proc/self/clear_refs").write_text("5")  # Resets the peak.
    before, start = resident("VmRSS"), time.perf_counter()
    model.fit(X, y)
    seconds, peak = time.perf_counter() - start, resident("VmHWM") - before
    allowed = 2.5 * X.nbytes + len(pickle.dumps(model)) + 1e8
    sizes = {"matrix MB": X.nbytes / 1e6, "peak MB": peak / 1e6, "allowed MB": allowed / 1e6}
    return {
        "model": repr(model),
        "shape": shape,
        "seconds": seconds,
        **sizes,
        "met": "yes" if peak <= allowed else "no",
    }


if __name__ == "__main__":
    with ProcessPoolExecutor(1, max_tasks_per_child=1) as pool:
        rows = [pool.submit(measure, shape, model).result() for shape in sys.argv[1:] or SHAPES for model in MODELS]
    print(markdown(pd.DataFrame(rows)))
