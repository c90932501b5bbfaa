"""Files as users have them give the clean file's data, or a message that names the cause."""

import gzip
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_array_equal

from widefit import InputError
from widefit.tables import Reading, Roles, read_samples, select
from widefit.tables.encoding import Encoder


@pytest.fixture(autouse=True)
def scratch(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def read(name, content=None, *, target="y", second=None, transpose=False, id_column=None, **roles):
    if content is not None:
        Path(name).write_bytes(content if isinstance(content, bytes) else content.encode())
    roles = Roles(target, **roles)
    return select(
        read_samples(Path(name), Reading(transpose, id_column, None, second and Path(second)), roles.named), roles
    )


def assert_same(data, frame):
    assert_array_equal(data.values.dense(), frame.drop(columns="y"))
    assert_array_equal(data.y, frame.y)
    assert (list(data.ids), list(data.schema.names)) == (list(frame.index), list(frame.columns.drop("y")))


def gct(frame):
    return f"#1.2\n{frame.shape[1]}\t{len(frame)}\n" + frame.T.assign(Description="na")[
        ["Description", *frame.index]
    ].to_csv(sep="\t", index_label="Name")


def geo(frame):
    characteristics = "\t".join(f'"y: {value}"' for value in frame.y)
    table = frame.drop(columns="y").T.to_csv(sep="\t", index_label="ID_REF", quoting=2, na_rep="null")
    about = f'!Series_title\t"A, b; c"\n\n!Sample_characteristics_ch1\t{characteristics}\n'
    return f"{about}!series_matrix_table_begin\n{table}!series_matrix_table_end\n"


FORMS = {
    "clean.csv": lambda f: f.to_csv(),
    "tabs.tsv": lambda f: f.to_csv(sep="\t"),
    "zipped.tsv.gz": lambda f: gzip.compress(f.to_csv(sep="\t").encode()),
    "aligned.txt": lambda f: f.reset_index().to_string(index=False, na_rep="NA"),
    "write.table.txt": lambda f: f.to_csv(sep=" ", index_label=False, quoting=2, na_rep="NA"),
    "unnamed.csv": lambda f: f.rename_axis(None).to_csv(),
    "excel.csv": lambda f: "\ufeffsep=;\r\n" + f.to_csv(sep=";", decimal=",", lineterminator="\r\n"),
    "quoted commas.csv": lambda f: f.to_csv(decimal=","),
    "title.csv": lambda f: (
        "Yields, second batch\n\n" + f.to_csv(na_rep="NA").replace("\nS7", "\n\n,,\nS7") + "\nSource: the lab\n"
    ),
    "padded title.csv": lambda f: "Yields" + "," * 13 + "\n" + f.to_csv(na_rep="#N/A"),
    "comments.csv": lambda f: "# made by a script, version 2\n" + f.to_csv(),
    "trailing.csv": lambda f: f.to_csv().replace("\n", ",\n"),
    "spaces.csv": lambda f: f.to_csv().replace(",", " , "),
    "matrix.gct": gct,
    "GSE1_series_matrix.txt": geo,
}


@pytest.mark.parametrize("name", FORMS)
def test_text_forms(name, frame):
    frame.iloc[3, 2] = np.nan
    assert_same(read(name, FORMS[name](frame)), frame)


def test_spreadsheets_parquet_and_features_in_rows(frame):
    frame.to_excel("t.xlsx", startrow=2, startcol=1)
    frame.to_parquet("t.parquet")
    frame.T.to_parquet("rows.parquet")
    frame.T.assign(symbol="ABC").to_csv("rows.csv")
    for name in ("t.xlsx", "t.parquet", "rows.parquet", "rows.csv"):
        assert_same(read(name, transpose=name.startswith("rows")), frame)


def test_plink(frame):
    lead = pd.DataFrame({"FID": "F", "IID": frame.index, "PAT": 0, "MAT": 0, "SEX": 1, "PHENOTYPE": [-9, *frame.y[1:]]})
    data = read(
        "t.raw",
        lead.assign(rs1_A=np.arange(30) % 3, rs2_G=np.arange(30) % 2).to_csv(sep=" ", index=False),
        target="PHENOTYPE",
    )
    assert (list(data.schema.names), list(data.ids)) == (["rs1_A", "rs2_G"], list(frame.index[1:]))
    assert "Set aside 1 row with no target" in " ".join(data.notes)


def test_a_second_file_is_joined_by_id_and_only_named_columns_are_used(frame):
    frame.index = [f"0{1000 + i}" for i in range(30)]
    sheet = pd.DataFrame({"leak": frame.y, "y": frame.y, "batch": np.arange(30) // 3}).iloc[:0:-1]
    pd.concat([sheet, sheet[:1].rename(lambda _: "extra")]).to_csv("sheet.csv")
    data = read(
        "genes.tsv", frame.drop(columns="y").T.to_csv(sep="\t"), transpose=True, second="sheet.csv", groups="batch"
    )
    assert_same(data, frame[1:])
    assert "only in genes.tsv: '01000'" in " ".join(data.notes)
    assert "only in sheet.csv: 'extra'" in " ".join(data.notes)


def test_row_numbers_and_ids_are_never_features(frame):
    for table in (
        frame.reset_index(drop=True),
        frame.set_axis(range(1, 31)).rename_axis("n"),
        frame.set_axis(np.arange(30) * 7).rename_axis("Sample ID"),
    ):
        assert list(read("t.csv", table.to_csv()).schema.names) == list(frame.columns[:-1])


def test_choosing_columns(frame):
    data = read("t.csv", frame.to_csv(), target="Y", span="g2:g6", drop=["g3"], covariates=["g4", "g11"])
    assert list(data.schema.names) == ["g2", "g5", "g6", "g4", "g11"]
    assert data.schema.is_covariate.sum() == 2


def test_text_is_encoded_and_gaps_are_filled_from_the_training_rows_only(frame):
    table = frame[["g0", "y"]].assign(
        sex=["Male", "female", "male"] * 10,
        allele=["AA", "Aa", "aa"] * 10,
        note=[f"n{i}x" for i in range(30)],
        day="2020-01-02",
    )
    table.iloc[29, 0] = np.nan
    data = read("t.csv", table.to_csv())
    assert list(data.schema.names) == ["g0", "sex", "allele"]
    X = Encoder.fit(data.values.subset(slice(9)), data.schema).transform(data.values, data.schema).dense()
    assert_array_equal(X[:3, 1:], [[0, 1, 0, 0], [1, 0, 1, 0], [0, 0, 0, 1]])
    assert X[29, 0] == pytest.approx(frame.g0[:9].mean())


def with_cell(frame, value):
    table = frame.astype(object)
    table.loc["S4", "g3"] = value
    return table.to_csv()


@pytest.mark.parametrize(
    ("change", "options", "words"),
    [
        (lambda f: with_cell(f, "low"), {}, r"line 6 \(sample 'S4'\), column 'g3', holds 'low'"),
        (lambda f: with_cell(f, "inf"), {}, "holds 'inf'"),
        (lambda f: with_cell(f, "1e999"), {}, "holds 'inf'"),
        (lambda f: f.assign(g3="$" + f.g3.astype(str)).to_csv(), {}, "column 'g3', holds"),
        (
            lambda f: f.to_csv(sep=";", decimal=",").replace(str(f.g3.iloc[4]).replace(".", ","), "1.234"),
            {},
            "decimal mark or thousands",
        ),
        (lambda f: f.assign(y=["876", "1.234"] * 15).round().to_csv(sep=";", float_format="%d"), {}, "or thousands"),
        (lambda f: f.assign(g3=["Undetermined"] * 27 + [31, 33, 35]).to_csv(), {}, "holds 'Undetermined'"),
        (lambda f: f.to_csv(), {"target": "yy"}, "Did you mean 'y'"),
        (lambda f: f.T.to_csv(), {}, "--transpose"),
        (lambda f: f.assign(y=1).to_csv(), {}, "nothing to predict"),
        (lambda f: f.rename(columns={"y": "X1005_at"}).to_csv(), {"target": "1005_at"}, "nearly matches 'X1005_at'"),
        (lambda f: f.rename(columns={"g1": "y"}).to_csv(), {}, "more than one column named 'y'"),
        (lambda f: f.rename({"S2": "S1"}).to_csv(), {}, "duplicate IDs.*'S1'"),
        (lambda f: f.rename({"S2": "S1"}).T.to_csv(), {"transpose": True}, "duplicate IDs.*'S1'"),
        (lambda f: f.rename({"S29": "Total"}).to_csv(), {}, "summary"),
        (lambda f: f.to_csv()[:-20], {}, "line 31, has 12 fields"),
        (lambda f: f[:5].to_csv(), {}, "at least 10"),
        (lambda f: f.to_csv().encode("utf-16"), {}, "not UTF-8"),
        (lambda f: gct(f).replace("13\t30", "14\t30"), {}, "declares 14 features"),
        (lambda f: f.assign(b=["a", None] * 15).to_csv(), {"groups": "b"}, "label for every sample"),
        (lambda f: "", {}, "no rows"),
    ],
)
def test_problems_are_named(change, options, words, frame):
    with pytest.raises(InputError, match=words):
        read("t.csv", change(frame), **options)


def test_ids_that_r_rewrote_are_pointed_out(frame):
    frame.rename(lambda name: f"TCGA-{name}")[["y"]].to_csv("sheet.csv")
    with pytest.raises(InputError, match=r"'TCGA.S0' nearly matches 'TCGA-S0'"):
        read("t.csv", frame.rename(lambda name: f"TCGA.{name}").drop(columns="y").to_csv(), second="sheet.csv")


def test_a_table_too_large_for_memory_is_refused(frame, monkeypatch):
    monkeypatch.setattr("psutil.virtual_memory", lambda: type("Memory", (), {"available": 1000}))
    with pytest.raises(InputError, match="GB of memory"):
        read("t.csv", frame.to_csv())


SMALL = pd.DataFrame(np.random.default_rng(0).normal(size=(12, 3)).round(2), list("ABCDEFGHIJKL"), ["a", "b", "y"])
JUNK = st.sampled_from(
    [b"", b",", b"\t", b";", b" ", b'"', b"\n", b"\r", b"\x00", b"#", b"!", b"NA", b"e", b"-", b"\xff", b"y", b"1,5"]
)


@settings(max_examples=150)
@given(
    st.sampled_from(list(FORMS)),
    st.lists(st.tuples(st.floats(0, 1), st.sampled_from([0, 1, 5, 60, 999]), JUNK), min_size=1, max_size=4),
    st.booleans(),
)
def test_a_mangled_file_is_read_or_refused_but_never_crashes(name, edits, transpose):
    content = FORMS[name](SMALL)
    content = content if isinstance(content, bytes) else content.encode()
    for place, length, junk in edits:
        at = int(place * len(content))
        content = content[:at] + junk + content[at + length :]
    try:
        data = read(name, content, transpose=transpose)
    except InputError:
        return
    assert data.values.shape == (len(data.y), data.schema.width)
    assert np.isfinite(data.y).all()


def test_numbers_are_rounded_as_python_rounds_them(rng):
    values = (rng.normal(size=6000) * 10.0 ** rng.integers(-25, 25, 6000)).tolist()
    cells = [form % value for form in ("%r", "%.15g", "%.18g", "%+.3E", "%.25f") for value in values]
    cells += [f"{2**52 + k}.5" for k in range(50)] + [f"{2**53 + k}" for k in range(46)] + [".5", "5.", "-0", "1e-400"]
    rows = np.reshape(cells, (-1, 100))
    text = ",".join(["y", *(f"g{j}" for j in range(100))]) + "".join(
        f"\n{i}.5," + ",".join(row) for i, row in enumerate(rows)
    )
    assert_array_equal(read("t.csv", text).values.dense().ravel(), list(map(float, cells)))


@pytest.mark.parametrize(
    "name", ["clean.csv", "zipped.tsv.gz", "excel.csv", "title.csv", "write.table.txt", "matrix.gct"]
)
def test_the_size_of_a_block_changes_nothing(name, frame, monkeypatch):
    monkeypatch.setattr("widefit.tables.formats.text.tokenize._BLOCK_CHARACTERS", 700)
    monkeypatch.setattr("widefit.tables.formats.text.tokenize._CHARACTERS_SAMPLED", 700)
    assert_same(read(name, FORMS[name](frame)), frame)


def test_quoted_cells_may_hold_anything_and_lines_are_still_counted(frame, monkeypatch):
    monkeypatch.setattr("widefit.tables.formats.text.tokenize._BLOCK_CHARACTERS", 1500)
    table = frame.assign(note=['a, "b"\nc', '5" disc', "+"] * 10)
    assert list(read("t.csv", table.to_csv()).schema.vocabulary) == ['a, "b" c', '5" disc', "+"]
    with pytest.raises(InputError, match=r"line 41 \(sample 'S29'\)"):
        read("t.csv", table.assign(g0=[*frame.g0[:-1], "x"]).to_csv())


@pytest.mark.parametrize("levels", [["+", "-", "+"], ["None", "Low", "High"], ["-", "+", "++"]])
def test_none_and_a_dash_are_missing_only_among_numbers(levels, frame):
    data = read("t.csv", frame[["y"]].assign(marker=levels * 10, dose=["None", "-", "1.5"] * 10).to_csv())
    assert list(data.schema.vocabulary[data.values.dense()[:3, 0].astype(int)]) == [level.lower() for level in levels]
    assert_array_equal(data.values.dense()[:3, 1], [np.nan, np.nan, 1.5])


def test_declared_codes_and_categories(frame):
    frame[["y"]].assign(age=[-999, 30, 40.5] * 10, batch=[7, "n.d.", 10] * 10).to_csv("t.csv")
    roles = Roles("y", categories=["batch"])
    data = select(read_samples(Path("t.csv"), Reading(missing=("-999.0", "N.D.")), roles.named), roles)
    assert_array_equal(data.values.dense()[:3, :2], [[np.nan, 0], [30, np.nan], [40.5, 1]])
    assert list(data.schema.vocabulary[:2]) == ["7", "10"]
    assert_array_equal(
        read("t.csv", frame.assign(g0=frame.g0.astype(str) + " mg/L").to_csv()).values.dense()[:, 0], frame.g0
    )


def test_names_totals_and_dates_are_found_wherever_they_are(frame):
    assert_same(read("t.csv", frame.assign(sample=frame.index).to_csv(index=False)), frame)
    genes = frame.T
    for table in (genes.reset_index().iloc[:, ::-1], genes.reset_index().reset_index(names="")):
        data = read("t.csv", table.rename(columns={"index": "gene"}).to_csv(index=False), transpose=True)
        assert_same(data, frame.loc[data.ids])
        assert len(data.y) == 30
    assert_same(read("t.csv", pd.concat([genes, genes.sum().to_frame("Total").T]).to_csv(), transpose=True), frame)
    assert_same(read("t.csv", frame.assign(visit_date=44_000 + np.arange(30)).to_csv()), frame)


def test_repeated_patients_are_groups(frame):
    patients = np.repeat([f"P{k}" for k in range(10)], 3)
    assert_array_equal(read("t.csv", frame.set_axis(patients).rename_axis("Patient ID").to_csv()).groups, patients)
    assert "add --groups patient_id" in " ".join(read("t.csv", frame.assign(patient_id=patients).to_csv()).notes)
