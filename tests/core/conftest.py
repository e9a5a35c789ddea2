import pytest
from scenes import strokes_on, three_textures

from pixelsieve import Segmenter


@pytest.fixture(scope="session")
def painted():
    image, truth = three_textures()
    return image, strokes_on(truth), truth


@pytest.fixture(scope="session")
def model(painted):
    return Segmenter().fit(*painted[:2])
