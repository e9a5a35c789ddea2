"""Dark bodies with bright inclusions, which the user paints over with a wide brush."""

import numpy as np
import pytest
from plain_specimens import balls, imaged
from skimage.draw import disk

from pixelsieve import Segmenter


@pytest.mark.parametrize("seed", range(3))
def test_wide_strokes_over_small_inclusions_are_followed(seed):
    truth = balls(22, gap=18, seed=seed)
    y, x = np.indices(truth.shape)
    is_inclusion = (truth == 2) & (y % 6 < 3) & (x % 6 < 3)
    image = imaged(np.where(is_inclusion, 1, truth), (200, 50), 0.4, 2, seed=seed)
    strokes = np.zeros_like(truth)
    for centre in ((32, 32), (96, 160), (160, 96)):
        strokes[disk(centre, 12)] = 2
    strokes[60:68, 10:80] = strokes[124:132, 100:180] = 1
    labels = Segmenter().fit(image, strokes).predict(image)
    assert (labels[is_inclusion] == 2).mean() > 0.6
    assert (labels[truth == 1] == 1).mean() > 0.95
