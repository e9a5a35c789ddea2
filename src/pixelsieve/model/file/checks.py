"""Checks a loaded model, so that a damaged file never reaches a compiled kernel."""

import numpy as np

from pixelsieve.dataset.calibration import MAX_CHANNELS, MAX_RESCALING, Calibration
from pixelsieve.features.base import MAX_SCALE
from pixelsieve.image.image import Image
from pixelsieve.model.blend import Blend
from pixelsieve.model.estimate import Estimate
from pixelsieve.model.explanation import Explanation, Histogram
from pixelsieve.model.model import Model
from pixelsieve.model.probe import Probe
from pixelsieve.model.stage import Encoding
from pixelsieve.pretrained.windows import LAYER_WIDTHS
from pixelsieve.threshold.shading import MAX_LEVELS
from pixelsieve.threshold.threshold import Threshold

_PIXEL_SIZES = (1e-3, 1e6)  # the least and the greatest, in the unit of the features' scales
_WIDEST_EDGE = 8.0  # more than training gives
_LARGEST = 1e7  # beyond any standardised value


def check_model(model: Model, estimate: Estimate, explanation: Explanation) -> None:
    """Raise ValueError unless the parts of a model fit together."""
    classes = len(model.classes)
    _require((np.diff(model.classes) > 0).all(), "class ids")
    for stage in model.stages:
        _require(stage.classifier.n_classes == classes, "classifier's classes")
        stage.classifier.check(len(stage.encoding.features))
    _check_calibration(model.calibration)
    _check_blend(model.blend, len(model.voter_names), classes)
    _require(model.blend.widest_z_sigma <= MAX_RESCALING * model.calibration.pixel[0], "blurs")
    _require(model.stages or not model.probe, "stages")
    _require(model.stages or (model.threshold and model.threshold.decides_all), "stages")
    if model.probe:
        _check_probe(model.probe, model.calibration.channels, classes)
    _check_estimate(estimate, model.classes)
    _check_explanation(explanation, model.classes, len(model.encoding.features))


def _check_estimate(estimate: Estimate, classes: np.ndarray) -> None:
    _require(estimate.classes == tuple(classes.tolist()), "estimate's classes")
    _require(np.shape(estimate.confusion) == (len(classes),) * 2, "confusion matrix's sides")
    _require(all(0 <= n < 2**40 for row in estimate.confusion for n in row), "confusion counts")
    accuracies = [*(estimate.interval or ()), estimate.calibrated or 0]
    _require(all(0 <= accuracy <= 1 for accuracy in accuracies), "accuracies")


def _check_explanation(explanation: Explanation, classes: np.ndarray, features: int) -> None:
    for histogram in explanation.histograms:
        _check_histogram(histogram, classes)
    named = {label for one in explanation.disputed for label in (one.painted, one.predicted)}
    _require(named <= set(classes.tolist()), "disputed strokes")
    for table in (explanation.relevance, explanation.support):
        _require(np.shape(table) == (len(classes), features), "relevance scores")
    _require(len(explanation.rows) == len(explanation.strokes) == len(classes), "stroke counts")


def _check_calibration(calibration: Calibration) -> None:
    # `Image` refuses wrong axes, spacings and units. The array never has more than six axes.
    one_pixel = np.empty((1,) * len(calibration.axes[:6]))
    Image(one_pixel, calibration.axes, calibration.spacing, calibration.units, "the model")
    _require(np.dtype(calibration.dtype).kind in "buif", "types")
    levels = [*calibration.levels, *calibration.extra_levels.values()]
    _require(1 <= calibration.channels <= MAX_CHANNELS, "channels")
    _require(all(level.scale > 0 for level in levels), "intensity scales")
    least, greatest = _PIXEL_SIZES
    _require(all(least <= size <= greatest for size in calibration.pixel), "pixel sizes")
    _require(calibration.unit_size is None or calibration.unit_size > 0, "pixel sizes")
    if calibration.reference is not None:
        calibration.reference.check(calibration.channels)


