"""Describing any object as text that changes when its behaviour might."""

import inspect
import sys
from pathlib import Path
from typing import Any

import numpy as np

from widefit.study.usercode import digest, local_sources


def _origin(module_name: str) -> str | None:
    """A library's version or a hash of the user's files; None for code in a script or notebook."""
    top = module_name.partition(".")[0]
    module = sys.modules.get(top)
    if top == "widefit" or top in sys.stdlib_module_names:
        return ""
    if top == "__main__" or not getattr(module, "__file__", None):
        return None
    path = Path(module.__file__)  # type: ignore[union-attr, arg-type]
    if {"site-packages", "dist-packages"} & set(path.parts) and hasattr(module, "__version__"):
        return str(module.__version__)  # type: ignore[union-attr]
    folder = path.parent.parent if path.name == "__init__.py" else path.parent
    return digest(repr(local_sources(top, folder, {})).encode())


def _describe_code(value: Any, seen: frozenset[int]) -> Any:
    name, origin = f"{value.__module__}:{value.__qualname__}", _origin(value.__module__ or "builtins")
    if inspect.isclass(value):
        members = {
            key: member for key, member in vars(value).items() if not key.startswith("_") or inspect.isfunction(member)
        }
        return [name, describe([value.__bases__, members], seen) if origin is None else origin]
    captured = inspect.getclosurevars(value)
    parts = [value.__code__, value.__defaults__, value.__kwdefaults__, dict(captured.nonlocals)]
    used = {key: value.__globals__[key] for key in _names_in(value.__code__) if key in value.__globals__}
    nested = "<" in value.__qualname__
    return [
        name,
        origin,
        describe([parts, used], seen) if origin is None else describe(parts, seen) if nested else None,
    ]


def _names_in(code: Any) -> set[str]:
    return set(code.co_names).union(*(_names_in(inner) for inner in code.co_consts if inspect.iscode(inner)))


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
        return [value.__name__, _origin(value.__name__)]
    if isinstance(value, dict):
        return {str(key): describe(item, seen) for key, item in value.items()}
    if isinstance(value, list | tuple | set | frozenset):
        return [
            describe(item, seen) for item in (value if isinstance(value, list | tuple) else sorted(value, key=repr))
        ]
    if hasattr(value, "__array__"):
        array = np.asarray(value)
        return (
            describe(array.tolist())
            if array.size <= 100 or array.dtype == object
            else [array.shape, digest(array.tobytes())]
        )
    if hasattr(value, "get_params"):
        return [describe(type(value), seen), describe(value.get_params(deep=False), seen)]
    try:
        return describe(value.__reduce_ex__(2), seen)
    except TypeError:
        return describe([type(value), getattr(value, "__wrapped__", getattr(value, "fget", None))], seen)
