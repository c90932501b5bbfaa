from collections import defaultdict
from itertools import product
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from pandas.testing import assert_frame_equal
from scipy.signal import savgol_filter
from sklearn import config_context
from sklearn.base import BaseEstimator, RegressorMixin
from sklearn.compose import TransformedTargetRegressor
from sklearn.cross_decomposition import PLSRegression
from sklearn.impute import SimpleImputer
from sklearn.linear_model import LassoCV, Ridge
from sklearn.model_selection import GridSearchCV, PredefinedSplit, ShuffleSplit, cross_val_predict
from sklearn.neighbors import KNeighborsRegressor
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import widefit as wf
from widefit.comparison import run as run_module
from widefit.comparison.replicates import near_duplicates
from widefit.comparison.scores import Scorer, sign_flip_test
from widefit.comparison.targets.base import HeldOut
from widefit.families import Numeric


def compare(X, y, methods="ridge,lasso", **options):
    return wf.compare(X, y, methods=methods, **{"jobs": 1, "repeats": 1, "discoveries": False, **options})


def leads(result):
    return set(result.discoveries.lead)


def test_the_command_writes_every_file_and_users_text_stays_text(run, frame):
    names = {"g0": "<script>alert(1)</script>", "g1": "=SUM(A1)", "g2": r"$\oops$", "g3": "_基因"}
    frame.rename(columns=names).rename({"S1": "@cmd"}).to_csv("t.csv")
    output = run("compare t.csv --target y --out out --jobs 1 --repeats 2 --methods ridge,lasso,forest,pls")
    assert "Read 30 rows and 12 features" in output
    scores, features, predictions = (pd.read_csv(f"out/{name}.csv") for name in ("scores", "features", "predictions"))
    assert " ".join(scores.columns) == "method mse mse_se rmse mae r2 correlation n_selected fit_seconds"
    assert " ".join(features.columns) == "method feature rank importance coefficient cluster stability selected"
    assert " ".join(predictions.columns) == "id method repeat fold observed predicted"
    assert_allclose(
        ((predictions.observed - predictions.predicted) ** 2).groupby(predictions.method, sort=False).mean(), scores.mse
    )
    assert predictions.groupby(["id", "repeat"]).fold.nunique().max() == 1
    assert {"'=SUM(A1)", "'@cmd"} <= {*features.feature, *predictions.id}
    page = Path("out/report.html").read_text()
    assert "<script" not in page
    assert "&lt;script&gt;" in page


def test_scores_equal_a_pipeline_that_learns_everything_inside_each_fold(wide, rng):
    X, y = wide
    X[rng.random(X.shape) < 0.1], folds = np.nan, np.arange(40) % 4
    expected = cross_val_predict(
        make_pipeline(SimpleImputer(), StandardScaler(), Ridge(5)), X, y, cv=PredefinedSplit(folds)
    )
    result = compare(X, y, {"mine": wf.Ridge(5)}, fold_labels=folds)
    rows = result.predictions.query("method == 'mine'")
    assert_allclose(rows.predicted, expected[rows.id.astype(int)])
    by_fold = pd.Series((expected - y) ** 2).groupby(folds).mean()
    assert result.scores.mse_se[1] == pytest.approx(by_fold.std() * np.sqrt(1 / 4 + 1 / 3))


def test_leave_one_out_on_sorted_rows_pools_r2(frame):
    ordered = frame.sort_values("y")
    assert compare(ordered, "y", "ridge", folds=30).scores.r2[1] > 0.9
    assert compare(ordered, "y", "tree").scores.r2[1] > 0.2


def test_one_worker_equals_two(wide):
    one, two = (compare(*wide, "lasso,forest", jobs=jobs) for jobs in (1, 2))
    assert_frame_equal(one.features, two.features)
    assert_frame_equal(one.predictions, two.predictions)


def test_real_features_are_discovered_and_the_verdict_says_so(wide):
    result = compare(*wide, "ridge,lasso,elastic_net,forest", discoveries=True)
    assert leads(result) == set(result.features.query("selected").feature) == {"x0", "x1"}
    for words in ("beats the mean", "clearly better than", "'x0', 'x1'", "A panel of 2 features"):
        assert words in result.verdict
    pd.testing.assert_frame_equal(wf.discover(*wide), result.discoveries)
    assert result.associations.sort_values("p_value").feature.iloc[0] == "x0"


