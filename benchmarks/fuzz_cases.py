"""Random cases for the fuzzer and the property tests. A seed gives the whole case, and `check` raises if it fails."""

import csv
import io
import math
import warnings
from contextlib import suppress
from typing import Any, NamedTuple
from unittest import mock

import numpy as np
from scipy import sparse
from sklearn.exceptions import ConvergenceWarning

import widefit as wf
from widefit.comparison import tasks
from widefit.models.registry import methods_for
from widefit.tables.formats.text.header import read_rectangle
from widefit.tables.formats.text.parse_cells import CellParser
from widefit.tables.formats.text.tokenize import read_text
from widefit.tables.options import Reading, Request

ESTIMATORS = [name for name in wf.__all__ if hasattr(getattr(wf, name), "fit")]
# The seeds take these in turn.
SUBJECTS = [*ESTIMATORS, "discover", "discover", "compare", "text", "text", "text", "bytes"]


def pick(rng, *options):
    return options[rng.integers(len(options))]


def size(rng, most):
    """Tiny, or beside the length of a vector or a block, or anything up to `most`."""
    beside = pick(rng, 4, 8, 16, 32, 64, 128, 256, 512, 1024) + rng.integers(-1, 2)
    return (
        int(min(most, pick(rng, rng.integers(1, 8), beside, beside, most ** rng.uniform(0.5, 1), most * rng.random())))
        or 1
    )


FEATURES = {
    "normal": lambda rng, shape: rng.standard_normal(shape),
    "smooth": lambda rng, shape: rng.standard_normal(shape).cumsum(1).cumsum(1),
    "factors": lambda rng, shape: rng.standard_normal((shape[0], 3)) @ rng.standard_normal((3, shape[1])),
    "heavy_tailed": lambda rng, shape: rng.standard_cauchy(shape),
    "skewed": lambda rng, shape: rng.lognormal(0, 2, shape),
    "genotypes": lambda rng, shape: rng.binomial(2, rng.uniform(0.01, 0.5, shape[1]), shape).astype(float),
    "mostly_zero": lambda rng, shape: rng.poisson(5, shape) * (rng.random(shape) < 0.3 * rng.random()) * 1.0,
}
# Each gives new values for some columns.
FLAWS = {
    "duplicated": lambda rng, X, some: X[:, rng.integers(min(X.shape[1], 3), size=len(some))],
    "nearly_duplicated": lambda rng, X, some: X[:, :1] + 1e-8 * rng.standard_normal((len(X), len(some))),
    "constant": lambda rng, X, some: pick(rng, 0.0, 0.1),
    "one_value": lambda rng, X, some: np.arange(len(X))[:, None] == rng.integers(len(X), size=len(some)),
    "other_units": lambda rng, X, some: X[:, some] * 10.0 ** rng.integers(-12, 12, len(some)),
    "minute": lambda rng, X, some: X[:, some] * 10.0 ** rng.integers(-320, -100, len(some)),
    "offset": lambda rng, X, some: X[:, some] + 1e7,
}
STORAGE = {
    "C": np.ascontiguousarray,
    "F": np.asfortranarray,
    "strided": lambda X: np.repeat(X, 2, axis=1)[:, ::2],
    "float32": lambda X: X.astype(np.float32),
    "int8": lambda X: np.clip(X.round(), -100, 100).astype(np.int8),
    "csr": sparse.csr_array,
    "csc": sparse.csc_array,
}
WEIGHTS = {
    "uneven": lambda rng, n: rng.lognormal(0, pick(rng, 0.5, 3), n),
    "with_zeros": lambda rng, n: rng.integers(0, 3, n) * 1.0,
}
PARAMETERS = {
    "alpha": (1e-4, 0.01, 0.1, 10.0),
    "l1_ratio": (0.0, 0.01, 0.5, 1.0, 1.0),
    "standardize": (True, True, False),
    "relax": (True, False),
    "refine": (True, False),
    "rule": ("min", "1se"),
    "ties": ("efron", "breslow"),
    "cv": (2, 3, 5),
    "criterion": ("aic", "bic", "ebic", "cv"),
    "direction": ("forward", "backward", "both"),
    "max_work": (1e6, 1e7),
    "n_estimators": (1, 7, 20),
    "max_depth": (1, 3, 12),
    "max_features": (1, "sqrt", 0.5, None),
    "min_samples_leaf": (1, 2, 7),
    "min_samples_split": (2, 9),
    "max_samples": (None, None, 0.3, 2.0),
    "importance": ("impurity", "permutation", "corrected"),
    "calibrate": (True, False),
    "subsample": (0.3, 1.0),
    "effort": (0.05, 0.2),
    "robust": (True, False),
    "max_rows": (None, None, 20),
    "C": (1.0, 30.0),
}


