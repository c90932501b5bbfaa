"""A study as its author writes it, in TOML or Python."""

import tomllib
from collections.abc import Mapping
from pathlib import Path
from typing import Annotated, Any, Literal

from pydantic import BaseModel, ConfigDict, Field, ValidationError

from widefit._core.errors import InputError
from widefit._core.wording import suggestion
from widefit.study.presets import preset_path


class Study(BaseModel):
    """The keys of a study file. docs/studies.md describes those of the tables.

    Parameters
    ----------
    title : str
        The heading of the report.
    replicates : int
        The number of data sets drawn for each scenario.
    seed : int
        The seed from which all data are drawn.
    generator : {"hashed", "legacy"}
        "legacy" draws replicate r from NumPy's RandomState(seed + r).
    top : list
        Top-k accuracies besides 5 and 10, as counts or as shares of the features.
    bias_variance : bool
        Whether to keep the test rows fixed and split the error into squared bias, variance and noise.
    metric : str, optional
        What the methods are ranked by; by default the test loss.
    data : dict or list of dict
        The scenarios. Every list is crossed with the others, and a signal may be a function.
    methods : dict
        By label, a method's parameters or an estimator.
    """

    model_config = ConfigDict(extra="forbid")

    title: str = "Simulation study"
    replicates: Annotated[int, Field(strict=True, ge=1)] = 20
    seed: Annotated[int, Field(strict=True, ge=0, lt=2**31)] = 0
    generator: Literal["hashed", "legacy"] = "hashed"
    top: list[Annotated[int, Field(strict=True, ge=1)] | Annotated[float, Field(gt=0, lt=1)]] = []
    bias_variance: bool = False
    metric: str | None = None
    data: dict[str, Any] | list[dict[str, Any]]
    methods: dict[str, Any] = {}


def validated[Model: BaseModel](model: type[Model], values: Mapping[str, Any], prefix: str = "") -> Model:
    """Pydantic's check, with its first complaint as a sentence."""
    try:
        return model.model_validate(values)
    except ValidationError as error:
        problem = min(error.errors(), key=lambda problem: problem["type"] != "extra_forbidden")
        key, said = str(problem["loc"][0]) if problem["loc"] else "", problem["msg"].removeprefix("Value error, ")
        if problem["type"] == "extra_forbidden":
            misplaced = prefix and key in Study.model_fields
            advice = "It belongs above the first table." if misplaced else suggestion(key, model.model_fields)
            raise InputError(f"The study has an unknown key {prefix + key!r}. {advice}") from None
        if problem["type"] == "missing":
            raise InputError(f"The study has no [{key}] table. `widefit init quick` prints an example.") from None
        found = f"{prefix}{key} is {problem['input']!r}" if key else f"[{prefix.rstrip('.')}] has a clash"
        raise InputError(f"In the study, {found}: {said[0].lower()}{said[1:]}.") from None


def read_study(study: Study | Mapping[str, Any] | str | Path) -> tuple[Study, Path]:
    """The study, and the folder in which its code and files are looked for."""
    if isinstance(study, Study):
        return study, Path.cwd()
    if isinstance(study, Mapping):
        return validated(Study, study), Path.cwd()
    path = Path(study) if Path(study).is_file() else preset_path(str(study))
    try:
        values = tomllib.loads(path.read_text(encoding="utf-8-sig"))
    except (OSError, ValueError) as error:
        raise InputError(f"Cannot read {path} as TOML in UTF-8: {error}.") from error
    return validated(Study, {"title": path.stem, **values}), path.resolve().parent
