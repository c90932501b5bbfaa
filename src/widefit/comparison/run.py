"""A comparison from start to finish."""

from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass
from typing import Any

import numpy as np
import pandas as pd
from sklearn.base import clone

from widefit import methods
from widefit.base import Array, group_codes, whole_number
from widefit.baselines import Mean
from widefit.comparison.alerts import near_duplicates, table_alerts
from widefit.comparison.clusters import correlated_clusters
from widefit.comparison.domain import fit_domain
from widefit.comparison.fitting import Contender, Fitted, Problem
from widefit.comparison.model import Model, can_be_saved
from widefit.comparison.result import Comparison, feature_table, features_in_words
from widefit.comparison.scores import Scorer, verdict
from widefit.comparison.selection import select_clusters
from widefit.comparison.validation import Outcome, Outer, outer_splits, run_trial, trials
from widefit.console import Messenger
from widefit.errors import InputError, counted, listing, suggestion
from widefit.tables.dataset import FEWEST_ROWS, Dataset
from widefit.workers import Workers, require_memory

DEFAULT_METHODS = ("ridge", "lasso", "elastic_net", "forest", "additive", "auto")
_COPIES_IN_A_WORKER = 5


@dataclass(frozen=True)
class Settings:
    folds: int | None = None
    repeats: int = 3
    seed: int = 0
    preprocess: Sequence[str] = ()
    standardize: bool = True
    final: str | None = None


def _built_in(name: str, standardize: bool) -> Any:
    estimator = methods.build(name)
    wanted = {"standardize": standardize, "importance": "permutation"}
    return estimator.set_params(**{key: value for key, value in wanted.items() if key in estimator.get_params()})


def make_contenders(wanted: Any, settings: Settings, has_covariates: bool) -> list[Contender]:
    """The baselines, then `wanted`: names and estimators, as a list or by label."""
    found = {"mean": Contender("mean", Mean())} | (
        {"covariates": Contender("covariates", Mean())} if has_covariates else {}
    )
    wanted = DEFAULT_METHODS if wanted is None else wanted
    for label, method in wanted.items() if isinstance(wanted, Mapping) else ((None, method) for method in wanted):
        if isinstance(method, str):
            if method == "covariates" and not has_covariates:
                raise InputError("The method 'covariates' needs --covariates.")
            if (label or method) not in found:
                found[label or method] = Contender(
                    label or method, _built_in(method, settings.standardize), seeded=True
                )
            continue
        if isinstance(method, type) or not all(hasattr(method, name) for name in ("fit", "predict", "get_params")):
            raise InputError(f"{method!r} is neither a method's name nor an instance of a scikit-learn regressor.")
        label = label or type(method).__name__
        if label in found:
            raise InputError(f"Two methods are labelled {label!r}. Pass a dict with a label for each.")
        found[label] = Contender(label, method)
    if settings.final is not None and settings.final not in found:
        raise InputError(
            f"--final names {settings.final!r}, which is not among the methods. {suggestion(settings.final, found)}"
        )
    if settings.final is not None and not can_be_saved(found[settings.final].estimator):
        raise InputError(f"{settings.final!r} cannot be saved as arrays. Choose one of widefit's own methods as final.")
    return list(found.values())


def _with_replicates_together(data: Dataset, X: Array, folds: int, alerts: list[str]) -> Array | None:
    """The groups; without any from the user, near-identical rows are taken as replicates of one sample."""
    groups, twins = group_codes(data.groups, len(X)), near_duplicates(X)
    apart = (
        pd.Series(np.arange(len(X)) if groups is None else groups).groupby(twins).transform("nunique").to_numpy() > 1
    )
    if not apart.any():
        return groups
    example = listing(data.ids[twins == twins[apart][0]], 3)
    found = f"{counted(int(apart.sum()), 'row')} are duplicates or near duplicates of other rows, such as {example}."
    if groups is None and data.folds is None and twins.max() >= max(folds, FEWEST_ROWS):
        alerts.append(
            f"{found} They were treated as replicates and kept together in every split; "
            "--groups says which rows belong together."
        )
        return group_codes(twins, len(X))
    alerts.append(
        f"{found} If they are replicates, the scores are too good unless they share a group in --groups and a fold."
    )
    return groups


