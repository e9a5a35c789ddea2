"""The size of the smallest objects that a model can resolve.

A model blurs its classifiers' votes, and so erases small patches. What is left of a smaller size is
mostly noise that just passed the limit. Classes of small, sharp objects are hardly blurred.
"""

import math

import numpy as np

from pixelsieve.errors import InputError
from pixelsieve.image.image import Image
from pixelsieve.model.estimate import Estimate
from pixelsieve.model.model import Model

_TRIED_RADII = np.linspace(0, 2, 1000)  # in units of the widest blur's sigma


def resolved_pixels(model: Model, estimate: Estimate, image: Image) -> dict[int, int]:
    """Return, by class id, the pixel count of the smallest disc that survives the model's blur.

    The count holds for a volume too, where an object may be one plane thick. It depends only on the
    image's pixel size. The result is empty for a model with a threshold, which keeps single pixels,
    and for an image whose pixel size the model refuses. If the `estimate` held out paint of all
    classes, it lacks each class that took none from another: its small objects are real.
    """
    if model.threshold:
        return {}
    try:
        _, height, width = model.calibration.pixel_of(image)
    except InputError:
        return {}
    sigmas = np.array(model.blend.sigmas) / math.sqrt(height * width)
    weights = model.blend.weights.sum(axis=0).T
    is_tested = None not in estimate.recall.values()
    return {
        class_id: int(math.pi * _least_radius(sigmas, class_weights) ** 2)
        for class_id, class_weights in zip(model.classes.tolist(), weights, strict=True)
        if not (is_tested and estimate.precision[class_id] == 1)
    }


def _least_radius(sigmas: np.ndarray, weights: np.ndarray) -> float:
    """Return the radius of the smallest disc whose centre keeps half of its value when blurred.

    The blur is a weighted sum of Gaussians. Some weights are negative if it also sharpens.
    """
    is_blur = sigmas > 0
    radii = _TRIED_RADII * sigmas.max()
    outside_disc = np.exp(-0.5 * (radii[:, None] / sigmas[is_blur]) ** 2) @ weights[is_blur]
    return float(radii[np.argmax(outside_disc <= weights.sum() / 2)])
