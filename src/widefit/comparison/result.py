"""What a comparison returns."""

from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cached_property
from html import escape
from typing import Any, ClassVar, NamedTuple

import pandas as pd

from widefit._core.errors import InputError
from widefit._core.wording import brief
from widefit.comparison.features import Rankings
from widefit.comparison.figure_data import FigureData
from widefit.comparison.findings import Findings, annotated, heritability_table, named_sets
from widefit.comparison.fits import Description
from widefit.comparison.model import Model
from widefit.comparison.verdict import Verdict
from widefit.families import Family
from widefit.models.records import saved


@saved("outcome")
class Outcome(NamedTuple):
    """All that the tables and the report are made from. The store keeps the latest, so that they can be made again."""

    target: str
    family: Family
    words: Verdict
    best: str  # the method that cross-validation chose
    baseline: str
    saved_method: str
    scores: pd.DataFrame
    intervals: dict[str, tuple[float, float]]  # the 95% interval of each method's loss
    paired: pd.DataFrame
    predictions: pd.DataFrame
    samples: pd.DataFrame
    panel: pd.DataFrame | None
    findings: Findings | None
    rankings: Rankings
    descriptions: dict[str, Description]  # of each method but the baselines
    additive: Any  # the record of a method that has `terms`, or None
    about_features: pd.DataFrame | None  # its column `feature` has the names
    exhibits: FigureData
    alerts: list[str]
    notes: list[str]
    saving: list[str]  # what to know before sharing the model
    settings: dict[str, Any]
    candidates: pd.DataFrame | None = None


@dataclass(frozen=True, repr=False)
class Comparison:
    """The tables that `widefit compare` writes, the verdict in words, and the final model.

    Attributes
    ----------
    verdict : str
        How well the target can be predicted, by which method, and from which features.
    scores, paired, predictions : DataFrame
        Each method's held-out scores, the tests between pairs of methods, and the predictions behind them.
    discoveries, associations : DataFrame or None
        Sets of features that matter given all the others, and each feature by itself.
    heritability : DataFrame or None
        For genotypes, the markers' share of the variance that the covariates leave.
    candidates : DataFrame or None
        For genotypes, the samples without a target, ranked by the genetic part of their predictions.
    panel : DataFrame or None
        Held-out error against the number of features.
    features : DataFrame
        Each method's ranking of the features.
    samples : DataFrame
        How unusual each sample is, and its share of the error.
    model : Model
        The chosen method, refitted on all rows.
    estimators : dict
        Each method refitted on all rows, as encoded columns. With covariates, predict with `model`.
    alerts, notes : list of str
        Doubts about the data, and what was read.
    """

    TABLES: ClassVar = (
        "scores",
        "paired",
        "features",
        "predictions",
        "discoveries",
        "associations",
        "panel",
        "samples",
        "heritability",
        "candidates",
    )

    outcome: Outcome
    _load_model: Callable[[], Model]
    _refit: Callable[[], dict[str, Any]] | None = field(default=None)

    verdict = property(lambda self: str(self.outcome.words))
    scores = property(lambda self: self.outcome.scores)
    paired = property(lambda self: self.outcome.paired)
    predictions = property(lambda self: self.outcome.predictions)
    samples = property(lambda self: self.outcome.samples)
    panel = property(lambda self: self.outcome.panel)
    candidates = property(lambda self: self.outcome.candidates)
    alerts = property(lambda self: self.outcome.alerts)
    notes = property(lambda self: self.outcome.notes)

    @cached_property
    def model(self) -> Model:
        return self._load_model()

    @cached_property
    def estimators(self) -> dict[str, Any]:
        if self._refit is None:
            raise InputError("A redrawn comparison has no estimators. Run it again to get them.")
        return self._refit()

    def _annotated(self, table: pd.DataFrame, key: str) -> pd.DataFrame:
        return annotated(table, key, self.outcome.about_features)

    @cached_property
    def features(self) -> pd.DataFrame:
        return self.outcome.rankings.table(self.outcome.descriptions)

    @cached_property
    def discoveries(self) -> pd.DataFrame | None:
        findings, names = self.outcome.findings, self.outcome.rankings.names
        return None if findings is None else self._annotated(named_sets(findings.sets, names), "lead")

    @cached_property
    def associations(self) -> pd.DataFrame | None:
        if self.outcome.findings is None or (table := self.outcome.findings.associations) is None:
            return None
        return self._annotated(table.assign(feature=self.outcome.rankings.names[table.feature]), "feature")

    @property
    def heritability(self) -> pd.DataFrame | None:
        return heritability_table(self.outcome.target, getattr(self.outcome.findings, "heritability", None))

    def __repr__(self) -> str:
        table = self.scores.to_string(index=False, float_format=brief, na_rep="")
        return "\n\n".join([*self.alerts, self.verdict, table])

    def _repr_html_(self) -> str:
        tables = (
            [self.scores] if self.discoveries is None or self.discoveries.empty else [self.scores, self.discoveries]
        )
        texts = [f"<p><strong>{escape(self.verdict)}</strong></p>", *(f"<p>{escape(text)}</p>" for text in self.alerts)]
        return "".join(
            [*texts, *(table.to_html(index=False, float_format=brief, na_rep="", max_rows=20) for table in tables)]
        )
