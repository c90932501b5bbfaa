"""From a study and the command's options to its scenarios and methods, checked, each with its key in the store."""

import json
import math
from collections.abc import Mapping, Sequence
from functools import cache
from itertools import product
from pathlib import Path
from typing import Any, NamedTuple

from widefit._core.arrays import Array, shares
from widefit._core.checks import whole_number
from widefit._core.errors import InputError, ParameterError
from widefit._core.wording import listing, suggestion
from widefit._runtime.fingerprint import describe
from widefit.study.entry import Entry, entries_of
from widefit.study.metrics import require_metric
from widefit.study.pilot import Pilot, standardised
from widefit.study.scenario import Scenario, crossed
from widefit.study.simulate import Source
from widefit.study.spec import Study, validated
from widefit.study.task import StudyWork, code_of, try_out
from widefit.study.truth import best_linear_fit, true_effects
from widefit.tables import Reading, Roles, datasets_from_files

# Raise this when a change to the simulation or to a metric alters results. tests/test_versions.py fails until then.
SIMULATION_VERSION = 1
_ALWAYS_SHOWN = ["signal", "n_train", "n_features", "noise"]
_MOST_TASKS = 100_000_000


class Plan(NamedTuple):
    """`manifest` is plain JSON that says which stored results belong to this run and how to label them."""

    sources: list[Source]
    entries: list[Entry]
    codes: list[str]
    manifest: dict[str, Any]

    def work(self) -> StudyWork:
        for source in self.sources:
            if source.pilot and source.scenario.rows == "simulated":
                _ = source.pilot.parts  # Once here, rather than in each worker.
        return StudyWork(self.sources, self.entries, self.codes)

    @property
    def foreign(self) -> list[Any]:
        """The user's estimators and signals, or the references to them."""
        signals = [source.scenario.signal for source in self.sources if source.scenario.has_own_signal]
        return [*(entry.table for entry in self.entries if entry.own is not None), *signals]

    @property
    def inputs(self) -> list[Path]:
        return [source.folder / source.scenario.matrix for source in self.sources if source.scenario.matrix]


def _text(value: Any) -> str:
    return json.dumps(describe(value), sort_keys=True)


def _scenario_key(source: Source) -> str:
    scenario = source.scenario
    code = scenario.true_signal(source.folder).function if scenario.has_own_signal else None
    matrix = source.pilot and source.pilot.description
    return _text([SIMULATION_VERSION, source.seed, source.legacy, source.fixed_test, scenario.identity(), code, matrix])


def _method_key(entry: Entry, family: str) -> str:
    maker = entry.maker() if isinstance(entry.own, str) else None
    return _text([entry.build(0, family), maker, "random_state" in entry.table])


def _shown(scenario: Scenario, key: str) -> Any:
    if key == "informative_ratio":
        return (scenario.n_informative or 0) / (scenario.n_features or 1)
    value = scenario.name if key == "signal" else getattr(scenario, key)
    return (
        " ".join(
            f"{item:.3g}" if key == "class_shares" else f"{item:g}" if isinstance(item, float) else item
            for item in value
        )
        if isinstance(value, tuple)
        else value
    )


def _matches(value: Any, wanted: Any) -> bool:
    try:
        return math.isclose(value, float(wanted))
    except TypeError, ValueError:
        return str(value).casefold() == str(wanted).casefold()


def _filtered(scenarios: list[Scenario], where: Mapping[str, Any]) -> list[Scenario]:
    for key, wanted in where.items():
        if key not in Scenario.model_fields:
            raise InputError(
                f"--where names {key!r}, which is not a scenario key. {suggestion(key, Scenario.model_fields)}"
            )
        present = dict.fromkeys(_shown(scenario, key) for scenario in scenarios)
        options = wanted if isinstance(wanted, list | tuple) else [wanted]
        for option in options:
            if not any(_matches(value, option) for value in present):
                raise InputError(f"No scenario has {key} = {option}. The values are {listing(present, 20)}.")
        scenarios = [s for s in scenarios if any(_matches(_shown(s, key), option) for option in options)]
    return scenarios


