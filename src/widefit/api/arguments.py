"""Arguments that several functions take in the same forms."""

import ast
from collections.abc import Mapping
from contextlib import suppress
from fractions import Fraction
from os import PathLike
from pathlib import Path
from typing import Any

from widefit._core.errors import InputError
from widefit.tables import Reading

_WORDS = {"true": True, "false": False, "none": None}


def listed(value: Any) -> list[Any]:
    """A list, from a list or from names separated by commas."""
    if isinstance(value, str):
        return [name.strip() for name in value.split(",") if name.strip()]
    return [] if value is None else list(value)


def file_reading(samples: Any = None, missing: Any = (), long: Any = (), **as_given: Any) -> Reading:
    """How to read a file, from the arguments of that name. `samples` is a path or several."""
    paths = [samples] if isinstance(samples, str | PathLike) else samples or ()
    files = tuple(dict.fromkeys(map(Path, paths))) or None
    return Reading(samples=files, missing=tuple(listed(missing)), long=tuple(listed(long)), **as_given)


def _typed(text: str) -> Any:
    """A number, a fraction, a list, true, false or none; or else the text itself."""
    with suppress(ValueError, SyntaxError):
        return ast.literal_eval(text)
    with suppress(ValueError, ZeroDivisionError):
        return float(Fraction(text))
    return _WORDS.get(text.casefold(), text)


def parameters_by_method(given: Any) -> dict[str, dict[str, Any]]:
    """From METHOD.PARAMETER=VALUE, one or a list; or from a mapping with such keys, or with a dict for each method."""
    if not isinstance(given, Mapping):
        parts = [text.partition("=") for text in ([given] if isinstance(given, str) else given or ())]
        given = {key.strip() if equals else "": _typed(value.strip()) for key, equals, value in parts}
    found: dict[str, dict[str, Any]] = {}
    for key, value in given.items():
        method, dot, parameter = key.rpartition(".")
        if not dot and not isinstance(value, Mapping):
            raise InputError("--set takes METHOD.PARAMETER=VALUE, as in forest.n_estimators=100.")
        found.setdefault(method or key, {}).update({parameter: value} if dot else value)
    return found


def steps_of(preprocess: Any) -> tuple[str, ...]:
    return tuple(step.casefold() for step in listed(preprocess))
