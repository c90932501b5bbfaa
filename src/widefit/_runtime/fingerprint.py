"""Describing any object as text that changes when its behaviour might."""

import inspect
import json
import sys
from contextvars import ContextVar
from functools import cache
from importlib.metadata import version
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from widefit._runtime.usercode import digest, local_sources

# Raise this when a change to a built-in method alters its results. tests/test_versions.py fails until then.
ALGORITHM_VERSION = 3

_origins_seen: ContextVar[dict[str, str] | None] = ContextVar("origins", default=None)
_as_imported: dict[str, tuple[list[Any], list[str], str]] = {}


@cache
def code_digest() -> str:
    """Of widefit's own source, which tells apart even two builds with one version number."""
    package = Path(__file__).parents[1]
    sources = {path.relative_to(package).as_posix(): path for path in package.rglob("*.py")}
    return digest(b"".join(sources[name].read_bytes().replace(b"\r", b"") for name in sorted(sources)))


def _local_origin(top: str, folder: Path) -> str:
    """The files as they were when first described. Editing one changes nothing until it is imported again."""

    def imports(names: list[str]) -> list[Any]:
        return [getattr(sys.modules.get(name), "__spec__", None) for name in names]

    specs, names, known = _as_imported.get(top, ([], [], ""))
    if not known or any(then is not None and then is not now for then, now in zip(specs, imports(names))):
        sources = local_sources(top, folder, {})
        known = digest(repr(sources).encode())
        if any(b"widefit" in source for source in sources.values()):
            known += f" {ALGORITHM_VERSION}"
        _as_imported[top] = imports(list(sources)), list(sources), known
    return known


def origin(module_name: str) -> str | None:
    """A library's version or a hash of the user's files; None for code in a script or notebook."""
    top = module_name.partition(".")[0]
    if top == "widefit" or top in sys.stdlib_module_names:
        return str(ALGORITHM_VERSION) if top == "widefit" else ""
    module: Any = sys.modules.get(top)
    if top == "__main__" or not getattr(module, "__file__", None):
        return None
    path = Path(module.__file__)
    if {"site-packages", "dist-packages"} & set(path.parts) and hasattr(module, "__version__"):
        found = str(module.__version__)
    else:
        found = _local_origin(top, path.parent.parent if path.name == "__init__.py" else path.parent)
    if (seen := _origins_seen.get()) is not None:
        seen[top] = found
    return found


def origins(value: Any) -> dict[str, str]:
    """The origin of each module that holds code of the value, for a worker to compare with its own."""
    seen: dict[str, str] = {}
    token = _origins_seen.set(seen)
    try:
        describe(value)
    finally:
        _origins_seen.reset(token)
    return seen


def fingerprint(*parts: Any) -> str:
    """A digest of any data, settings and estimators, and of the code that would work on them."""
    libraries = [version(name) for name in ("numba", "numpy", "scikit-learn", "scipy")]
    return digest(json.dumps([code_digest(), libraries, describe(parts)], sort_keys=True).encode())


def _describe_code(value: Any, seen: frozenset[int]) -> Any:
    name = f"{value.__module__}:{value.__qualname__}"
    source = origin(value.__module__ or "builtins")
    if inspect.isclass(value):
        members = {
            key: member for key, member in vars(value).items() if not key.startswith("_") or inspect.isfunction(member)
        }
        return [name, describe([value.__bases__, members], seen) if source is None else source]
    captured = inspect.getclosurevars(value)
    parts = [value.__code__, value.__defaults__, value.__kwdefaults__, dict(captured.nonlocals)]
    used = {key: value.__globals__[key] for key in _names_in(value.__code__) if key in value.__globals__}
    nested = "<" in value.__qualname__
    return [
        name,
        source,
        describe([parts, used], seen) if source is None else describe(parts, seen) if nested else None,
    ]


def _names_in(code: Any) -> set[str]:
    return set(code.co_names).union(*(_names_in(inner) for inner in code.co_consts if inspect.iscode(inner)))


def _describe_array(array: np.ndarray) -> Any:
    if array.size <= 100 or array.dtype.hasobject:
        return describe(array.tolist())
    if array.dtype == np.float64 and array.flags.c_contiguous:
        return [array.shape, digest(array.data)]
    cells = np.ravel(array, "F" if array.flags.f_contiguous else "C").view(np.uint8)
    return [array.shape, str(array.dtype), array.flags.f_contiguous, digest(cells.data)]


def describe(value: Any, seen: frozenset[int] = frozenset()) -> Any:
    """A form of the value that JSON can hold, the same in every process."""
    if value is None or isinstance(value, bool | int | float | str):
        return value
    if id(value) in seen:
        return "..."
    seen |= {id(value)}
    if inspect.isclass(value) or inspect.isfunction(value):
        return _describe_code(value, seen)
    if inspect.iscode(value):
        return [value.co_code.hex(), value.co_names, describe(value.co_consts, seen)]
    if inspect.ismodule(value):
        return [value.__name__, origin(value.__name__)]
    if isinstance(value, dict):
        return {str(key): describe(item, seen) for key, item in value.items()}
    if isinstance(value, list | tuple | set | frozenset):
        return [
            describe(item, seen) for item in (value if isinstance(value, list | tuple) else sorted(value, key=repr))
        ]
    if isinstance(value, pd.DataFrame):
        return describe([value.columns, value.to_numpy()], seen)
    if hasattr(value, "__array__"):
        return _describe_array(np.asarray(value))
    if hasattr(value, "get_params"):
        return [describe(type(value), seen), describe(value.get_params(deep=False), seen)]
    try:
        return describe(value.__reduce_ex__(2), seen)
    except TypeError:
        return describe([type(value), getattr(value, "__wrapped__", getattr(value, "fget", None))], seen)
