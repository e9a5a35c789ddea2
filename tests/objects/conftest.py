import pytest

from pixelsieve.objects import grid


@pytest.fixture
def small_blocks(monkeypatch):
    monkeypatch.setattr(grid, "PLANE_BLOCK", (1, 23, 32))
    monkeypatch.setattr(grid, "VOLUME_BLOCK", (7, 16, 19))
