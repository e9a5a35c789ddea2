"""A model in words and tables, for the terminal and for the HTML report."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from importlib.metadata import version
from typing import NamedTuple

from pixelsieve.measurement.spot_check import SpotResult
from pixelsieve.model.model import PROBE_NAME, THRESHOLD_NAME
from pixelsieve.pretrained.weights import NETWORKS
from pixelsieve.recipes import LEARNERS, SELECTIONS
from pixelsieve.report.analysis import Analysis
from pixelsieve.report.threshold_text import quantity, threshold_method, threshold_sentences
from pixelsieve.segmenter import Segmenter

_MATCHING = {
    "auto": (
        "automatic",
        "An image whose values did not fit the learnt classes was first corrected by a gain and an "
        "offset for each channel.",
    ),
    True: ("on", "The brightness and contrast of each image were first matched to a common level."),
    False: ("", ""),
}
_SOURCES = {
    "committee": "Herbrich and Scheffer 1997",
    "wrapper": "Herbrich and Scheffer 1997",
    "rdr": "Herbrich and Scheffer 1997",
    "rdr-committee": "Herbrich and Scheffer 1997",
    "prism": "Cendrowska 1987; Liu and Zhao 2018",
    "cfs": "Hall 1999",
    "trees": "Geurts et al. 2006",
}
"""What is cited for a selection or a learner, in the words of `references.PAPERS`."""

_CLASSIFIER_TITLES = {
    "selected": "selected filters",
    "narrow": "narrow filters",
    PROBE_NAME: "pretrained networks",
    THRESHOLD_NAME: "threshold",
}
"""What the user reads for each classifier in `Segmenter.class_scales_`."""


class Listing(NamedTuple):
    """A table of plain text."""

    header: tuple[str, ...]
    rows: list[tuple[str, ...]]


def percent(share: float | None) -> str:
    """A share as a percentage, or "unknown"."""
    return "unknown" if share is None else f"{share:.1%}"


def class_listing(model: Segmenter) -> Listing:
    """What each class was trained on, and how well it is found where it was held out."""
    explanation, estimate = model.explanation_, model.estimate_
    rows: list[tuple[str, ...]] = [
        (
            str(label),
            model.class_names_[label],
            f"{explanation.rows[place]:,}",
            percent(estimate.recall[label]),
            percent(estimate.precision[label]),
            _CLASSIFIER_TITLES[_main_classifier(model, label)],
            f"σ = {_mean_sigma(model, label):g}",
        )
        for place, label in enumerate(model.classes_.tolist())
    ]
    return Listing(("id", "class", "pixels", "recall", "precision", "relies on", "smoothing"), rows)


def facts(model: Segmenter) -> dict[str, str]:
    """What the model is, and what it expects of an image."""
    known, encoding = model.model_.calibration, model.model_.encoding
    low, high = known.value_range
    has_stages = bool(model.model_.stages)
    listed = {
        "Features": f"{len(encoding.features)} of {model.explanation_.n_candidates} candidates",
        "Selection": SELECTIONS[_as_fitted(model).selection].description if has_stages else "",
        "Classifier": _classifier(model) if has_stages else "a threshold",
        "Networks": _networks() if model.model_.probe else "",
        "Smoothing": _sigmas(model),
        "Set by hand": _adjustments(model),
        "Axes": f"{known.axes}, {_counted(known.channels, 'channel')}",
        "Pixel size": _pixel_size(model) or "unknown",
        "Read at": _resolution(model),
        "Channels": ", ".join(map(str, model.view_.channels)),
        "Values": f"{known.dtype}, {low:g} to {high:g} near the strokes",
        "Exposure matching": _MATCHING[model.fitted_params_["match_intensity"]][0],
        "Extra images": ", ".join(encoding.extras),
    }
    return {name: value for name, value in listed.items() if value}


def findings(model: Segmenter) -> list[str]:
    """Say in plain sentences whether brightness was enough, and what the networks gave."""
    return [*threshold_sentences(model), *pretrained_sentences(model)]


def class_sentences(model: Segmenter) -> list[str]:
    """Say which filters each class relies on most, and how much the class is smoothed.

    Classes that the threshold decides are left out, because `findings` describes those.
    """
    sentences = []
    for label in model.classes_.tolist():
        classifier = _main_classifier(model, label)
        if classifier == THRESHOLD_NAME:
            continue
        sigma = _mean_sigma(model, label)
        smoothing = f"is smoothed (sigma about {sigma:g} px)" if sigma else "is not smoothed"
        name = model.class_names_[label]
        sentences.append(
            f"'{name}' relies most on the {_CLASSIFIER_TITLES[classifier]}, and {smoothing}."
        )
    if sentences and len(model.model_.stages) > 1:
        sentences.insert(0, "Narrow filters see only a few pixels, and keep the borders sharp.")
    return sentences


def _main_classifier(model: Segmenter, label: int) -> str:
    """Return the name of the classifier that gives the largest part of a class's score."""
    totals: dict[str, float] = defaultdict(float)
    for (classifier, _), share in model.class_scales_[label].items():
        totals[classifier] += share
    return max(totals, key=totals.__getitem__)


