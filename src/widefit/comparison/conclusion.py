"""From the finished fits to the scores, the verdict and the final model."""

from dataclasses import asdict, replace
from numbers import Integral

import numpy as np
import pandas as pd

from widefit._core.spelling import spelled
from widefit._runtime.caught import warning_notes
from widefit.comparison import final_model, verdict
from widefit.comparison.alerts import sample_alerts, sample_table
from widefit.comparison.candidates import candidate_table, predictive_ability
from widefit.comparison.collecting import Work
from widefit.comparison.domain import fit_domain
from widefit.comparison.features import rank_features
from widefit.comparison.figure_data import make_figure_data
from widefit.comparison.findings import named_sets
from widefit.comparison.finished import Finished
from widefit.comparison.model import Model
from widefit.comparison.panel_scores import panel_table
from widefit.comparison.predictions import prediction_table
from widefit.comparison.preparation import Prepared
from widefit.comparison.result import Outcome
from widefit.comparison.scores import Scorer
from widefit.comparison.settings import Settings
from widefit.comparison.verdict import Verdict
from widefit.models.adjusting import Adjusted
from widefit.models.records import Record
from widefit.tables import Dataset

_FEATURES_SHOWN = 12


def _verdict(finished: Finished, scorer: Scorer, fdr: float) -> tuple[Verdict, pd.DataFrame]:
    """With the table of panels, which depends on it."""
    words = verdict.judge(scorer, finished.best, finished.baseline, finished.data.target, not scorer.is_cross_validated)
    panel = panel_table(finished, words.skill == "shown")
    if words.skill == "shown" or panel.as_good.any():
        words = words._replace(panel=verdict.panel_in_words(panel, finished.best))
    if (findings := finished.findings) is not None and findings.associations is not None:
        associated = int((findings.associations.q_value < fdr).sum())
        sets = named_sets(findings.sets, finished.work.problem.feature_names)
        words = words._replace(
            features=verdict.features_in_words(sets, fdr, words.skill, associated, panel.as_good.any())
        )
    return words, panel


def _score_table(finished: Finished, scorer: Scorer) -> pd.DataFrame:
    table = scorer.scores.assign(
        n_selected=[np.mean([fit.n_selected for fit in fits[1:]]) for fits in finished.fits.values()],
        fit_seconds=[np.mean([fit.seconds for fit in fits[1:]]) for fits in finished.fits.values()],
    )
    if finished.predictor.is_genetic:
        abilities = [
            np.nan if label in finished.baselines else predictive_ability(scorer, label, finished.baseline)
            for label in finished.fits
        ]
        table.insert(len(scorer.scores.columns), "predictive_ability", abilities)
    if not scorer.is_cross_validated:
        table[f"cv_{scorer.family.loss}"] = [finished.validated.mean(label) for label in finished.fits]
    return table


def _notes(finished: Finished, test: Dataset | None, prepared: Prepared) -> list[str]:
    data, basis = finished.data, finished.predictor.basis
    notes = [*data.notes, *([] if test is None else test.notes), *prepared.notes]
    if basis is not None:
        shapes = (
            f"{name!r} as {term.shape}" for name, term in zip(data.schema.names[data.schema.width :], basis.terms)
        )
        notes.append(f"Adjusted for {', '.join(shapes)}.")
    return notes + ([] if finished.findings is None else finished.findings.notes(data.ids))


def _alerts(finished: Finished, prepared: Prepared, samples: pd.DataFrame) -> list[str]:
    warned = warning_notes((label, fit.warnings) for label, fits in finished.fits.items() for fit in fits)
    return [*finished.failures.values(), *prepared.alerts, *sample_alerts(samples, finished.best), *warned]


def _additive(finished: Finished) -> Record | None:
    """The record of a method that has terms to draw."""
    records = (finished.record(label) for label, found in finished.descriptions.items() if found.terms is not None)
    record = next(records, None)
    return record.part if isinstance(record, Adjusted) else record


def _used_settings(settings: Settings, work: Work, data: Dataset, external: bool) -> dict[str, object]:
    repeats = work.splits[-1].repeat + 1
    used = replace(settings, methods=None, parameters={}, folds=len(work.splits) // repeats, repeats=repeats)
    return asdict(used) | {
        "shuffled": data.folds is None and isinstance(settings.folds, Integral | None),
        "assay": work.problem.assay,
        "preprocess": work.problem.steps,
        "external": external,
        "tests_skill": True,  # Outcomes of release 0.2 lack it.
        "rows": len(data.y),
        "groups": None if work.problem.groups is None else int(work.problem.groups.max() + 1),
        "covariates": data.schema.names[data.schema.is_covariate].tolist(),
        "incomplete": int(np.isnan(data.covariates).any(axis=1).sum()),
        "weighted": data.weights is not None,
    }


def conclude(finished: Finished, test: Dataset | None, settings: Settings, prepared: Prepared) -> tuple[Outcome, Model]:
    """Cross-validation makes every choice. A test set only gives scores."""
    data, problem, validated, encoder = finished.data, prepared.problem, finished.validated, finished.predictor.encoder
    records = {label: finished.record(label) for label in finished.fits}
    scorer = validated if test is None else finished.tested(test, records, validated)
    words, panel = _verdict(finished, scorer, settings.fdr)
    choice = final_model.choose(finished, panel, settings)
    words = words._replace(saved=final_model.in_words(choice, finished, test))
    X = encoder.transform(problem.values, problem.schema)
    domain, distances = fit_domain(X, choice.importance, problem.groups)
    model = final_model.as_model(choice, finished, settings, str(words), domain)
    rankings = rank_features(finished, X)
    samples = sample_table(data.ids, distances, validated, finished.best, finished.baseline)
    folds = [split.fold for split in finished.work.splits] if test is None else ["test"]
    about = data.about_features
    outcome = Outcome(
        target=data.target,
        family=data.family,
        words=words,
        best=finished.best,
        baseline=finished.baseline,
        saved_method=choice.label,
        scores=_score_table(finished, scorer),
        intervals={label: scorer.interval(label, data.family.loss) for label in finished.fits},
        paired=scorer.paired,
        predictions=prediction_table(scorer, (test or data).ids, folds, settings.times),
        samples=samples,
        panel=panel,
        findings=finished.findings,
        rankings=rankings,
        descriptions=finished.descriptions,
        additive=_additive(finished),
        about_features=None if about is None else about.rename_axis("feature").reset_index(),
        exhibits=make_figure_data(problem, encoder, X, rankings.leading[:_FEATURES_SHOWN], settings.standardize),
        alerts=list(map(spelled, _alerts(finished, prepared, samples))),
        notes=list(map(spelled, _notes(finished, test, prepared))),
        saving=list(map(spelled, final_model.saving_notes(model, finished, settings))),
        settings=_used_settings(settings, finished.work, data, test is not None),
        candidates=candidate_table(finished, choice, model),
    )
    return outcome, model