def test_pure_noise_is_called_noise_and_still_predicts(rng, tmp_path):
    results = []
    for _ in range(10):
        X, y = rng.standard_normal((40, 200)), rng.standard_normal(40)
        results.append(compare(X, y, "ridge,lasso", final="lasso", discoveries=True))
    assert sum("no better than the mean" in result.verdict for result in results) >= 7
    assert sum(result.outcome.words.skill == "shown" for result in results) <= 1
    assert sum(result.features.selected.any() or result.panel.as_good.any() for result in results) <= 1
    assert np.mean([result.panel.mse.min() / result.scores.mse[0] for result in results]) > 0.95
    results[-1].model.save(tmp_path / "model.npz")
    assert np.isfinite(wf.load_model(tmp_path / "model.npz").predict(X)).all()


@pytest.mark.parametrize("told", [True, False])
def test_replicates_give_no_skill(told, rng):
    groups = np.repeat(np.arange(25), 3)
    X, y = (
        rng.standard_normal((25, 200))[groups] + 0.1 * rng.standard_normal((75, 200)),
        rng.standard_normal(25)[groups],
    )
    result = compare(
        X,
        y,
        ["ridge", "lasso", "forest", make_pipeline(StandardScaler(), wf.LassoCV())],
        groups=groups if told else None,
    )
    assert result.scores.r2.max() < 0.2
    assert any("near duplicates" in alert for alert in result.alerts) != told


def test_sharing_a_category_or_being_mostly_zero_makes_no_replicate(rng):
    X = pd.DataFrame(rng.standard_normal((200, 3))).assign(strain=[f"s{k // 5}" for k in range(200)])
    by_strain = compare(X, X[0] + np.repeat(3 * rng.standard_normal(40), 5), "ridge")
    assert by_strain.scores.r2[1] > 0.8
    mutations = (rng.random((90, 40)) < 0.02) * 1.0
    sparse = compare(mutations, rng.standard_normal(90), "ridge")
    assert set(sparse.predictions.query("method == 'ridge'").groupby("fold").size()) == {18}


def test_replicates_are_found_in_a_tall_table_without_comparing_all_pairs(rng):
    X = np.repeat(rng.standard_normal((3000, 30)), 2, axis=0) + 0.03 * rng.standard_normal((6000, 30))
    labels = near_duplicates(X)
    assert np.mean(labels[::2] == labels[1::2]) > 0.98
    assert np.bincount(labels).max() == 2


def test_correlated_features_are_counted_as_a_cluster(rng):
    sources = rng.standard_normal((60, 20))
    X = np.repeat(sources, 10, axis=1) + 0.1 * rng.standard_normal((60, 200))
    table = compare(X, sources[:, 3] + 0.3 * rng.standard_normal(60), "lasso").features
    best = table[table.cluster == table.cluster.iloc[0]]
    assert set(best.feature) == {f"x{j}" for j in range(30, 40)}
    assert set(best.stability) == {1.0}


def test_a_text_column_is_reported_under_its_own_name(frame):
    site = np.array(["north", "south", "east"] * 10)
    features = compare(frame.drop(columns="y").assign(site=site), frame.y + 20 * (site == "east"), "lasso").features
    assert (len(features), features.feature.iloc[0]) == (13, "site")


def test_a_target_series_is_aligned_by_its_index(frame):
    assert compare(frame.drop(columns="y"), frame.y[::-1]).scores.r2.max() > 0.9


def test_alerts_name_a_leak_and_a_stray_column(rng):
    X = pd.DataFrame(np.cumsum(rng.standard_normal((40, 100)), axis=1) + 10 * rng.standard_normal((40, 1)))
    y = X[50] - X[20] + 50
    assert compare(X, y, "ridge").alerts == []
    alerts = " ".join(compare(X.assign(firmness=rng.standard_normal(40), copy=np.log(y)), y, "ridge").alerts)
    assert "equal to the target (correlation 0.99 or more): 'copy'" in alerts
    assert "other columns: 'firmness'" in alerts