def _mean_sigma(model: Segmenter, label: int) -> float:
    """Average the sigmas that smooth a class's score by their shares, to a tenth of a pixel."""
    shares = model.class_scales_[label]
    return round(sum(sigma * share for (_, sigma), share in shares.items()), 1)


def filters_in_use(model: Segmenter) -> str:
    """Say in a few words what a model computes, such as "36 of 160 filters"."""
    stages = model.model_.stages
    if not stages:
        return f"a threshold on {quantity(model)} alone"
    selected = set(stages[0].encoding.features)
    text = f"{len(selected)} of {model.explanation_.n_candidates} filters"
    if narrow := set(stages[-1].encoding.features) - selected:
        text += f", and {_counted(len(narrow), 'narrow filter')} for sharp borders"
    if model.model_.probe:
        text += ", with the pretrained networks"
    if model.model_.threshold:
        text += ", and a threshold"
    return text


def pretrained_sentences(model: Segmenter) -> list[str]:
    """What pretrained features gave each class, or that they were dropped. Empty if untried."""
    if (trial := model.explanation_.pretrained) is None:
        return []
    if not model.model_.probe:
        return ["The pretrained networks did not help enough, and were dropped."]
    sentences = [
        "The pretrained networks helped, so they are used. "
        f"They see the image at {1 / trial.scale:.0%} of its size."
    ]
    for label, shares in model.class_scales_.items():
        share = sum(own for (voter, _), own in shares.items() if voter == PROBE_NAME)
        gives = f"The networks give {share:.0%} of the score of '{model.class_names_[label]}'"
        if label in trial.recall_with:
            before, after = trial.recall_without[label], trial.recall_with[label]
            gives += f". Its recall is {after:.0%} with the networks, and {before:.0%} without them"
        sentences.append(f"{gives}.")
    return sentences


def _networks() -> str:
    return " and ".join(f"{one.name} (revision {one.revision[:7]})" for one in NETWORKS)


def methods_paragraph(
    model: Segmenter,
    spot_check: SpotResult | None = None,
    analysis: Analysis | None = None,
    further: Sequence[str] = (),
) -> str:
    """Say how a model was made, checked and used, as it might stand in a paper.

    Parameters
    ----------
    model
        A fitted `Segmenter`.
    spot_check
        The result of a spot check of its labels.
    analysis
        What was measured. Without it, the paragraph has the model's settings and no result.
    further
        Sentences to put at the end.

    Returns
    -------
    str
        `pixelsieve.report.references.cited_in` gives the papers that it cites.
    """
    analysis = analysis or Analysis((), model.adjustments_)
    matching = model.fitted_params_["match_intensity"]
    inside = ", inside a mask" if model.needs_mask_ else ""
    explanation, size = model.explanation_, _pixel_size(model)
    of_size = f" with a pixel size of {size}" if size else ""
    names = ", ".join(model.class_names_[label] for label in model.classes_.tolist())
    sentences = [
        f"Images were segmented into {len(model.classes_)} classes ({names}) by supervised pixel "
        f"classification with napari-pixelsieve {version('napari-pixelsieve')}.",
        f"The model was trained on {sum(explanation.rows):,} labelled pixels in "
        f"{sum(explanation.strokes):,} strokes or blocks from "
        f"{_counted(explanation.n_images, 'image')}{of_size}{inside}.",
        f"Images were read at {_resolution(model)}." if _resolution(model) else "",
        (matching == "auto" and analysis.exposure_text()) or _MATCHING[matching][1],
        *_stages(model),
        threshold_method(model),
        f"The analyst added {_adjustments(model)}." if _adjustments(model) else "",
        _validation(model),
        *analysis.sentences(model.class_names_),
        spot_check.summary(model.class_names_) if spot_check else "",
        *further,
    ]
    return " ".join(filter(None, sentences))


def _resolution(model: Segmenter) -> str:
    level, size = model.view_.level, model.view_.pixel_size
    return f"level {level} of the pyramid" if level else f"about {size:g} µm" if size else ""


