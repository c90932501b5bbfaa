"""Targets whose meaning lies in their wording, their types or their gaps."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import widefit as wf
from widefit import InputError
from widefit.tables import datasets_from_python


@pytest.fixture
def cohort(frame):
    return frame.drop(columns="y").assign(days=(100 * np.exp(-frame.y / 5)).round(1), dead=[1, 1, 0] * 10)


@pytest.mark.parametrize(
    ("control", "case"),
    [
        ("cancer-free", "cancer"),
        ("CTR", "CRC"),
        ("Ctl", "AD"),
        ("HC", "CD"),
        ("non-responder", "responder"),
        ("normal", "abnormal"),
        ("healthy", "unhealthy"),
        ("inactive", "active"),
        ("ER-", "ER+"),
        ("lesion absent", "lesion"),
        ("stage low", "stage high"),
        ("without polyps", "polyps"),
        ("metastasis_no", "metastasis_yes"),
    ],
)
def test_the_case_is_the_usual_one(frame, control, case):
    assert datasets_from_python(frame, [case, control] * 15)[0].family.labels == (control, case)


@pytest.mark.parametrize("name", ["survived", "overall_survival", "event_free"])
def test_an_event_named_for_its_absence_needs_its_value(cohort, name):
    table = cohort.assign(dead=1 - cohort.dead).rename(columns={"dead": name})
    with pytest.raises(InputError, match=f"--event {name}=VALUE"):
        datasets_from_python(table, "days", event=name)
    assert_array_equal(datasets_from_python(table, "days", event=f"{name}=0")[0].y[:, 1], cohort.dead)


def test_a_status_of_survival_is_the_event(cohort):
    table = cohort.rename(columns={"dead": "survival_status"})
    assert_array_equal(datasets_from_python(table, "days", event="survival_status")[0].y[:, 1], cohort.dead)


@pytest.mark.parametrize("order", [["censored", "days"], ["days", "censored"]])
def test_a_column_named_censored_is_refused_in_either_order(cohort, order):
    with pytest.raises(InputError, match="not plain which of them is the event"):
        datasets_from_python(cohort.iloc[:, :12], cohort.rename(columns={"dead": "censored"})[order])


def test_times_for_the_events_alone_are_refused(cohort):
    split = cohort.assign(days=cohort.days.where(cohort.dead == 1), last_seen=cohort.days.where(cohort.dead == 0))
    with pytest.raises(InputError, match=r"no time for 10 of the 10 censored rows.*seem to be in 'last_seen'"):
        datasets_from_python(split, "days", event="dead")
    cohort.iloc[:6, -2] = np.nan
    assert len(datasets_from_python(cohort, "days", event="dead")[0].y) == 24


def test_dates_are_not_times(cohort):
    dated = cohort.assign(days=pd.date_range("2020-01-01", periods=30))
    for table in (dated, dated.astype({"days": str})):
        with pytest.raises(InputError, match=r"holds dates\. Give the time from a starting date"):
            datasets_from_python(table, "days", event="dead")
    with pytest.raises(InputError, match="holds dates"):
        wf.CoxNetCV().fit(cohort.iloc[:, :12], dated[["days", "dead"]])


def test_durations_are_days(cohort):
    timed, X = cohort.assign(days=pd.to_timedelta(cohort.days, unit="D")), cohort.iloc[:, :12]
    data = datasets_from_python(timed, "days", event="dead")[0]
    assert_allclose(data.y[:, 0], cohort.days)
    assert "Read 'days' as numbers, in 'days'." in data.notes
    ours, plain = (wf.CoxNet(0.05).fit(X, table[["days", "dead"]]) for table in (timed, cohort))
    assert_allclose(ours.predict_survival(X, np.timedelta64(30, "D")), plain.predict_survival(X, 30))


@pytest.mark.parametrize("fit", [wf.compare, wf.CoxNetCV().fit])
def test_delayed_entry_and_weightless_events_are_named(cohort, fit):
    X = cohort.iloc[:, :12]
    with pytest.raises(InputError, match=r"two columns, time and event.*Delayed entry.*not supported"):
        fit(X, cohort.assign(start=0)[["start", "days", "dead"]])
    with pytest.raises(InputError, match="Every event has a sample_weight of zero"):
        fit(X, cohort[["days", "dead"]], sample_weight=1 - cohort.dead)
