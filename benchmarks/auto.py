"""How well `auto` predicts real data beside the peers, and what it costs.

    python benchmarks/auto.py speed SUITE --old OLD_SRC   one fit a regression set, beside release 0.1.1
    python benchmarks/auto.py accuracy SUITE              every fold of every set, as a ratio to the best peer
    python benchmarks/auto.py large                       time and memory on large tables

SUITE holds the data sets with their folds, the peers' losses (peers.csv) and the protocol behind those (protocol.py).
"""

import argparse
import importlib
import os
import resource
import subprocess
import sys
import time
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

import numpy as np
import pandas as pd
from common import gather, markdown, save

import widefit as wf

ESTIMATORS = {"regression": wf.AutoRegressor, "classes": wf.AutoClassifier, "survival": wf.AutoSurvival}
TARGETS = {"regression": (0.85, 0.98, 1.2), "classes": (0.85, 0.96, 1.25), "survival": (0.99, 0.99, 1.1)}
NOT_PEERS = ["mean", "probe", "auto_0.1.1"]
BRIER_FLOOR = 0.02  # added to both scores, so that a ratio of two near-perfect ones means something

# Run by both releases, so it uses only what they share. It prints the CPU seconds of one fit to four fifths of a set.
TIMER = """
import sys, time, numpy as np, widefit
for name in [sys.argv[1], *sys.argv[1:]]:
    data, rows = np.load(name), np.loadtxt(name.replace(".npz", ".folds"), ndmin=2)[:, 0] > 0
    X, groups = data["X"][rows].astype(float), data["groups"][rows] if "groups" in data else None
    X, start = np.where(np.isnan(X), np.nan_to_num(np.nanmean(X, axis=0)), X), time.process_time()
    widefit.AutoRegressor().fit(X, data["y"][rows], groups=groups)
    print(time.process_time() - start)
"""


def verdict(value, target):
    return f"{value:.3f} ({'met' if value <= target else 'missed'}: {target:g})"


def _one_set(path):
    sys.path.insert(0, str(path.parents[1]))
    protocol, kind = importlib.import_module("protocol"), path.parent.name

    def fit_predict(X, y, groups, new):
        return ESTIMATORS[kind]().fit(X, y, groups=groups if len(set(groups)) < len(y) else None).record().predict(new)

    loss = protocol.loss(path, protocol.held_out(path, fit_predict))
    peers = pd.read_csv(path.parents[1] / "peers.csv").query("data == @path.stem").set_index("method").loss
    best, floor = peers.drop(NOT_PEERS, errors="ignore"), BRIER_FLOOR * (kind == "classes")
    row = {"kind": kind, "data": path.stem, "loss": loss, "best peer": best.idxmin()}
    return [row | {"ratio": (loss + floor) / (best.min() + floor), "over the mean": loss / peers.get("mean", np.nan)}]


def accuracy(options):
    paths = [path for kind in ESTIMATORS for path in sorted((options.suite / kind).glob("*.npz"))]
    table = gather(_one_set, paths, options.jobs).sort_values(["kind", "data"])
    print(markdown(table))
    save(table, "auto_accuracy")
    rows = []
    for kind, ratios in table.groupby("kind").ratio:
        figures = np.exp(np.log(ratios).mean()), ratios.median(), ratios.max()
        rows.append([kind, len(ratios), *map(verdict, figures, TARGETS[kind], strict=False)])
    print(markdown(pd.DataFrame(rows, columns=["target", "sets", "geometric mean", "median", "worst"])))


def speed(options):
    paths = sorted((options.suite / "regression").glob("*.npz"))
    table = pd.DataFrame({"data": [path.stem for path in paths]})
    for label, source in ("0.1.1", options.old), ("now", Path(wf.__file__).parents[1]):
        env = os.environ | {"PYTHONPATH": str(source), "OMP_NUM_THREADS": "1", "OPENBLAS_NUM_THREADS": "1"}
        printed = subprocess.check_output([sys.executable, "-c", TIMER, *paths], env=env, text=True)
        table[label] = [float(seconds) for seconds in printed.split()[1:]]  # The first fit loads the kernels.
    print(markdown(table))
    save(table, "auto_speed")
    print("Total time over 0.1.1's:", verdict(table["now"].sum() / table["0.1.1"].sum(), 0.333))


def _one_shape(n, p, kind):
    rng = np.random.default_rng(0)
    X = rng.integers(0, 3, (n + 200, p), dtype=np.int8) if kind == "int8" else rng.standard_normal((n + 200, p))
    y = X[:, :10].sum(axis=1) + X[:, 10] ** 2 + rng.standard_normal(len(X))
    wf.AutoRegressor().fit(X[:120, :50], y[:120])  # Loads the kernels.
    start = time.process_time()
    model = wf.AutoRegressor().fit(X[:n], y[:n])
    seconds, peak = time.process_time() - start, resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1e3
    sizes = {"table": f"{n} x {p} {kind}", "table MB": X.nbytes / 1e6, "peak MB": peak}
    return sizes | {"CPU seconds": seconds, "R2": model.score(X[n:], y[n:])}


def large(options):
    shapes = (5000, 2000, "float"), (100_000, 50, "float"), (1000, 100_000, "int8"), (1000, 100_000, "float")
    with ProcessPoolExecutor(1, max_tasks_per_child=1) as pool:  # A process each, so that each peak is its own.
        table = pd.DataFrame([pool.submit(_one_shape, *shape).result() for shape in shapes])
    print(markdown(table))
    save(table, "auto_large")


if __name__ == "__main__":
    parts = {part.__name__: part for part in (speed, accuracy, large)}
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("part", choices=parts)
    parser.add_argument("suite", type=Path, nargs="?")
    parser.add_argument("--old", type=Path, help="the src folder of release 0.1.1")
    parser.add_argument("--jobs", type=int)
    options = parser.parse_args()
    if (options.part in ("speed", "accuracy") and not options.suite) or (options.part == "speed" and not options.old):
        parser.error("accuracy needs SUITE, and speed needs SUITE and --old.")
    parts[options.part](options)
