"""The columns that stand for covariates: a line, a curve or categories, as the target or the features call for."""

from typing import Any, NamedTuple

import numpy as np
from scipy.interpolate import CubicSpline
from scipy.linalg import orth
from scipy.special import fdtrc

from widefit._core.arrays import Array
from widefit.models.records import saved

_MOST_CODES = 64  # Whole numbers with more distinct values are measurements: a study has fewer batches or plates.
_KNOTS = (4, 7, 12)  # Each spline has about twice the freedom of the one before.
_ROWS_FOR_A_COLUMN = 4  # A covariate may use up no more than a quarter of the rows' degrees of freedom.
# A curve that neither the target nor any feature shows at these levels is too faint to make a feature look useful,
# and a needless one adds its noise to every prediction.
_LEVEL_FOR_TARGET = 0.01
_LEVEL_FOR_FEATURES = 0.01  # shared among all of them
_SHUFFLES, _MARGIN = 30, 1.25  # The largest of many gains varies little, so chance seldom beats them all by this.


@saved("covariate")
class CovariateTerm(NamedTuple):
    """The columns that stand for one covariate. An empty array leaves its part out."""

    line: Array  # the limits within which it enters as it is
    log: Array  # the limits within which its logarithm enters
    knots: Array  # of a natural cubic spline, which is flat beyond them
    levels: Array  # values that have an indicator
    known: Array  # of a text covariate: its categories. Any other is taken as missing.

    def columns(self, values: Array) -> Array:
        parts = [values[:, None] == self.levels]
        if len(self.line):
            parts.append(np.clip(values, *self.line)[:, None])
        if len(self.log):
            parts.append(np.log(np.clip(values, *self.log))[:, None])
        if len(self.knots):
            spline = CubicSpline(self.knots, np.eye(len(self.knots))[:, 1:-1], bc_type="natural")
            parts.append(spline(np.clip(values, self.knots[0], self.knots[-1])))
        missing = ~np.isin(values, self.known) if len(self.known) else np.isnan(values)
        return np.where(missing[:, None], np.nan, np.hstack(parts))

    @property
    def shape(self) -> str:
        if len(self.levels) or len(self.known):
            return "categories"
        return "a curve" if len(self.log) or len(self.knots) else "a line"


@saved("covariate_basis")
class Basis(NamedTuple):
    terms: tuple[CovariateTerm, ...]
    means: Array

    def columns(self, covariates: Array) -> Array:
        """Centred, so that a missing covariate is the training rows' average."""
        return np.nan_to_num(_stacked(self.terms, covariates) - self.means)

    def outside(self, covariates: Array) -> Array:
        """The rows with a covariate beyond its training range by more than half that range."""
        beyond = [
            np.abs(x - term.line.mean()) > np.ptp(term.line) / 3
            for term, x in zip(self.terms, covariates.T)
            if len(term.line)
        ]
        return np.any([np.zeros(len(covariates), dtype=bool), *beyond], axis=0)


def _stacked(terms: Any, covariates: Array) -> Array:
    return np.hstack([term.columns(values) for term, values in zip(terms, covariates.T, strict=True)])


def _candidates(values: Array, is_text: bool) -> list[CovariateTerm]:
    """The forms that a covariate may take, from the simplest."""
    distinct = np.unique(values)
    nothing = CovariateTerm(*np.zeros((5, 0)))
    if is_text:
        return [nothing._replace(levels=distinct[1:], known=distinct)]
    low, high = distinct[[0, -1]]
    forms = [nothing._replace(line=np.array([2 * low - high, 2 * high - low]))]
    most = len(values) // _ROWS_FOR_A_COLUMN
    are_codes = 2 < len(distinct) <= min(_MOST_CODES, max(most, 3)) and np.all(distinct == distinct.round())
    if len(distinct) > _KNOTS[0]:
        # Doses, ages and concentrations often act by their logarithm, whose steep end a spline follows badly.
        if low > 0:
            forms.append(forms[0]._replace(log=np.array([low / 4, high * 4])))
        for count in _KNOTS:
            knots = np.unique(np.quantile(values, np.linspace(0, 1, count), method="nearest"))
            if 2 < len(knots) <= most and len(knots) < len(distinct):
                forms.append(forms[-1]._replace(knots=knots))
    categories = forms[0]._replace(levels=distinct[1:-1])
    if 2 < len(distinct) <= (_KNOTS[1] if are_codes else _KNOTS[0]):  # A curve would save next to nothing.
        return [forms[0], categories]
    return [*forms, categories] if are_codes else forms


