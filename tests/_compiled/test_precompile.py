"""Child processes fill the kernel cache, and their failure harms nothing."""

import importlib
import sys

import numba
import pytest

from pixelsieve._compiled.precompile import precompile

SOURCE = """
from pixelsieve._compiled.jit import kernel

def adder(amount):
    return kernel("i8(i8)")(lambda x: x + amount)

KERNELS = [adder(amount) for amount in range(6)]

def listing():
    return KERNELS
"""


@pytest.fixture
def adders(tmp_path, monkeypatch):
    (tmp_path / "probe_adders.py").write_text(SOURCE)
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.setattr(numba.config, "CACHE_DIR", str(tmp_path / "cache"))
    monkeypatch.setattr(numba.config, "NUMBA_NUM_THREADS", 2)
    yield importlib.import_module("probe_adders")
    del sys.modules["probe_adders"]


def test_the_kernels_are_then_loaded_and_not_compiled(adders):
    assert all(kernel.awaits_caching for kernel in adders.KERNELS)
    precompile(adders.listing)
    assert not any(kernel.awaits_caching for kernel in adders.KERNELS)
    assert [kernel(10) for kernel in adders.KERNELS] == list(range(10, 16))
    assert all(kernel.compiled.stats.cache_hits for kernel in adders.KERNELS)


def test_taking_part_leaves_nothing_to_compile(adders):
    precompile(adders.listing, takes_part=True)
    assert not any(kernel.awaits_caching for kernel in adders.KERNELS)
    assert [kernel(10) for kernel in adders.KERNELS] == list(range(10, 16))


def test_without_a_python_to_start_they_are_compiled_here(adders, monkeypatch, tmp_path):
    monkeypatch.setattr(sys, "executable", str(tmp_path / "absent"))
    precompile(adders.listing)
    assert adders.KERNELS[5](10) == 15
