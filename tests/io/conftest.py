import sys

import pytest


@pytest.fixture(params=["child process", "bundled program"])
def _either_process(request, monkeypatch):
    """HDF5 is read in a child process, but in place by a bundled program that cannot start one."""
    if request.param == "bundled program":
        monkeypatch.setattr(sys, "frozen", True, raising=False)