def test_an_external_test_set(run, frame):
    frame[:20].to_csv("train.csv")
    frame[20:].iloc[:, ::-1].to_csv("test.csv")
    run("compare train.csv --target y --test test.csv --methods ridge --out out --jobs 1")
    rows, X = pd.read_csv("out/predictions.csv").query("method == 'ridge'"), frame.drop(columns="y")
    assert list(rows.id) == list(frame.index[20:])
    assert_allclose(rows.predicted, wf.RidgeCV().fit(X[:20], frame.y[:20]).predict(X[20:]))


def test_preprocessing_is_saved_with_the_model(rng, tmp_path):
    X = np.exp(rng.standard_normal((30, 40)))
    logs = np.log(X)
    steps = savgol_filter((logs - logs.mean(axis=1, keepdims=True)) / logs.std(axis=1, keepdims=True), 7, 2, 1, axis=1)
    compare(X, steps[:, 5], "ridge", preprocess="log,snv,savgol:7:2:1", standardize=False).model.save(
        tmp_path / "m.npz"
    )
    assert_allclose(
        wf.load_model(tmp_path / "m.npz").predict(X),
        wf.RidgeCV(standardize=False).fit(steps, steps[:, 5]).predict(steps),
    )


class Broken(RegressorMixin, BaseEstimator):
    def fit(self, X, y):
        raise RuntimeError("out of order")

    def predict(self, X):
        return X[:, 0]


