"""A comparison keeps its finished fits, and is drawn again from them."""

import io
import sqlite3
from contextlib import closing
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import widefit as wf
from widefit.comparison import tasks


@pytest.fixture
def fitted(monkeypatch):
    """The labels of the methods as they are fitted."""
    labels, fit = [], tasks.fit_compared

    def counting(problem, training, contender, seed):
        labels.append(contender.label)
        if labels.count("interrupt") and len(labels) == 12:
            raise KeyboardInterrupt
        return fit(problem, training, contender, seed)

    monkeypatch.setattr(tasks, "fit_compared", counting)
    monkeypatch.setattr("widefit.report.comparison_report.write_comparison_report", lambda *_: None)
    return labels


def compare(frame, out, methods="ridge,lasso", **options):
    return wf.compare(frame, "y", methods=methods, repeats=1, jobs=1, out=out, **options)


def test_an_interrupted_run_resumes_with_the_same_results(frame, tmp_path, fitted):
    whole = compare(frame, None)
    fitted[:] = ["interrupt"]
    with pytest.raises(KeyboardInterrupt):
        compare(frame, tmp_path)
    fitted.clear()
    resumed = compare(frame, tmp_path)
    assert fitted.count("lasso") == 3
    for name in ("predictions", "features", "discoveries", "panel"):
        pd.testing.assert_frame_equal(getattr(resumed, name), getattr(whole, name))
    assert resumed.estimators["lasso"].alpha_ == whole.estimators["lasso"].alpha_


def test_only_what_is_new_is_fitted(frame, tmp_path, fitted):
    for change, expected in (
        ({}, {"mean", "ridge", "lasso"}),
        ({}, set()),
        ({"methods": "ridge,lasso,pls"}, {"pls"}),
        ({"set": "lasso.rule=1se"}, {"lasso"}),
        ({"frame": frame.assign(g5=frame.g5[::-1].to_numpy())}, {"mean", "ridge", "lasso"}),
    ):
        fitted.clear()
        compare(**{"frame": frame, "out": tmp_path, "discoveries": False, **change})
        assert set(fitted) == expected


def test_report_draws_a_comparison_again_without_its_data(run, frame):
    frame.to_csv("t.csv")
    run("compare t.csv --target y --out o --methods lasso --repeats 1 --jobs 1")
    files = {path: path.read_bytes() for path in Path("o").iterdir() if path.suffix in (".csv", ".html", ".npz")}
    for path in ("t.csv", "o/report.html", "o/features.csv"):
        Path(path).unlink()
    assert "beats the mean" in run("report o")
    assert {path: path.read_bytes() for path in files} == files


def test_a_users_file_in_the_folder_is_left_alone(frame, tmp_path, fitted):
    (tmp_path / "features.csv").write_text("mine")
    with pytest.raises(wf.InputError, match="did not write"):
        compare(frame, tmp_path)
    assert not fitted
    assert (tmp_path / "features.csv").read_text() == "mine"


def stored_values(path):
    with closing(sqlite3.connect(path)) as connection:
        archives = [np.load(io.BytesIO(blob)) for (blob,) in connection.execute("SELECT arrays FROM fits")]
    return np.concatenate([array.ravel() for archive in archives for array in archive.values()]).astype(np.float32)


@pytest.mark.parametrize("smooth", [False, True])
def test_the_store_refers_to_the_rows_and_does_not_hold_them(rng, tmp_path, fitted, smooth):
    X = rng.standard_normal((40, 300))
    X = X.cumsum(axis=1).cumsum(axis=1) if smooth else X
    table = pd.DataFrame(X, columns=np.arange(900, 1200).astype(str)).assign(y=X[:, 0] + X[:, 200])
    options = {"methods": "lasso,svm,gp", "set": {"gp.view": ["ranks", "values"]}, "discoveries": False}
    expected = {final: compare(table, None, final=final, **options).model.predict(table) for final in ("svm", "gp")}
    compare(table, tmp_path, final="lasso", **options)
    stored = stored_values(tmp_path / "compare.sqlite")
    for copy in (X, (X - X.mean(axis=0)) / X.std(axis=0) / np.sqrt(300)):
        # What is left is each feature's least and greatest value, and the twelve features that the report draws.
        assert np.isin(copy.astype(np.float32), stored).mean() < 0.11
    fitted.clear()
    for final, predictions in expected.items():
        assert_allclose(compare(table, tmp_path, final=final, **options).model.predict(table), predictions, rtol=1e-9)
    assert not fitted


def test_a_damaged_entry_is_computed_again_or_named(frame, tmp_path, fitted):
    whole = compare(frame, tmp_path)
    with closing(sqlite3.connect(tmp_path / "compare.sqlite")) as connection, connection:
        connection.execute("""UPDATE fits SET value = replace(value, '"chosen"', '"chosem"')""")
        connection.execute("""UPDATE fits SET value = replace(value, '"rmse"', '"rmsf"')""")
    with pytest.raises(wf.InputError, match="damaged"):
        wf.redraw_comparison(tmp_path)
    pd.testing.assert_frame_equal(compare(frame, tmp_path).predictions, whole.predictions)
