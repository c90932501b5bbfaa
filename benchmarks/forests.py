"""Forests for every kind of target beside the peers: CPU seconds on one thread, and test error.

The peers are ranger, scikit-learn and, if it is installed, scikit-learn-intelex. Each grows as many trees as we do,
in full and on as many features a split. `target` is the least ratio required against ranger and scikit-learn, and
`goal` is the one aimed at against the fastest of all. `error` is our test MSE, Brier score or 1 - C over ranger's.
A shape that ends in g holds genotypes, and one in z counts that are mostly zero. With --suite, the error is instead
measured on a folder of real data sets that holds their folds (protocol.py) and the peers' losses (peers.csv).
"""

import argparse
import runpy
import subprocess
import tempfile
import time
from functools import partial
from importlib import import_module
from importlib.util import find_spec
from itertools import chain, product
from pathlib import Path

import numpy as np
import pandas as pd
from common import markdown, timed
from sklearn.ensemble import RandomForestRegressor
from sklearn.model_selection import GridSearchCV, KFold
from threadpoolctl import threadpool_limits

import widefit as wf
from widefit.families import Classes, Numeric, Survival
from widefit.models import registry

GOAL = 20
TEST_ROWS = 300
SHAPES = "100x5000,60x20000,150x400z,300x1000,1000x3000,500x10000g,10000x50,random"
COMPARED_SHAPES = "100x2000", "100x20000", "1000x2000", "100000x50"
PEERS = {"scikit-learn": "sklearn", "intelex": "sklearnex"}
# The family, our forest, the peers' class, and the least ratio on wide shapes.
TARGETS = {
    "number": (Numeric(), wf.RandomForest, "RandomForestRegressor", 6),
    "2 classes": (Classes(), wf.RandomForestClassifier, "RandomForestClassifier", 8),
    "5 classes": (Classes(tuple(range(5))), wf.RandomForestClassifier, "RandomForestClassifier", 8),
    "survival": (Survival(), wf.SurvivalForest, None, 20),
}
RANGER_SURVIVAL_ROWS = 2000  # Its log-rank search is quadratic in the rows, and one tree on 10,000 is too slow to time.


def resolved(shape):
    rng = np.random.default_rng()
    n = int(np.exp(rng.uniform(np.log(40), np.log(1000))))
    return f"{n}x{int(np.exp(rng.uniform(np.log(n), np.log(3e6 / n))))}" if shape == "random" else shape


def simulate(shape, family):
    """Each output follows five features of its own."""
    n, p = map(int, shape.rstrip("gz").split("x"))
    rng, size = np.random.default_rng(0), (n + TEST_ROWS, p)
    if shape.endswith("g"):
        X = rng.binomial(2, rng.uniform(0.05, 0.5, p), size) * 1.0
    elif shape.endswith("z"):
        X = rng.negative_binomial(0.1, 0.002, size) * 1.0
    else:
        X = rng.standard_normal(size)
    effects = X[:, rng.integers(p, size=(family.outputs, 5))].sum(axis=2)
    y = family.sample(2 * (effects - effects.mean(axis=0)) / effects.std(axis=0), rng)
    return X[:n], y[:n], X[n:], y[n:]


def cpu_seconds(function, *arguments):
    """The best of up to five runs. A slow function runs once."""
    times = []
    while len(times) < 5 and sum(times) < 0.3:
        start = time.process_time()
        function(*arguments)
        times.append(time.process_time() - start)
    return min(times)


def fit_and_predict_seconds(model, X, y, X_test):
    return cpu_seconds(model.fit, X, y), cpu_seconds(model.predict, X_test)


