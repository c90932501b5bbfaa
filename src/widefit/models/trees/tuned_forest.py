"""Tuning a forest on a grid, sharing trees between the settings."""

from collections import defaultdict
from dataclasses import KW_ONLY, dataclass
from typing import Any, ClassVar

import numpy as np
from numpy.typing import ArrayLike
from scipy.stats import rankdata
from sklearn.model_selection import ParameterGrid

from widefit._core.arrays import Array
from widefit._core.errors import InputError, ParameterError
from widefit._core.seeds import Seed, seed_from
from widefit._core.wording import suggestion
from widefit.matrix import Matrix
from widefit.models.base import Regressor
from widefit.models.records import Record
from widefit.models.trees.bagging import Response, grow_batches, ranks_on
from widefit.models.trees.draws import tree_keys
from widefit.models.trees.forest import RandomForest
from widefit.models.trees.growing import Limits
from widefit.models.trees.nodes import Trees, add_cut_short
from widefit.models.trees.parameters import forest_plan, tree_count, tree_limits
from widefit.tuning.curves import Curve
from widefit.tuning.splits import Folds
from widefit.tuning.workspace import Workspace


def _predict_settings(forests: list[RandomForest], workspace: Workspace, X_test: Matrix | None = None) -> Array:
    """Each forest's predictions for X_test, or out of bag if that is None.

    Forests that differ only in tree count, depth and split size are read off one forest.
    """
    X, response = workspace.matrix.cells, Response(workspace.y[None])
    X_new, n_new = (X, len(workspace.y)) if X_test is None else (X_test.cells, X_test.shape[0])
    limits = [tree_limits(forest, *workspace.matrix.shape) for forest in forests]
    alike = defaultdict(list)
    for i, (forest, limit) in enumerate(zip(forests, limits)):
        sampling = forest.bootstrap, repr(forest.max_samples), seed_from(forest.random_state)
        alike[limit._replace(max_depth=0, min_split=0), *sampling].append(i)
    predictions, path = np.empty((len(forests), n_new)), np.empty(len(workspace.y) + 1, np.uint32)
    for (shared, *_, seed), members in alike.items():
        first = forests[members[0]]
        counts = np.array([tree_count(forests[i].n_estimators, len(workspace.y), shared) for i in members])
        stops, stop_of = np.unique([limits[i][1:3] for i in members], axis=0, return_inverse=True)
        loosest: Limits = shared._replace(max_depth=int(stops[:, 0].max()), min_split=int(stops[:, 1].min()))
        keys, plan = tree_keys(seed, counts.max()), forest_plan(first, workspace.weights, workspace.groups)
        ranks = ranks_on(workspace.matrix, shared.max_features, first.n_jobs)
        sums, votes = np.zeros((len(stops), n_new)), np.zeros(n_new)
        done = 0
        for count in np.unique(counts):
            for grown, left_out in grow_batches(ranks, response, plan, keys[done:count], loosest, first.n_jobs):
                wanted = left_out if X_test is None else np.ones((len(left_out), n_new), dtype=bool)
                add_cut_short(Trees.from_grown(grown, X), X_new, wanted, stops, path, sums)
                votes += wanted.sum(axis=0)
            done = count
            complete = counts == count
            means = np.divide(sums, votes, out=np.full_like(sums, np.nan), where=votes > 0)
            predictions[np.array(members)[complete]] = means[stop_of.ravel()[complete]]
    return predictions


def _losses(predictions: Array, workspace: Workspace, rows: Array) -> Array:
    """Each setting's mean loss on those of the rows for which it has a prediction."""
    y, weights = workspace.y[rows], workspace.weights[rows]
    known = np.isfinite(predictions) & (weights > 0)
    if not known.any(axis=1).all():
        raise InputError(f"No row of the {len(y)} samples is out of bag. Use more rows or groups, or bootstrap=True.")
    return np.array([workspace.family.mean_loss(y[at], row[at], weights[at]) for row, at in zip(predictions, known)])


