"""One way of generating data, and the crossing of a [data] table into many."""

import math
from collections.abc import Callable
from itertools import product
from pathlib import Path
from typing import Annotated, Any, Literal, Self

from pydantic import BaseModel, BeforeValidator, ConfigDict, Field, model_validator

from widefit._core.errors import InputError
from widefit._runtime import usercode
from widefit.study.signals import UNIFORM_UP_TO, Signal, named_signal

MOST_VALUES = 10_000  # in a list, a grid or a sweep, and the most scenarios
_LISTS = ("coefficients", "drop", "class_shares")
_FAMILY_OF_KEY = {"n_classes": "classes", "class_shares": "classes", "censored": "survival", "mean_count": "counts"}
_ALIASES = {"log_normal": "lognormal", "genotypes": "genotype", "gaussian": "normal", "ar": "autoregressive"}


def _spelling(value: Any) -> Any:
    if not isinstance(value, str):
        return value
    word = value.casefold().replace("-", "_")
    return _ALIASES.get(word, word)


Count = Annotated[int, Field(strict=True, ge=1)]
Number = Annotated[float, Field(strict=True, allow_inf_nan=False)]
Word = BeforeValidator(_spelling)


class Scenario(BaseModel):
    """The keys of a [data] table, each with a single value. docs/studies.md says what they mean."""

    model_config = ConfigDict(extra="forbid", frozen=True)

    signal: str | Callable[..., Any] = "linear"
    n_train: Annotated[Count, Field(ge=5)] = 100
    n_test: Annotated[Count, Field(ge=2)] = 100
    n_features: Count | None = None
    informative_ratio: Annotated[Number, Field(gt=0, le=1)] | None = None
    n_informative: Annotated[int, Field(strict=True, ge=0)] | None = None
    coefficients: tuple[Number, ...] | None = None
    positions: Annotated[Literal["first", "random"], Word] | None = None
    noise: Annotated[Number, Field(ge=0)] | None = None
    snr: Annotated[Number, Field(gt=0)] | None = None
    noise_distribution: Annotated[Literal["normal", "heavy_tailed"], Word] = "normal"
    features: Annotated[Literal["normal", "uniform", "heavy_tailed", "lognormal", "genotype"], Word] | None = None
    low: Number | None = None
    high: Number | None = None
    correlation: Annotated[Number, Field(ge=0, lt=1)] = 0.0
    structure: Annotated[Literal["independent", "autoregressive", "block"], Word] = "autoregressive"
    block_size: Count = 10
    matrix: str | None = None
    transpose: bool = False
    drop: tuple[str, ...] = ()
    rows: Annotated[Literal["own", "simulated"], Word] = "own"
    signs: Annotated[Literal["given", "random"], Word] = "given"
    family: Annotated[Literal["numeric", "classes", "survival", "counts"], Word] = "numeric"
    n_classes: Annotated[Count, Field(ge=2, le=100)] | None = None
    class_shares: Annotated[tuple[Annotated[Number, Field(gt=0)], ...], Field(min_length=2, max_length=100)] | None = (
        None
    )
    censored: Annotated[Number, Field(ge=0, lt=1)] | None = None
    mean_count: Annotated[Number, Field(gt=0, le=1e9)] | None = None

    @model_validator(mode="after")
    def _no_contradiction(self) -> Self:
        clashes = [
            ("noise", "snr"),
            ("n_features", "informative_ratio"),
            ("matrix", "features"),
            ("matrix", "correlation"),
        ]
        for one, other in clashes:
            if {one, other} <= self.model_fields_set:
                raise ValueError(f"give {one} or {other}, not both")
        if self.class_shares and self.n_classes not in (None, len(self.class_shares)):
            raise ValueError(f"n_classes is {self.n_classes}, but class_shares has {len(self.class_shares)} values")
        if self.rows == "simulated" and not self.matrix:
            raise ValueError('rows = "simulated" needs a matrix whose rows to imitate')
        if self.family != "numeric" and (self.noise == 0 or self.noise_distribution != "normal"):
            raise ValueError(
                f"the family {self.family!r} has noise of its own, so give a noise above 0 and no noise_distribution"
            )
        return self

    def _about_the_target(self) -> dict[str, Any]:
        """The keys of other families are blank, so that one table can cross several."""
        shares = self.class_shares or (1.0,) * (self.n_classes or 2)
        values = {
            "n_classes": len(shares),
            "class_shares": tuple(share / sum(shares) for share in shares),
            "censored": 0.5 if self.censored is None else self.censored,
            "mean_count": self.mean_count or 5.0,
        }
        return {key: value if _FAMILY_OF_KEY[key] == self.family else None for key, value in values.items()}

    def true_signal(self, folder: Path) -> Signal:
        if isinstance(self.signal, str) and ":" not in self.signal:
            return named_signal(self.signal, self.n_informative, self.coefficients)
        function = usercode.load(self.signal, folder) if isinstance(self.signal, str) else self.signal
        return Signal(self.n_informative or 5, function)

    def resolved(self, folder: Path, matrix_shape: tuple[int, int] | None) -> Scenario:
        """With defaults filled in, so that two spellings of the same data are equal."""
        width, high = self.true_signal(folder).width, UNIFORM_UP_TO.get(str(self.signal))
        rows, columns = matrix_shape or (0, 500)
        p = self.n_features or (
            math.floor(width / self.informative_ratio + 1e-9) if self.informative_ratio else columns
        )
        if p < max(width, 1):
            raise InputError(f"n_features is {p}, but the signal {self.name!r} needs {max(width, 1)}.")
        update: dict[str, Any] = {"n_features": p, "informative_ratio": None, "n_informative": width}
        update["noise"] = 1.0 if self.noise is None and self.snr is None else self.noise
        update["positions"] = self.positions or ("random" if self.matrix else "first")
        update["features"] = None if self.matrix else self.features or ("uniform" if high else "normal")
        uniform = update["features"] == "uniform"
        update["low"] = (self.low or 0.0) if uniform else None
        update["high"] = (self.high if self.high is not None else high or 1.0) if uniform else None
        if uniform and update["low"] >= update["high"]:
            raise InputError(f"low must be below high, and they are {update['low']:g} and {update['high']:g}.")
        if self.structure == "independent" or self.correlation == 0:
            update |= {"structure": "independent", "correlation": 0.0}
        if update.get("structure", self.structure) != "block":
            update["block_size"] = 10
        if self.rows == "simulated" and p > columns:
            raise InputError(f"{self.matrix} has {columns} varying features: too few for n_features = {p}.")
        if self.matrix and self.rows == "own":
            given = self.model_fields_set
            n_train = self.n_train if "n_train" in given else rows - (self.n_test if "n_test" in given else rows // 4)
            n_test = self.n_test if "n_test" in given else rows - n_train
            if n_train + n_test > rows or n_train < 5 or n_test < 2 or p > columns:
                have = f"{self.matrix} has {rows} rows and {columns} varying features"
                need = f"n_train = {n_train}, n_test = {n_test} and n_features = {p}"
                raise InputError(f'{have}: too few for {need}. For more rows, add rows = "simulated".')
            update |= {"n_train": n_train, "n_test": n_test}
        return self.model_copy(update=update | self._about_the_target())

    @property
    def has_own_signal(self) -> bool:
        return not isinstance(self.signal, str) or ":" in self.signal

    @property
    def name(self) -> str:
        return self.signal if isinstance(self.signal, str) else getattr(self.signal, "__name__", "function")

    def identity(self) -> dict[str, Any]:
        """What seeds are hashed from. Keys at their defaults are left out, so a new key changes no seed."""
        return {**self.model_dump(exclude_defaults=True, exclude={"signal"}), "signal": self.name}


def crossed(table: dict[str, Any]) -> list[dict[str, Any]]:
    """Every combination of the table's lists. A key whose value is itself a list is crossed as a list of lists."""
    axes = []
    for key, value in table.items():
        value = value.tolist() if hasattr(value, "tolist") else value
        is_axis = isinstance(value, list | tuple | range)
        if is_axis and key in _LISTS:
            is_axis = bool(value) and isinstance(value[0], list | tuple)
        elif is_axis and not value:
            raise InputError(f"data.{key} is an empty list. Give it at least one value.")
        axes.append(value if is_axis else [value])
    if (count := math.prod(map(len, axes))) > MOST_VALUES:
        raise InputError(
            f"[data] crosses into {count:,} scenarios, and the most is {MOST_VALUES:,}. Shorten its lists."
        )
    families = {_spelling(str(name)) for name in dict(zip(table, axes)).get("family", ())}
    for key in table.keys() & _FAMILY_OF_KEY.keys():
        if _FAMILY_OF_KEY[key] not in families:
            raise InputError(f'data.{key} needs family = "{_FAMILY_OF_KEY[key]}".')
    return [dict(zip(table, values)) for values in product(*axes)]