def ranger(family, X, y, X_test, trees, features):
    """The seconds to fit and to predict, and the predictions."""
    with tempfile.TemporaryDirectory() as folder:
        for name, array in {"X": X, "y": y, "X_test": X_test}.items():
            np.asarray(array, dtype=np.float64).ravel("F").tofile(Path(folder) / name)
        command = ["Rscript", Path(__file__).with_suffix(".R"), folder, family.name, *X.shape, trees, features]
        printed = subprocess.run(list(map(str, command)), capture_output=True, text=True, check=True).stdout
        return list(map(float, printed.split())), np.fromfile(Path(folder) / "out").reshape(-1, len(X_test)).T.squeeze()


def error(family, y, prediction):
    scores = family.metrics(y, prediction, np.ones(len(y)), np.zeros(len(y), dtype=int))
    if "brier" in scores:  # Summed over the classes, as the peers' is.
        return scores["brier"] * (2 if family.outputs == 1 else 1)
    return 1 - scores["c_index"] if "c_index" in scores else scores["rmse"] ** 2


def verdict(ratio, least):
    return f"{least}: {'met' if ratio >= least else 'MISSED'}"


def against(peers, seconds, least):
    """`peers` maps each to its seconds."""
    fastest = min(peers, key=peers.get)
    ratio = min(spent for peer, spent in peers.items() if peer != "intelex") / seconds
    return {
        "seconds": seconds,
        "ratio": ratio,
        "target": verdict(ratio, least),
        "fastest peer": fastest,
        "ratio to it": peers[fastest] / seconds,
    }


def speed(shape, target):
    family, ours, theirs, least = TARGETS[target]
    X, y, X_test, y_test = simulate(shape, family)
    if target == "survival" and len(X) > RANGER_SURVIVAL_ROWS:
        X, y, shape = X[:RANGER_SURVIVAL_ROWS], y[:RANGER_SURVIVAL_ROWS], f"{RANGER_SURVIVAL_ROWS}x{X.shape[1]}"
    n, p = X.shape
    features = p // 3 if target == "number" else int(p**0.5)
    # As many trees, up to the usual 500, as the peers grow in a few seconds. Fewer trees lower our ratio.
    trees = int(np.clip(8e6 / (n * features * (n / 40 if target == "survival" else 1)), 2, 500))
    model = ours(trees, max_features=features)
    model.fit(X[:99], y[:99]).predict(X_test)  # Compiles.
    fit, predict = fit_and_predict_seconds(model, X, y, X_test)
    peers = {}
    peers["ranger"], prediction = ranger(family, X, y, X_test, trees, features)
    for peer, package in PEERS.items():
        if theirs and find_spec(package):
            make = getattr(import_module(f"{package}.ensemble"), theirs)
            other = make(trees, max_features=features, n_jobs=1, random_state=0)
            peers[peer] = fit_and_predict_seconds(other, X, y, X_test)
    fits, predicts = ({peer: both[k] for peer, both in peers.items()} for k in range(2))
    case = {"kind": target, "shape": shape, "trees": trees}
    row = {"job": "fit", **case, **against(fits, fit, least if p > n else 1.5)}
    errors = [error(family, y_test, each) for each in (model.record().predict(X_test), prediction)]
    yield row | {"goal": verdict(row["ratio to it"], GOAL), "error": errors[0] / errors[1]}
    yield {"job": "predict", **case, **against(predicts, predict, 3 if p > n else 2)}


def compared():
    """The forest that `compare` fits, with its importances."""
    for target, (family, *_) in TARGETS.items():
        model = registry.build("forest", registry.METHODS["forest"].compared, family.name)
        model.fit(*simulate("100x20", family)[:2])
        for shape in COMPARED_SHAPES:
            seconds = cpu_seconds(model.fit, *simulate(shape, family)[:2])
            size = {"trees": len(model.trees_.roots), "MB": sum(field.nbytes for field in model.trees_) / 1e6}
            yield {"job": "fit as compared", "kind": target, "shape": shape, "seconds": seconds, **size}


