"""Where compiled kernels are kept between runs.

Numba's own cache watches only a kernel's file, though the machine code also holds the helpers and constants that the
file imports. This one is keyed on all of them, and the checked build has files of its own. A folder that is full or
read-only is still read, and costs only the time to compile what it lacks.
"""

import hashlib
import os
import pickle
import sys
from collections.abc import Callable
from contextlib import suppress
from functools import cache
from itertools import takewhile
from pathlib import Path
from types import ModuleType
from typing import Any

import numba
import numpy as np
from numba.core import caching, config
from numba.core.runtime import rtsys
from numba.core.serialize import dumps

from widefit._core import bounds_checks


def _short_hash(*parts: Any) -> str:
    return hashlib.sha256(repr(parts).encode()).hexdigest()[:16]


@cache
def _source(module: ModuleType) -> bytes:
    return Path(module.__file__ or "").read_bytes()


def _kernel_module_of(value: Any) -> ModuleType | None:
    """The widefit module that defines the value, if it holds compiled code."""
    name = value.__name__ if isinstance(value, ModuleType) else getattr(value, "__module__", None)
    module = sys.modules.get(name) if isinstance(name, str) and name.startswith("widefit.") else None
    return module if module and any(mark in _source(module) for mark in (b"numba", b"_core.jit")) else None


def _frozen(value: Any) -> Any:
    """What Numba would copy into machine code from a global of this value."""
    if isinstance(value, int | float | str | np.number | np.ndarray):
        return np.asarray(value).tolist()
    if isinstance(value, tuple):
        return [_frozen(item) for item in value]
    if isinstance(value, ModuleType) and value.__name__.startswith("widefit."):
        return _source(value)
    return getattr(value, "_fields", None) if isinstance(value, type) else None


@cache
def source_digest(module: ModuleType) -> str:
    """Of the module, the kernel modules that it imports at any depth, and the constants that they import."""
    reached = [module]
    parts: list[Any] = [numba.__version__]
    for current in reached:
        names = {name: value for name, value in vars(current).items() if not name.startswith("__")}
        parts += [_source(current), [_frozen(value) for value in names.values()]]
        for home in map(_kernel_module_of, names.values()):
            if home and home not in reached:
                reached.append(home)
    return _short_hash(parts)


class _Files:
    """A file for each signature. With no index to update, processes that compile at once cannot mix theirs up."""

    def __init__(self, folder: Path, read_only: list[Path], function: Callable[..., Any]) -> None:
        module = sys.modules[function.__module__]
        build = sys.implementation.cache_tag + ("-checked" if bounds_checks.CHECKED else "")
        self._folder = folder
        self._read_only = read_only
        self._stem = f"{Path(module.__file__ or '').stem}.{function.__name__}.{build}"
        self._version = source_digest(module)

    def _path(self, key: Any) -> Path:
        return self._folder / f"{self._stem}.{self._version}.{_short_hash(key)}.nbc"

    def load(self, key: Any) -> Any:
        for folder in [*self._read_only, self._folder]:
            with suppress(OSError, EOFError, pickle.UnpicklingError):
                stored_key, code = pickle.loads((folder / self._path(key).name).read_bytes())
                if stored_key == key:
                    return code
        return None

    def save(self, key: Any, code: Any) -> None:
        for path in self._folder.glob(f"{self._stem}.*"):
            if self._version not in path.name:
                path.unlink(missing_ok=True)
        draft = self._path(key).with_suffix(f".{os.urandom(4).hex()}")
        try:
            draft.write_bytes(dumps((key, code)))
            draft.replace(self._path(key))
        finally:
            draft.unlink(missing_ok=True)


class _LastResort(caching.UserWideCacheLocator):
    """The user's folder, even if it cannot be written."""

    @classmethod
    def from_function(cls, function: Callable[..., Any], file: str) -> _LastResort | None:
        return cls(function, file) if os.path.exists(file) else None


class _Locating(caching.CompileResultCacheImpl):
    _locator_classes = (caching.UserProvidedCacheLocator, caching.InTreeCacheLocator, _LastResort)


class KernelCache(caching.FunctionCache):
    """It writes to the first folder that can be written, and also reads those before it.

    They are NUMBA_CACHE_DIR, the package's own and the user's. A function without a source file raises RuntimeError.
    """

    _impl_class = _Locating

    def __init__(self, function: Callable[..., Any]) -> None:
        super().__init__(function)
        locators = _Locating._locator_classes[0 if config.CACHE_DIR else 1 :]
        folders = (locator(function, function.__code__.co_filename).get_cache_path() for locator in locators)
        read_only = takewhile(lambda folder: folder != self.cache_path, folders)
        self._cache_file = _Files(Path(self.cache_path), list(map(Path, read_only)), function)

    def load_overload(self, signature: Any, context: Any) -> Any:
        """Numba would first import all that it needs to compile, which takes 0.3 s. Running needs only its runtime."""
        rtsys.initialize(context)
        return self._load_overload(signature, context)

    def save_overload(self, signature: Any, compiled: Any) -> None:
        with suppress(OSError):
            super().save_overload(signature, compiled)
