"""From the finished fits to the scores, the verdict and the final model."""

from dataclasses import asdict, replace
from typing import Any

import numpy as np
import pandas as pd

from widefit._core.arrays import Array
from widefit._core.errors import InputError
from widefit._core.spelling import spelled
from widefit._core.wording import counted
from widefit._runtime.caught import warning_notes
from widefit.comparison import verdict
from widefit.comparison.alerts import sample_alerts, sample_table
from widefit.comparison.collecting import Work
from widefit.comparison.domain import fit_domain
from widefit.comparison.exhibits import make_exhibits
from widefit.comparison.features import rank_features
from widefit.comparison.findings import named_sets
from widefit.comparison.fits import Fit
from widefit.comparison.model import Model
from widefit.comparison.panel_scores import panel_table
from widefit.comparison.predictions import cross_validated, on_test_set, prediction_table
from widefit.comparison.predictor import Predictor
from widefit.comparison.preparation import Prepared
from widefit.comparison.result import Outcome
from widefit.comparison.scores import Scorer
from widefit.comparison.settings import Settings
from widefit.comparison.targets import target_of
from widefit.comparison.tasks import WHOLE, Piece, predictor_for
from widefit.models.records import can_be_saved
from widefit.tables import Dataset

_FEATURES_SHOWN = 12


def _successes(work: Work, pieces: dict[Piece, Any], final: str | None) -> tuple[dict[str, list[Fit]], list[str]]:
    """Each method's fits, the one to all rows first. One that fails anywhere is scored nowhere, and is reported."""
    numbers = range(len(work.splits) + 1)
    fits = {label: [pieces[Piece("fit", k, label)] for k in numbers] for label, *_ in work.contenders}
    errors = {label: error for label in fits if (error := next((fit.error for fit in fits[label] if fit.error), None))}
    failures = {label: f"The method {label} failed and has no scores: {error}" for label, error in errors.items()}
    baselines = {contender.label for contender in work.contenders if contender.is_baseline}
    needed = errors.keys() & {*baselines, final}
    if needed or (errors and fits.keys() - errors.keys() <= baselines):
        raise InputError(failures[min(needed or errors)])
    return {label: found for label, found in fits.items() if label not in errors}, list(failures.values())


def _test_scorer(test: Dataset, work: Work, pieces: dict[Piece, Any], validated: Scorer) -> Scorer:
    predictions = {
        contender.label: predictor_for(contender, pieces[Piece("predictor")]).predict(
            [pieces[Piece("record", WHOLE, contender.label)]], test.values, test.covariates, test.schema
        )[0]
        for contender in work.contenders
        if contender.label in validated.predictions
    }
    return on_test_set(test, predictions, validated)


def _score_table(scorer: Scorer, validated: Scorer, fits: dict[str, list[Fit]]) -> pd.DataFrame:
    table = scorer.scores.assign(
        n_selected=[np.mean([fit.n_selected for fit in found[1:]]) for found in fits.values()],
        fit_seconds=[np.mean([fit.seconds for fit in found[1:]]) for found in fits.values()],
    )
    if scorer is not validated:
        table[f"cv_{scorer.family.loss}"] = [validated.mean(label) for label in fits]
    return table


def _covariate_notes(predictor: Predictor, data: Dataset) -> list[str]:
    if predictor.adjustment is None:
        return []
    names, terms = data.schema.names[data.schema.is_covariate], predictor.adjustment.basis.terms
    return [f"Adjusted for {', '.join(f'{name!r} as {term.shape}' for name, term in zip(names, terms))}."]


def _saving_notes(model: Model, is_baseline: bool) -> list[str]:
    if is_baseline:
        return [f"The saved model is the baseline ({model.method}), which uses no feature. --final chooses another."]
    if not can_be_saved(model):
        return [f"No model is saved: {model.method} is not one of widefit's own methods. Choose one with --final."]
    if model.holds_rows:
        return [
            f"The saved model ({model.method}) contains the training samples' values, so share it only as you would "
            "the data. With --final lasso, or a number for --panel, it does not."
        ]
    return []


