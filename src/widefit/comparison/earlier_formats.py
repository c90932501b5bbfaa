"""What formats 1 and 2 stored, turned into today's records. The models predict as they did."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any, NamedTuple, cast

import numpy as np

from widefit._core.arrays import Array
from widefit.comparison.domain import Domain
from widefit.comparison.findings import Findings
from widefit.comparison.model import Model
from widefit.comparison.predictor import Predictor
from widefit.comparison.targets.numeric import Intervals
from widefit.families import Numeric
from widefit.models.adjusting import Adjusted
from widefit.models.covariates import Basis, CovariateTerm
from widefit.models.kernels.process import ProcessMean
from widefit.models.records import Record, rebuild, saved
from widefit.tables import Schema
from widefit.tables.encoding import Encoder

_KERNELS = {"linear": None, "curved": (2.5, 4.0), "local": (2.5, 1.0), "rough": (0.5, 2.0)}  # as format 2 meant them


class _Fields(dict[str, Any]):
    """Those of a kind of record that is no longer written."""


for _kind in ("predictor", "adjustment", "joined"):
    saved(_kind)(lambda **fields: _Fields(fields))
saved("process_mean")(lambda kernel, **fields: ProcessMean(_KERNELS[kernel], **fields))
saved("findings")(lambda spread_thin, **fields: Findings(**fields))
saved("sparse_rows")(lambda values, indices, starts, shape: (values, indices, starts, shape))


@saved("sum")
class Sum(NamedTuple):
    """The weighted sum of some records' predictions."""

    weights: Array
    parts: tuple[Record, ...]

    def predict(self, X: Array) -> Array:
        return np.sum([weight * part.predict(X) for weight, part in zip(self.weights, self.parts, strict=True)], axis=0)

    def used(self, p: int) -> Array:
        return np.any([part.used(p) for part in self.parts], axis=0)


@saved("on_columns")
class OnColumns(NamedTuple):
    """A record that was fitted to some of the features."""

    columns: Array
    part: Record

    def predict(self, X: Array) -> Array:
        return self.part.predict(X[:, self.columns])

    def used(self, p: int) -> Array:
        mask = np.zeros(p, dtype=bool)
        mask[self.columns] = self.part.used(len(self.columns))
        return mask


def from_format_1(about: dict[str, Any], arrays: Mapping[str, Array]) -> Model:
    """As format 2 had it: a linear offset on all encoded columns plus parts on the first `width`, with no bounds."""

    def record(kind: str, prefix: str) -> Record:
        fields = {name.partition(".")[2]: {"array": name} for name in arrays if name.startswith(f"{prefix}.")}
        return rebuild({"kind": kind, "fields": fields}, arrays)

    names, vocabulary = (np.array(about[key], dtype=object) for key in ("names", "vocabulary"))
    encoder = Encoder(arrays["source"], arrays["code"], arrays["fill"], tuple(about["steps"]))
    columns, rows = np.arange(len(encoder.source)), arrays["errors"].shape[1]
    parts = [
        OnColumns(columns[: about["width"]], record(kind, f"part{k}")) for k, (kind, _) in enumerate(about["parts"])
    ]
    high, limits = np.full(len(columns), np.inf), (-np.inf, np.inf)
    predictor = _Fields(family=Numeric(), encoder=encoder, low=-high, high=high, limits=limits, adjustment=None)
    shape = {name: arrays[f"domain.{name}"] for name in Domain._fields if name not in ("columns", "influential")}
    return Model(
        about["method"],
        about["target"],
        about["verdict"],
        Schema(names, arrays["is_text"], arrays["is_covariate"], vocabulary, arrays["levels"]),
        cast(Predictor, predictor),
        Sum(np.array([1.0, *(weight for _, weight in about["parts"])]), (record("linear", "offset"), *parts)),
        Intervals(arrays["errors"].ravel(), rows, rows, 0.0, 1.0, 0.0, (0.0, 0.0), -np.inf),
        Domain(columns=columns, influential=columns, **shape),
    )


def _with_encoded_covariates(model: Model) -> Model:
    """Format 1 encoded the covariates after the features. They become a basis, whose columns are centred."""
    encoder, width, predictor = model.predictor.encoder, model.schema.width, model.predictor
    own, blank = encoder.source < width, CovariateTerm(*np.zeros((5, 0)))
    terms = [
        blank._replace(levels=encoder.code[encoder.source == j])
        if model.schema.is_text[j]
        else blank._replace(line=np.array([-1e300, 1e300]))
        for j in range(width, len(model.schema.names))
    ]
    means, record, domain = encoder.fill * ~own, cast(Any, model.record), model.domain
    offset = record.parts[0]._replace(intercept=record.parts[0].intercept + record.parts[0].coef @ means)
    predictor = predictor._replace(
        encoder=replace(encoder, source=encoder.source[own], code=encoder.code[own], fill=encoder.fill[own]),
        ranges=predictor.ranges[:, own],
        basis=Basis(tuple(terms), means[~own]),
    )
    domain = domain._replace(mean=domain.mean - means, low=domain.low - means, high=domain.high - means)
    return replace(model, predictor=predictor, record=record._replace(parts=(offset, *record.parts[1:])), domain=domain)


def from_format_2(model: Model) -> Model:
    """Its predictor took the covariates out of the features and added their part, which is now the record's job."""
    old, record = cast(_Fields, model.predictor), model.record
    family, adjustment = old["family"], old["adjustment"]
    if adjustment is not None:
        joined = record if isinstance(record, _Fields) else _Fields(part=record, slopes=np.ones(2), shift=0.0)
        baseline, weights = adjustment["baseline"], joined["slopes"]
        shift = np.atleast_1d(joined["shift"] + weights[1] * (baseline.intercept - adjustment["null"]))
        projection = np.arange(len(old["low"])), adjustment["slopes"], adjustment["centre"]
        record = Adjusted(family, joined["part"], *projection, np.atleast_2d(baseline.coef).T, weights, shift)
    ranges, basis = np.array([old["low"], old["high"]]), adjustment and adjustment["basis"]
    model = replace(model, predictor=Predictor(family, old["encoder"], ranges, old["limits"], basis), record=record)
    return _with_encoded_covariates(model) if old["encoder"].source.max(initial=0) >= model.schema.width else model
