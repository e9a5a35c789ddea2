import os
from pathlib import Path

import pytest
from hypothesis import settings
from scenes import strokes_on, three_textures

from pixelsieve import Segmenter

settings.register_profile("quick", derandomize=True, deadline=None, max_examples=25, database=None)
settings.load_profile("quick")


@pytest.fixture(scope="session")
def data():
    """The folder of public data sets, which may not be passed on with the project."""
    beside = Path(__file__).resolve().parents[2] / "shared" / "data"
    folder = Path(os.environ.get("PIXELSIEVE_DATA", beside))
    if not folder.is_dir():
        pytest.skip("needs the public data sets: set PIXELSIEVE_DATA to their folder")
    return folder


@pytest.fixture(scope="session")
def painted():
    image, truth = three_textures()
    return image, strokes_on(truth), truth


@pytest.fixture(scope="session")
def model(painted):
    return Segmenter().fit(*painted[:2])