def _prepare(data: Dataset, settings: Settings) -> tuple[Problem, Array, list[str]]:
    schema, steps = data.schema, tuple(step.casefold() for step in settings.preprocess)
    problem = Problem(data.values, data.y, schema, None, steps, np.zeros(0), whole_number("--seed", settings.seed, 0))
    encoder, X = problem.encode()
    measured = ~schema.is_covariate[encoder.source]
    if (~measured).sum() > len(X) // 2:
        raise InputError(
            f"The covariates make {(~measured).sum()} columns, too many for {len(X)} rows. Use fewer, "
            "or fewer categories."
        )
    raw = problem._replace(steps=()).encode()[1] if steps else X
    alerts = table_alerts(raw, data.y, schema.names[encoder.source], measured & (encoder.code < 0), data.ids)
    groups = _with_replicates_together(data, raw[:, : measured.sum()], settings.folds or 0, alerts)
    single = measured & (np.bincount(encoder.source)[encoder.source] == 1)
    columns, leaders = encoder.source[single], np.arange(len(schema.names))
    if len(columns):
        leaders[columns] = columns[
            correlated_clusters(X if single.all() else X[:, single], len(X) if groups is None else groups.max() + 1)
        ]
    return problem._replace(groups=groups, clusters=np.unique(leaders, return_inverse=True)[1]), X, alerts


def _held_out(data: Dataset, splits: list[Outer], outcomes: dict[str, list[Outcome]]) -> pd.DataFrame:
    rows, sizes = np.concatenate([split.test for split in splits]), [len(split.test) for split in splits]
    repeat, fold = (np.repeat([getattr(split, name) for split in splits], sizes) for name in ("repeat", "fold"))
    predicted = {
        label: np.concatenate([np.asarray(outcome.predicted) for outcome in found[1:]])
        for label, found in outcomes.items()
    }
    return _prediction_table(data, rows, repeat, fold, predicted)


def _prediction_table(data: Dataset, rows: Any, repeat: Any, fold: Any, predicted: dict[str, Array]) -> pd.DataFrame:
    tables = [
        pd.DataFrame(
            {
                "id": data.ids[rows],
                "method": label,
                "repeat": repeat,
                "fold": fold,
                "observed": data.y[rows],
                "predicted": values,
            }
        )
        for label, values in predicted.items()
    ]
    return pd.concat(tables, ignore_index=True)


def _on_test_set(test: Dataset, fits: dict[str, Fitted]) -> tuple[pd.DataFrame, Scorer]:
    X = fits["mean"].encoder.transform(test.values, test.schema)
    predictions = _prediction_table(
        test, slice(None), 0, "test", {label: fitted.predict(X) for label, fitted in fits.items()}
    )
    groups = group_codes(test.groups, len(X))
    return predictions, Scorer(predictions, np.arange(len(X)) if groups is None or groups.max() < 2 else groups, 0.0)


def _overlap_alerts(data: Dataset, test: Dataset) -> list[str]:
    seen = {row.tobytes() for row in data.values}
    repeated = np.array([row.tobytes() in seen for row in test.values]) & (data.values.shape[1] >= 20)
    if data.groups is not None and test.groups is not None:
        repeated |= np.isin(test.groups, data.groups)
    text = (
        "Test samples that repeat a training sample or share its group, which flatters the scores: "
        f"{listing(test.ids[repeated])}."
    )
    return [text] * bool(repeated.any())


def _cross_validate(
    contenders: list[Contender], splits: list[Outer], workers: Workers, handle: Any, messenger: Messenger
) -> tuple[dict[str, list[Outcome]], list[str]]:
    """Each method's outcomes in the order of its trials. One that fails anywhere is scored nowhere, and is reported."""
    tasks, found = trials(contenders, splits), {}
    with messenger.progress("Fitting", len(tasks)) as advance:
        for outcome in workers.run(run_trial, tasks, handle):
            found[outcome.label, outcome.number] = outcome
            advance()
    outcomes = {label: [found[label, k] for k in range(len(splits) + 1)] for label, *_ in contenders}
    errors = {
        label: error for label in outcomes if (error := next((o.error for o in outcomes[label] if o.error), None))
    }
    failures = [f"The method {label} failed and has no scores: {error}" for label, error in errors.items()]
    if errors and (outcomes.keys() - errors.keys() <= {"mean", "covariates"} or "mean" in errors):
        raise InputError(failures[0])
    return {label: found for label, found in outcomes.items() if label not in errors}, failures


