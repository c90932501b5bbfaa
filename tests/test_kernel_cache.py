"""The cache of compiled kernels, on a toy package under widefit's name."""

import importlib
import sys
from pathlib import Path
from types import SimpleNamespace

import pytest

import widefit

SOURCES = {
    "toy_constants": "SHIFT = 1\n",
    "toy_inner": "from widefit._core.jit import helper\nfrom widefit.toy_constants import SHIFT\n"
    "@helper\ndef inner(x):\n    return 10 * x + SHIFT\n",
    "toy_middle": "from widefit._core.jit import helper\nfrom widefit.toy_inner import inner\n"
    "@helper\ndef middle(x):\n    return inner(x)\n",
    "toy_outer": "from widefit._core.jit import kernel\nfrom widefit.toy_middle import middle\n"
    "@kernel\ndef outer(x):\n    return middle(x)\n",
}


@pytest.fixture
def call(tmp_path, monkeypatch):
    """Imports the toy kernel afresh. Gives its value at 2, and whether it came from the cache."""
    monkeypatch.setattr(widefit, "__path__", [*widefit.__path__, str(tmp_path)])
    monkeypatch.setattr(sys, "dont_write_bytecode", True)
    monkeypatch.setattr("numba.core.config.CACHE_DIR", "")

    def afresh(**edits):
        for name, source in (SOURCES | edits).items():
            (tmp_path / f"{name}.py").write_text(source)
        importlib.invalidate_caches()
        outer = importlib.import_module("widefit.toy_outer").outer
        value = outer(2)
        for name in SOURCES:
            del sys.modules[f"widefit.{name}"]
            delattr(widefit, name)
        return value, bool(outer.stats.cache_hits)

    return afresh


def test_the_cache_follows_what_a_kernel_imports_and_nothing_else(call, tmp_path):
    assert call() == (21, False)
    assert call(toy_constants="SHIFT = 1\nUNUSED = 2\n") == (21, True)
    assert call(toy_inner=SOURCES["toy_inner"].replace("10", "20")) == (41, False)
    assert call(toy_constants="SHIFT = 3\n") == (23, False)
    (kept,) = tmp_path.rglob("*.nbc")
    kept.write_bytes(kept.read_bytes()[:100])
    assert call(toy_constants="SHIFT = 3\n") == (23, False)


@pytest.mark.parametrize("writable", ["home", "nowhere"])
def test_a_warm_cache_is_used_when_it_is_read_only(call, tmp_path, monkeypatch, writable):
    def ensure_cache_path(locator):
        if writable not in Path(locator.get_cache_path()).relative_to(tmp_path).parts:
            raise PermissionError(13, "Permission denied")
        Path(locator.get_cache_path()).mkdir(parents=True, exist_ok=True)

    monkeypatch.setattr("numba.core.caching.AppDirs", lambda **_: SimpleNamespace(user_cache_dir=tmp_path / "home"))
    assert call() == (21, False)
    monkeypatch.setattr("numba.core.caching._CacheLocator.ensure_cache_path", ensure_cache_path)
    assert call() == (21, True)
    assert call(toy_constants="SHIFT = 3\n") == (23, False)
    assert call(toy_constants="SHIFT = 3\n") == (23, writable == "home")


def test_both_builds_stay_in_the_cache(call, monkeypatch):
    for is_warm in (False, True):
        for checked in (False, True):
            monkeypatch.setattr("widefit._core.bounds_checks.CHECKED", checked)
            assert call() == (21, is_warm)


def test_a_full_cache_folder_costs_only_the_compiling(call, tmp_path, monkeypatch):
    def full(path, _):
        path.touch()
        raise OSError(122, "Disk quota exceeded")

    monkeypatch.setattr(Path, "write_bytes", full)
    assert call() == (21, False)
    assert not list((tmp_path / "__pycache__").iterdir())