def _directions(columns: Array) -> Array:
    """An orthonormal basis of the centred columns."""
    centred = columns - columns[:1]
    centred -= centred.mean(axis=0)
    lengths = np.linalg.norm(centred, axis=0)
    return orth(centred[:, lengths > 0] / lengths[lengths > 0], 1e-8) if lengths.any() else centred[:, :0]


def _largest_gain(simple: Array, both: Array, responses: Array) -> float:
    """What the wider basis explains beyond the simple one, over what it leaves, for the response where that is most."""
    total = np.einsum("ij,ij->j", responses, responses)
    before, after = (total - ((basis.T @ responses) ** 2).sum(axis=0) for basis in (simple, both))
    return max(0.0, ((before - after) / np.maximum(after, 1e-10 * total + np.finfo(float).tiny)).max())


def _explains_more(simple: Array, both: Array, responses: Array, level: float) -> bool:
    """Whether an F-test prefers the wider basis for any of the centred responses, with Bonferroni's correction.

    So far out in its tail the test holds only for normal responses, so the gain must also beat that of shuffled rows.
    """
    added, left = both.shape[1] - simple.shape[1], len(both) - both.shape[1] - 1
    if added < 1 or left < 2 or not responses.size:
        return False
    gain = _largest_gain(simple, both, responses)
    if fdtrc(added, left, gain * left / added) >= level / responses.shape[1]:
        return False
    orders = (np.random.default_rng(seed).permutation(len(both)) for seed in range(_SHUFFLES))
    return all(gain > _MARGIN * _largest_gain(simple[order], both[order], responses) for order in orders)


def _clipped(X: Array) -> Array:
    """Among thousands of skewed features, some extreme value would always fall where a curve can bend to it."""
    ordered, tail = np.sort(X, axis=0), max(2, len(X) // 10)
    return np.clip(X, ordered[tail], ordered[-1 - tail])


def _independent_rows(values: Array, groups: Array | None) -> Array:
    """A covariate that is the same throughout each group was observed only once a group."""
    if groups is not None:
        _, first, places = np.unique(groups, return_index=True, return_inverse=True)
        if np.array_equal(values, values[first][places]):
            return first
    return np.arange(len(values))


def choose_basis(covariates: Array, is_text: Array, scores: Array, X: Array, groups: Array | None) -> Basis:
    """For rows with no missing covariate. `scores` is the target as numbers, and X has some or all of the features."""
    independent = [_independent_rows(values, groups) for values in covariates.T]
    candidates = [_candidates(values[rows], text) for values, rows, text in zip(covariates.T, independent, is_text)]
    terms = [forms[0] for forms in candidates]
    for j, (forms, rows) in enumerate(zip(candidates, independent)):
        if len(forms) == 1:
            continue
        some, target, features = covariates[rows], scores[rows], _clipped(X[rows])
        tests = [
            (target - target.mean(axis=0), _LEVEL_FOR_TARGET),
            (features - features.mean(axis=0), _LEVEL_FOR_FEATURES),
        ]
        for form in forms[1:]:
            columns = _stacked(terms, some)
            simple = _directions(columns)
            both = _directions(np.hstack([columns, form.columns(some[:, j])]))
            affordable = 2 * _stacked([*terms[:j], form, *terms[j + 1 :]], some).shape[1] <= len(rows)
            if affordable and any(_explains_more(simple, both, *test) for test in tests):
                terms[j] = form
    return Basis(tuple(terms), _stacked(terms, covariates).mean(axis=0))
