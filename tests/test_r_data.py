"""R's data files. r_data/make.R wrote them."""

from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_array_equal
from scipy import sparse

from widefit import InputError
from widefit.tables import Reading, Roles, datasets_from_files, read_samples, values_like

FILES = Path(__file__).with_name("r_data")
STUDY = FILES / "study.RData"
IDS, Y = [f"s{i}" for i in range(1, 13)], np.arange(1, 13) + 0.5
COUNTS = np.arange(36).reshape(12, 3) % 5


def read(path, **reading):
    return datasets_from_files(path, Reading(**reading), Roles("y"))[0]


def test_a_data_frame_keeps_each_kind_of_column_and_its_gaps():
    data, gap = read(FILES / "frame.rds"), np.nan
    assert (list(data.ids), list(data.y)) == (IDS, list(Y))
    assert list(data.schema.names) == ["real", "whole", "flag", "grade", "town", "wait", "nir.900", "nir.902"]
    assert list(data.schema.names[data.schema.is_text]) == ["grade", "town"]
    numbers = [[gap, 1, 1, 7, 1, 13], [0.5, gap, 0, 14, 2, 14], [0.75, 3, gap, 21, 3, 15]]
    assert_array_equal(data.values.dense()[:3, ~data.schema.is_text], numbers)
    labels = np.append(data.schema.vocabulary, "")[np.nan_to_num(data.values.dense()[:5, 3:5], nan=-1).astype(int)]
    assert labels.T.tolist() == [["3", "1", "3", "", "1"], ["zürich", "zürich", "bern", "bern", ""]]
    assert {"Left out 'day': dates.", "Left out 'tags': lists or records, not single values."} <= set(data.notes)


def test_a_tibble_has_its_ids_in_a_column_and_may_repeat_a_name():
    data = read(FILES / "tibble.rds")
    assert (list(data.ids), list(data.schema.names)) == (IDS[::-1], ["g", "g (2)", "code"])
    assert_array_equal(data.values.dense()[:2], [[12, 144, np.nan], [11, 121, 1]])


@pytest.mark.parametrize("name", ["counts", "sparse"])
def test_a_matrix_is_joined_to_the_data_frame_that_has_the_target(name):
    data = read(STUDY, sheet=name, transpose=True, samples=STUDY, samples_sheet="pheno")
    assert (list(data.ids), list(data.y), list(data.schema.names)) == (IDS, list(Y), ["a", "b", "c"])
    assert data.values.is_sparse == (name == "sparse")
    assert_array_equal(sparse.csr_array(data.values.dense()).toarray(), COUNTS)
    new = read_samples(STUDY, Reading(sheet="counts", transpose=True), [])
    assert_array_equal(values_like(new, data.schema, np.arange(12), []).values.dense(), COUNTS)


def test_a_list_gives_a_matrix_and_a_vector():
    data = read(STUDY, sheet="x", samples=STUDY, samples_sheet="study$y", by_position=True)
    assert (list(data.y), list(data.schema.names)) == (list(Y), ["V1", "V2", "V3"])
    assert_array_equal(data.values.dense(), COUNTS)


@pytest.mark.parametrize(
    ("sheet", "words"),
    [
        (None, r"several tables: 'counts', 'study\$x', 'sparse', 'pheno', 'set'. Name one with --sheet"),
        ("count", "Did you mean 'counts'"),
        ("set", "S4 object of class 'Assays'.*saveRDS"),
    ],
)
def test_an_object_that_is_in_doubt_or_unreadable_is_named(sheet, words):
    with pytest.raises(InputError, match=words):
        read(STUDY, sheet=sheet)
