"""Choosing the target's family, and coding the target as that family holds it."""

import re
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from widefit._core.arrays import Array
from widefit._core.errors import InputError
from widefit._core.wording import counted, listing, suggestion
from widefit.families import FAMILIES, Classes, Counts, Family, Numeric, Survival
from widefit.tables.features import FEW_CATEGORIES, TextKinds, read_labels, sort_text
from widefit.tables.names import canonical
from widefit.tables.outcomes import case_class, event_codes, names_the_survivors
from widefit.tables.raw_table import Column
from widefit.tables.roles import Roles
from widefit.tables.samples import Samples

FEWEST_ROWS = 10
FEWEST_EVENTS = 5  # one for each of the default folds
_RARELY = 0.25  # Times that are lost by accident are lost about as often with the event as without.
_COLUMNS_SEARCHED = 2000
_NUMBER_CURE = "Write a plain number, leave the cell empty, or declare it with --missing."


class TargetColumn(NamedTuple):
    name: str
    rows: Array  # the samples that have a target
    y: Array
    family: Family
    exposure: Array | None = None
    events: dict[str, bool] | None = None  # whether each label of the event column is the event


def _target_column(samples: Samples, roles: Roles) -> Column:
    return samples.require(roles.target or "", "--target")


def _event_column(samples: Samples, event: str) -> tuple[Column, str | None]:
    name, _, value = (event, "", "") if samples.find(event) else event.partition("=")
    return samples.require(name, "--event"), value.strip() or None


def _rows_with_target(samples: Samples, roles: Roles, notes: list[str]) -> Array:
    needed = {"target": _target_column(samples, roles)}
    if roles.event:
        needed["event status"] = _event_column(samples, roles.event)[0]
    if roles.exposure:
        needed["exposure"] = samples.require(roles.exposure, "--exposure")
    if len({column.name for column in needed.values()}) < len(needed):
        raise InputError(f"{roles.target!r} cannot be both the {' and the '.join(needed)}. Name another column.")
    kept = np.ones(len(samples.ids), dtype=bool)
    for role, column in needed.items():
        lacking = kept & ~column.present()
        if lacking.any():
            notes.append(f"Set aside {counted(lacking.sum(), 'row')} with no {role}: {listing(samples.ids[lacking])}.")
        kept &= ~lacking
    return np.flatnonzero(kept)


def _asked_family(roles: Roles) -> tuple[str, str] | None:
    """The family that the options call for, and the option."""
    if roles.family is not None and roles.family not in FAMILIES:
        raise InputError(f"--family has no kind {roles.family!r}. {suggestion(roles.family, FAMILIES)}")
    options = [
        (roles.family, "--family", roles.family),
        ("survival", "--event", roles.event),
        ("counts", "--exposure", roles.exposure),
        ("classes", "--positive", roles.positive),
        ("classes", "--categories", roles.target if roles.target in roles.categories else None),
    ]
    asked = [(str(family), option) for family, option, value in options if value is not None]
    for family, option in asked[1:]:
        if family != asked[0][0]:
            raise InputError(f"{option} is for {family}, and {asked[0][1]} asks for {asked[0][0]}. Leave one out.")
    if roles.family == "survival" and roles.event is None:
        raise InputError("A survival target needs --event, the column that tells events from censored times.")
    return asked[0] if asked else None


def _text_kinds(column: Column) -> TextKinds:
    cells = column.table.cells.take(column.rows, np.array([column.position]))
    return sort_text(cells, read_labels(cells))


def _refuse_dates(column: Column) -> None:
    if column.is_word().any() and _text_kinds(column).dates[0]:
        raise InputError(f"The target {column.name!r} holds dates. Give the time from a starting date as a number.")