@dataclass(eq=False, repr=False)
class RandomForestCV(Regressor):
    """A `RandomForest` tuned on a grid, with the scores that `GridSearchCV` would give for far less work.

    Parameters
    ----------
    param_grid : dict, list of dicts or None
        Lists of forest parameters. None tries three values each of `max_features` and `min_samples_leaf`.
    cv : int, splitter, list of splits or None
        The folds. None scores out of bag.
    n_estimators : int or "auto"
        As in `RandomForest`, unless the grid sets it.
    importance : {"impurity", "permutation", "corrected"}
        As in `RandomForest`.
    n_jobs : int or None
        Threads. They do not change the result.

    Attributes
    ----------
    cv_results_ : dict
        The settings and their scores, under `GridSearchCV`'s keys.
    best_index_ : int
        The position of the best setting. The first of equals wins.
    best_params_ : dict
        That setting.
    best_score_ : float
        Its negative mean squared error.
    best_estimator_ : RandomForest
        The forest with that setting, fitted to all rows.
    trees_ : Trees
        Its nodes.
    feature_importances_ : ndarray of shape (n_features,)
        Its importances.
    held_out_ : ndarray of shape (n_samples,)
        Its out-of-bag predictions.
    """

    takes_compact = True
    DEFAULT_GRID: ClassVar = {"max_features": ["sqrt", 1 / 3, 1.0], "min_samples_leaf": [1, 3, 5]}

    param_grid: Any = None
    _: KW_ONLY
    cv: Folds | None = None
    n_estimators: int | str = 500
    importance: str = "impurity"
    n_jobs: int | None = None
    random_state: Seed = 0

    def _settings(self) -> list[dict[str, Any]]:
        try:
            settings = list(ParameterGrid(self.DEFAULT_GRID if self.param_grid is None else self.param_grid))
        except TypeError as error:
            raise ParameterError(f"param_grid must map forest parameters to lists of values: {error}") from error
        known = RandomForest().get_params()
        for name in {name for setting in settings for name in setting} - set(known):
            raise ParameterError(f"param_grid names {name!r}, which a forest does not have. {suggestion(name, known)}")
        return settings

    def _fit(self, workspace: Workspace) -> None:
        settings = self._settings()
        seed = seed_from(self.random_state)
        fixed = {name: getattr(self, name) for name in ("n_estimators", "importance", "n_jobs")}
        forests = [RandomForest(**{**fixed, "random_state": seed, **setting}) for setting in settings]
        if self.cv is None:
            errors = [_losses(_predict_settings(forests, workspace), workspace, np.arange(len(workspace.y)))]
        else:
            errors = []
            for train, test in workspace.splits(self.cv, seed):
                predictions = _predict_settings(forests, workspace.on_rows(train), workspace.matrix.subset(test))
                errors.append(_losses(predictions, workspace, test))
        curve = Curve.from_errors(np.array(errors))
        self.cv_results_ = {
            "params": settings,
            "mean_test_score": -curve.mean,
            "std_test_score": np.std(errors, axis=0),
            "rank_test_score": rankdata(curve.mean, method="min"),
            **{f"split{k}_test_score": -error for k, error in enumerate(errors)},
        }
        self.best_index_ = curve.choose("min")
        self.best_params_ = settings[self.best_index_]
        self.best_score_ = -curve.mean[self.best_index_]
        self.best_estimator_ = workspace.fit(forests[self.best_index_])
        self.trees_ = self.best_estimator_.trees_
        self.feature_importances_ = self.best_estimator_.feature_importances_
        self.held_out_ = self.best_estimator_.held_out_

    def chosen(self) -> dict[str, Any]:
        return self.best_params_

    def record(self) -> Record:
        return self.trees_

    def predict(self, X: ArrayLike) -> Array:
        return self._by_block(X, lambda block: self.trees_.predict(block, self.n_jobs), checks=False)