def grid():
    """The peer's time is proportional to trees and folds, so 100 of its 1500 trees are timed on one fold of five."""
    X, y, *_ = simulate("100x500", Numeric())
    settings = {"n_estimators": [100, 200, 300, 400, 500], "max_depth": [None, 10, 20], "min_samples_split": [2, 5]}
    settings |= {"min_samples_leaf": [1, 2, 4], "max_features": ["sqrt", "log2", 1, 500 // 3]}
    wf.RandomForestCV(n_estimators=2, cv=2).fit(X, y)
    seconds = cpu_seconds(wf.RandomForestCV(settings, cv=KFold(5)).fit, X, y)
    part = settings | {"n_estimators": [100]}
    theirs = GridSearchCV(RandomForestRegressor(random_state=0), part, refit=False, cv=[next(KFold(5).split(X))])
    peers = {"GridSearchCV, a 75th of it x 75": 75 * cpu_seconds(theirs.fit, X, y)}
    yield {"job": "grid of 360 settings", "kind": "number", "shape": "100x500", **against(peers, seconds, 200)}


def two_threads():
    """In seconds on the clock."""
    X, y, *_ = simulate("100x5000", Numeric())
    one, two = (timed(partial(wf.RandomForest(n_jobs=jobs).fit, X, y))[0] for jobs in (1, 2))
    yield {"job": "two threads", "kind": "number", "shape": "100x5000", **against({"one thread": one}, two, 1.7)}


def accuracy(folder):
    protocol = runpy.run_path(str(folder / "protocol.py"))
    peers = pd.read_csv(folder / "peers.csv").set_index(["data", "method"]).loss
    as_compared = registry.METHODS["forest"].compared
    for kind, model, peer in [
        ("regression", wf.RandomForest(**as_compared), "forest"),
        ("classes", wf.RandomForestClassifier(), "ranger"),
        ("classes", wf.RandomForestClassifier(calibrate=True, **as_compared), "ranger"),
        ("survival", wf.SurvivalForest(), "ranger"),
        ("regression", wf.BoostedRegressor(), "lightgbm"),
        ("classes", wf.BoostedClassifier(), "lightgbm"),
        ("survival", wf.BoostedSurvival(), "ranger"),
    ]:

        def fit_predict(X, y, groups, X_new, model=model):
            return model.fit(X, y, groups=groups).record().predict(X_new)

        paths = sorted((folder / kind).glob("*.npz"))
        ours = np.array([protocol["loss"](path, protocol["held_out"](path, fit_predict)) for path in paths])
        theirs = np.array([peers[path.stem, peer] for path in paths])
        margin = 0.02 if kind == "classes" else 0  # Brier scores near zero would otherwise decide the mean.
        ratios = (ours + margin) / (theirs + margin)
        row = {"model": " ".join(repr(model).split()), "peer": peer, "sets": len(paths)}
        row |= {"geometric mean": np.exp(np.log(ratios).mean()), "worst": ratios.max()}
        yield row | ({"mean C": 1 - ours.mean(), "peer's": 1 - theirs.mean()} if kind == "survival" else {})


def names(text):
    return text.split(",")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--shapes", default=SHAPES, type=names)
    parser.add_argument("--targets", default=",".join(TARGETS), type=names)
    parser.add_argument("--uses", action="store_true", help="time the compared forest, a grid and two threads instead")
    parser.add_argument("--suite", type=Path)
    options = parser.parse_args()
    if options.suite:
        name, rows = "forest_accuracy", accuracy(options.suite)
    elif options.uses:
        name, rows = "forest_uses", chain(compared(), grid(), two_threads())
    else:
        cases = product(options.targets, map(resolved, options.shapes))
        name, rows = "forests", chain.from_iterable(speed(shape, target) for target, shape in cases)
    with threadpool_limits(1):
        table = pd.DataFrame(rows)
    results = Path(__file__).parent / "results"
    results.mkdir(exist_ok=True)
    table.to_csv(results / f"{name}.csv", index=False)
    print(markdown(table))
