"""Checks whether a trained model can be applied to an image."""

from dataclasses import replace

import numpy as np

from pixelsieve.errors import InputError
from pixelsieve.features.inputs import FeatureInput
from pixelsieve.image.inputs import ImageInputs
from pixelsieve.model.model import Model

_MOST_LOST = 0.5
"""The share of a model's importance that may lie with filters too fine for an image's pixels."""


def check_image(model: Model, importance: np.ndarray, inputs: ImageInputs) -> FeatureInput:
    """Match an image's channels, pixel size and intensities to a model, or raise `InputError`.

    `importance` holds how much the model relies on each of its features.
    """
    image = inputs.image
    extras = inputs.extras
    features = model.encoding.features
    calibration = replace(model.calibration, is_volume=model.is_deep)
    if model.encoding.is_deep and image.size("Z") == 1:
        raise InputError(
            f"The model was trained on a volume and uses 3D filters, but {image.name} has one "
            f"plane (axes {image.axes}). Give a volume. If the training stack held unrelated "
            'pictures, train again with its axes as TYX (axes="TYX", --axes TYX).'
        )
    missing = [name for name in model.encoding.extras if name not in extras]
    if missing:
        raise InputError(
            f"The model needs the extra image {missing[0]!r}, as in training. Pass it by that name "
            "(extras={name: image}, --extra NAME=FILE)."
        )
    needed = {name: extras[name] for name in model.encoding.extras}
    channels = None
    if calibration.channel_names not in (None, image.channel_names):
        channels = model.encoding_channels
    source = calibration.applied_to(FeatureInput.of(replace(inputs, extras=needed)), channels)
    size = max(source.pixel[1:])
    lost = [size > max(1, feature.finest) for feature in features]
    if importance[lost].sum() > _MOST_LOST * importance.sum():
        raise InputError(
            f"The pixels of {image.name} are {size:g} times as large as in training, too large for "
            f"filters that the model relies on, such as {features[lost.index(True)].name}. "
            "Correct the spacing, or train on an image of this pixel size."
        )
    return source