def _used_settings(settings: Settings, work: Work, data: Dataset, external: bool) -> dict[str, Any]:
    repeats = work.splits[-1].repeat + 1
    return asdict(
        replace(settings, methods=None, parameters={}, folds=len(work.splits) // repeats, repeats=repeats)
    ) | {
        "shuffled": data.folds is None
        and not hasattr(settings.folds, "__len__")
        and not hasattr(settings.folds, "split"),
        "external": external,
        "tests_skill": True,  # Outcomes of release 0.2 lack it.
        "rows": len(data.y),
        "groups": None if work.problem.groups is None else int(work.problem.groups.max() + 1),
        "covariates": data.schema.names[data.schema.is_covariate].tolist(),
        "weighted": data.weights is not None,
    }


def conclude(
    data: Dataset, test: Dataset | None, settings: Settings, prepared: Prepared, work: Work, pieces: dict[Piece, Any]
) -> tuple[Outcome, Model]:
    """Cross-validation makes every choice. A test set only gives scores."""
    problem, predictor, findings = work.problem, pieces[Piece("predictor")], pieces.get(Piece("findings"))
    fits, failures = _successes(work, pieces, settings.final)
    contenders = {contender.label: contender for contender in work.contenders if contender.label in fits}
    baseline = [label for label in fits if contenders[label].is_baseline][-1]
    methods = {label: found for label, found in fits.items() if not contenders[label].is_baseline}
    descriptions: dict[str, Any] = {label: found[WHOLE].description for label, found in methods.items()}

    by_split: dict[str, Any] = {label: [fit.predicted for fit in found[1:]] for label, found in fits.items()}
    validated = cross_validated(data, problem.units, work.splits, by_split)
    best = min(methods or [baseline], key=validated.mean)
    scorer = validated if test is None else _test_scorer(test, work, pieces, validated)
    words = verdict.judge(scorer, best, baseline, data.target, test is not None)

    rivals = {"mean": fits["mean"], "baseline": fits[baseline], "best": fits[best]}
    panel, panel_scorer = panel_table(data, work, pieces, rivals, words.skill == "shown")
    if words.skill == "shown" or panel.as_good.any():
        words = words._replace(panel=verdict.panel_in_words(panel, best))
    if findings is not None:
        associated = int((findings.associations.q_value < settings.fdr).sum())
        sets = named_sets(findings.sets, problem.feature_names)
        words = words._replace(features=verdict.features_in_words(sets, settings.fdr, words.skill, associated))

    X = predictor.encoder.transform(problem.values, problem.schema)
    gains = {label: 1 - validated.mean(label) / (validated.mean(baseline) or 1.0) for label in methods}
    rankings = rank_features(problem, predictor.encoder.source, X, methods, gains, findings and findings.sets)  # type: ignore[arg-type]

    notes = [*data.notes, *([] if test is None else test.notes), *prepared.notes, *_covariate_notes(predictor, data)]
    notes += [] if findings is None else findings.notes(data.ids)
    size: Any = min(panel["size"][panel.as_good], default=None) if settings.panel == "auto" else settings.panel
    saving = []
    if settings.panel == "auto" and size is None:
        saving.append("No panel is as good as the best method, so the full model is saved.")
    importance: Array = np.zeros(X.shape[1])
    if size is None:
        label = settings.final or min(fits, key=validated.mean)
        record, calibrator, key = pieces[Piece("record", WHOLE, label)], validated, label
        predictor = predictor_for(contenders[label], predictor)
        if label in descriptions and descriptions[label].importance is not None:
            importance = descriptions[label].importance[predictor.encoder.source]
    else:
        label = f"a panel of {counted(size, 'feature')}"
        record, calibrator, key = pieces[Piece("panels")][list(work.panel_sizes).index(size)], panel_scorer, str(size)
        importance[record.columns] = 1.0
    if size is not None or label not in (best, "mean", baseline):
        judged = calibrator
        if test is not None:
            (predicted,) = predictor.predict([record], test.values, test.covariates, test.schema)
            judged = on_test_set(test, {"mean": scorer.predictions["mean"], key: predicted}, calibrator)
        words = words._replace(saved=verdict.saved_in_words(judged, key, label, test is not None))
    domain, distances = fit_domain(X, importance, problem.groups)
    output = target_of(data.family).output(calibrator.held_out, calibrator.predictions[key], settings.times)
    model = Model(
        label,
        data.target,
        str(words),
        data.schema,
        predictor,
        record,
        output,
        domain,
        data.id_column,
        settings.exposure,
        settings.layer,
    )

    samples = sample_table(data.ids, distances, validated, best, baseline)
    warned = warning_notes((label, fit.warnings) for label, found in fits.items() for fit in found)
    folds = [split.fold for split in work.splits] if test is None else ["test"]
    additive = next((label for label, found in descriptions.items() if found.terms is not None), None)
    about = data.about_features
    outcome = Outcome(
        target=data.target,
        family=data.family,
        words=words,
        best=best,
        baseline=baseline,
        saved_method=label,
        scores=_score_table(scorer, validated, fits),
        intervals={label: scorer.interval(label, data.family.loss) for label in fits},
        paired=scorer.paired,
        predictions=prediction_table(scorer, (test or data).ids, folds, settings.times),
        samples=samples,
        panel=panel,
        findings=findings,
        rankings=rankings,
        descriptions=descriptions,
        additive=additive and pieces[Piece("record", WHOLE, additive)],
        about_features=None if about is None else about.rename_axis("feature").reset_index(),
        exhibits=make_exhibits(problem, predictor.encoder, X, rankings.leading[:_FEATURES_SHOWN], settings.standardize),
        alerts=list(map(spelled, [*failures, *prepared.alerts, *sample_alerts(samples, best), *warned])),
        notes=list(map(spelled, notes)),
        saving=list(map(spelled, saving + _saving_notes(model, size is None and contenders[label].is_baseline))),
        settings=_used_settings(settings, work, data, test is not None),
    )
    return outcome, model
