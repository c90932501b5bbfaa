"""The seams hold: nothing goes round them, and a new family or storage needs no edit to the package."""

import ast
import re
from collections import Counter
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import widefit as wf
from widefit.comparison.targets import TARGETS
from widefit.comparison.targets.numeric import NumericTarget
from widefit.families import FAMILIES, Family
from widefit.families.batched import BatchedLikelihood
from widefit.families.numeric import errors
from widefit.matrix import Matrix, ranks
from widefit.models.records import saved
from widefit.models.registry import METHODS
from widefit.report.targets import VIEWS
from widefit.report.targets.counts import CountView

PACKAGE = Path(wf.__file__).parent
SOURCES = {path.relative_to(PACKAGE).as_posix(): path.read_text() for path in PACKAGE.rglob("*.py")}
TEMPLATES = {path.name: path.read_text() for path in PACKAGE.rglob("*.html")}
FAMILY_NAMES, FAMILY_CLASSES = set(FAMILIES), {family.__name__ for family in FAMILIES.values()}


def matching(pattern, outside):
    return [name for name, text in SOURCES.items() if re.search(pattern, text) and not name.startswith(outside)]


def test_only_matrices_and_readers_know_how_features_are_stored():
    storage = r"issparse|np\.int8|MISSING_GENOTYPE|\.tocs[cr]\(|import .*\b(Dense|Sparse|Genotypes|Packed)\b"
    assert matching(storage, ("matrix/", "tables/")) == []
    assert matching(r"workspace\.X\b", ()) == []


def asks_for_a_family(node):
    match node:
        case ast.Compare(left=subject) | ast.Match(subject=subject) if "family" in ast.unparse(subject):
            return any(isinstance(part, ast.Constant) and part.value in FAMILY_NAMES for part in ast.walk(node))
        case ast.Call(func=ast.Name("isinstance"), args=[_, kind]):
            return any(isinstance(part, ast.Name) and part.id in FAMILY_CLASSES for part in ast.walk(kind))
    return False


def test_only_reading_and_simulating_a_target_ask_which_family_it_has():
    asking = {name for name, text in SOURCES.items() if any(map(asks_for_a_family, ast.walk(ast.parse(text))))}
    allowed = ("tables/targets.py", "models/base.py", "study/", "api/planning.py")
    assert "tables/targets.py" in asking
    assert [name for name in asking if not name.startswith(allowed)] == []
    assert [name for name, text in TEMPLATES.items() if "family.name" in text] == []


def test_no_two_classes_share_a_name():
    names = Counter(name for text in SOURCES.values() for name in re.findall(r"^class ([A-Z]\w*)", text, re.M))
    assert [name for name, count in names.items() if count > 1] == []


class GammaLikelihood(BatchedLikelihood):
    is_quadratic = False

    def intercept(self, weights):
        return np.log(super().intercept(weights))

    def value(self, eta, weights):
        return -(weights * (self.y * np.exp(-eta) + eta)).sum(axis=1)

    def residuals(self, eta, weights):
        return weights * (self.y * np.exp(-eta) - 1), weights * np.ones_like(eta)


@saved("amounts")
@dataclass(frozen=True)
class Amounts(Family):
    """A fifth family: positive numbers under the gamma deviance."""

    name, loss, loss_label, baseline_label, has_dispersion = "amounts", "deviance", "gamma deviance", "the mean", True

    def null(self, y, weights):
        return np.log([np.average(y, weights=weights)])

    def limits(self, y, weights):
        return y.min() / 2, 2 * y.max()

    def response(self, eta):
        return np.exp(eta[:, 0])

    def link(self, prediction):
        return np.log(prediction)[:, None]

    def batched(self, y):
        return GammaLikelihood(y)

    def losses(self, y, prediction, weights=None):
        return 2 * (y / prediction - np.log(y / prediction) - 1)

    def metrics(self, y, prediction, weights, parts):
        return errors(y, prediction, weights)

    def sample(self, eta, rng):
        return self.response(eta) * rng.gamma(5, 1 / 5, len(eta))


