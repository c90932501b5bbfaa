"""Two tables are paired by the right key, or refused. In every test the feature `x` equals the true target."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_array_equal

from widefit import InputError
from widefit.tables import Reading, Roles, datasets_from_files, datasets_from_python

N = 24
X = np.arange(N) * 1.5 + 0.25
NAMES = np.array([f"S{i}" for i in range(N)])
COUNT = np.arange(1, N + 1)
MIXED = np.random.default_rng(0).permutation(COUNT)
SHUFFLED = np.random.default_rng(1).permutation(N)


@pytest.fixture
def joined(tmp_path):
    def join(ours, theirs, order=SHUFFLED, row_numbers=None, groups=None, **reading):
        main, sheet = pd.DataFrame({"x": X} | ours), pd.DataFrame({"y": X} | theirs)
        main, sheet = main[[*ours, *({"x"} - set(ours))]], sheet[[*theirs, *({"y"} - set(theirs))]].iloc[order]
        for name, table in (("main.csv", main), ("sheet.csv", sheet)):
            table = table if row_numbers is None else table.set_axis(range(1, len(table) + 1)).rename_axis(row_numbers)
            table.to_csv(tmp_path / name, index=row_numbers is not None)
        reading = Reading(samples=tmp_path / "sheet.csv", **reading)
        return datasets_from_files(tmp_path / "main.csv", reading, Roles("y", groups=groups))[0]

    return join


def paired(data):
    return np.array_equal(data.values.dense()[:, list(data.schema.names).index("x")], data.y)


@pytest.mark.parametrize("row_numbers", [None, "", "X", "No.", "index", "id"])
@pytest.mark.parametrize(
    ("ours", "theirs"),
    [
        ({"sample": NAMES}, {"sample": NAMES}),
        ({"Sample ID": NAMES}, {"site": ["a", "b"] * 12, "order": MIXED, "barcode": np.char.lower(NAMES)}),
        ({"animal": MIXED + 5000}, {"age": MIXED + 20, "tag": MIXED + 5000}),
        ({"plot": np.arange(N) // 3, "year": np.arange(N) % 3}, {"year": np.arange(N) % 3, "plot": np.arange(N) // 3}),
        ({"file": np.char.add(np.char.add("run/", NAMES), ".CEL")}, {"sample": NAMES}),
        ({"sample": NAMES}, {"sample": np.char.add(NAMES, "_liver")}),
    ],
)
def test_the_key_is_found_and_is_never_the_row_numbers(ours, theirs, row_numbers, joined):
    data = joined(ours, theirs, row_numbers=row_numbers)
    assert len(data.y) == N
    assert paired(data)
    assert list(data.schema.names) == ["x"]
    assert data.groups is None


def test_numbered_animals_are_ids(joined):
    assert paired(joined({"animal": COUNT}, {"animal": COUNT, "rank": MIXED}))
    assert paired(joined({"id": COUNT}, {"id": COUNT}, order=np.arange(N)))


def test_a_column_of_one_name_is_not_tried_with_another(joined):
    assert paired(joined({"sample": NAMES}, {"twin": NAMES[::-1], "sample": NAMES}))


def test_two_keys_that_disagree_are_refused_until_one_is_named(joined):
    tables = {"sample": NAMES}, {"donor": NAMES[::-1], "recipient": NAMES}
    with pytest.raises(InputError, match=r"'donor'.*'recipient'.*differently.*--id"):
        joined(*tables)
    assert paired(joined(*tables, id_column="recipient"))


@pytest.mark.parametrize(
    ("ours", "theirs", "options", "words"),
    [
        ({}, {}, {"row_numbers": ""}, "--by-position"),
        ({"sex": ["F", "M"] * 12}, {"sex": ["F", "M"] * 12}, {}, "no column of sample IDs"),
        ({"": MIXED, "sample": NAMES}, {"": MIXED, "sample": np.char.add("P", NAMES)}, {}, "do not match"),
        ({"id": COUNT}, {"y": MIXED}, {}, "no column of sample IDs"),
        ({"id": COUNT}, {"name": NAMES, "age": MIXED + 3}, {}, "do not match"),
        ({"sample": NAMES}, {"sample": np.char.add("P", NAMES)}, {"row_numbers": "id"}, "do not match"),
        ({"sample": np.char.zfill(COUNT.astype(str), 4)}, {"sample": COUNT}, {}, "'0001' nearly matches '1'"),
        ({"sample": NAMES[np.arange(N) // 2]}, {"sample": NAMES[np.arange(N) // 2]}, {}, "both have duplicate IDs"),
        (
            {"sample": [f"{s}_{kind}" for s in NAMES[:12] for kind in ("signal", "p")]},
            {"id": NAMES},
            {},
            "several forms",
        ),
        ({}, {}, {"by_position": True, "order": np.arange(20)}, "as many rows"),
    ],
)
def test_a_join_that_could_be_wrong_is_refused(ours, theirs, options, words, joined):
    with pytest.raises(InputError, match=words):
        joined(ours, theirs, **options)


def test_many_rows_to_one_make_groups_on_either_side(joined):
    owner = np.arange(N) // 2
    vials = [f"{NAMES[k]}-0{i % 2 + 1}A" for i, k in enumerate(owner)]
    scans = joined({"sample": vials, "x": X[owner]}, {"patient": NAMES})
    years = joined({"line": NAMES}, {"line": NAMES[owner], "year": [2020, 2021] * 12, "y": X[owner]})
    for data in (scans, years):
        assert paired(data)
        assert_array_equal(data.groups, NAMES[owner])
    assert list(scans.ids) == vials


def test_the_users_groups_never_split_a_joins(joined):
    owner = np.arange(N) // 2
    day = (np.arange(N) + 1) // 2 * (np.arange(N) < 4) + 10 * owner * (np.arange(N) >= 4)
    data = joined({"sample": NAMES[owner], "day": day, "x": X[owner]}, {"sample": NAMES}, groups="day")
    assert list(pd.factorize(data.groups)[0]) == [0] * 4 + list(owner[4:] - 1)


def test_where_filters_by_columns_of_either_table(joined):
    tables = {"sample": NAMES, "dose": np.arange(N) % 4 * 0.5}, {"sample": NAMES, "site": ["A", "B", "C"] * 8}
    for where, kept in [
        (["site=a", "site=B"], np.arange(N) % 3 < 2),
        (["site!=C", "dose!=0.50"], (np.arange(N) % 3 < 2) & (np.arange(N) % 4 != 1)),
        ({"dose": [0, 1.0]}, np.arange(N) % 2 == 0),
    ]:
        assert_array_equal(joined(*tables, where=where).y, X[kept])
    for where, words in [("site=D", "never 'D'"), ("dose>1", "COLUMN=VALUE"), ("sight=A", "Did you mean 'site'")]:
        with pytest.raises(InputError, match=words):
            joined(*tables, where=where)


def test_pandas_labels_are_aligned_only_when_that_is_plain():
    frame = pd.DataFrame({"x": X, "z": MIXED})
    y = frame.x.rename("y")
    for table, target in [(frame.sort_values("z"), y), (frame, y.iloc[SHUFFLED])]:
        with pytest.raises(InputError, match=r"\.loc\[X.index\].*\.to_numpy\(\)"):
            datasets_from_python(table, target)
        assert paired(datasets_from_python(table, target.loc[table.index])[0])
    assert paired(datasets_from_python(frame.iloc[SHUFFLED], X[SHUFFLED])[0])
    assert paired(datasets_from_python(frame.set_axis(NAMES), y.set_axis(NAMES).iloc[SHUFFLED])[0])
    assert paired(datasets_from_python(frame.set_axis(NAMES), y)[0])
