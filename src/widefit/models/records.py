"""Fitted models as records of arrays, which predict without their estimator and are saved without pickle.

A record is a NamedTuple. Each field is an array, a plain value, a family, a record, or a tuple of those.
`@saved("kind", version)` gives it the name that model.npz knows it by. Under one version a field never changes its
meaning, and a new field has a default that means what its absence did. Predictions read only the fields.

A record that needs training rows sets `holds_rows`, and has `without_rows()` and its inverse `with_rows(X)`.
"""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import fields, is_dataclass
from typing import Any, Protocol

import numpy as np
import pandas as pd

from widefit._core.arrays import Array
from widefit.families import FAMILIES
from widefit.matrix import Matrix

CELLS_PREDICTED = 2**24  # A kernel method reads all its training rows again for each block.
_KINDS: dict[tuple[str, int], Callable[..., object]] = {}
_NAMES: dict[object, tuple[str, int]] = {}


class Record(Protocol):
    def predict(self, X: Array) -> Array:
        """The family's prediction for each row of a dense block."""

    def used(self, p: int) -> Array:
        """A mask of the p features on which the prediction depends. Raises ValueError if the record cannot take p."""


def predicted(record: Record, matrix: Matrix) -> Array:
    """A record's predictions for a matrix of any storage."""
    return np.concatenate([record.predict(block.dense()) for _, block in matrix.row_blocks(CELLS_PREDICTED)])


def saved[T: Callable[..., object]](kind: str, version: int = 1) -> Callable[[T], T]:
    def register(cls: T) -> T:
        _KINDS[kind, version] = cls
        _NAMES[cls] = kind, version
        return cls

    return register


def _fields(value: Any) -> dict[str, Any] | None:
    if is_dataclass(value):
        return {field.name: getattr(value, field.name) for field in fields(value)}
    return value._asdict() if hasattr(value, "_asdict") else None


def parts_of(value: Any) -> Iterator[Any]:
    """A record and every record inside it."""
    inner = _fields(value)
    if inner is not None:
        yield value
    for part in inner.values() if inner is not None else value if isinstance(value, tuple) else ():
        yield from parts_of(part)


def with_parts_changed(value: Any, change: Callable[[Any], Any]) -> Any:
    """A copy in which `change` has been applied to each record that holds training rows."""
    if getattr(value, "holds_rows", False):
        return change(value)
    if (inner := _fields(value)) is not None:
        return type(value)(**{name: with_parts_changed(part, change) for name, part in inner.items()})
    return tuple(with_parts_changed(part, change) for part in value) if isinstance(value, tuple) else value


def can_be_saved(value: Any) -> bool:
    return all(type(part) in _NAMES for part in parts_of(value))


def flatten(value: Any, name: str, arrays: dict[str, Array]) -> Any:
    """Put the arrays inside a value into `arrays`, and return the JSON outline from which `rebuild` makes it again."""

    def each(parts: Mapping[Any, Any]) -> dict[Any, Any]:
        return {key: flatten(part, f"{name}.{key}", arrays) for key, part in parts.items()}

    if isinstance(value, np.ndarray):
        if value.dtype == object:
            return {"objects": value.tolist()}
        arrays[name] = value
        return {"array": name}
    if (inner := _fields(value)) is not None:
        kind, version = _NAMES[type(value)]
        return {"kind": kind, "version": version, "fields": each(inner)}
    if isinstance(value, pd.DataFrame):
        return {"frame": each({column: np.asarray(value[column]) for column in value})}
    if isinstance(value, dict):
        return {"dict": each(value)}
    if isinstance(value, tuple | list):
        return {"tuple" if isinstance(value, tuple) else "list": list(each(dict(enumerate(value))).values())}
    return value.item() if isinstance(value, np.generic) else value


def rebuild(outline: Any, arrays: Mapping[str, Array]) -> Any:
    def each(parts: Mapping[str, Any]) -> dict[str, Any]:
        return {key: rebuild(part, arrays) for key, part in parts.items()}

    match outline:
        case {"array": name}:
            return arrays[name]
        case {"objects": values}:
            return np.fromiter(values, dtype=object, count=len(values))
        case {"kind": kind, "fields": parts}:
            return _KINDS[kind, outline.get("version", 1)](**each(parts))
        case {"frame": parts}:
            return pd.DataFrame(each(parts))
        case {"dict": parts}:
            return each(parts)
        case {"list": parts}:
            return [rebuild(part, arrays) for part in parts]
        case {"tuple": parts}:
            return tuple(rebuild(part, arrays) for part in parts)
    return outline


for _family in FAMILIES.values():
    saved(_family.name)(_family)