class AmountTarget(NumericTarget):
    def in_words(self, scores, interval):
        return f"a gamma deviance of {scores.deviance:.2f}"


def test_a_fifth_family_runs_through_a_comparison(monkeypatch, rng, tmp_path):
    for table, entry in ((FAMILIES, Amounts), (TARGETS, AmountTarget), (VIEWS, CountView)):
        monkeypatch.setitem(table, "amounts", entry)
    for name in ("mean", "boosting", "gp", "auto"):
        monkeypatch.setitem(METHODS[name].builders, "amounts", METHODS[name].builders["counts"])
    X = rng.standard_normal((150, 12))
    y = Amounts().sample(0.8 * X[:, :1], rng)
    result = wf.compare(X, y, family="amounts", methods="gp,boosting,auto", folds=3, repeats=1, jobs=1, out=tmp_path)
    losses = result.scores.set_index("method").deviance
    assert losses.drop("mean").max() < 0.5 * losses["mean"]
    assert "It beats" in result.verdict
    assert list(result.discoveries.lead) == ["x0"]
    assert result.associations.effect[0] == pytest.approx(0.8, abs=0.12)
    assert "gamma deviance" in (tmp_path / "report.html").read_text()
    assert_allclose(wf.load_model(tmp_path / "model.npz").predict(X), result.model.predict(X))


class Nibbles(Matrix):
    """A fourth storage: two cells a byte, where 15 is a gap."""

    def __init__(self, X):
        self.shape = X.shape
        cells = np.nan_to_num(X, nan=15).astype(np.uint8)
        self.packed = cells[0::2] | cells[1::2] << 4

    def dense(self, features=slice(None)):
        part = self.packed[:, features]
        cells = np.stack([part & 15, part >> 4], axis=1).reshape(self.shape[0], -1)
        return np.where(cells == 15, np.nan, cells)


@pytest.mark.parametrize("adjusted", [False, True])
def test_a_fourth_storage_runs_through_a_comparison(adjusted, rng, tmp_path):
    X, age = rng.integers(0, 4, (60, 80)) * 1.0, rng.standard_normal(60)
    y = 2 * X[:, 0] + adjusted * age + rng.standard_normal(60)
    X[rng.random(X.shape) < 0.02] = np.nan
    options = {"folds": 3, "repeats": 1, "jobs": 1, "covariates": age if adjusted else None, "final": "auto"}
    packed, plain = wf.compare(Nibbles(X), y, out=tmp_path, **options), wf.compare(X, y, **options)
    assert len(packed.scores) == 7 + adjusted
    assert_allclose(packed.scores.mse, plain.scores.mse, rtol=0.02)
    pd.testing.assert_frame_equal(packed.associations, plain.associations)
    assert list(packed.discoveries.lead) == ["x0"]
    model = wf.load_model(tmp_path / "model.npz")
    assert_allclose(*(model.predict(rows, options["covariates"]) for rows in (Nibbles(X), X)))


def test_a_fold_builds_each_gram_matrix_and_sorts_each_column_once(wide, monkeypatch):
    grams, sorts, row_gram, rank_columns = [], [], Matrix._row_gram, ranks._rank_columns
    monkeypatch.setattr(Matrix, "_row_gram", lambda *given: grams.append(gram := row_gram(*given)) or gram)
    monkeypatch.setattr(ranks, "_rank_columns", lambda X, jobs: sorts.append(X.shape) or rank_columns(X, jobs))
    result = wf.compare(*wide, folds=3, repeats=1, jobs=1, discoveries=False)
    assert len(result.scores) == 7
    assert sorted(sorts) == [(26, 120), (27, 120), (27, 120), (40, 120)]
    assert len(grams) >= 4
    assert len({gram.round(6).tobytes() for gram in grams}) == len(grams)