def _check_blend(blend: Blend, stages: int, classes: int) -> None:
    vectors = [blend.bias] if blend.vote_weights is None else [blend.bias, blend.vote_weights]
    _require(all(vector.shape == (classes,) for vector in vectors), "class weights")
    _require(blend.weights.shape == (stages, len(blend.sigmas), classes), "blend's weights")
    _require(blend.weights.any(axis=1).all(), "blend's weights")
    _require(blend.vote_weights is None or (blend.weights >= 1e-6).all(), "blend's weights")


def check_threshold(threshold: Threshold, channels: int, classes: int) -> None:
    """Raise ValueError unless a threshold's parts fit together, and suit the model."""
    axes = len(threshold.mix)
    _require(1 <= axes <= classes and 1 <= len(threshold.channels) <= channels**2, "signals")
    _require(np.shape(threshold.mix) == (axes, len(threshold.channels)), "signals")
    _require(np.shape(threshold.tones) == (classes, axes), "tones")
    _require(len(threshold.groups) == len(threshold.bias) == classes, "groups of classes")
    _require(len(set(threshold.groups)) > 1, "groups of classes")
    _require(set(threshold.groups) <= set(range(classes)), "groups of classes")
    _require(0 <= threshold.sigma <= MAX_SCALE and 0 <= threshold.edge <= _WIDEST_EDGE, "blurs")
    _require(threshold.extra_smoothing == 0, "blurs")
    _require(all(one.least_channels <= channels for one in threshold.features), "signals")
    numbers = np.concatenate([np.ravel(threshold.mix), np.ravel(threshold.tones), threshold.bias])
    _require((np.abs(numbers) < _LARGEST).all(), "tones")
    shading = threshold.shading
    if shading:
        _require(2 <= len(shading.levels) <= MAX_LEVELS, "levels of light")
        _require(min(shading.gain * level for level in shading.levels) > -1, "levels of light")
        _require(len(shading.shift) == axes and 0 <= shading.commonest < classes, "levels of light")


def _check_histogram(histogram: Histogram, classes: np.ndarray) -> None:
    count = len(histogram.classes)
    _require(set(histogram.classes) <= set(classes.tolist()), "histograms")
    _require(histogram.image and len(histogram.cuts) == count - 1, "histograms")
    _require(np.shape(histogram.paint) == (count, len(histogram.image)), "histograms")


def _check_probe(probe: Probe, channels: int, classes: int) -> None:
    values = sum(LAYER_WIDTHS)
    arrays = probe.viewing.mix, probe.centres, probe.spreads, probe.weights, probe.bias
    shapes = [(3, channels), (values,), (values,), (values, classes), (classes,)]
    _require([array.shape for array in arrays] == shapes, "probe's shapes")
    _require(all(a.dtype == np.float32 and (abs(a) < 1e6).all() for a in arrays), "probe's weights")
    _require((probe.spreads > 1e-6).all(), "probe's weights")


def check_encoding(encoding: Encoding, calibration: Calibration) -> None:
    """Raise ValueError unless the features and their bins fit together, and suit the images."""
    arrays = encoding.quantiser.centres, encoding.quantiser.widths
    shape = (len(encoding.features),)
    _require(all(a.dtype == np.float32 and a.shape == shape for a in arrays), "features' bins")
    _require(np.isfinite(arrays).all() and (arrays[1] > 0).all(), "features' bins")
    _require(
        all(f.least_channels <= calibration.channels for f in encoding.features),
        "features' channels",
    )
    _require(set(encoding.extras) <= set(calibration.extra_levels), "extra images")


def _require(holds: object, subject: str) -> None:
    """Raise ValueError unless `holds` is true. `subject` names the model's part, in the plural."""
    if not holds:
        raise ValueError(f"its {subject} are not valid")