class Data(NamedTuple):
    X: Any
    y: np.ndarray
    rows: dict  # sample_weight and groups, if there are any


def target(rng, signal, family):
    n = len(signal)
    eta = signal + pick(rng, 0, 0.3, 1, 10) * rng.standard_normal(n)  # Without noise, classes are separated.
    if family == "numeric":
        return pick(rng, eta, eta, eta.round(), np.exp(np.minimum(2 * eta, 20)), 1e6 + eta)
    if family == "counts":
        return rng.poisson(pick(rng, 0.2, 3, 1000) * np.exp(np.clip(eta, -4, 4))) * 1.0
    if family == "survival":
        time = eta.argsort().argsort() // pick(rng, 1, 1, 3, n // 2 + 1) + pick(rng, 0, 1)
        return np.column_stack([time, rng.random(n) < pick(rng, 0.1, 0.6, 0.6, 1)]) * 1.0
    classes = pick(rng, 2, 2, 2, 3, 4, 5, 17, 60)
    cuts = pick(rng, np.arange(1, classes) / classes, np.sort(rng.random(classes - 1)))
    return np.searchsorted(cuts, (eta.argsort().argsort() + 0.5) / n)


def draw_data(rng, family, scale, storages, about):
    """`scale` is the share of the full range of sizes, and `about` gets what was drawn."""
    n = size(rng, int(scale * pick(rng, 60, 60, 150, 1100))) + pick(rng, 0, 3, 10)
    p = size(rng, int(scale * min(3000, 100_000 // n)))
    kind, storage = pick(rng, "smooth", *FEATURES), pick(rng, *storages)
    X = FEATURES[kind](rng, (n, p))
    signal = X[:, rng.integers(p, size=pick(rng, 1, 3))].sum(axis=1)
    y = target(rng, (signal - signal.mean()) / (signal.std() or 1), family)
    if family == "classes" and rng.random() < 0.2:  # Every feature tells the classes apart.
        X += rng.standard_normal((y.max() + 1, p))[y]
    flaws = [flaw for flaw in FLAWS if rng.random() < 0.12]
    for flaw in flaws:
        some = np.flatnonzero(rng.random(p) < pick(rng, 0.1, 0.5, 1))
        X[:, some] = FLAWS[flaw](rng, X, some)
    weights, groups = pick(rng, None, None, None, *WEIGHTS), pick(rng, None, None, None, 4, n // 3 + 1)
    rows = {"sample_weight": WEIGHTS[weights](rng, n)} if weights else {}
    rows |= {"groups": rng.integers(groups, size=n)} if groups else {}
    about.update(family=family, shape=(n, p), features=kind, flaws=flaws, storage=storage)
    about.update(weights=weights, groups=groups, distinct_targets=len(np.unique(y)))
    return Data(STORAGE[storage](X), y, rows)


def family_of(name):
    return "counts" if "Poisson" in name else getattr(wf, name).families[0]


def draw_fit(rng, name, scale, about):
    """An estimator, and the data to fit it to."""
    model = getattr(wf, name)()
    takes_sparse = model.__sklearn_tags__().input_tags.sparse
    storages = [storage for storage in STORAGE if takes_sparse or not storage.startswith("cs")]
    data = draw_data(rng, family_of(name), scale, storages, about)
    params = {key: pick(rng, *PARAMETERS[key]) for key in model.get_params() if key in PARAMETERS}
    about.update(params)
    if "penalty_factor" in model.get_params() and rng.random() < 0.25:
        params["penalty_factor"] = rng.uniform(0.2, 3, data.X.shape[1])
        params["penalty_factor"][: about.setdefault("unpenalised", pick(rng, 0, 1, 2))] = 0
    if "groups" not in model.fit.__code__.co_varnames:
        data.rows.pop("groups", None)
    return model.set_params(**params), data


def check_estimator(rng, name, scale, about):
    model, (X, y, rows) = draw_fit(rng, name, scale, about)
    before = X.copy()
    model.fit(X, y, **rows)
    assert (before != X).sum() == 0, "The features were changed."
    predicted = getattr(model, "predict_proba", model.predict)(X)
    assert len(predicted) == len(y)
    assert np.isfinite(predicted).all(), "A prediction is not finite."
    assert np.isfinite(getattr(model, "feature_importances_", 0)).all(), "An importance is not finite."
    if about["family"] == "classes":
        assert np.allclose(predicted.sum(axis=1), 1, atol=1e-5) and predicted.min() >= 0, "These are no probabilities."
    if about["family"] == "survival":
        curves = model.predict_survival(X, np.quantile(y[:, 0], [0, 0.5, 1]))
        assert (np.diff(curves, prepend=1, append=0) <= 1e-6).all(), "These are no survival curves."


def draw_question(rng, scale, about):
    """The arguments that `compare` and `discover` share."""
    family = pick(rng, "numeric", "classes", "survival", "counts")
    X, y, rows = draw_data(rng, family, scale, list(STORAGE), about)
    outcome = {"y": y[:, 0], "event": y[:, 1]} if family == "survival" else {"y": y}
    if about.setdefault("covariates", rng.random() < 0.2):
        rows["covariates"] = rng.standard_normal((len(y), 2))
    return {"X": X, "family": family, **outcome, **rows}


def check_discover(rng, scale, about):
    found = wf.discover(**draw_question(rng, scale, about))
    assert found.probability.between(0, 1 + 1e-9).all(), "These are no probabilities."


def check_compare(rng, scale, about):
    question = draw_question(rng, scale / 2, about)
    choices = {
        "methods": [pick(rng, "lasso", pick(rng, *methods_for(about["family"])))],
        "panel": pick(rng, None, 2, "auto"),
    }
    about.update(choices)
    # A comparison goes on without a method that fails, so its errors are taken from where it describes them.
    with mock.patch.object(tasks, "described", wraps=tasks.described) as described:
        wf.compare(**question, **choices, folds=3, repeats=1, jobs=1)
    for (error,), _ in described.call_args_list:
        if not isinstance(error, wf.InputError):
            raise error


def spelled_number(rng):
    """Often at the limits of the quick parser: 15 to 19 digits, and powers of ten near 22."""
    digits = "".join(map(str, rng.integers(10, size=pick(rng, 1, 2, 5, 15, 16, 17, 18, 19, 40))))
    point = rng.integers(len(digits) + 1)
    power = pick(rng, "", "", "", f"e{rng.integers(-30, 30)}", f"E{rng.integers(-330, 260):+04}")
    written = pick(rng, "", "", "-", "+") + pick(rng, digits, f"{digits[:point]}.{digits[point:]}") + power
    return pick(rng, written, written, repr(rng.standard_normal()), str(2**53 + rng.integers(-2, 9)))


WORDS = (
    "",
    "NA",
    "word",
    "two words",
    "1e",
    "1e+",
    "e5",
    "1.2.3",
    "--1",
    "1-2",
    "0x1F",
    '5"',
    "é漢",
    "a,b;c\td|e",
    "x\ny",
)


def as_number(cell):
    with suppress(ValueError):
        return float(cell)
    return math.nan


def check_text(rng, scale, about):
    """What Python's csv module writes is read as `float` reads each cell, to the last bit."""
    n, p = size(rng, int(300 * scale)) + 2, size(rng, int(100 * scale)) + 1
    dialect = {
        "delimiter": pick(rng, ",", "\t", ";", "|"),
        "lineterminator": pick(rng, "\n", "\r\n"),
        "quoting": pick(rng, csv.QUOTE_MINIMAL, csv.QUOTE_MINIMAL, csv.QUOTE_ALL),
    }
    wordy, repeats = pick(rng, 0, 0.02, 0.3), pick(rng, 1, 1, 1, int(40 * scale))  # Repeats fill several blocks.
    about.update(dialect, shape=(n * repeats, p), wordy=wordy)
    cells = [[pick(rng, *WORDS) if rng.random() < wordy else spelled_number(rng) for _ in range(p)] for _ in range(n)]
    cells[0] = ["0.25"] * p  # It shows that the decimal mark is a point.
    rows = [[f"s{i}", *row] for i, row in enumerate(cells * repeats)]
    file = io.StringIO(newline="")
    csv.writer(file, **dialect).writerows([["id", *(f"f{j}" for j in range(p))], *rows])
    written = file.getvalue().removesuffix(pick(rng, "", dialect["lineterminator"]))
    try:
        table = read_rectangle(read_text("t.csv", io.StringIO(written, newline=None), lambda: 1.0), Request(Reading()))
    except wf.InputError as error:
        raise AssertionError(f"A valid table was refused: {error}") from error
    expected = np.array([list(map(as_number, row)) for row in cells] * repeats)
    np.testing.assert_array_equal(table.cells.numbers[:, 1:], expected)
    found = table.cells.spellings.take(table.cells.codes.toarray().ravel()).to_pylist()
    for cell, text in zip((cell for row in rows for cell in row), found):
        assert text == cell.replace("\n", " ") or cell == "NA" or not math.isnan(as_number(cell)), "A word was changed."


def check_bytes(rng, scale, about):
    """Jumbled text is read or refused, and the kernel takes any lines."""
    pieces = [*'0123456789.,;|+-eE"#! \t\n\n\r\0\x1e\x1f', "NA", "é", "\ufeff", "1" * 30, '""']
    for _ in range(int(40 * scale)):
        used = [piece for piece in pieces if rng.random() < 0.4] or pieces
        about["text"] = text = "".join(pick(rng, *used) for _ in range(size(rng, 200)))
        parser = CellParser(pick(rng, *",;\t| "), rng.random(rng.integers(1, 4)) < 0.3, rng.random() < 0.3)
        for line in text.split("\n"):
            parser.add(line + "\n")
        with suppress(wf.InputError):
            read_rectangle(read_text("t.csv", io.StringIO(text, newline=None), lambda: 1.0), Request(Reading()))


OTHER_CHECKS = {"discover": check_discover, "compare": check_compare, "text": check_text, "bytes": check_bytes}


def check(seed, about, scale=1.0):
    """Returns "passed", "refused" for an InputError, or "stalled" if a solver said so. `about` gets a description."""
    rng = np.random.default_rng(seed)
    subject = about["subject"] = SUBJECTS[seed % len(SUBJECTS)]
    with warnings.catch_warnings(record=True, action="ignore") as stalls:
        warnings.filterwarnings("always", "The elastic-net solver", ConvergenceWarning)
        try:
            if subject in ESTIMATORS:
                check_estimator(rng, subject, scale, about)
            else:
                OTHER_CHECKS[subject](rng, scale, about)
        except wf.InputError as error:
            about["refusal"] = str(error)
            return "refused"
    return "stalled" if stalls else "passed"
