"""The methods that a comparison tries."""

from collections.abc import Mapping
from typing import NamedTuple

from sklearn.base import BaseEstimator, clone, is_classifier, is_regressor

from widefit._core.errors import InputError
from widefit._core.wording import suggestion
from widefit.comparison.problem import Problem
from widefit.comparison.settings import Settings
from widefit.models import registry
from widefit.models.base import Estimator
from widefit.models.footprint import Footprint


class ComparedMethod(NamedTuple):
    label: str
    estimator: BaseEstimator
    seeded: bool = False  # whether the comparison sets its seed; a user's estimator keeps its own
    is_baseline: bool = False
    adjusted: bool = True  # whether the covariates enter
    footprint: Footprint = Footprint()


def _built_in(label: str, name: str, family: str, settings: Settings) -> ComparedMethod:
    given = settings.parameters.get(label, {})
    estimator = registry.build(name, given, family)
    usual = {"standardize": settings.standardize, **registry.METHODS[name].compared}
    estimator.set_params(**{key: usual[key] for key in usual.keys() & estimator.get_params().keys() - given.keys()})
    return ComparedMethod(
        label, estimator, seeded="random_state" not in given, footprint=registry.METHODS[name].footprint
    )


def _own(label: str, estimator: BaseEstimator, problem: Problem, settings: Settings) -> ComparedMethod:
    family = problem.family
    if isinstance(estimator, Estimator):
        fits = family.name in estimator.families
    else:
        wrong_kind = is_regressor if family.has_labels else is_classifier
        fits = not (hasattr(estimator, "__sklearn_tags__") and wrong_kind(estimator))
    if not fits:
        raise InputError(f"{label!r} does not fit a target of the family {family.name!r}. Choose another, or --family.")
    try:
        return ComparedMethod(label, clone(estimator).set_params(**settings.parameters.get(label, {})))
    except ValueError as error:
        raise InputError(f"--set does not fit {label!r}: {error}") from error


def _check_penalty_factor(compared: ComparedMethod, problem: Problem) -> None:
    factors = compared.estimator.get_params().get("penalty_factor")
    count = problem.values.shape[1]
    if factors is not None and len(factors) != count:
        raise InputError(
            f"The penalty_factor of {compared.label!r} has {len(factors)} numbers; "
            f"it needs one for each of the {count} features."
        )


def default_methods(problem: Problem) -> dict[str, bool]:
    """Whether each suits the table."""
    methods = {name: registry.METHODS[name] for name in registry.methods_for(problem.family.name)}
    names = (name for name, method in methods.items() if (method.for_cohorts if problem.is_cohort else method.default))
    return {name: registry.build(name, family=problem.family.name).suits(problem.values) for name in names}


def make_methods(problem: Problem, settings: Settings) -> list[ComparedMethod]:
    """The baselines, the last of which is the one to beat, and then the methods."""
    family, null = problem.family.name, registry.build("mean", family=problem.family.name)
    found = {"mean": ComparedMethod("mean", null, is_baseline=True, adjusted=False, footprint=Footprint(0))}
    if problem.covariates.shape[1]:
        found["covariates"] = ComparedMethod("covariates", null, is_baseline=True, footprint=Footprint(0))
    wanted = settings.methods
    if wanted is None:
        wanted = [name for name, suits in default_methods(problem).items() if suits]
    for label, method in wanted.items() if isinstance(wanted, Mapping) else ((None, method) for method in wanted):
        if isinstance(method, str):
            if method == "covariates" and method not in found:
                raise InputError("The method 'covariates' needs --covariates.")
            if (label or method) not in found:
                found[label or method] = _built_in(label or method, method, family, settings)
            continue
        if isinstance(method, type) or not all(hasattr(method, name) for name in ("fit", "predict", "get_params")):
            raise InputError(f"{method!r} is neither a method's name nor an instance of a scikit-learn estimator.")
        label = label or type(method).__name__
        if label in found:
            raise InputError(f"Two methods are labelled {label!r}. Pass a dict with a label for each.")
        found[label] = _own(label, method, problem, settings)
    named = dict.fromkeys(settings.parameters, "--set") | ({settings.final: "--final"} if settings.final else {})
    for label in named.keys() - found.keys():
        raise InputError(f"{named[label]} names {label!r}, which is not among the methods. {suggestion(label, found)}")
    for compared in found.values():
        _check_penalty_factor(compared, problem)
    return list(found.values())