def _evident_family(column: Column) -> tuple[str, str]:
    """The family that the values call for, and the reason."""
    if column.position in column.table.categorical:
        return "classes", "it is categorical"
    if not column.is_word().any():
        two = len(pd.unique(column.numbers())) == 2
        return ("classes", "it has two values") if two else ("numeric", "its values are numbers")
    if column.unit() is not None and len(set(column.keys())) > 2:
        return "numeric", "its values are numbers"
    _refuse_dates(column)
    if _text_kinds(column).measurements[0]:
        column.finite(f"{_NUMBER_CURE} If the values are labels, add --family classes.", [])
    return "classes", "its values are labels"


def _typed(labels: list[str]) -> tuple[Any, ...]:
    """Numbers and truth values come back from a model as such, and not as text."""
    if set(labels) <= {"False", "True"}:
        return tuple(label == "True" for label in labels)
    if all(re.fullmatch(r"0|-?[1-9]\d*", label) for label in labels):
        return tuple(map(int, labels))
    if all(re.fullmatch(r"-?(0|[1-9]\d*)(\.\d+)?", label) for label in labels):
        return tuple(map(float, labels))
    return tuple(labels)


def _find_label(wanted: object, keys: list[str], option: str, name: str) -> int:
    key = canonical(str(wanted).strip())
    matches = [k for k, known in enumerate(keys) if key in (known, *known.split(":", 1))]
    if len(matches) != 1 and key not in keys:
        raise InputError(f"{option} names {str(wanted)!r}, which {name!r} does not hold. {suggestion(key, keys)}")
    return keys.index(key) if key in keys else matches[0]


def _case_last(labels: list[Any], positive: object, name: str) -> tuple[list[Any], str]:
    keys = [canonical(str(label)) for label in labels]
    if positive is not None:
        case, reason = _find_label(positive, keys, "--positive", name), "as --positive says"
    elif not isinstance(labels[0], str):
        case, reason = 1, "the higher value; --positive picks the other"
    elif (worded := case_class(keys)) is not None:
        case, reason = worded, "by its wording; --positive picks the other"
    else:
        case, reason = 1, "the later in the alphabet; --positive picks the other"
    return [labels[1 - case], labels[case]], f"The case class is {str(labels[case])!r}, {reason}."


def _classes(column: Column, positive: object, notes: list[str]) -> Classes:
    rows = pd.Series(column.labels()).groupby(column.keys()).agg(["first", "size"])
    single = rows["size"] == 1
    if 2 * single.sum() > rows["size"].sum():
        found = f"The target {column.name!r} differs in most rows ({listing(rows['first'], 3)})"
        raise InputError(f"{found}, so it does not name classes. Check --target and --family.")
    if (~single).sum() < 2:
        found = f"The target {column.name!r} is {rows['first'][~single].iloc[0]!r} in all but"
        raise InputError(f"{found} {counted(single.sum(), 'row')}. Two classes of two rows or more are needed.")
    if single.any():
        reason = "a class of one row cannot be both learned and tested"
        notes.append(f"Set aside {counted(single.sum(), 'row')}, because {reason}: {listing(rows['first'][single])}.")
    labels = sorted(_typed(list(rows["first"][~single])), key=lambda v: (v.casefold(), v) if isinstance(v, str) else v)
    about_case = ""
    if len(labels) == 2:
        labels, about_case = _case_last(labels, positive, column.name)
    elif positive is not None:
        raise InputError(f"--positive needs two classes, and {column.name!r} has {len(labels)}. Keep two with --where.")
    sizes = [f"{str(label)!r} ({rows['size'][canonical(str(label))]:,})" for label in labels]
    more = f" and {len(sizes) - 20:,} more" if len(sizes) > 20 else ""
    notes.append(f"The classes are {', '.join(sizes[:20])}{more}. {about_case}".strip())
    return Classes(tuple(labels))


def _class_codes(column: Column, family: Classes) -> Array:
    """Each row's place in the labels, or -1."""
    return pd.Index([canonical(str(label)) for label in family.labels]).get_indexer(column.keys())


