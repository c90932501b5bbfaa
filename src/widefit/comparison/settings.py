"""The options of a comparison that do not concern reading."""

from dataclasses import dataclass, field
from typing import Any

from widefit._core.arrays import Array


@dataclass(frozen=True)
class Settings:
    methods: Any = None  # names and estimators, as a list or by label
    parameters: dict[str, dict[str, Any]] = field(default_factory=dict)  # by the method's label
    final: str | None = None
    assay: str | None = None
    preprocess: tuple[str, ...] = ()
    standardize: bool = True
    folds: Any = None  # a number, a splitter or a list of splits
    repeats: int | None = None
    seed: int = 0
    fdr: float = 0.1
    discoveries: bool = True
    panel: int | str | None = None
    times: Array | None = None
    exposure: str | None = None  # the name of its column
    layer: str | None = None  # of the AnnData that was read
