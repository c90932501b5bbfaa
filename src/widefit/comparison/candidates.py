"""The genotyped samples that have no target, ranked by the genetic part of their predictions."""

import numpy as np
import pandas as pd

from widefit._core.arrays import Array
from widefit.comparison.final_model import Choice
from widefit.comparison.finished import Finished
from widefit.comparison.model import Model
from widefit.comparison.scores import Scorer
from widefit.comparison.training import train_on
from widefit.matrix import Matrix
from widefit.matrix.scaling import orthonormal, standardised
from widefit.models.genomic.heritability import fit_mixed_model
from widefit.models.genomic.kinship import Kinship
from widefit.models.genomic.reliability import reliabilities
from widefit.tables import values_like

_MOST_RELIABLE = 0.99


def predictive_ability(scorer: Scorer, label: str, baseline: str) -> float:
    """The correlation of what a method adds to the baseline's eta with what the baseline leaves of the target."""
    added = scorer.family.link(scorer.predictions[label]) - scorer.family.link(scorer.predictions[baseline])
    one, other = standardised(np.hstack([added.round(12), scorer.residuals(baseline)]).T)
    return float(np.mean(one * other)) if one.any() else np.nan


def _gain_over_gblup(finished: Finished, choice: Choice) -> float:
    """The saved model's reliability over GBLUP's, by their squared predictive abilities. Ridge can stand for GBLUP."""
    if choice.label in finished.baselines:
        return 0.0
    reference = next((label for label in ("gblup", "ridge") if label in finished.fits), None)
    if reference is None:
        return 1.0
    baseline = finished.baseline if choice.validated is finished.validated else "baseline"
    own = predictive_ability(choice.validated, choice.key, baseline)
    theirs = predictive_ability(finished.validated, reference, finished.baseline)
    # Each correlation errs by about one over the root of the rows, which bounds what their ratio can show.
    floor = 1 / len(finished.data.y)
    return float((np.nan_to_num(own).clip(0) ** 2 + floor) / (np.nan_to_num(theirs).clip(0) ** 2 + floor))


def _gblup_reliabilities(finished: Finished, values: Matrix) -> Array:
    problem = finished.work.problem
    predictor, workspace = train_on(problem, np.arange(len(problem.y)))
    covariates, ones = workspace.covariates, np.ones((len(workspace.y), 1))
    kinship = Kinship(workspace.matrix, orthonormal(np.c_[ones, covariates.columns] if covariates else ones))
    scores = problem.family.scores(workspace.y, workspace.weights, covariates.eta if covariates else None)
    y = kinship.projected(scores[:, 0] * workspace.weights)
    if not (y.any() and kinship.counted.any()):
        return np.zeros(values.shape[0])
    new, rng = predictor.encoder.transform(values, problem.schema), np.random.default_rng(problem.seed_for(4))
    return reliabilities(kinship, fit_mixed_model(kinship, y), new, rng)


def candidate_table(finished: Finished, choice: Choice, model: Model) -> pd.DataFrame | None:
    """The highest first. A sample that lacks a covariate has only its genetic part."""
    samples = finished.data.unlabelled
    if samples is None or not model.predictor.is_genetic:
        return None
    new = values_like(samples, model.schema, np.arange(len(samples.ids)), [], lenient=True)
    (prediction,) = model.predictor.predict([model.record], new.values, new.covariates, model.schema)
    reliability = _gblup_reliabilities(finished, new.values) * _gain_over_gblup(finished, choice)
    table = pd.DataFrame({"id": samples.ids, "predicted": model.headline(prediction)})
    table["predicted"] = table.predicted.where(~np.isnan(new.covariates).any(axis=1))
    table["from_features"] = model.predictor.from_features(model.record, prediction, new.covariates, model.schema)
    table["reliability"] = reliability.clip(0, _MOST_RELIABLE)
    return table.sort_values("from_features", ascending=False, kind="stable", ignore_index=True)