def _events(column: Column, value: str | None) -> dict[str, bool]:
    keys = sorted(set(column.keys()))
    if value is not None:
        wanted = [value] if canonical(value) in keys else value.split(",")
        chosen = {keys[_find_label(label, keys, "--event", column.name)] for label in wanted}
        return {key: key in chosen for key in keys}
    codes = event_codes(keys)
    if codes is None or (names_the_survivors(column.name) and max(map(len, keys)) < 6 and "dead" not in keys):
        raise InputError(
            f"{column.name!r} holds {listing(keys)}, and it is not plain which of them is the event. "
            f"Say so with --event {column.name}=VALUE; every other value is then a censored time."
        )
    return codes


def _non_negative(column: Column, what: str, notes: list[str]) -> Array:
    numbers = column.finite(_NUMBER_CURE, notes)
    column.refuse(numbers < 0, f"but {what} cannot be negative. Correct it, or declare it with --missing.")
    return numbers


def _exposure(samples: Samples, roles: Roles, rows: Array, notes: list[str]) -> Array | None:
    if roles.exposure is None:
        return None
    column = samples.require(roles.exposure, "--exposure").take(rows)
    exposure = column.finite(_NUMBER_CURE, notes)
    column.refuse(exposure <= 0, "but an exposure must be above zero. Give it unlogged, or leave the cell empty.")
    return exposure


def _require_censored_times(samples: Samples, time: Column, status: Column, events: dict[str, bool]) -> None:
    """Registries keep the time of death and that of the last visit apart. The events alone would bias every curve."""
    timed, is_event = time.present(), np.array([events.get(key, False) for key in status.keys()])  # noqa: SIM118
    censored = status.present() & ~is_event
    if not (censored.any() and is_event.any()) or timed[censored].mean() >= _RARELY * timed[is_event].mean():
        return
    lacking = censored & ~timed
    others = (Column(time.table, j, time.rows) for j in range(len(time.table.names))[:_COLUMNS_SEARCHED])
    shares = {other.name: np.isfinite(other.numbers()) for other in others}
    fitting = [name for name, has in shares.items() if has[lacking].mean() > 0.5 > has[timed].mean()]
    where = f"Their times seem to be in {listing(fitting, 3)}. " if fitting else ""
    raise InputError(
        f"{time.name!r} has no time for {lacking.sum():,} of the {counted(censored.sum(), 'censored row')}, such as "
        f"{listing(samples.ids[lacking][:3])}. {where}Give one column that holds the time of the event or, without "
        "an event, of the last follow-up, and leave out the columns that it came from."
    )


def _coded(
    samples: Samples, roles: Roles, rows: Array, family: Family, events: dict[str, bool] | None, notes: list[str]
) -> TargetColumn:
    column = _target_column(samples, roles).take(rows)
    if isinstance(family, Classes):
        codes = _class_codes(column, family)
        return TargetColumn(column.name, rows[codes >= 0], codes[codes >= 0], family)
    _refuse_dates(column)
    if events is not None:
        status = _event_column(samples, str(roles.event))[0]
        _require_censored_times(samples, _target_column(samples, roles), status, events)
        status = status.take(rows)
        y = np.column_stack([_non_negative(column, "a time", notes), [events[key] for key in status.keys()]])  # noqa: SIM118
        return TargetColumn(column.name, rows, y, family, events=events)
    if isinstance(family, Counts):
        return TargetColumn(
            column.name, rows, _non_negative(column, "a count", notes), family, _exposure(samples, roles, rows, notes)
        )
    return TargetColumn(column.name, rows, column.finite(_NUMBER_CURE, notes), family)


def _require_rows(count: int, name: str) -> None:
    if count < FEWEST_ROWS:
        raise InputError(
            f"Only {counted(count, 'row')} have a value for {name!r}. An analysis needs at least {FEWEST_ROWS}."
        )


