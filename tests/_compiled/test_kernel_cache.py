"""The disk cache never serves old code, and never stops the work."""

import errno
import importlib
import sys

import numba
import pytest
from numba.core.caching import IndexDataCacheFile

SOURCES = {
    "probe_constants": "STEP = 1\nOTHER = 10\n",
    "probe_intrinsics": """
from numba import types
from numba.extending import intrinsic

@intrinsic
def hundred(_):
    return types.int64(), lambda context, *_: context.get_constant(types.int64, 100)
""",
    "probe_helpers": """
from pixelsieve._compiled.jit import helper
from probe_constants import STEP
from probe_intrinsics import hundred

@helper
def shifted(x):
    return x + STEP + hundred()
""",
    "probe_kernel": """
import probe_constants
from pixelsieve._compiled.jit import kernel
from probe_helpers import shifted

@kernel("i8(i8)")
def run(x):
    return shifted(x) + probe_constants.OTHER
""",
}


@pytest.fixture
def run(tmp_path, monkeypatch):
    """Installs the modules, with one edit, and calls the kernel as a new process would."""
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.setattr(sys, "dont_write_bytecode", True)
    monkeypatch.setattr(numba.config, "CACHE_DIR", str(tmp_path / "cache"))

    def call(old="", new=""):
        for name, text in SOURCES.items():
            path, edited = tmp_path / f"{name}.py", text.replace(old, new)
            if not path.exists() or path.read_text() != edited:  # numba 0.61 goes by the time
                path.write_text(edited)
        importlib.invalidate_caches()
        try:
            return importlib.import_module("probe_kernel").run(1000)
        finally:
            for name in SOURCES:
                sys.modules.pop(name, None)

    return call


@pytest.mark.parametrize(
    ("old", "new", "expected"),
    [
        ("STEP = 1", "STEP = 2", 1112),
        ("OTHER = 10", "OTHER = 20", 1121),
        ("int64, 100", "int64, 200", 1211),
        ("x + STEP", "x - STEP", 1109),
    ],
)
def test_a_change_in_another_module_is_compiled(run, old, new, expected):
    assert run() == 1111
    assert run(old, new) == expected


def test_unchanged_sources_are_loaded(run, tmp_path):
    run()
    (stored,) = tmp_path.rglob("*.nbc")
    written = stored.stat().st_mtime_ns
    assert run() == 1111
    assert [path.stat().st_mtime_ns for path in tmp_path.rglob("*.nbc")] == [written]


@pytest.mark.parametrize("code", [errno.ENOSPC, errno.EROFS])
def test_a_cache_that_cannot_be_written_leaves_no_old_code(run, monkeypatch, code):
    def fail(*_):
        raise OSError(code, "cannot write")

    run()
    monkeypatch.setattr(IndexDataCacheFile, "_save_data", fail)
    assert [run("STEP = 1", "STEP = 2") for _ in range(2)] == [1112, 1112]


def test_a_truncated_cache_is_passed_over(run, tmp_path):
    run()
    (stored,) = tmp_path.rglob("*.nbc")
    stored.write_bytes(stored.read_bytes()[:100])
    assert run() == 1111
