"""The final model of a comparison: its file, its bounds and its intervals."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import widefit as wf
from widefit.models.registry import methods_for

QUICK = {name: {f"{name}.n_estimators": 20} for name in ("forest", "bagging")}


def compare(X, y, methods="ridge,lasso", **options):
    return wf.compare(X, y, methods=methods, **{"jobs": 1, "repeats": 1, "discoveries": False, **options})


@pytest.mark.parametrize("method", methods_for("numeric"))
def test_every_method_is_saved_as_arrays_that_predict_as_it_does(method, frame, tmp_path):
    X = frame.drop(columns="y")
    result = compare(X, frame.y + (frame.g2 - 5) ** 2 * 3, [method], final=method, folds=2, set=QUICK.get(method))
    result.model.save(tmp_path / "m.npz")
    assert_allclose(
        wf.load_model(tmp_path / "m.npz").predict(X.iloc[:, ::-1]), result.estimators[method].predict(X.to_numpy())
    )


def test_predict_aligns_flags_and_explains(run, frame):
    frame["site"] = ["north", "south"] * 15
    frame.to_csv("t.csv")
    run("compare t.csv --target y --out out --methods ridge --jobs 1 --repeats 1 --no-discoveries")
    new = frame.drop(columns="y").iloc[:4, ::-1].assign(extra="ignored")
    new.loc["S1", "site"], new.loc["S2", "g0"] = "west", 500
    new.to_csv("new.csv")
    assert "'site = west'" in run("predict out/model.npz new.csv --out p.csv")
    table = pd.read_csv("p.csv")
    assert " ".join(table.columns) == "id predicted lower upper out_of_domain"
    assert table.out_of_domain.tolist() == [False, True, True, False]
    assert table.lower[0] < frame.y.iloc[0] < table.upper[0]
    new.drop(columns=["g3", "g4"]).to_csv("new.csv")
    assert "lacks 2 columns that the model needs: 'g3', 'g4'" in run(
        "predict out/model.npz new.csv --out p.csv", status=2
    )
    assert "would overwrite" in run("predict out/model.npz t.csv --out t.csv", status=2)
    assert "cannot support --level 0.99" in run("predict out/model.npz t.csv --out p.csv --level 0.99", status=2)


def test_intervals_cover_and_ordinary_samples_are_in_the_domain(rng):
    covered, flagged = [], []
    for _ in range(12):
        X = rng.standard_normal((360, 30))
        y = X[:, 0] + rng.standard_t(4, 360)
        table = compare(X[:60], y[:60], "ridge").model.predict_table(X[60:])
        covered.append(np.mean((table.lower <= y[60:]) & (y[60:] <= table.upper)))
        flagged.append(table.out_of_domain.mean())
    assert np.mean(covered) == pytest.approx(0.905, abs=0.03)
    assert np.mean(flagged) < 0.02


def test_a_damaged_model_is_refused(frame, tmp_path, rng):
    path = tmp_path / "m.npz"
    compare(frame, "y", "tree", final="tree").model.save(path)
    sound, arrays = path.read_bytes(), dict(np.load(path))
    for content in (b"", b"text", sound[:-200], sound[:900] + bytes(50) + sound[950:]):
        path.write_bytes(content)
        with pytest.raises(wf.InputError, match="damaged"):
            wf.load_model(path)
    for change in (
        {"model.record.child": arrays["model.record.child"] + 1000},
        {"model.record.feature": arrays["model.record.feature"] + 12},
        {"model.predictor.encoder.fill": np.zeros(2)},
        {"model.output.errors": np.array([print])},
    ):
        np.savez(path, **arrays | change)
        with pytest.raises(wf.InputError, match="damaged"):
            wf.load_model(path)
    np.savez(path, about=np.frombuffer(b'{"format": 4}', np.uint8))
    with pytest.raises(wf.InputError, match="newer widefit"):
        wf.load_model(path)


def test_intervals_widen_where_the_errors_do(rng):
    covered = []
    for _ in range(30):
        X = rng.standard_normal((1060, 10))
        y = np.exp(0.8 * X[:, 0] - 0.4 * X[:, 1] + 0.5 * rng.standard_normal(1060))
        table = compare(X[:60], y[:60], "ridge", final="ridge").model.predict_table(X[60:]).assign(y=y[60:])
        covered.append([rows.eval("lower <= y <= upper").mean() for rows in (table, table.nlargest(100, "predicted"))])
        assert table[["predicted", "lower"]].min().min() >= 0
    overall, highest = np.mean(covered, axis=0)
    assert overall > 0.88
    assert highest > 0.78  # The level is promised over all samples, and not for each tenth of them.


def test_intervals_count_groups_as_the_units(rng):
    covered, groups = [], np.repeat(np.arange(210), 6)
    for _ in range(40):
        X = rng.standard_normal((210, 5))[groups] + 0.3 * rng.standard_normal((1260, 5))
        y = X[:, 0] + rng.standard_normal(210)[groups] + 0.3 * rng.standard_normal(1260)
        table = compare(X[:60], y[:60], "ridge", groups=groups[:60]).model.predict_table(X[60:]).assign(y=y[60:])
        covered.append(table.eval("lower <= y <= upper").mean())
    assert np.mean(covered) > 0.87


def test_a_rare_feature_with_a_tiny_spread_cannot_blow_up_a_prediction(rng):
    X = np.where(rng.random((50, 200)) < 0.06, np.exp(4 * rng.standard_normal((50, 200))), 0)
    X[:, :5] = rng.standard_normal((50, 5))
    y = X[:, :5].sum(axis=1) + rng.standard_normal(50)
    result = compare(X, y, {"ridge": wf.Ridge(10)}, final="ridge")
    assert result.scores.mse[1] < 1.25 * result.scores.mse[0]
    assert np.abs(result.model.predict(X * 1e9)).max() <= 3 * np.abs(y).max()
    assert np.abs(result.estimators["ridge"].predict(X * 1e9)).max() > 1e6


def test_a_prediction_that_rests_on_filled_cells_is_flagged(rng):
    X = rng.standard_normal((60, 100))
    model = compare(X, X[:, 0] + 0.01 * X[:, 1:].sum(axis=1) + 0.1 * rng.standard_normal(60), "elastic_net").model
    new, minor = X[:3].copy(), int(model.needed_features[-1][1:])
    new[0, 0] = new[1, minor] = np.nan
    table = model.predict_table(new)
    assert table.out_of_domain.tolist() == [True, False, False]
    assert "Filled 2 missing cells in 2 samples" in " ".join(table.attrs["notes"])


def test_the_model_remembers_its_id_column_and_asks_only_for_what_it_uses(run, frame):
    table = frame.reset_index(drop=True).assign(animal=np.arange(30) * 7 + 100)
    table.to_csv("t.csv", index=False)
    run("compare t.csv --target y --id animal --out o --jobs 1 --repeats 1 --no-discoveries --methods ridge --panel 2")
    table[["g1", "g0", "animal"]][:4].to_csv("new.csv", index=False)
    run("predict o/model.npz new.csv --out p.csv")
    predicted = pd.read_csv("p.csv")
    assert predicted.id.tolist() == [100, 107, 114, 121]
    assert_allclose(predicted.predicted, frame.y[:4], atol=1)


def test_panel_auto_saves_the_smallest_that_is_as_good(wide):
    result = compare(*wide, "lasso", panel="auto")
    assert result.model.needed_features == result.panel.features[1] == ["x0", "x1"]


def test_a_model_with_a_step_that_mixes_features_needs_them_all(frame):
    assert len(compare(frame, "y", "ridge", panel=2, preprocess="snv").model.needed_features) == 12


def test_the_model_reads_the_layer_that_it_was_fitted_on(run, frame):
    anndata = pytest.importorskip("anndata")
    genes = frame.drop(columns="y")
    cells = anndata.AnnData(-genes, obs=frame[["y"]], layers={"counts": genes.to_numpy()})
    assert_allclose(compare(cells, "y", "ridge", layer="counts").model.predict(cells), frame.y, atol=1)
    cells.write_h5ad("c.h5ad")
    run("compare c.h5ad --target y --layer counts --out o --jobs 1 --repeats 1 --no-discoveries --methods ridge")
    run("predict o/model.npz c.h5ad --out p.csv")
    assert_allclose(pd.read_csv("p.csv").predicted, frame.y, atol=1)