def _about_events(target: TargetColumn, status: Column) -> str:
    count = int(target.y[:, 1].sum())
    happened = listing(key for key, is_event in (target.events or {}).items() if is_event) or "never recorded"
    found = f"{counted(count, 'event')} in {counted(len(target.y), 'row')}"
    if count < FEWEST_EVENTS:
        raise InputError(
            f"{status.name!r} gives only {found} (the event is {happened}); at least {FEWEST_EVENTS} are needed. "
            f"If another value marks the event, say so with --event {status.name}=VALUE."
        )
    return f"The event is {happened} in {status.name!r}: {found}, and the other times are censored."


def _other_readings(target: TargetColumn) -> list[str]:
    """What whole numbers might also be."""
    whole = (target.y == np.round(target.y)).all()
    if isinstance(target.family, Counts):
        return [] if whole else ["Some counts are not whole numbers; they are used as they are."]
    if whole and len(np.unique(target.y)) <= min(FEW_CATEGORIES, len(target.y) / 4):
        return ["If those few whole numbers are codes of classes, add --family classes; if counts, --family counts."]
    return ["If they are counts, add --family counts."] if whole and target.y.min() == 0 else []


def read_target(samples: Samples, roles: Roles, notes: list[str]) -> TargetColumn:
    """The target of a training set."""
    if roles.target is None:
        return TargetColumn("", np.arange(len(samples.ids)), np.zeros(len(samples.ids)), Numeric())
    asked = _asked_family(roles)
    rows = _rows_with_target(samples, roles, notes)
    column = _target_column(samples, roles).take(rows)
    _require_rows(len(rows), column.name)
    if len(pd.unique(column.keys() if np.isnan(column.numbers()).any() else column.numbers())) == 1:
        raise InputError(
            f"The target {column.name!r} is {column.labels()[0]} in every row, so there is nothing to predict."
        )
    kind, reason = (asked[0], f"of {asked[1]}") if asked else _evident_family(column)
    notes.append(f"The family is {kind}, because {reason}" + ("." if asked else "; --family picks another."))
    if kind == "classes":
        target = _coded(samples, roles, rows, _classes(column, roles.positive, notes), None, notes)
        _require_rows(len(target.y), column.name)
    elif roles.event:
        status, value = _event_column(samples, roles.event)
        target = _coded(samples, roles, rows, Survival(), _events(status.take(rows), value), notes)
        notes.append(_about_events(target, status))
    else:
        target = _coded(samples, roles, rows, FAMILIES[kind](), None, notes)
        if kind == "counts" and (seen := int(np.count_nonzero(target.y))) < FEWEST_EVENTS:
            raise InputError(
                f"{column.name!r} is above zero in only {counted(seen, 'row')}; {FEWEST_EVENTS} are needed."
            )
        notes += _other_readings(target) if kind == "counts" or not asked else []
    return target


def read_target_like(
    samples: Samples, roles: Roles, family: Family, events: dict[str, bool] | None, notes: list[str]
) -> TargetColumn:
    """The target of a test set, in the training set's coding."""
    rows = _rows_with_target(samples, roles, notes)
    if events is not None:
        status, value = _event_column(samples, str(roles.event))
        if not set(status.take(rows).keys()) <= events.keys():
            events = _events(status.take(rows), value)
            notes.append(f"In the test set the event is {listing(key for key in events if events[key])}.")
    target = _coded(samples, roles, rows, family, events, notes)
    if len(target.rows) < len(rows):
        unknown = _target_column(samples, roles).take(np.setdiff1d(rows, target.rows)).labels()
        found = f"{counted(len(unknown), 'test row')} of classes that the training set lacks"
        if 2 * len(unknown) >= len(rows):
            raise InputError(f"There are {found}: {listing(pd.unique(unknown))}. Spell the classes alike in both.")
        notes.append(f"Set aside {found}: {listing(pd.unique(unknown))}.")
    if len(target.y) < 3:
        raise InputError(f"The test set has {counted(len(target.y), 'row')} with a target; it needs at least 3.")
    if events is not None and not target.y[:, 1].any():
        raise InputError("The test set has no event, so nothing can be scored on it. Check --event.")
    return target
