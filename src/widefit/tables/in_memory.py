"""Samples and roles from the arguments of a Python call, where a role is a column's name or the data itself."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from widefit._core.arrays import Array
from widefit._core.checks import require_time_and_event
from widefit._core.errors import InputError
from widefit.tables.conditions import parse_conditions
from widefit.tables.dataset import Dataset, add_annotation, select, select_like
from widefit.tables.frames import table_from_python
from widefit.tables.gaps import settle_gaps
from widefit.tables.options import Reading
from widefit.tables.pivot import widened
from widefit.tables.raw_table import Table
from widefit.tables.read import recode
from widefit.tables.roles import Roles
from widefit.tables.samples import Samples


def _attach(samples: Samples, value: Any, role: str) -> str | None:
    """The name of a role's one column."""
    if value is None or isinstance(value, str):
        return value
    table = table_from_python(value, role, role)
    if len(table.names) != 1:
        raise InputError(f"{role} has {len(table.names)} columns; it must have one.")
    # Separate data must not claim a feature that happens to have its name, unless it is that column.
    twin = samples.find(table.names[0])
    if twin is not None and sorted(twin.labels()) != sorted(table.column(0).labels()):
        table = replace(table, header=table.header + f" ({role})")
    samples.add_aligned(table)
    return table.names[0]


def _attach_covariates(samples: Samples, value: Any) -> list[str]:
    if value is None or isinstance(value, str):
        return [] if value is None else [value]
    if isinstance(value, list | tuple | pd.Index) and all(isinstance(name, str) for name in value):
        return list(value)
    table = table_from_python(value, "covariates", "covariate")
    samples.add_aligned(table)
    return list(table.names)


def _time_and_event(y: Any, event: Any) -> tuple[Any, Any]:
    """Splits a survival target: two columns, time first unless the other is plainly the status."""
    if getattr(getattr(y, "dtype", None), "names", None):
        y = pd.DataFrame(y)
    if y is None or isinstance(y, str) or np.ndim(y) != 2 or np.shape(y)[1] not in (2, 3):
        return y, event
    if np.shape(y)[1] == 3:
        require_time_and_event(np.shape(y))
    if not hasattr(y, "columns"):
        y = pd.DataFrame(y, columns=["time", "event"]).infer_objects()
    frame = y.to_pandas() if hasattr(y, "to_pandas") else y
    time, status = frame.iloc[:, 0], frame.iloc[:, 1]
    if time.dtype.kind == "b" or time.nunique() <= 2 < status.nunique():
        time, status = status, time
        if status.name == "time":
            time, status = time.rename("time"), status.rename("event")
    if event is not None or status.nunique() > 2 or time.nunique() <= 2:
        raise InputError(
            "y has 2 columns, which must be a time and whether it ended in the event (with no event= beside them). "
            "Any other target is one column."
        )
    return time, status


def _attach_roles(samples: Samples, y: Any, given: Mapping[str, Any]) -> Roles:
    y, event = _time_and_event(y, given.get("event"))
    target = _attach(samples, y, "y")
    if target is None:
        raise InputError("y is None. Give the target's values, or the name of its column.")
    return Roles(
        target,
        _attach_covariates(samples, given.get("covariates")),
        groups=_attach(samples, given.get("groups"), "groups"),
        folds=_attach(samples, given.get("fold_labels"), "fold_labels"),
        event=_attach(samples, event, "event"),
        exposure=_attach(samples, given.get("exposure"), "exposure"),
        weights=_attach(samples, given.get("sample_weight"), "sample_weight"),
    )


def samples_from_python(
    X: Any,
    names: Sequence[str] | None = None,
    *,
    covariates: Any = None,
    id_hint: str | None = None,
    layer: str | None = None,
) -> Samples:
    """New samples for a model. `names` are those of an array's columns; `id_hint` is used if X has such a column."""
    table = table_from_python(X, "X", layer=layer)
    if names is not None and not hasattr(X, "columns") and not hasattr(X, "var_names"):
        if len(table.names) != len(names):
            raise InputError(f"X has {len(table.names)} columns, and the model needs {len(names)}.")
        table = replace(table, header=np.array(names, dtype=object))
    samples = Samples.of(table)
    _attach_covariates(samples, covariates)
    if id_hint and (column := samples.find(id_hint)) is not None:
        samples.ids = column.labels()
    return samples


def _samples(
    X: Any, y: Any, given: Mapping[str, Any], reading: Reading, is_test: bool = False
) -> tuple[Samples, Roles]:
    table = recode(table_from_python(X, "the test X" if is_test else "X", layer=reading.layer), reading.missing)
    if not len(table) or not len(table.header):
        raise InputError(f"{table.source} is empty.")
    covariates = given.get("covariates")
    names = [y, *given.values(), *(covariates if isinstance(covariates, list | tuple) else ())]
    named = [name.partition("=")[0] for name in names if isinstance(name, str)]
    table, conditions = widened(table, reading.long, parse_conditions(reading.where), named, ())
    settle_gaps(table, reading.fill, named)
    samples = Samples.of(table)
    own = len(samples.beside)
    roles = _attach_roles(samples, y, given)
    for table, _ in samples.beside[: len(samples.beside) - own]:
        recode(table, reading.missing)
    samples.keep_where(conditions, is_test=is_test)
    return samples, roles


def _place_on(table: Table, chromosomes: Array) -> None:
    if chromosomes.shape != table.header.shape:
        raise InputError(f"chromosomes has {chromosomes.size:,} labels; X has {len(table.header):,} columns.")
    about = pd.DataFrame() if table.about_features is None else table.about_features
    table.about_features = about.assign(chromosome=chromosomes)


def datasets_from_python(
    X: Any,
    y: Any,
    *,
    test: Sequence[Any] | None = None,
    family: str | None = None,
    positive: Any = None,
    categories: Sequence[str] = (),
    missing: Sequence[str] = (),
    where: Any = None,
    layer: str | None = None,
    long: Sequence[str] = (),
    fill: float | None = None,
    annotation: str | Path | None = None,
    chromosomes: Any = None,
    **given: Any,
) -> tuple[Dataset, Dataset | None]:
    """The training set, and the test set if there is one.

    `given` are covariates, groups, fold_labels, event, exposure and sample_weight. `test` is (X, y), or (X, y, a
    mapping like `given`); a role that it does not give is looked up by name in its X.
    """
    reading = Reading(layer=layer, missing=tuple(missing), where=where, long=tuple(long), fill=fill)
    samples, roles = _samples(X, y, given, reading)
    roles = roles._replace(family=family, positive=positive, categories=categories)
    if chromosomes is not None:
        _place_on(samples.main, np.asarray(chromosomes))
    data = select(samples, roles)
    if annotation is not None:
        add_annotation(data, annotation)
    if test is None:
        return data, None
    if not isinstance(test, tuple | list) or len(test) not in (2, 3):
        raise InputError("test must be a pair, (X, y).")
    new, own = _samples(test[0], test[1], test[2] if len(test) == 3 else {}, reading, is_test=True)
    roles = roles._replace(**{role: name for role, name in own._asdict().items() if name})
    return data, select_like(new, data, roles)