def _scenarios(
    tables: list[dict[str, Any]], folder: Path, given: Mapping[str, Array]
) -> list[tuple[Scenario, Pilot | None]]:
    """Each with its matrix, which is read here alone so that no worker can have another copy."""

    @cache
    def pilot_of(name: str | None, transpose: bool, drop: tuple[str, ...]) -> Pilot | None:
        if name is None:
            return None
        if name in given:
            return Pilot(given[name])
        return Pilot(
            standardised(datasets_from_files(folder / name, Reading(transpose), Roles(None, drop=drop))[0], name)
        )

    found = {}
    for values in (values for table in tables for values in crossed(table)):
        scenario = validated(Scenario, values, "data.")
        pilot = pilot_of(scenario.matrix, scenario.transpose, scenario.drop)
        scenario = scenario.resolved(folder, pilot.X.shape if pilot else None)
        found[repr((scenario.identity(), scenario.signal))] = scenario, pilot
    return list(found.values())


def _checked_effects(source: Source) -> list[float]:
    try:
        return shares(true_effects(source)).tolist()
    except InputError:
        raise
    except Exception as error:
        given = f"It is given a matrix of n_informative = {source.scenario.n_informative} columns."
        raise InputError(
            f"The signal {source.scenario.name!r} failed: {type(error).__name__}: {error}. {given}"
        ) from error


def _sources(
    study: Study, tables: list[dict[str, Any]], folder: Path, where: Mapping[str, Any], matrices: Mapping[str, Array]
) -> list[Source]:
    legacy = study.generator == "legacy"
    if study.bias_variance and legacy:
        raise InputError('bias_variance needs a fixed test set, which generator = "legacy" cannot give.')
    pilots = dict(_scenarios(tables, folder, matrices))
    scenarios = _filtered(list(pilots), where)
    if study.bias_variance and any(scenario.family != "numeric" for scenario in scenarios):
        raise InputError('bias_variance splits a squared error, so it needs family = "numeric".')
    return [
        Source(
            s,
            folder,
            study.seed,
            legacy,
            study.bias_variance,
            pilots[s],
            code_of(s.signal if s.has_own_signal else None, folder),
        )
        for s in scenarios
    ]


def make_plan(
    study: Study,
    folder: Path,
    replicates: int | None,
    names: Sequence[str] | None,
    where: Mapping[str, Any],
    matrices: Mapping[str, Array] | None = None,
) -> Plan:
    """`matrices` are standardised ones that stand for the files which `matrix` names."""
    tables = study.data if isinstance(study.data, list) else [study.data]
    sources = _sources(study, tables, folder, where, matrices or {})
    families: list[str] = list(dict.fromkeys(source.scenario.family for source in sources))
    entries = [
        entry
        for name in dict.fromkeys(names or study.methods)
        for entry in entries_of(name, study.methods.get(name, {}), folder, families)
    ]
    if not (entries and sources):
        raise InputError("The study needs a [data] table and a method. Add a table such as [methods.lasso].")
    replicates = study.replicates if replicates is None else whole_number("--replicates", replicates, 1)
    if (tasks := replicates * len(sources) * len(entries)) > _MOST_TASKS:
        raise InputError(f"The study has {tasks:,} tasks, and the most is {_MOST_TASKS:,}. Ask for fewer replicates.")
    tops = list(dict.fromkeys([5, 10, *study.top]))
    if study.metric is not None:
        require_metric(study.metric, families, tops)
    for entry, family in product(entries, families):
        try:
            try_out(entry, family)
        except ParameterError as error:
            raise InputError(f"In [methods.{entry.name}]: {error}") from error
    keys = list(dict.fromkeys([*_ALWAYS_SHOWN, *(key for table in tables for key in table)]))
    manifest = {
        "title": study.title,
        "seed": study.seed,
        "replicates": replicates,
        "top": tops,
        "metric": study.metric,
        "scenarios": [
            {
                "key": _scenario_key(source),
                "family": source.scenario.family,
                "shown": {key: _shown(source.scenario, key) for key in keys},
                "effects": _checked_effects(source),
                "best_linear": best_linear_fit(source),
            }
            for source in sources
        ],
        "methods": [
            {
                "keys": {family: _method_key(entry, family) for family in families},
                "label": entry.label,
                "family": entry.name,
                "swept": describe(entry.swept),
            }
            for entry in entries
        ],
    }
    return Plan(sources, entries, [code_of(entry.own, folder) for entry in entries], manifest)