def test_a_failing_method_is_reported_and_the_rest_are_scored(frame):
    result = compare(frame, "y", ["ridge", Broken()])
    assert list(result.scores.method) == ["mean", "ridge"]
    assert "Broken failed" in result.alerts[0]


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ("--methods laso", "Did you mean 'lasso'"),
        ("--methods ridge --final forest", "not among the methods"),
        ("--folds 31", "30 rows"),
        ("--drop nothing", "not a column of"),
        ("--id nothing", "no column 'nothing'"),
        ("--preprocess smooth", "no step 'smooth'"),
        ("--groups batch --fold-column half", "same group in different folds"),
        ("--samples absent.csv", "Cannot read absent.csv"),
        ("--jobs 0", "--jobs"),
        ("--set lasso.alfa=1", "Did you mean 'alpha'"),
        ("--methods lasso --set lasso.alpha=-1", "alpha must be"),
        ("--panel 15", "at most 14"),
        ("--fdr 1", "--fdr"),
        ("--times 3", "survival"),
        ("--family counts --methods additive", "does not serve"),
    ],
)
def test_mistakes_exit_with_a_message(options, words, run, frame):
    frame.assign(batch=np.arange(30) // 3, half=np.arange(30) % 2).to_csv("t.csv")
    assert words in run(f"compare t.csv --target y --out out --jobs 1 {options}", status=2)


def test_one_extreme_sample_does_not_hide_a_lead_and_one_test_decides(rng):
    X = rng.standard_normal((60, 5))
    X[0, 0] = 10
    result = compare(X, X[:, 0] + 0.3 * rng.standard_normal(60), "ridge")
    assert result.paired.p_value[0] < 0.05
    assert "beats the mean" in result.verdict


def test_the_paired_test_agrees_with_flipping_every_sign(rng):
    signs, ratios = np.array(list(product([-1, 1], repeat=14))), []
    for _ in range(40):
        differences = rng.standard_t(3, 14) + 0.6
        exact = np.mean(np.abs(signs @ differences) >= abs(differences.sum()))
        ratios += [sign_flip_test(differences) / exact] if exact > 0.005 else []
    assert len(ratios) > 25
    assert_allclose(ratios, 1, rtol=0.15)


def test_a_weak_signal_gets_the_verdict_that_its_evidence_earns(rng):
    evidence = defaultdict(list)
    for _ in range(30):
        X = rng.standard_normal((20, 2))
        result = compare(X, X[:, 0] + rng.standard_normal(20), "ridge", discoveries=False)
        (words,) = (
            words for words in ("It beats", "signal is real", "unproven", "no better") if words in result.verdict
        )
        evidence[words].append(1 - result.scores.mse[1] / result.scores.mse[0])
        assert (words == "unproven") == ("More samples would tell" in result.verdict)
        assert words != "It beats" or result.paired.p_value[0] < 0.05
    assert min(evidence["unproven"] + evidence["signal is real"]) > 0
    assert np.mean(evidence["signal is real"]) > np.mean(evidence["unproven"]) > np.mean(evidence["no better"])


def test_the_interval_of_a_long_tailed_loss_covers(rng):
    def scorer(n, validated=None):
        y, rows = np.exp(rng.standard_normal(n)), np.arange(n)
        held_out = HeldOut(rows, 0 * rows, rows % 5, rows, y, np.ones(n))
        return Scorer(Numeric(), held_out, {"m": np.full(n, np.exp(0.5))}, 0.0 if validated else 0.25, validated)

    for make in (lambda: scorer(60), lambda: scorer(20, scorer(60))):
        low, high = np.transpose([make().interval("m", "mse") for _ in range(200)])
        assert np.mean((low <= np.e * (np.e - 1)) & (np.e * (np.e - 1) <= high)) > 0.88


def test_a_corrupted_sample_is_named(frame):
    frame.loc["S7", "y"] += 6
    assert "'S7' alone makes up" in " ".join(compare(frame, "y").alerts)


def test_the_test_set_scores_and_chooses_nothing(wide):
    X, y = wide
    fair, reversed_ = (compare(X[:30], y[:30], test=(X[30:], sign * y[30:])) for sign in (1, -1))
    assert fair.model.method == reversed_.model.method == "lasso"
    assert reversed_.scores.mse[2] > reversed_.scores.mse[1]


def test_a_bad_test_value_is_refused_before_any_fit(frame):
    with pytest.raises(wf.InputError, match="Cannot take log of -1"):
        compare(frame, "y", [Broken()], preprocess="log", test=(frame.assign(g3=-1.0), "y"))


def test_log_runs_with_a_feature_that_one_row_has(frame):
    frame["rare"] = [2.0, *[np.nan] * 29]
    assert compare(frame, "y", preprocess="log").scores.r2.max() > 0.8


def test_wavelengths_sorted_as_text_are_filtered_in_their_order(rng):
    X = pd.DataFrame(rng.standard_normal((30, 40)).cumsum(axis=1), columns=map(str, range(940, 1060, 3)))
    y = X["1000"] - X["988"]
    ordered, as_text = (compare(table, y, "ridge", preprocess="savgol:7:2:1") for table in (X, X[sorted(X.columns)]))
    assert_allclose(as_text.model.predict(X), ordered.model.predict(X))


def test_someone_elses_winner_predicts_and_says_why_it_is_not_saved(frame, tmp_path):
    result = compare(frame, "y", [PLSRegression(6), KNeighborsRegressor()], out=tmp_path)
    X = frame.drop(columns="y")
    assert_allclose(result.model.predict(X), PLSRegression(6).fit(X, frame.y).predict(X))
    assert (tmp_path / "report.html").exists()
    assert not (tmp_path / "model.npz").exists()
    with pytest.raises(wf.InputError, match="only by pickling"):
        result.model.save(tmp_path / "m.npz")


def test_a_warning_is_counted_and_shown_once(wide):
    alerts = compare(*wide, {"edge": wf.LassoCV([0.5, 1, 2])}).alerts
    assert len(alerts) == 1
    assert "edge warned in 6 of 6 fits" in alerts[0]


class NeedsGroups(RegressorMixin, BaseEstimator):
    def __init__(self, shift=0):
        self.shift = shift

    def fit(self, X, y, groups=None):
        assert len(groups) == len(y)
        self.mean_ = y.mean() + self.shift
        return self

    def predict(self, X):
        return np.full(len(X), self.mean_)


@pytest.mark.parametrize("routing", [False, True])
def test_groups_reach_a_model_inside_others(routing, frame):
    nested = {
        "search": GridSearchCV(NeedsGroups(), {"shift": [0, 1]}, cv=3),
        "pipes": make_pipeline(StandardScaler(), make_pipeline(StandardScaler(), NeedsGroups())),
        "target": TransformedTargetRegressor(NeedsGroups(), transformer=StandardScaler()),
        "theirs": make_pipeline(StandardScaler(), LassoCV(alphas=3)),
    }
    with config_context(enable_metadata_routing=routing):
        result = compare(frame, "y", nested, groups=np.arange(30) // 3)
    assert list(result.scores.method) == ["mean", *nested]


def test_any_splitter_and_weights(frame):
    splitter, weights = ShuffleSplit(3, test_size=10, random_state=0), np.r_[np.zeros(5), np.ones(25)]
    frame.iloc[:5, -1] += 100
    result = compare(frame, "y", {"fixed": wf.Ridge(0.1)}, cv=splitter, sample_weight=weights)
    held_out = result.predictions.query("method == 'fixed'").id
    assert list(held_out) == [frame.index[i] for _, test in splitter.split(frame) for i in test]
    assert result.scores.r2[1] > 0.8


def test_set_changes_a_method(run, frame):
    frame.to_csv("t.csv")
    run("compare t.csv --target y --out o --jobs 1 --repeats 1 --no-discoveries --methods lasso --set lasso.alpha=99")
    assert pd.read_csv("o/scores.csv").n_selected[1] == 0


def test_messages_name_arguments_in_python_and_flags_on_the_command_line(run, frame):
    frame.to_csv("t.csv")
    assert "Lower --folds" in run("compare t.csv --target y --out out --folds 31", status=2)
    with pytest.raises(wf.InputError, match="Lower `folds=`"):
        compare(frame, "y", folds=31)


def test_equal_rows_with_unrelated_targets_are_no_replicates(rng):
    haplotypes = rng.integers(0, 3, (30, 100))
    result = compare(haplotypes[rng.integers(0, 30, 90)], rng.standard_normal(90), "ridge")
    assert "duplicates" not in " ".join(result.alerts + result.notes)


def test_workers_are_cut_to_the_memory_and_a_job_beyond_it_is_refused(frame, monkeypatch):
    counts, opened = [], run_module.open_workers
    monkeypatch.setattr(run_module, "open_workers", lambda count, *rest: counts.append(count) or opened(count, *rest))
    monkeypatch.setattr("widefit._runtime.workers.cpu_count", lambda: 64)
    monkeypatch.setattr("psutil.virtual_memory", lambda: SimpleNamespace(available=5e8))
    compare(frame, "y", "ridge", jobs=None)
    assert counts == [1]
    with pytest.raises(wf.InputError, match=r"needs about .* 0\.5 GB is free"):
        compare(frame, "y", "ridge", jobs=2)


def test_scans_are_found_beside_their_number_and_their_samples_name_is_no_feature(rng):
    samples, scan = np.repeat(np.arange(30), 3), np.tile([1, 2, 3], 30)
    spectra = rng.standard_normal((30, 3)) @ rng.standard_normal((3, 100)) + 0.05 * rng.standard_normal((30, 100))
    X = pd.DataFrame(spectra[samples] + 0.002 * rng.standard_normal((90, 100)))
    X.iloc[0] += 0.05 * rng.standard_normal(100)
    result = compare(X.assign(scan=scan, probe=[f"P{k}" for k in samples]), spectra[samples, 0], "ridge")
    assert "89 rows look like duplicates" in " ".join(result.alerts)
    assert "probe" not in result.model.needed_features


def test_a_time_beside_a_status_column_raises_a_doubt(frame):
    table = frame.rename(columns={"y": "OS_MONTHS"}).assign(OS_STATUS=["0:LIVING", "1:DECEASED"] * 15)
    assert "'OS_STATUS' may say whether each time is censored" in " ".join(compare(table, "OS_MONTHS").alerts)


def test_a_labelled_target_may_cover_more_samples(frame):
    assert compare(frame.drop(columns="y")[5:], frame.y[::-1]).scores.r2.max() > 0.9


def test_the_verdict_scores_a_saved_panel_on_the_test_set(frame):
    result = compare(frame[:20], "y", "lasso", panel=1, test=(frame[20:], "y"))
    rmse = np.sqrt(np.mean((result.model.predict(frame[20:]) - frame.y[20:]) ** 2))
    assert f"is a panel of 1 feature. On the test set it has an RMSE of {rmse:.3g}" in result.verdict
