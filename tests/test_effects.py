"""What is said of a discovery: its effect and interval, its class, and the rows that had a say."""

import numpy as np
import pandas as pd
import pytest
from scipy.optimize import minimize

import widefit
from widefit.discovery.sets import find_sets
from widefit.families import Classes, Counts, Numeric, Survival


def test_a_strong_odds_ratio_is_that_of_plain_regression_with_its_profile_interval():
    rng = np.random.default_rng(4)
    X, age = rng.standard_normal((76, 2000)), rng.standard_normal(76)
    y = 3 * X[:, 0] + age + rng.logistic(size=76) > 0
    (found,) = widefit.discover(X, y, covariates=pd.DataFrame({"age": age})).itertuples()

    def deviance(slope):
        def loss(rest):
            return 2 * np.logaddexp(0, (1 - 2 * y) * (rest[0] + rest[1] * age + slope * X[:, 0])).sum()

        return minimize(loss, np.zeros(2)).fun

    least = deviance(found.effect)
    assert least < min(deviance(found.effect - 0.02), deviance(found.effect + 0.02))
    assert [deviance(found.low) - least, deviance(found.high) - least] == pytest.approx([3.841, 3.841], abs=0.01)


def test_huge_counts_have_the_right_rate_ratio():
    rng = np.random.default_rng(0)
    X = rng.standard_normal((80, 50))
    y = rng.poisson(np.exp(23 + X[:, 0]) * rng.gamma(10, 0.1, 80))
    found = find_sets(X, 1.0 * y, Counts()).table.iloc[0]
    assert 0.8 < found.low < 1 < found.high < 1.2


@pytest.mark.parametrize("family", [Classes(), Survival()], ids=str)
def test_weights_decide_whose_feature_is_found(family):
    rng = np.random.default_rng(0)
    X, is_first = rng.standard_normal((300, 50)), np.arange(300) < 150
    y = family.sample(3 * np.where(is_first, X[:, 0], X[:, 1])[:, None], rng)
    for lead, heavy in enumerate([is_first, ~is_first]):
        assert find_sets(X, y, family, weights=np.where(heavy, 1, 1e-3)).table.lead.tolist() == [lead]


def test_the_class_of_an_effect_and_a_corrupt_row_are_named(tmp_path):
    rng = np.random.default_rng(0)
    y = np.tile(["a", "b", "c"], 25)
    X = pd.DataFrame(rng.standard_normal((75, 30)), [f"s{k}" for k in range(75)])
    X[0] += 4 * (y == "b")
    X.loc["s7"] *= 1000
    result = widefit.compare(X, y, methods="lasso", jobs=1, out=tmp_path / "run")
    assert result.discoveries["class"].tolist() == ["b"]
    assert pd.read_csv(tmp_path / "run" / "associations.csv")["class"][0] == "b"
    assert any("Left out of the discoveries" in note and note.endswith(": 's7'.") for note in result.outcome.notes)


def test_a_noisy_family_of_related_rows_gives_no_discovery():
    found = 0
    for seed in range(4):
        rng = np.random.default_rng(seed)
        is_kin = np.arange(300) < 45
        X = rng.binomial(1, np.where(is_kin[:, None], *rng.beta(0.3, 0.3, (2, 300)))).astype(float)
        found += len(find_sets(X, np.where(is_kin, 7, 1) * rng.standard_normal(300), Numeric()).table)
    assert found == 0