def _final_model(
    label: str, outcome: Outcome, problem: Problem, X: Array, held_out: pd.DataFrame, target: str, words: str
) -> Model:
    fitted, rows = outcome.fitted, held_out[held_out.method == label]
    assert fitted is not None
    assert outcome.importance is not None
    errors = (rows.predicted - rows.observed).abs().to_numpy().reshape(rows["repeat"].nunique(), -1)
    importance = np.where(problem.schema.is_covariate, 1.0, outcome.importance)[fitted.encoder.source]
    domain = fit_domain(X, importance, problem.groups)
    return Model(
        label,
        target,
        words,
        problem.schema,
        fitted.encoder,
        fitted.offset,
        fitted.width,
        fitted.model.parts(),
        errors,
        domain,
    )


def run_comparison(
    data: Dataset, test: Dataset | None, wanted: Any, settings: Settings, workers: Workers, messenger: Messenger
) -> Comparison:
    baseline = "covariates" if data.schema.is_covariate.any() else "mean"
    contenders = make_contenders(wanted, settings, baseline == "covariates")
    folds = None if settings.folds is None else whole_number("--folds", settings.folds, 2)
    repeats = whole_number("--repeats", settings.repeats, 1)
    require_memory(
        data.values.nbytes * _COPIES_IN_A_WORKER * (workers.count if workers.client is None else 1), "This comparison"
    )
    problem, X, alerts = _prepare(data, settings)
    alerts += [] if test is None else _overlap_alerts(data, test)
    splits = outer_splits(problem, folds, repeats, data.folds, data.groups)
    for alert in alerts:
        messenger.say(f"Check this: {alert}")
    for contender in contenders:
        if contender.seeded:
            methods.warm_up(clone(contender.estimator))
    with workers.sharing(problem) as handle:
        outcomes, failures = _cross_validate(contenders, splits, workers, handle, messenger)
        selections = select_clusters([c for c in contenders if c.label in outcomes], workers, handle, messenger)
    fits = {label: found[0].fitted for label, found in outcomes.items() if found[0].fitted is not None}
    predictions = held_out = _held_out(data, splits, outcomes)
    sizes = np.array([len(split.test) for split in splits])
    scorer = Scorer(held_out, np.repeat(np.arange(len(splits)), sizes), sizes.mean() / (len(X) - sizes.mean()))
    extra = {
        name: [np.mean([getattr(o, field) for o in found[1:]]) for found in outcomes.values()]
        for name, field in (("n_selected", "n_selected"), ("fit_seconds", "seconds"))
    }
    if test is not None:
        extra["cv_mse"] = scorer.scores().mse
        predictions, scorer = _on_test_set(test, fits)
    scores, paired = scorer.scores().assign(**extra), scorer.paired()
    tables = [feature_table(problem, found, selections.get(label)) for label, found in outcomes.items()]
    features = pd.concat(tables[1 + (baseline != "mean") :] or [tables[0][:0]], ignore_index=True)
    tested = [label for label in fits if label in selections or hasattr(fits[label].model, "inclusion_probabilities_")]
    words = verdict(scorer, baseline, data.target, test is not None) + features_in_words(features, tested)
    savable = [label for label in scores.sort_values("mse", kind="stable").method if can_be_saved(fits[label].model)]
    final = next((label for label in savable if label == settings.final), savable[0])
    model = _final_model(final, outcomes[final][0], problem, X, held_out, data.target, words)
    used = asdict(settings) | {
        "folds": len(splits) // (splits[-1].repeat + 1),
        "repeats": splits[-1].repeat + 1,
        "tested": tested,
    }
    used |= {
        "baseline": baseline,
        "half_width": scorer.half_width,
        "external": test is not None,
        "grouped": problem.groups is not None,
    }
    notes = data.notes + ([] if test is None else test.notes)
    return Comparison(
        scores, paired, features, predictions, words, failures + alerts, notes, model, data, fits, selections, used
    )
