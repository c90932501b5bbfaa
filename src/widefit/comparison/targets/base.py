"""The interface between a family and the tables, verdict and saved model of a comparison."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from typing import Any, NamedTuple, Protocol

import numpy as np
import pandas as pd

from widefit._core.arrays import Array
from widefit._core.checks import real_number
from widefit._core.errors import InputError


def often(share: float) -> str:
    """Never "100%" for less."""
    return "over 99% of the time" if 0.99 < share < 1 else f"{share:.0%} of the time"


class HeldOut(NamedTuple):
    """The rows that a method predicted without having seen them: each once for every repeat."""

    rows: Array
    repeats: Array
    parts: Array  # rows of one part were predicted by one fit
    units: Array  # a row's group, or the row itself
    y: Array
    weights: Array

    def take(self, which: Array) -> HeldOut:
        return HeldOut(*(field[which] for field in self))

    @property
    def weights_once(self) -> Array:
        """Weights with mean 1 under which a row counts once, however often it was held out."""
        return self.weights / self.weights.mean() / np.bincount(self.rows)[self.rows]


class OutputOptions(NamedTuple):
    """What a user may ask of a prediction."""

    level: float = 0.9
    times: Array | None = None

    def checked_level(self) -> float:
        level = real_number("--level", self.level, 0.01, 1)
        if level == 1:
            raise InputError("--level must be less than 1, as in 0.9.")
        return level


class Output(Protocol):
    """A record that turns a method's predictions into what the saved model gives."""

    def columns(self, prediction: Array, request: OutputOptions) -> dict[str, Any]:
        """The columns of a table of predictions, beginning with `predicted`."""

    def tolerance(self) -> float:
        """A change of the linear predictor that is large beside the model's ordinary error."""


class Target(ABC):
    ranking = ""  # the score, if any, that measures only the order of the predictions
    takes_times = False

    def __init__(self, family: Any, validated: tuple[HeldOut, Array] | None = None) -> None:
        """For a test set, `validated` has the held-out rows and predictions that calibrate the method."""
        self.family = family
        self.validated = validated

    def metrics(self, held_out: HeldOut, prediction: Array, baseline: Array) -> dict[str, float]:
        """The scores beside the loss. `baseline` is the prediction without features or covariates."""
        return self.family.metrics(held_out.y, prediction, held_out.weights, held_out.parts)

    def largest_loss(self, n: int) -> float:
        """That a prediction within the limits can have."""
        return np.inf

    @abstractmethod
    def output(self, held_out: HeldOut, prediction: Array, times: Array | None = None) -> Output:
        """Calibrated on a method's held-out predictions. `times` are those that the user asked for."""

    def columns(self, held_out: HeldOut, prediction: Array, times: Array | None) -> dict[str, Any]:
        """The columns of predictions.csv that depend on the family."""
        return {"observed": held_out.y, "predicted": prediction}

    @abstractmethod
    def in_words(self, scores: pd.Series, interval: Callable[[str], tuple[float, float]]) -> str:
        """A row of scores in a phrase. `interval(name)` gives the 95% interval of one of them."""

    @abstractmethod
    def baseline_in_words(self, scores: pd.Series) -> str:
        """The baseline's row, in a phrase that can be set against that one."""
