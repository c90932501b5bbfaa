"""The decorators that turn plain functions on arrays into compiled kernels."""

from collections.abc import Callable
from contextlib import suppress
from typing import Any

from numba import njit
from numba.core.codegen import JITCodeLibrary
from numba.core.compiler import Compiler

from widefit._core.kernel_cache import KernelCache

_REORDER = {"reassoc", "contract", "nsz"}


def _decorator(**options: Any) -> Callable[[Callable[..., Any]], Callable[..., Any]]:
    def compile_lazily(function: Callable[..., Any]) -> Callable[..., Any]:
        settings = {"nogil": True, "error_model": "numpy", "no_cfunc_wrapper": True, **options}
        compiled = njit(**settings)(function)
        with suppress(RuntimeError):  # There is no source file to key the cache on.
            compiled._cache = KernelCache(function)
        return compiled

    return compile_lazily


class _HelperLibrary(JITCodeLibrary):
    """Numba would optimise a helper and make machine code of it, and do both again in every caller above it.

    This library only lends its code, so each is done once, in the kernel.
    """

    def _optimize_final_module(self) -> None:
        self._finalized = True
        self._get_module_for_linking()  # Keeps a copy for the callers.
        for function in self._final_module.functions:
            if not function.is_declaration:
                function.linkage = "available_externally"


class _HelperCompiler(Compiler):
    def __init__(self, typing: Any, target: Any, _library: Any, *others: Any) -> None:
        super().__init__(typing, target, _HelperLibrary(target.codegen(), "helper"), *others)


# A kernel allocates nothing, so it runs without reference counts, which would cost more than a small tree node does.
kernel = _decorator(_nrt=False)
# Sums may be reordered, which lets them use vector instructions.
summing_kernel = _decorator(_nrt=False, fastmath=_REORDER)
# A helper is called from kernels only. Leaving out its Python entry point halves the time to compile it.
_HELPER = {"error_model": "numpy", "_nrt": False, "no_cpython_wrapper": True, "no_cfunc_wrapper": True}
_HELPER["pipeline_class"] = _HelperCompiler
helper = njit(forceinline=True, **_HELPER)
summing_helper = njit(fastmath=_REORDER, **_HELPER)
