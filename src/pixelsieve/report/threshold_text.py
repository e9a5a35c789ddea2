"""A model's threshold in words."""

from itertools import pairwise

from pixelsieve.recipes import THRESHOLD
from pixelsieve.segmenter import Segmenter


def quantity(model: Segmenter) -> str:
    """Return "colour" if a model's threshold uses several channels, and otherwise "brightness"."""
    threshold = model.model_.threshold
    return "colour" if threshold and len(threshold.channels) > 1 else "brightness"


def threshold_sentences(model: Segmenter) -> list[str]:
    """Say in sentences which classes a model's threshold separates, and at which values, if any."""
    threshold = model.model_.threshold
    if threshold is None:
        return []
    what = quantity(model)
    if model.fitted_params_["learner"] == THRESHOLD:
        sentences = [f"Only {what} is used."]
    elif threshold.decides_all:
        sentences = [f"{what.capitalize()} was enough to tell the classes apart."]
    elif threshold.has_exceptions:
        sentences = [
            f"Some strokes of different classes have the same {what}, so the filters choose the "
            f"class of each object. A threshold on {what} places its border."
        ]
    else:
        sentences = [
            f"{what.capitalize()} was enough to tell {_groups(model)}. The filters decide the rest."
        ]
    if any(threshold.bias):
        sentences.append("Your strokes near the borders have moved the threshold.")
    else:
        sentences.append(f"The threshold lies halfway between the {what} on each side of a border.")
    if cuts := _cuts(model):
        sentences.append(f"It is about {cuts}.")
    if threshold.shading:
        sentences.append("Uneven illumination is corrected first.")
    return sentences


def threshold_method(model: Segmenter) -> str:
    """Describe the threshold for a methods paragraph. The text is empty without a threshold."""
    threshold = model.model_.threshold
    if threshold is None:
        return ""
    what = quantity(model)
    if threshold.decides_all:
        text = f"Pixels were classified by a threshold on {what}"
    elif threshold.has_exceptions:
        text = f"Borders were then placed by a threshold on {what}"
    else:
        text = f"A threshold on {what} was used to tell {_groups(model)}"
    if threshold.sigma:
        text += f", after a Gaussian blur (σ = {threshold.sigma:g} pixels)"
    if threshold.shading:
        text += ", with uneven illumination corrected locally"
    place = "where the labels put it between" if any(threshold.bias) else "halfway between"
    text += f". The threshold lay {place} the local mean values of the adjoining classes"
    if cuts := _cuts(model):
        text += f" (about {cuts})"
    if threshold.edge:
        text += ", and an unsharp mask made up for the shrinking of curved borders by blur"
    return f"{text}."


def _groups(model: Segmenter) -> str:
    """Name the classes that the threshold separates, such as "pore from clay or quartz"."""
    threshold = model.model_.threshold
    assert threshold is not None
    groups: dict[int, list[str]] = {}
    for group, label in zip(threshold.groups, model.classes_.tolist(), strict=True):
        groups.setdefault(group, []).append(model.class_names_[label])
    first, *others = (" or ".join(names) for names in sorted(groups.values(), key=len))
    return f"{first} from {' and from '.join(others)}"


def _cuts(model: Segmenter) -> str:
    """List the threshold's values, such as "100 between pore and solid". For colour, return ""."""
    if quantity(model) != "brightness" or not model.explanation_.histograms:
        return ""
    (histogram,) = model.explanation_.histograms
    names = [model.class_names_[label] for label in histogram.classes]
    parts = []
    for cut, (darker, brighter) in zip(histogram.cuts, pairwise(names), strict=True):
        if cut is not None:
            number = f"{cut:.0f}" if abs(cut) >= 100 else f"{cut:.3g}"
            parts.append(f"{number} between {darker} and {brighter}")
    return ", and ".join(parts)
