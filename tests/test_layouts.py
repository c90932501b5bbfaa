"""Tables whose rows are not simply samples under a header, and the options that say how to read them."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_array_equal
from scipy import sparse

import widefit as wf
from widefit import InputError
from widefit.tables import Reading, Roles, datasets_from_files, datasets_from_python

QUICK = "--methods ridge --repeats 1 --jobs 1 --no-discoveries --out run"
LONG = ("sample", "assay", "level")
SHEET = Path("p.csv")


@pytest.fixture(autouse=True)
def scratch(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def read(text, target="y", roles=None, **reading):
    Path("x.csv").write_text(text)
    return datasets_from_files(Path("x.csv"), Reading(**reading), Roles(target, **(roles or {})))[0]


def said(data):
    return " ".join(data.notes)


def assert_is(data, frame):
    assert list(data.ids) == list(frame.index)
    assert list(data.schema.names) == list(frame.columns.drop("y"))
    assert_array_equal(data.values.dense(), frame.drop(columns="y"))
    assert_array_equal(data.y, frame.y)


@pytest.fixture
def genes(frame):
    """The features alone, with the target in a sheet beside them."""
    frame[["y"]].to_csv(SHEET)
    return frame.drop(columns="y")


@pytest.fixture
def long(frame):
    return frame.reset_index().melt(["sample", "y"], var_name="assay", value_name="level").assign(panel="P1")


@pytest.mark.parametrize("where_the_target_is", ["table", "sheet", "nowhere"])
def test_a_long_table_stops_with_the_option_that_reads_it(long, genes, where_the_target_is):
    table = long if where_the_target_is == "table" else long.drop(columns="y")
    options = {"table": {}, "sheet": {"samples": SHEET}, "nowhere": {"target": None}}[where_the_target_is]
    with pytest.raises(InputError, match=r"is a long table.*--long 'sample,assay,level'"):
        read(table.to_csv(index=False), **options)


def test_a_long_table_is_noticed_without_its_zeros_or_with_numbers_for_names(long):
    with pytest.raises(InputError, match="is a long table"):
        wf.compare(long.sample(frac=0.9, random_state=0), "y")
    spectra = pd.concat([long.assign(assay=long.assay.str[1:].astype(int) + start) for start in (900, 950)])
    with pytest.raises(InputError, match="is a long table"):
        read(spectra.to_csv(index=False))


@pytest.mark.parametrize(
    ("occasion", "width", "own_target"), [("visit", 2, False), ("spot", 6, False), ("env", 2, True)]
)
def test_repeated_measurements_are_not_a_long_table(rng, occasion, width, own_target):
    rows = pd.MultiIndex.from_product([[f"P{i}" for i in range(20)], list("abcdefghijkl")], names=["patient", occasion])
    table = pd.DataFrame(rng.normal(size=(240, width)).round(1), rows).add_prefix("g")
    table["y"] = rng.normal(size=240) if own_target else np.repeat(rng.normal(size=20), 12)
    data = read(table.to_csv())
    assert (len(data.y), len(set(data.groups))) == (240, 20)


def test_long_gives_the_wide_table(long, frame, genes):
    assert_is(read(long.to_csv(index=False), long=LONG), frame)
    assert_is(read(long.drop(columns="y").to_csv(index=False), long=LONG, samples=SHEET), frame)
    assert_is(datasets_from_python(long, "y", long=LONG)[0], frame)
    assert_is(datasets_from_python(long.drop(columns="y"), frame.y[::-1], long=LONG)[0], frame)
    with pytest.raises(InputError, match="must name a column, or have every sample in its index"):
        datasets_from_python(long, frame.y.to_numpy(), long=LONG)


def test_long_takes_a_target_that_is_written_once(long, frame):
    assert_is(read(long.assign(y=long.y.where(long.assay == "g3")).to_csv(index=False), long=LONG), frame)


def test_long_keeps_ids_as_text_and_absent_pairs_missing(long):
    long["sample"] = long["sample"].str.replace("S", "00")
    data = read(long.drop(index=31).to_csv(index=False), long=LONG)
    assert data.ids[1] == "001"
    assert np.argwhere(np.isnan(data.values.dense())).tolist() == [[1, 1]]


def test_long_refuses_a_pair_that_repeats_until_it_is_told_apart(long, frame):
    text = pd.concat([long, long.assign(panel="P2", level=0.0)]).to_csv(index=False)
    with pytest.raises(InputError, match="line 362, column 'assay', holds 'g0', a second time for 'S0'"):
        read(text, long=LONG)
    assert_is(read(text, long=LONG, where="panel=P1"), frame)
    assert list(read(text, long=("sample", "panel+assay", "level")).schema.names[11:13]) == ["P1_g11", "P2_g0"]
    with pytest.raises(InputError, match="'y' differs between the rows of one 'sample'"):
        read(long.assign(y=long.index).to_csv(index=False), long=LONG)


def test_every_command_reads_a_long_table(run, long, frame):
    long.to_csv("long.csv", index=False)
    frame.to_csv("wide.csv")
    option = "--long sample,assay,level"
    assert "Read 30 test rows" in run(f"compare long.csv --target y --test long.csv {option} {QUICK}")
    run(f"predict run/model.npz long.csv {option} --out a.csv")
    run("predict run/model.npz wide.csv --out b.csv")
    assert Path("a.csv").read_text() == Path("b.csv").read_text()
    assert "add --long" in run("predict run/model.npz long.csv --out c.csv", 2)
    assert "12 varying numeric features" in run(f"plan long.csv {option} --effects 13 --out plan", 2)


@pytest.mark.parametrize("title", ["#Intensity" + "," * 13, "#Intensity", "Intensity" + "," * 13])
def test_stacked_blocks_stop_at_the_second_title(frame, title):
    table = frame.set_axis(pd.Index(["plate 1"] * 30, name="plate"))
    with pytest.raises(InputError, match="several tables: line 34 is a title"):
        read(f"#Concentration\n{table.to_csv()}\n{title}\n{(1000 * table).to_csv(header=False)}")


def test_a_second_header_stops_and_a_comment_among_samples_does_not(frame):
    with pytest.raises(InputError, match="line 17 repeats the header"):
        read(frame[:15].to_csv() + frame[15:].to_csv())
    assert_is(read(f"# batch 1\n{frame[:15].to_csv()}# batch 2\n{frame[15:].to_csv(header=False)}"), frame)


def test_a_turned_table_stops_with_the_option_that_reads_it(genes):
    with pytest.raises(InputError, match=r"lies on its side.*add --transpose"):
        read(genes.T.to_csv(), samples=SHEET)
    with pytest.raises(InputError, match=r"lies on its side.*leave off --transpose"):
        read(genes.to_csv(), samples=SHEET, transpose=True)


@pytest.mark.parametrize("by_position", [False, True])
def test_a_sheet_on_its_side_is_turned_if_its_rows_have_names(frame, genes, by_position):
    frame[["y"]].assign(age=50).T.to_csv(SHEET)
    assert_is(read(genes.to_csv(), samples=SHEET, by_position=by_position), frame)
    frame[["y"]].T.to_csv(SHEET, index=False)
    with pytest.raises(InputError, match=r"p\.csv lies on its side.*rows have no names"):
        read(genes.to_csv(), samples=SHEET, by_position=by_position)


def test_the_classes_may_be_the_first_row(frame, genes):
    labels = np.where(frame.y > 5, "cancer", "healthy")
    data = read(
        ",".join(["label", *labels]) + "\n" + genes.T.rename_axis("sample_id").to_csv(), "label", transpose=True
    )
    assert list(data.ids) == list(frame.index)
    assert_array_equal(data.values.dense(), genes)
    assert_array_equal(data.y, frame.y > 5)


def test_rows_that_start_with_a_star_are_above_the_header(frame, genes):
    wells = ",".join(["*", "*", *["A1", "A2", "A3"] * 10]) + "\n"
    data = read(2 * wells + genes.T.assign(rate=0.97)[["rate", *genes.index]].to_csv(), samples=SHEET, transpose=True)
    assert_is(data, frame)
    assert "Left out 'rate': about the features" in said(data)


def test_rows_about_the_columns_are_skipped_where_there_are_no_ids(frame):
    header, *rows = frame.set_axis(pd.Index(["plate 1"] * 30, name="plate")).to_csv().splitlines()
    data = read("\n".join([header, ",lipids" * 13, ",2" * 13, *rows]))
    assert_array_equal(data.y, frame.y)
    frame.iloc[0, 0] = np.nan
    assert len(read(frame.to_csv(index=False)).y) == 30


def test_lines_that_lost_their_last_tabs_are_padded(frame, genes):
    genes.iloc[-1, :9] = genes.iloc[-2, :4] = genes.iloc[3, 5] = np.nan
    lines = [line.rstrip() for line in genes.T.rename_axis("gene").to_csv(sep="\t").splitlines()]
    data = read("\n".join(lines), samples=SHEET, transpose=True)
    assert_is(data, genes.assign(y=frame.y))
    assert "9 lines of x.csv that end early, from line 2" in said(data)
    with pytest.raises(InputError, match="line 2, has 29 fields where the table has 31"):
        read("\n".join(lines).replace("\t\t", "\t1\t"), samples=SHEET, transpose=True)


def test_a_number_taken_as_a_header_is_named(frame, genes):
    frame.y.to_csv(SHEET, index=False, header=False)
    with pytest.raises(InputError, match=r"first line of p\.csv holds numbers.*taken as the header"):
        read(genes.to_csv(), samples=SHEET, by_position=True)


def test_blank_counts_get_a_warning_and_can_be_zeros(rng, frame):
    counts = (frame * (rng.random(frame.shape) < 0.4)).round().assign(y=frame.y)
    text = counts.replace(0, np.nan).to_csv() + "S30" + "," * 13 + "\n"
    assert "the blanks may be zeros" in said(read(text))
    assert "may be zeros" not in said(read(frame.mask(counts == 0).assign(g0=0).to_csv()))
    assert_is(read(text, fill=0), counts)  # The blank target stays missing.


@pytest.mark.parametrize("code", ["-999", "0"])
def test_missing_codes_work_on_a_sparse_matrix(frame, code):
    X = frame.drop(columns="y").to_numpy().copy()
    X[::7, 0], X[::3, 1] = -999, 0
    options = {"missing": [code], "methods": "ridge", "repeats": 1, "jobs": 1, "discoveries": False}
    values = datasets_from_python(sparse.csr_array(X), frame.y.to_numpy(), missing=[code])[0].values.dense()
    assert_array_equal(sparse.csr_array(values).toarray(), np.where(float(code) == X, np.nan, X))
    compact, dense = (wf.compare(matrix, frame.y.to_numpy(), **options) for matrix in (sparse.csr_array(X), X))
    np.testing.assert_allclose(compact.predictions.predicted, dense.predictions.predicted, rtol=1e-5)


def test_a_spreadsheets_errors_are_missing(frame):
    frame = frame.astype(object)
    frame.iloc[0, 0], frame.iloc[1, 2] = "#VALUE!", "#DIV/0!"
    assert np.argwhere(np.isnan(read(frame.to_csv()).values.dense())).tolist() == [[0, 0], [1, 2]]


def test_a_dash_among_genotype_calls_is_missing(frame):
    table = frame[["y"]].assign(
        a=["BB", "BR", "-"] * 10, fixed=["RR", "RR", "-"] * 10, smoker=["-", "light", "no"] * 10
    )
    assert np.isnan(read(table.to_csv()).values.dense()).sum(axis=0).tolist() == [10, 10, 0]


def test_lists_of_numbers_are_left_out_and_intervals_are_categories(frame):
    table = frame.assign(spacing=[f"({v}, {v}, 3.0)" for v in frame.g0], band=["(0, 10]", "(10, 20]"] * 15)
    data = read(table.to_csv())
    assert "Left out 'spacing': lists of values" in said(data)
    assert data.schema.names[-1] == "band"


@pytest.mark.parametrize("name", ["cases.case_id", "study_subject_id", "bcr_patient_barcode", "Sample Bar Code"])
def test_an_id_with_a_prefix_makes_groups(frame, name):
    table = frame.set_axis(pd.Index(["TCGA"] * 30, name="project.project_id"))
    table.insert(0, name, [f"c{i // 3}" for i in range(30)])
    data = read(table.to_csv())
    assert name not in data.schema.names
    assert list(data.groups) == list(table[name])


@pytest.mark.parametrize(
    ("roles", "kept"),
    [
        ({"drop": ["G1*"], "span": "g8:"}, ["g8", "g9", "g*", "a,b"]),
        ({"drop": ["g*"], "span": "g10:"}, ["g10", "g11", "a,b"]),
        ({"span": "g0:g1,g4:g5,g9"}, ["g0", "g1", "g4", "g5", "g9"]),
        ({"span": ["g1?", "a,b"]}, ["g10", "g11", "a,b"]),
    ],
)
def test_columns_are_chosen_by_patterns_and_ranges(frame, roles, kept):
    frame["g*"], frame["a,b"] = frame.g0 + 1, frame.g1 + 1
    assert list(read(frame.to_csv(), roles=roles).schema.names) == kept


@pytest.mark.parametrize("roles", [{"drop": ["z*"]}, {"span": "z*"}])
def test_a_pattern_that_fits_nothing_is_refused(frame, roles):
    with pytest.raises(InputError, match=r"'z\*'"):
        read(frame.to_csv(), roles=roles)


def test_where_takes_patterns_of_values_and_of_columns(frame):
    assert len(read(frame.to_csv(), where="sample!=s1*").y) == 19
    table = frame.assign(qc_a=["fail"] + ["pass"] * 29, qc_b=["pass"] * 29 + ["fail"])
    assert list(read(table.to_csv(), where="qc_*=pass").ids) == list(frame.index[1:-1])


def test_several_sheets_give_columns_or_samples(frame, genes):
    other = Path("q.csv")
    frame.assign(age=range(30))[["age"]][::-1].to_csv(other)
    data = read(genes.to_csv(), roles={"covariates": ["age"]}, samples=(SHEET, other))
    assert_array_equal(np.c_[data.y, data.covariates], np.c_[frame.y, range(30)])
    frame.y[:18].to_csv(SHEET)
    frame.y[12:].to_csv(other)
    assert_is(read(genes.to_csv(), samples=(SHEET, other)), frame)
    (frame.y[17:] + 1).to_csv(other)
    with pytest.raises(InputError, match=r"p\.csv and q\.csv differ in 'y' for 'S17'"):
        read(genes.to_csv(), samples=(SHEET, other))


def test_a_sheet_of_patients_is_joined_through_one_of_samples(frame, genes):
    patients = [f"P{i // 2}" for i in range(30)]
    frame.assign(patient=patients)[["patient"]].to_csv(SHEET)
    pd.DataFrame({"patient": patients[::2], "y": range(15)})[::-1].to_csv("q.csv", index=False)
    data = read(genes.to_csv(), samples=(SHEET, Path("q.csv")))
    assert_array_equal(data.y, np.arange(30) // 2)
    assert list(data.groups) == patients


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("compare x.csv --target a --target=b --out run", "--target is given 2 times"),
        ("compare x.csv --target a --standardize --no-standardize --out run", "contradict each other"),
        ("predict m.npz x.csv --out a --out b", "--out is given 2 times"),
        ("plan x.csv --rows 50 --rows 60 --out run", "--rows is given 2 times"),
        ("study s.toml --jobs 1 --jobs 2 --out run", "--jobs is given 2 times"),
    ],
)
def test_no_option_is_dropped_when_given_twice(run, line, message):
    assert message in run(line, 2)


def test_predict_reads_what_compare_reads(run, frame, genes):
    """Each sample's column is followed by one of calls, and there is a column of numbers about the features."""
    columns = [column for name in genes.index for column in (genes.T[name], pd.Series("P", genes.columns, name="call"))]
    pd.concat([*columns, genes.mean().rename("average signal")], axis=1).to_csv("x.csv")
    frame.assign(age=range(30))[["age"]].to_csv("q.csv")
    options = "--transpose --samples p.csv --samples q.csv --drop average*,g11"
    assert "30 rows and 11 features" in run(f"compare x.csv --target y --covariates age {options} {QUICK}")
    run(f"predict run/model.npz x.csv {options} --out a.csv")
    predicted, model = pd.read_csv("a.csv"), wf.load_model("run/model.npz")
    assert list(predicted.id) == list(frame.index)
    np.testing.assert_allclose(predicted.predicted, model.predict(genes.assign(age=range(30))), rtol=1e-5)
    assert "needs 1 column named by --drop: 'g0'" in run(f"predict run/model.npz x.csv {options},g0 --out b.csv", 2)
    assert "outside --features: 'g0'" in run(f"predict run/model.npz x.csv {options} --features g1: --out b.csv", 2)
