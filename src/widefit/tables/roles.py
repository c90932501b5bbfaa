"""What a user says that the columns are for."""

from collections.abc import Sequence
from typing import NamedTuple


class Roles(NamedTuple):
    target: str | None  # None reads the features alone
    covariates: Sequence[str] = ()
    groups: str | None = None
    folds: str | None = None
    drop: Sequence[str] = ()
    span: str | Sequence[str] | None = None  # FIRST:LAST, names and patterns
    family: str | None = None
    positive: str | None = None
    event: str | None = None  # COLUMN or COLUMN=VALUE
    exposure: str | None = None
    categories: Sequence[str] = ()
    weights: str | None = None

    @property
    def named(self) -> list[str]:
        """The columns that are not features. The first is the target, or empty."""
        event = (self.event, self.event.partition("=")[0]) if self.event else ()
        others = (*self.covariates, self.groups, self.folds, *event, self.exposure, self.weights)
        return [self.target or "", *dict.fromkeys(filter(None, others))]
