"""The memory that a comparison adds to its table, against the estimate by which it would be refused.

Usage: memory.py [JOB ...], where a job is like 1000x20000:genotypes:classes:ridge,lasso. Linux only.
The table is dense, genotypes, sparse (5% of its cells) or adjusted (dense, with a covariate).
"""

import re
import sys
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

import numpy as np
import pandas as pd
from common import markdown
from scipy import sparse

import widefit as wf
from widefit.comparison import footprint
from widefit.matrix import with_gaps

JOBS = [
    "100x2000:dense:numeric:",
    "150x100000:dense:numeric:",
    "150x100000:adjusted:numeric:ridge,lasso",
    "1500x1500:dense:classes:ridge",
    "30000x50:dense:numeric:",
    "500x50000:genotypes:numeric:",
    "20000x30000:sparse:numeric:lasso",
    "20000x30000:sparse:classes:lasso",
]


def resident(name):
    return 1024 * int(re.search(rf"{name}:\s*(\d+)", Path("/proc/self/status").read_text())[1])


def table(rows, features, kind, rng):
    if kind == "sparse":
        return sparse.vstack(
            [sparse.random_array((rows // 10, features), density=0.05, rng=rng, format="csr") for _ in range(10)]
        )
    return (
        rng.integers(0, 3, (rows, features), np.int8) if kind == "genotypes" else rng.standard_normal((rows, features))
    )


def measure(job):
    shape, kind, family, methods = job.split(":")
    rng, estimates = np.random.default_rng(0), []
    X = table(*map(int, shape.split("x")), kind, rng)
    signal = with_gaps(X[:, :10]).dense().sum(axis=1)
    y = (signal - signal.mean()) / signal.std() + 0.7 * rng.standard_normal(len(signal))
    options = {"covariates": rng.standard_normal(len(y)) if kind == "adjusted" else None, "methods": methods or None}
    compare = wf.compare  # This imports the package, which is not to be counted.
    footprint.require_memory = lambda needed, *_: estimates.append(needed)
    Path("/proc/self/clear_refs").write_text("5")  # Resets the peak.
    before, start = resident("VmRSS"), time.perf_counter()
    with tempfile.TemporaryDirectory() as out:
        compare(X, y > 0 if family == "classes" else y, repeats=1, jobs=1, out=out, **options)
    peak = resident("VmHWM")
    sizes = {"peak GB": peak / 1e9, "added GB": (peak - before) / 1e9, "estimate GB": estimates[0] / 1e9}
    return {"job": job, "seconds": time.perf_counter() - start, **sizes}


if __name__ == "__main__":
    with ProcessPoolExecutor(1, max_tasks_per_child=1) as pool:
        rows = pd.DataFrame(pool.map(measure, sys.argv[1:] or JOBS))
    if not sys.argv[1:]:
        rows.to_csv(Path(__file__).with_name("results") / "memory.csv", index=False, float_format="%.3g")
    print(markdown(rows))
