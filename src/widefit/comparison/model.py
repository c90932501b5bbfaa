"""The final model of a comparison, which predicts from arrays alone."""

from dataclasses import dataclass
from functools import cached_property
from html import escape
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from widefit._core.arrays import Array
from widefit._core.errors import InputError
from widefit._core.spelling import python_messages, spelled
from widefit._core.wording import counted, listing
from widefit.comparison.domain import Domain
from widefit.comparison.predictor import Predictor
from widefit.comparison.targets.base import Output, OutputOptions
from widefit.comparison.targets.survival import checked_times
from widefit.matrix import as_matrix
from widefit.models.records import Record, parts_of, saved
from widefit.tables import NewValues, Samples, Schema, samples_from_python, values_like
from widefit.tables.preprocessing import step_of

_MOSTLY_MISSING = 0.5
_PROBES = 4


@saved("model")
@dataclass(frozen=True, repr=False)
class Model:
    """The method that a comparison chose, refitted on all rows, with its preprocessing and its calibration.

    It comes from `Comparison.model` or `load_model`.

    Attributes
    ----------
    method : str
        The method's label.
    target : str
        The name of what it predicts.
    verdict : str
        The verdict of the comparison.
    """

    method: str
    target: str
    verdict: str
    schema: Schema
    predictor: Predictor
    record: Record
    output: Output
    domain: Domain
    id_column: str | None = None
    exposure: str | None = None
    layer: str | None = None

    @property
    def family(self) -> str:
        """The kind of target: "numeric", "classes", "survival" or "counts"."""
        return self.predictor.family.name

    @property
    def feature_names(self) -> list[str]:
        """All the training columns, features first and then covariates."""
        return self.schema.names.tolist()

    @cached_property
    def _needed(self) -> Array:
        encoder, width = self.predictor.encoder, self.schema.width
        used = self.record.used(self.predictor.width)[: len(encoder.source)]
        if used.any() and any(step_of(step).mixes_features for step in encoder.steps):
            used = used | (encoder.code < 0)
        return np.bincount(encoder.source, used, width)[:width] > 0

    @property
    def needed_features(self) -> list[str]:
        """The columns that new data must have: the features that the prediction depends on, then the covariates."""
        return [*self.schema.names[: self.schema.width][self._needed], *self.schema.names[self.schema.width :]]

    @property
    def holds_rows(self) -> bool:
        """Whether the model contains training samples, from which their values could be recovered."""
        return any(getattr(part, "holds_rows", False) for part in parts_of(self.record))

    @python_messages
    def predict(self, X: Any, covariates: Any = None, exposure: Any = None) -> Array:
        """The expected target, the likeliest class, or the risk score of each row.

        Parameters
        ----------
        X : frame or array
            A frame's columns are matched by name. An array's must be in the order of `feature_names`.
        covariates : frame or array, optional
            The covariates, if X does not hold them.
        exposure : array, optional
            For counts, each row's exposure, if X does not hold it.
        """
        return self.headline(self._predict(self._samples(X, covariates), exposure, [], flags=False)[0])

    def headline(self, prediction: Array) -> Array:
        """What `predict` makes of the record's prediction."""
        if self.predictor.family.has_labels:
            return self.output.columns(prediction, OutputOptions())["predicted"]
        return prediction

    @python_messages
    def predict_proba(self, X: Any, covariates: Any = None) -> pd.DataFrame:
        """Calibrated probabilities, with a column for each class.

        Parameters
        ----------
        X, covariates
            As for `predict`.
        """
        output: Any = self._output_of("classes", "predict_proba")
        prediction = self._predict(self._samples(X, covariates), None, [], flags=False)[0]
        return pd.DataFrame(output.calibrated(prediction), columns=list(output.family.labels))

    @python_messages
    def predict_survival(self, X: Any, times: Any, covariates: Any = None) -> Array:
        """Rows x times of the probability of no event up to and including each time.

        Parameters
        ----------
        X, covariates
            As for `predict`.
        times : array
            In the units of the target, and within the follow-up of the training data.
        """
        output: Any = self._output_of("survival", "predict_survival")
        risk = self._predict(self._samples(X, covariates), None, [], flags=False)[0]
        return output.survival(risk, checked_times(times))

    @python_messages
    def predict_table(
        self, X: Any, level: float = 0.9, *, times: Any = None, covariates: Any = None, exposure: Any = None
    ) -> pd.DataFrame:
        """The table that `widefit predict` writes. Its `attrs["notes"]` names unseen categories and filled cells.

        Parameters
        ----------
        X, covariates, exposure
            As for `predict`.
        level : float, default 0.9
            The coverage of the intervals, for numbers and counts.
        times : array, optional
            For survival, the times at which to give it. By default the quartiles of the training events.
        """
        samples = X if isinstance(X, Samples) else self._samples(X, covariates)
        if times is not None:
            self._output_of("survival", "--times")
        notes = list(samples.notes)
        prediction, beside = self._predict(samples, exposure, notes, flags=True)
        columns = self.output.columns(prediction, OutputOptions(level, checked_times(times)))
        table = pd.DataFrame({"id": samples.ids, **columns, **beside})
        table.attrs["notes"] = list(map(spelled, notes))
        return table

    def save(self, path: str | Path) -> None:
        """Write the model as arrays and JSON, for `load_model` and `widefit predict`.

        Parameters
        ----------
        path : str or Path
            The file, usually named model.npz.
        """
        from widefit.comparison.model_file import save_model

        save_model(self, Path(path))

    def __repr__(self) -> str:
        needs = f"{int(self._needed.sum()):,} of {counted(self.schema.width, 'feature')}"
        return f"<widefit model: {self.method} predicts {self.target!r} ({self.family}) from {needs}>"

    def _repr_html_(self) -> str:
        return f"<p><strong>{escape(repr(self)[1:-1])}</strong></p><p>{escape(self.verdict)}</p>"

    def _output_of(self, family: str, wanted: str) -> Output:
        if self.family != family:
            raise InputError(f"{wanted} is for a model of {family}, and the family of this one is {self.family!r}.")
        return self.output

    def _samples(self, X: Any, covariates: Any) -> Samples:
        names = self.schema.names if covariates is None else self.schema.names[: self.schema.width]
        if covariates is not None and not hasattr(covariates, "columns"):
            wanted = self.schema.names[self.schema.width :]
            if np.size(covariates) != len(covariates) * len(wanted):
                raise InputError(f"covariates needs a column for each of {listing(wanted) or 'no covariates'}.")
            index = covariates.index if isinstance(covariates, pd.Series) else None
            covariates = pd.DataFrame(np.reshape(np.asarray(covariates), (len(covariates), -1)), index, wanted)
        return samples_from_python(X, names.tolist(), covariates=covariates, id_hint=self.id_column, layer=self.layer)

    def _exposure(self, samples: Samples, given: Any, notes: list[str]) -> Array | float:
        if given is not None:
            self._output_of("counts", "exposure")
            exposure = np.asarray(given, dtype=np.float64)
        elif self.exposure is None:
            return 1.0
        elif (column := samples.find(self.exposure)) is None:
            notes.append(f"There is no column {self.exposure!r}, so the counts are those for an exposure of 1.")
            return 1.0
        else:
            exposure = column.finite("Give every sample its exposure.", notes)
        if exposure.shape not in ((), (len(samples.ids),)) or not np.all(exposure > 0):
            raise InputError(f"The exposure needs a positive number for each of the {len(samples.ids)} samples.")
        return exposure

    def _rests_on_gaps(self, values: Array, covariates: Array, prediction: Array) -> Array:
        """Whether ordinary values in the filled cells would move the prediction by more than its usual error.

        A probe puts all of a row's gaps about a standard deviation from their means: the first all upwards, as along
        a spectrum, and the others at random.
        """
        predictor, rng = self.predictor, np.random.default_rng(0)
        X = predictor.encoded(as_matrix(values), covariates, self.schema)
        step, changes = np.zeros(X.shape), []
        deviations = np.nan_to_num(np.ptp(predictor.ranges, axis=0) / 4, posinf=0)
        step[:, : len(deviations)] = np.isnan(values[:, predictor.encoder.source]) * deviations
        for signs in (1, *rng.choice([-1, 1], (_PROBES - 1, X.shape[1]))):
            (moved,) = predictor.from_encoded([self.record], X + signs * step)
            changes.append(np.abs(predictor.family.link(moved) - predictor.family.link(prediction)).max(axis=1))
        return np.max(changes, axis=0) > self.output.tolerance()

    def _doubts(self, new: NewValues, prediction: Array, notes: list[str]) -> Array:
        filled, outside = np.zeros(len(prediction), dtype=int), new.unseen | np.isnan(new.covariates).any(axis=1)
        for rows, block in new.values.row_blocks():
            values, covariates = block.dense(), new.covariates[rows]
            filled[rows] = np.isnan(values[:, self._needed]).sum(axis=1)
            outside[rows] |= self.domain.outside(self.predictor.encoded(block, covariates, self.schema))
            if self.predictor.least_reads:
                outside[rows] |= self.predictor.encoder.reads(block) < self.predictor.least_reads
            if len(some := np.flatnonzero(filled[rows])):
                outside[rows][some] |= self._rests_on_gaps(values[some], covariates[some], prediction[rows][some])
        if lacking := int(np.isnan(new.covariates).any(axis=1).sum()):
            notes.append(
                f"A missing covariate is taken at its training mean, which flags {counted(lacking, 'sample')}."
            )
        if self.predictor.basis is not None:
            outside |= self.predictor.basis.outside(new.covariates)
        if filled.any():
            cells = counted(int(filled.sum()), "missing cell")
            rows_with = counted(int(np.count_nonzero(filled)), "sample")
            notes.append(f"Filled {cells} in {rows_with} with the training means, at most {filled.max():,} in one.")
        return outside | (filled > _MOSTLY_MISSING * self._needed.sum())

    def _predict(
        self, samples: Samples, exposure: Any, notes: list[str], flags: bool
    ) -> tuple[Array, dict[str, Array]]:
        """The prediction and, with `flags`, the table's last columns."""
        new = values_like(
            samples, self.schema, np.arange(len(samples.ids)), notes, self._needed, self.predictor.is_genetic
        )
        (prediction,) = self.predictor.predict([self.record], new.values, new.covariates, self.schema)
        beside = {}
        if flags and self.predictor.is_genetic:
            beside["from_features"] = self.predictor.from_features(self.record, prediction, new.covariates, self.schema)
        if flags:
            beside["out_of_domain"] = self._doubts(new, prediction, notes)
        return prediction * self._exposure(samples, exposure, notes), beside
