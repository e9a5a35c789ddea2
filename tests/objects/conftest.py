import pytest

from pixelsieve.objects import frames


@pytest.fixture
def small_blocks(monkeypatch):
    monkeypatch.setattr(frames, "PLANE_BLOCK", (1, 23, 32))
    monkeypatch.setattr(frames, "VOLUME_BLOCK", (7, 16, 19))
