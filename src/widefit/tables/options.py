"""What a user can say about how files are read."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd


class Reading(NamedTuple):
    transpose: bool = False
    id_column: str | None = None
    sheet: str | None = None
    samples: Path | tuple[Path, ...] | None = None
    samples_sheet: str | None = None
    encoding: str | None = None
    layer: str | None = None
    missing: tuple[str, ...] = ()  # CODE, or CODE=NUMBER to give it a value
    where: Any = None  # COLUMN=VALUE and COLUMN!=VALUE, one or a list; or a mapping to a value or a list of values
    by_position: bool = False  # pair the rows of --samples with the samples in order, when there are no IDs
    long: tuple[str, ...] = ()  # the columns of the sample, the feature and the value, if a row holds one value
    fill: float | None = None  # what a gap among the numeric features stands for

    @property
    def sample_files(self) -> tuple[Path, ...]:
        return self.samples if isinstance(self.samples, tuple) else (self.samples,) if self.samples else ()


class Request(NamedTuple):
    """What the reader of one file is told."""

    reading: Reading = Reading()
    named: Sequence[str] = ()  # columns that have a role, the target first
    is_sheet: bool = False  # whether the file describes samples or features that another file measures
    features: Sequence[str] = ()  # those that a model will look for

    @property
    def expected(self) -> list[str]:
        """The names that the header may hold."""
        keys = [name for key in self.reading.long[:2] for name in key.split("+")]
        return [] if self.reading.transpose else [*self.named, self.reading.id_column or "", *keys, *self.features[:2]]


def declared_codes(missing: Sequence[object]) -> dict[str, float]:
    """What each code of --missing stands for."""
    codes = {}
    for entry in map(str, missing):
        code, _, value = entry.rpartition("=")
        number = float(pd.to_numeric(value, errors="coerce")) if code.strip("<> ") else np.nan
        codes[(entry if np.isnan(number) else code).strip()] = number
    return codes