def _sigmas(model: Segmenter) -> str:
    sigmas = model.model_.blend.sigmas
    if len(sigmas) > 1:
        return f"a blend of σ = {min(sigmas):g} to {max(sigmas):g} pixels"
    return f"σ = {sigmas[0]:g} pixels" if any(sigmas) else ""


def _adjustments(model: Segmenter) -> str:
    biases = [(model.class_names_[label], bias) for label, bias in model.class_bias_.items()]
    parts = [f"a bias of {bias:+g} in log odds for {name}" for name, bias in biases if bias]
    if model.extra_smoothing_:
        parts.append(f"further smoothing with σ = {model.extra_smoothing_:g} pixels")
    return ", ".join(parts)


def _stages(model: Segmenter) -> Iterator[str]:
    """Write the sentences on the selection, the classifiers, and what happens to their votes."""
    stages, blend = model.model_.stages, model.model_.blend
    if not stages:
        return
    yield _selection(model)
    seed = _as_fitted(model).random_state
    source = _source(_as_fitted(model).resolved_learner)
    yield f"Pixels were classified by {_classifier(model)}{source}, with the random seed {seed}."
    if len(stages) > 1:
        narrow = _counted(len(stages[1].encoding.features), "narrow filter")
        yield f"A second classifier, of extremely randomised trees, used {narrow}."
        yield f"Together they read {len(model.model_.encoding.features)} different filters."
    if model.model_.probe:
        yield (
            f"A linear classifier on features from the pretrained {_networks()} voted too "
            "(Oquab et al. 2023; He et al. 2016)."
        )
    if sigmas := _sigmas(model):
        along_z = ", across the planes too" if blend.widest_z_sigma else ""
        yield f"Class scores were smoothed with Gaussians ({sigmas}){along_z}."
    if blend.vote_weights is None:
        yield "The weights of the scores were derived from the strokes by a fixed rule."
    elif (blend.vote_weights != 1).any():
        yield "Scores were weighted by the classes' estimated shares of the training images."


def _as_fitted(model: Segmenter) -> Segmenter:
    """An estimator with the parameters that the model was fitted with, whatever was set since."""
    return Segmenter(**model.fitted_params_)


def _selection(model: Segmenter) -> str:
    kept, tried = len(model.model_.stages[0].encoding.features), model.explanation_.n_candidates
    position = " (the pixel's position among them)" if _as_fitted(model).position else ""
    if _as_fitted(model).selection == "none":
        return f"All {tried} image features{position} were used."
    return (
        f"Of {tried} candidate image features{position}, {kept} {'was' if kept == 1 else 'were'} "
        f"selected by {SELECTIONS[_as_fitted(model).selection].description}"
        f"{_source(_as_fitted(model).selection)}."
    )


def _source(method: object) -> str:
    return f" ({_SOURCES[method]})" if isinstance(method, str) and method in _SOURCES else ""


def _classifier(model: Segmenter) -> str:
    learner = _as_fitted(model).resolved_learner
    name = LEARNERS[learner].description if isinstance(learner, str) else type(learner).__name__
    return name + (
        ", with one binary classifier for each class"
        if _as_fitted(model).selection == "prism"
        else ""
    )


def _validation(model: Segmenter) -> str:
    estimate = model.estimate_
    if estimate.accuracy is None:
        return "There were too few separate strokes to estimate the accuracy."
    unknown = [model.class_names_[i] for i, recall in estimate.recall.items() if recall is None]
    without = f" (without {', '.join(unknown)}, which could not be held out)" if unknown else ""
    method = (
        f"{estimate.folds}-fold cross-validation that held out whole {estimate.basis} and "
        "repeated the training in each fold"
    )
    if estimate.interval is None:
        return (
            f"In {method}, the balanced accuracy on the labelled pixels, weighted to match the "
            f"model's confidence around them, was {estimate.accuracy:.1%}{without}."
        )
    low, high = estimate.interval
    scope = "similar images" if estimate.basis == "images" else "the labelled image"
    return (
        f"From {method}, the balanced accuracy on {scope} was estimated at {low:.0%} to "
        f"{high:.0%}{without}. This range was calibrated on simulated labelling."
    )


def _pixel_size(model: Segmenter) -> str:
    known = model.model_.calibration
    if known.spacing is None:
        return ""
    axes = [axis for axis in known.axes if axis in "ZYX"]
    sizes = {axis: size for axis, size in zip(axes, known.spacing, strict=True) if size}
    numbers = " x ".join(f"{size:.4g}" for size in sizes.values())
    return " ".join(filter(None, [numbers, known.units, f"({', '.join(sizes)})"]))


def _counted(count: int, noun: str) -> str:
    return f"{count} {noun}{'' if count == 1 else 's'}"
