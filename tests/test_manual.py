"""The API reference is complete, and the tutorials run."""

import inspect
import re
import shlex
from pathlib import Path
from runpy import run_path

import griffe
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from sklearn.base import BaseEstimator
from sklearn.linear_model import LogisticRegression

import widefit as wf
from widefit.models import registry
from widefit.study.result import StudyResult

DOCS = Path(__file__).parents[1] / "docs"
PUBLIC = {name: getattr(wf, name) for name in wf.__all__} | {"study.result.StudyResult": StudyResult}
PUBLIC |= {f"plots.{name}": getattr(wf.plots, name) for name in wf.plots.__all__}
ESTIMATORS = [name for name, found in PUBLIC.items() if inspect.isclass(found) and issubclass(found, BaseEstimator)]
FUNCTIONS = [name for name, found in PUBLIC.items() if inspect.isfunction(found)]
# The page on all estimators describes these once.
SHARED = {*re.findall(r"^\| `(\w+)` \|", (DOCS / "reference" / "estimators.md").read_text("utf-8"), re.M), "times"}
SHARED_BY_PLOTS = set(re.findall(r"^\| `(\w+)` \|", (DOCS / "reference" / "plots.md").read_text("utf-8"), re.M))


def described(thing, kind):
    """The names that a section of a docstring gives words to."""
    sections = griffe.Docstring(inspect.getdoc(thing) or "").parse("numpy", warnings=False)
    entries = [entry for section in sections if section.kind.value == kind for entry in section.value]
    return {name.strip(" *") for entry in entries if entry.description for name in entry.name.split(",")}


def parameters(function):
    return set(inspect.signature(function).parameters) - {"self"}


def test_the_reference_has_every_public_name():
    pages = "".join(page.read_text("utf-8") for page in (DOCS / "reference").glob("*.md"))
    assert sorted(re.findall(r"^::: widefit\.(\S+)", pages, re.M)) == sorted(PUBLIC)


@pytest.mark.parametrize("name", [*ESTIMATORS, *FUNCTIONS, "Study"])
def test_every_parameter_is_described(name):
    shared = SHARED_BY_PLOTS if name.startswith("plots.") else set()
    assert described(PUBLIC[name], "parameters") - shared == parameters(PUBLIC[name]) - shared


@pytest.mark.parametrize("name", [*ESTIMATORS, "Model"])
def test_every_argument_of_a_method_is_described(name):
    for title, method in inspect.getmembers(PUBLIC[name], inspect.isfunction):
        if re.fullmatch("fit|predict.*|decision_function|summary|save", title):
            assert parameters(method) - described(method, "parameters") <= (SHARED if name in ESTIMATORS else set())


@pytest.mark.parametrize("name", ESTIMATORS)
def test_every_fitted_attribute_is_described(name, rng):
    model = PUBLIC[name]()
    quick = {"n_estimators": 20, "oob_score": True, "calibrate": True, "effort": 0.2, "estimators": ["ridge", "lasso"]}
    quick |= {"criterion": "cv"}
    model.set_params(**{key: quick[key] for key in quick.keys() & model.get_params().keys()})
    X = pd.DataFrame(rng.standard_normal((30, 4)), columns=list("abcd"))
    counts = rng.poisson(np.exp(1 + X.a))
    targets = {"classes": counts > 2, "survival": np.column_stack([1 / (1 + counts), X.b < 1])}
    model.fit(X, targets.get(model.families[0], counts))
    fitted = {key for key in dir(model) if re.fullmatch("[a-z].*_", key) and hasattr(model, key)}
    assert fitted - SHARED == described(PUBLIC[name], "attributes") - SHARED


def test_every_table_of_a_result_is_described():
    for result in (wf.Comparison, StudyResult):
        with_docstring = {
            name for name, member in vars(result).items() if isinstance(member, property) and member.__doc__
        }
        assert set(result.TABLES) <= described(result, "attributes") | with_docstring


@pytest.mark.parametrize("page", sorted((DOCS / "tutorials").glob("*.md")), ids=lambda page: page.stem)
def test_a_tutorial_runs(page, run):
    """With one quick method and few folds. `make tutorials` runs it as it stands."""
    run_path(str(DOCS.parent / "examples" / "tutorial_data.py"))["write_tables"](Path())
    text = page.read_text("utf-8").replace("\\\n", "")
    for language, code in re.findall(r"^```(sh|python)\n(.*?)^```", text, re.S | re.M):
        if language == "python":
            exec(code, {})
        elif code.startswith("widefit"):
            quick = " --repeats 1 --folds 3 --jobs 1" + " --methods lasso" * ("--methods" not in code)
            run(" ".join(shlex.split(code)[1:]) + quick * code.startswith("widefit compare"))
    for folder, figure in re.findall(r"\]\((\w+)-(\w+)\.svg\)", text):
        assert Path(folder, "figures", f"{figure}.svg").is_file()


def test_the_table_of_methods_is_the_registrys():
    table = (DOCS / "choosing.md").read_text("utf-8").split("## The methods")[1]
    rows = [[cell.strip(" `") for cell in row.split("|")[1:-1]] for row in re.findall(r"^\| `.*", table, re.M)]
    assert {row[0] for row in rows} == registry.METHODS.keys() - {"mean", "svr"}
    for method, _, *classes in rows:
        for family, name in zip(["numeric", "classes", "survival", "counts"], classes, strict=True):
            served = method in registry.methods_for(family)
            assert name == (type(registry.build(method, family=family)).__name__ if served else "")


def test_the_conversion_from_scikit_learns_logistic_regression(wide):
    X, y = wide[0], wide[1] > 0
    theirs = LogisticRegression(C=0.5, tol=1e-10, max_iter=1000).fit(X, y)
    ours = wf.LogisticNet(alpha=1 / (len(y) * 0.5), l1_ratio=0, standardize=False).fit(X, y)
    assert_allclose(ours.predict_proba(X), theirs.predict_proba(X), atol=1e-5)
