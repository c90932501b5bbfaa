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

# A squared predictive ability over the heritability is a reliability, but too noisy to trust at these ends.
_LEAST_HERITABILITY, _LEAST_MISSED = 0.1, 0.05


def predictive_ability(scorer: Scorer, label: str, baseline: str) -> float:
    """The correlation of what a method adds to the baseline's eta with what the baseline leaves of the target."""
    added = scorer.family.link(scorer.predictions[label]) - scorer.family.link(scorer.predictions[baseline])
    one, other = standardised(np.hstack([added.round(12), scorer.residuals(baseline)]).T)
    return float(np.mean(one * other)) if one.any() else np.nan


def _error_over_gblups(finished: Finished, choice: Choice, heritability: float) -> float:
    """The genetic variance that the saved model misses in cross-validation, over what GBLUP, or else ridge, misses."""
    reference = next((label for label in ("gblup", "ridge") if label in finished.fits), None)
    if reference is None:
        return 1.0
    baseline = finished.baseline if choice.validated is finished.validated else "baseline"
    own = predictive_ability(choice.validated, choice.key, baseline)
    abilities = np.nan_to_num([own, predictive_ability(finished.validated, reference, finished.baseline)]).clip(0)
    missed = np.maximum(1 - abilities**2 / max(heritability, _LEAST_HERITABILITY), _LEAST_MISSED)
    return float(missed[0] / missed[1])


def _reliabilities(finished: Finished, choice: Choice, values: Matrix) -> Array:
    problem = finished.work.problem
    predictor, workspace = train_on(problem, np.arange(len(problem.y)))
    covariates, ones = workspace.covariates, np.ones((len(workspace.y), 1))
    kinship = Kinship(workspace.matrix, orthonormal(np.c_[ones, covariates.columns] if covariates else ones))
    scores = problem.family.scores(workspace.y, workspace.weights, covariates.eta if covariates else None)
    y = kinship.projected(scores[:, 0] * workspace.weights)
    if choice.label in finished.baselines or not (y.any() and kinship.counted.any()):
        return np.zeros(values.shape[0])
    new, rng = predictor.encoder.transform(values, problem.schema), np.random.default_rng(problem.seed_for(4))
    fit = fit_mixed_model(kinship, y)
    missed = 1 - reliabilities(kinship, fit, new, rng)
    return np.clip(1 - missed * _error_over_gblups(finished, choice, fit.heritability), 0, 1)


def candidate_table(finished: Finished, choice: Choice, model: Model) -> pd.DataFrame | None:
    """The highest first. A sample that lacks a covariate has only its genetic part."""
    samples = finished.data.unlabelled
    if samples is None or not model.predictor.is_genetic:
        return None
    new = values_like(samples, model.schema, np.arange(len(samples.ids)), [], lenient=True)
    (prediction,) = model.predictor.predict([model.record], new.values, new.covariates, model.schema)
    table = pd.DataFrame({"id": samples.ids, "predicted": model.headline(prediction)})
    table["predicted"] = table.predicted.where(~np.isnan(new.covariates).any(axis=1))
    table["from_features"] = model.predictor.from_features(model.record, prediction, new.covariates, model.schema)
    table["reliability"] = _reliabilities(finished, choice, new.values)
    return table.sort_values("from_features", ascending=False, kind="stable", ignore_index=True)
