"""Small invented files in the shapes that users have, each of which was once misread or refused."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_array_equal

from widefit import InputError
from widefit.tables import Reading, Roles, datasets_from_files, read_samples, values_like

CASES = Path(__file__).parent / "cases"


def read(case, file, target, samples=None, roles=None, **reading):
    reading = Reading(samples=samples and CASES / case / samples, **reading)
    return datasets_from_files(CASES / case / file, reading, Roles(target, **(roles or {})))[0]


def written(case, file, **options):
    return pd.read_csv(CASES / case / file, **options)


T = {"transpose": True}


@pytest.mark.parametrize(
    ("case", "file", "target", "options", "shape"),
    [
        ("r_row_numbers_join", "x.csv", "y", {"samples": "p.csv"}, (48, 12)),
        ("r_row_numbers_join", "x.csv", "y", {"samples": "p.csv", "id_column": "sample"}, (48, 12)),
        ("plink_join_by_fid", "g.raw", "ldl", {"samples": "p.txt"}, (48, 12)),
        ("plink_pheno_minus_9", "g.raw", "ldl", {"samples": "p.txt"}, (42, 12)),
        ("plink_traw", "g.traw", "y", {"samples": "p.txt", **T}, (48, 12)),
        ("plink_traw", "g.traw", "y", {"samples": "p2.txt"}, (48, 12)),
        ("gct_minus_666", "m.gct", "dose", {}, (20, 12)),
        ("gct_no_description", "m.gct", "y", {"samples": "p.csv"}, (24, 12)),
        ("geo_two_channels", "m.txt", "age", {}, (24, 12)),
        ("geo_packed", "m.txt", "age", {}, (24, 12)),
        ("cbio_not_available", "m.txt", "AGE", {"samples": "c.txt", **T}, (21, 12)),
        ("cbio_header_lines", "c.txt", "AGE", {}, (24, 12)),
        ("cbio_patient_vs_sample", "m.txt", "AGE", {"samples": "c.txt", **T}, (24, 12)),
        ("two_sheets_one_workbook", "b.xlsx", "y", {"samples": "b.xlsx", **T}, (24, 12)),
        ("two_sheets_one_workbook", "b.xlsx", "y", {"samples": "b.xlsx", "samples_sheet": "samples", **T}, (24, 12)),
        ("no_id_two_files", "x.csv", "y", {"samples": "y.csv", "by_position": True}, (24, 12)),
        ("repeated_row_names", "d.csv", "y", {}, (24, 12)),
        ("latin1", "d.csv", "y", {"encoding": "latin-1"}, (24, 12)),
        ("utf16", "d.txt", "y", {"encoding": "utf-16"}, (24, 12)),
    ],
)
def test_each_sample_gets_its_own_target(case, file, target, options, shape):
    """In all these files the first feature drives the target."""
    data = read(case, file, target, **options)
    assert data.values.shape == shape
    assert np.corrcoef(data.values.dense()[:, 0], data.y)[0, 1] > 0.75


@pytest.mark.parametrize(
    ("case", "file", "width", "first"),
    [
        ("htseq_summary_rows", "c.tsv", 12, [201, 218]),
        ("featurecounts", "c.txt", 12, [201, 218]),
        ("featurecounts", "paths.txt", 12, [201, 218]),
        ("maxquant", "pg.txt", 11, [218_000]),
    ],
)
def test_summaries_annotation_and_decoys_are_neither_features_nor_samples(case, file, width, first):
    data = read(case, file, "y", "p.csv", **T)
    assert data.values.shape == (24, width)
    assert list(data.values.dense()[0, : len(first)]) == first
    assert_array_equal(data.y, written(case, "p.csv").y)
    assert len(read_samples(CASES / case / file, Reading(**T), ["y"]).ids) == 24


def test_none_is_a_category():
    data = read("category_none", "d.csv", "y", roles={"covariates": ["treatment"]})
    expected = written("category_none", "d.csv", keep_default_na=False).treatment.str.lower()
    assert_array_equal(data.schema.vocabulary[data.covariates[:, 0].astype(int)], expected)


def test_a_hapmap_no_call_is_missing():
    data = read("hapmap_nn", "g.hmp.txt", "height", "p.txt", **T)
    calls = written("hapmap_nn", "g.hmp.txt", sep="\t").iloc[:, 11:].T
    assert (calls == "NN").any(axis=None)
    assert_array_equal(data.values.dense(), calls.map(lambda call: np.nan if call == "NN" else call.count("C")))
    assert list(data.about_features.loc["m1_C", ["chromosome", "position"]]) == ["1", 107]


@pytest.mark.parametrize("case", ["lod_few", "lod_most"])
def test_censored_cells_are_refused_until_declared(case):
    with pytest.raises(InputError, match=r"holds '<LOD'.*--missing '<LOD'"):
        read(case, "d.csv", "y")
    expected = written(case, "d.csv", na_values="<LOD").iloc[:, 2:]
    assert_array_equal(read(case, "d.csv", "y", missing=("<LOD",)).values.dense(), expected)
    assert_array_equal(read(case, "d.csv", "y", missing=("<LOD=0.01",)).values.dense(), expected.fillna(0.01))


@pytest.mark.parametrize(("groups", "id_column"), [(None, None), ("sample", None), ("sample", "sample")])
def test_replicate_scans_are_groups(groups, id_column):
    data = read("replicate_scans_join", "scans.csv", "y", "ref.csv", {"groups": groups}, id_column=id_column)
    samples = written("replicate_scans_join", "scans.csv")["sample"]
    assert_array_equal(data.groups, samples)
    assert_array_equal(data.y, written("replicate_scans_join", "ref.csv", index_col=0).y[samples])
    assert len(set(data.ids)) == 36


def test_what_geo_says_of_samples_can_be_named():
    data = read("geo_units", "m.txt", "age")
    assert list(data.y[:3]) == [69, 64, 36]
    assert "in 'years'" in " ".join(data.notes)
    assert list(read("geo_two_channels", "m.txt", "age_ch2").y[:2]) == [69, 64]
    assert read("geo_no_keys", "m.txt", "source_name_ch1").family.labels == ("control", "knock-down")
    assert read("geo_no_keys", "m.txt", "characteristics_ch1").family.labels == ("plain cells", "treated cells")


def test_rows_under_the_header_are_skipped():
    data = read("rows_under_header", "d.txt", "g0")
    assert (len(data.y), data.y[0]) == (24, 0.13)


def test_a_flipped_allele_is_flipped_back():
    data, notes = read("plink_flipped_allele", "g.raw", "PHENOTYPE"), []
    new = read_samples(CASES / "plink_flipped_allele" / "new.raw", Reading(), ["PHENOTYPE"])
    assert_array_equal(values_like(new, data.schema, np.arange(3), notes).values.dense(), data.values.dense()[:3])
    assert "Flipped 1 variant" in notes[0]


@pytest.mark.parametrize(
    ("case", "file", "target", "samples", "words"),
    [
        ("latin1", "d.csv", "y", None, "--encoding"),
        ("utf16", "d.txt", "y", None, "--encoding"),
        ("no_id_two_files", "x.csv", "y", "y.csv", "--by-position"),
        ("geo_no_table", "m.txt", "age", None, "supplementary file"),
        ("geo_soft", "d.soft", "age", None, "SOFT file.*series matrix"),
        ("mwtab", "s.txt", "y", None, "mwTab"),
        ("plink_pheno_no_header", "g.raw", "PHENOTYPE", "p.txt", "p.txt has no header"),
    ],
)
def test_the_message_names_the_cause(case, file, target, samples, words):
    with pytest.raises(InputError, match=words):
        read(case, file, target, samples)
