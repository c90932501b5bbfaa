"""The estimators' rows of the speed table."""

import os
import re
import shutil
import subprocess
import tempfile
import tracemalloc
import warnings
from functools import lru_cache, partial
from importlib.util import find_spec
from pathlib import Path

import numpy as np
from common import timed, versus
from sklearn import ensemble, linear_model, svm, tree
from sklearn.base import clone
from sklearn.cross_decomposition import PLSRegression
from sklearn.feature_selection import SequentialFeatureSelector
from sklearn.model_selection import GridSearchCV, KFold, PredefinedSplit
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import widefit as wf
from widefit.study.signals import named_signal

warnings.simplefilter("ignore")


def resolved(shape):
    rng = np.random.default_rng()
    n = int(np.exp(rng.uniform(np.log(40), np.log(3000))))
    return f"{n}x{int(np.exp(rng.uniform(np.log(20), np.log(4e6 / n))))}" if shape == "random" else shape


@lru_cache(maxsize=1)
def data(shape, seed=0):
    """Training and test rows of the `nonlinear` signal at noise 1, with the target scaled to unit variance."""
    n, p, kind = re.fullmatch(r"(\d+)x(\d+)([sg]?)", shape).groups()
    n, p, rng = int(n), int(p), np.random.default_rng(seed)
    X = rng.binomial(2, rng.uniform(0.05, 0.5, p), (2 * n, p)) * 1.0 if kind == "g" else rng.standard_normal((2 * n, p))
    for j in range(1, p if kind == "s" else 0):
        X[:, j] = 0.998 * X[:, j - 1] + np.sqrt(1 - 0.998**2) * X[:, j]
    y = named_signal("nonlinear", None, None)(X[:, :: p // 5][:, :5]) + rng.standard_normal(2 * n)
    y /= y[:n].std()
    return X[:n], y[:n], X[n:], y[n:]


def is_wide(X):
    return X.shape[1] >= 5 * X.shape[0]


def in_r(job, settings, **arrays):
    """What peers.R prints, and the path that it writes, if any; None without R."""
    if not shutil.which("Rscript"):
        return None
    with tempfile.TemporaryDirectory() as folder:
        for name, array in arrays.items():
            np.asarray(array, dtype=np.float64).ravel("F").tofile(Path(folder) / name)
        command = ["Rscript", Path(__file__).with_name("peers.R"), job, folder, *arrays["X"].shape, *settings]
        printed = subprocess.run(list(map(str, command)), capture_output=True, text=True, check=True).stdout
        path = Path(folder) / "path"
        return [*map(float, printed.split()), np.fromfile(path) if path.exists() else None]


def fit_time(model, X, y):
    clone(model).set_params(**({"cv": 2} if hasattr(model, "cv") and model.cv is not None else {})).fit(
        X[:40, :40].copy(), y[:40]
    )
    return timed(lambda: model.fit(X, y))[0]


def memory(model, X, y):
    """The peak of the bytes that a fit allocates."""
    tracemalloc.start()
    clone(model).fit(X, y)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    return peak


def forest(shape):
    X, y, X_test, y_test = data(shape)
    peers = {"scikit-learn": ensemble.RandomForestRegressor}
    if find_spec("sklearnex"):
        from sklearnex.ensemble import RandomForestRegressor

        peers["intelex"] = partial(RandomForestRegressor, n_jobs=1)
    for name, features in (("sqrt", int(X.shape[1] ** 0.5)), ("p/3", X.shape[1] // 3)):
        trees = int(np.clip(2e7 / (len(X) * features), 12, 30 if len(X) > 5000 else 500))
        models = {
            peer: make(trees, max_features=features, random_state=0)
            for peer, make in {"ours": wf.RandomForest, **peers}.items()
        }
        fits = {peer: fit_time(model, X, y) for peer, model in models.items()}
        predictions = {peer: timed(partial(model.predict, X_test)) for peer, model in models.items()}
        errors = {peer: np.mean((predicted - y_test) ** 2) for peer, (_, predicted) in predictions.items()}
        predicts = {peer: seconds for peer, (seconds, _) in predictions.items()}
        if found := in_r("ranger", [trees, features], X=X, y=y, X_test=X_test, y_test=y_test):
            fits["ranger"], predicts["ranger"], errors["ranger"] = found[:3]
        quality, used = errors.pop("ours") / np.mean(list(errors.values())), memory(models["ours"], X, y)
        yield versus(
            f"forest fit, {name}, {trees} trees", shape, fits.pop("ours"), fits, 6 if is_wide(X) else 2, quality, used
        )
        yield versus(
            f"forest predict, {name}, {trees} trees", shape, predicts.pop("ours"), predicts, 3 if is_wide(X) else 2
        )


def lasso(shape):
    """100 alphas down to a hundredth of the largest. The target has unit variance, so they are also glmnet's
    lambdas.
    """
    X, y, *_ = data(shape)
    folds, spread = np.arange(len(y)) % 5, X.std(axis=0)
    top = np.abs((y - y.mean()) @ X / np.where(spread > 0, spread, np.inf)).max() / len(y)
    for name, ratio in (("LassoCV", 1.0), ("ElasticNetCV", 0.5)):
        alphas = np.geomspace(top, top / 100, 100) / ratio
        model = getattr(wf, name)(alphas, cv=PredefinedSplit(folds), **({} if ratio == 1 else {"l1_ratio": ratio}))
        seconds, peers, quality = fit_time(model, X, y), {}, np.nan

        def objective(path, alphas=alphas, ratio=ratio):
            penalty = ratio * np.abs(path) @ spread + (1 - ratio) / 2 * path**2 @ spread**2
            return np.var(y - path @ X.T, axis=1) / 2 + alphas[: len(path)] * penalty

        if found := in_r("glmnet", [ratio], X=X, y=y, alphas=alphas, folds=folds):
            peers["cv.glmnet"], theirs = found[0], objective(found[1].reshape(-1, X.shape[1]))
            quality = (objective(model.coef_path_)[: len(theirs)] / theirs).max()
            if is_wide(X):
                yield versus(name, shape, seconds, peers, 3, quality, memory(model, X, y))
        others = {}
        if X.size < 4e6:  # On larger data scikit-learn takes minutes, many times glmnet's.
            other = linear_model.ElasticNetCV(alphas=alphas, l1_ratio=ratio, cv=PredefinedSplit(folds))
            others["scikit-learn"] = timed(partial(_scaled(other).fit, X, y))[0]
        if find_spec("adelie"):
            others["adelie"] = timed(partial(_adelie, X, y, folds, alphas, ratio))[0]
        if others and (not is_wide(X) or not peers or min(others.values()) < peers["cv.glmnet"]):
            yield versus(name, shape, seconds, peers | others, 1.5, quality, memory(model, X, y))


def _adelie(X, y, folds, alphas, ratio):
    cores = os.sched_getaffinity(0)
    import adelie

    os.sched_setaffinity(0, cores)  # Importing it pins the process, and so its children, to one core.
    os.environ.pop("OMP_PROC_BIND", None)
    scaled = np.asfortranarray(StandardScaler().fit_transform(X))
    for k in range(6):
        family = adelie.glm.gaussian(y, weights=(folds != k) * 1.0)
        adelie.grpnet(scaled, family, alpha=ratio, lmda_path=alphas, early_exit=False, progress_bar=False)


def ridge(shape):
    X, y, *_ = data(shape)
    alphas, folds = np.geomspace(1e-4, 1e4, 30), KFold(5)
    model, peer = wf.RidgeCV(alphas), _scaled(linear_model.RidgeCV(alphas))
    yield versus(
        "RidgeCV, leave-one-out",
        shape,
        fit_time(model, X, y),
        {"scikit-learn": fit_time(peer, X, y)},
        1,
        memory=memory(model, X, y),
    )
    # Each alpha costs GridSearchCV the same, so on large data a tenth of the grid is timed.
    share = 10 if X.size > 4e6 else 1
    search = _tuned(linear_model.Ridge(), {"alpha": alphas[::share]}).set_params(cv=folds, refit=False)
    model, peers = (
        wf.RidgeCV(alphas, cv=folds),
        {"GridSearchCV" + ", 3 alphas x 10" * (share > 1): share * fit_time(search, X, y)},
    )
    yield versus(
        "RidgeCV, 5-fold", shape, fit_time(model, X, y), peers, 20 if is_wide(X) else 10, memory=memory(model, X, y)
    )


def grid(_):
    """The peer's time is proportional to the trees, so its 100-tree settings, a fifteenth of them, are timed."""
    X, y, *_ = data("100x500")
    settings = {"n_estimators": [100, 200, 300, 400, 500], "max_depth": [None, 10, 20], "min_samples_split": [2, 5]}
    settings |= {"min_samples_leaf": [1, 2, 4], "max_features": ["sqrt", "log2", 1, 500 // 3]}
    ours = wf.RandomForestCV(settings, cv=KFold(5))
    theirs = GridSearchCV(
        ensemble.RandomForestRegressor(random_state=0),
        settings | {"n_estimators": [100]},
        refit=False,
        cv=KFold(5),
        scoring="neg_mean_squared_error",
    )
    seconds, peers = fit_time(ours, X, y), {"GridSearchCV, 100 trees x 15": 15 * timed(lambda: theirs.fit(X, y))[0]}
    yield versus(
        "forest grid, 360 settings",
        "100x500",
        seconds,
        peers,
        200,
        ours.best_score_ / theirs.cv_results_["mean_test_score"].max(),
    )


def subsets(_):
    X, y, *_ = data("200x40")
    model = wf.BestSubset()
    if found := in_r("leaps", [], X=X, y=y):
        yield versus(
            "BestSubset, exact",
            "200x40",
            fit_time(model, X, y),
            {"leaps": found[0]},
            2,
            model.path_.rss[1:].sum() / found[1],
        )
    if not find_spec("abess"):
        return
    from abess import LinearRegression

    seconds, rss = np.zeros((2, 2)), np.zeros((2, 20))
    for seed in range(10):
        X, y, *_ = data("100x5000", seed)
        for k, (criterion, cv) in enumerate((("ebic", 1), ("cv", 5))):
            model, peer = (
                wf.BestSubset(max_size=20, criterion=criterion),
                LinearRegression(support_size=range(21), cv=cv, thread=1),
            )
            seconds[k] += [timed(partial(fitter.fit, X, y), 0.1)[0] for fitter in (model, peer)]
        rss += (
            model.path_.rss[1:],
            [np.sum((LinearRegression(support_size=[size]).fit(X, y).predict(X) - y) ** 2) for size in range(1, 21)],
        )
    for job, (ours, theirs) in zip(("one path", "5-fold"), seconds / 10):
        yield versus(
            f"BestSubset, sizes 0 to 20, {job}", "100x5000", ours, {"abess": theirs}, 2, (rss[0] / rss[1]).max()
        )


def _scaled(peer):
    return make_pipeline(StandardScaler(), peer)


def _tuned(peer, settings):
    return GridSearchCV(_scaled(peer), {f"{type(peer).__name__.lower()}__{k}": v for k, v in settings.items()})


def _fit_and_predict(shape, model, name, peer, target=np.nan):
    X, y, X_test, y_test = data(shape)
    fits = fit_time(model, X, y), timed(partial(peer.fit, X, y))[0]
    (ours, predicted), (theirs, other) = (timed(partial(fitted.predict, X_test)) for fitted in (model, peer))
    job, quality = type(model).__name__, np.mean((predicted - y_test) ** 2) / np.mean((other - y_test) ** 2)
    yield versus(f"{job} fit", shape, fits[0], {name: fits[1]}, target, quality, memory(model, X, y))
    yield versus(f"{job} predict", shape, ours, {name: theirs})


def others(_):
    """The estimators that have no part of their own, and every estimator's predict."""
    wide, line = "100x5000", linear_model.LinearRegression()
    forests = {
        n: (f"scikit-learn forest, {n} trees", ensemble.RandomForestRegressor(n, max_features=1 / 3))
        for n in (100, 500)
    }
    for shape in (wide, "1000x20000", "20000x100"):
        for name, alpha in (("Ridge", 100.0), ("Lasso", 0.05), ("ElasticNet", 0.1)):
            peer = _scaled(getattr(linear_model, name)(alpha))
            yield from _fit_and_predict(shape, getattr(wf, name)(alpha), "scikit-learn", peer)
    svr = _tuned(svm.SVR(), {"C": [0.3, 3, 30, 300], "gamma": [2e-6, 2e-5, 2e-4]})
    for case in (
        (wide, wf.SparseAdditive(), *forests[100], 1),
        (wide, wf.AutoRegressor(), *forests[500]),
        (wide, wf.RegressionTree(), "scikit-learn", tree.DecisionTreeRegressor(random_state=0)),
        (wide, wf.OLS(), "scikit-learn", line),
        ("20000x100", wf.OLS(), "scikit-learn", line),
        (
            "200x40",
            wf.Stepwise(10),
            "scikit-learn",
            make_pipeline(SequentialFeatureSelector(line, n_features_to_select=10), line),
        ),
        (wide, wf.PLSCV(), "GridSearchCV", _tuned(PLSRegression(), {"n_components": range(1, 21)})),
        (wide, wf.SVRCV(), "GridSearchCV", svr),
    ):
        yield from _fit_and_predict(*case)
    X, y, X_test, _ = data(wide)
    for model in (
        wf.RidgeCV(),
        wf.LassoCV(),
        wf.ElasticNetCV(),
        wf.BestSubset(),
        wf.RandomForestCV({"max_features": [1 / 3]}),
    ):
        name, peer = forests[500] if isinstance(model, wf.RandomForestCV) else ("scikit-learn", line.fit(X, y))
        ours, theirs = (timed(partial(fitted.predict, X_test))[0] for fitted in (model.fit(X, y), peer))
        yield versus(f"{type(model).__name__} predict", wide, ours, {name: theirs})
