"""The conditions of --where."""

import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from widefit._core.arrays import Array
from widefit._core.errors import InputError
from widefit._core.wording import counted, listing, suggestion
from widefit.tables.cells import spelled
from widefit.tables.names import canonical, fit_pattern
from widefit.tables.raw_table import Column


@dataclass(frozen=True)
class Condition:
    column: str
    values: tuple[str, ...]
    negated: bool

    def __str__(self) -> str:
        return f"{self.column}{'!=' if self.negated else '='}{','.join(self.values)}"

    def holds(self, column: Column, notes: list[str]) -> Array:
        keys, numbers, present = column.keys(), column.numbers(), column.present()
        values = [part for value in self.values for part in ([value] if canonical(value) in keys else value.split(","))]
        places, distinct = pd.factorize(keys)
        matches = {
            value: (keys == canonical(value.strip()))
            | (canonical(value.strip()) not in distinct and fit_pattern(distinct, value.strip())[places])
            | (numbers == pd.to_numeric(value, errors="coerce"))
            | (~present & (value.casefold() in ("", "na")))
            for value in values
        }
        if unused := [value for value, match in matches.items() if not match.any()]:
            found = f"{column.name!r} is never {listing(unused)}. {suggestion(unused[0], column.labels()[present])}"
            if len(unused) == len(matches) and not self.negated:
                raise InputError(f"--where {self} keeps no sample: {found}")
            notes.append(found)
        return np.any(list(matches.values()), axis=0) != self.negated


def rows_where(
    conditions: Sequence[Condition], columns: Callable[[str], list[Column]], noun: str, notes: list[str]
) -> Array:
    """The rows that meet every condition, in each of the columns that it names."""
    holding = [condition.holds(column, notes) for condition in conditions for column in columns(condition.column)]
    kept = np.all(holding, axis=0)
    if not kept.any():
        source = columns(conditions[0].column)[0].table.source
        raise InputError(f"No {noun} of {source} meets all of --where {listing(conditions)}. Drop one.")
    notes.append(f"Kept {kept.sum():,} of {counted(len(kept), noun)}, where {listing(conditions, 10)}.")
    return np.flatnonzero(kept)


def parse_conditions(where: Any) -> list[Condition]:
    """Values given for one column are alternatives. The conditions on different columns must all hold."""
    values: dict[tuple[str, bool], list[str]] = {}
    if isinstance(where, Mapping):
        for name, given in where.items():
            values[str(name), False] = list(map(spelled, given if pd.api.types.is_list_like(given) else [given]))
    else:
        for text in [where] if isinstance(where, str) else where or []:
            found = re.fullmatch(r"(.*?[^<>!=])(!=|==?)(.*)", text)
            if found is None:
                raise InputError(f"--where takes COLUMN=VALUE or COLUMN!=VALUE, not {text!r}.")
            values.setdefault((found[1].strip(), found[2] == "!="), []).append(found[3].strip())
    return [Condition(name, tuple(listed), negated) for (name, negated), listed in values.items()]
