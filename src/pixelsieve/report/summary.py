"""A model in words and tables, for the widget, the terminal and the HTML report."""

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
"""For each value of `match_intensity`, its word in a table and its sentence in the methods."""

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
    """A table of texts: its column headings, and its rows."""

    header: tuple[str, ...]
    rows: list[tuple[str, ...]]


def percent(share: float | None) -> str:
    """Write a share from 0 to 1 as a percentage with one decimal, or "unknown" for None."""
    return "unknown" if share is None else f"{share:.1%}"


def class_listing(model: Segmenter) -> Listing:
    """Make a table of each class's painted pixels, recall, precision, filters and smoothing."""
    explanation = model.explanation_
    estimate = model.estimate_
    rows: list[tuple[str, ...]] = [
        (
            str(label),
            model.class_names_[label],
            f"{explanation.rows[index]:,}",
            percent(estimate.recall[label]),
            percent(estimate.precision[label]),
            _CLASSIFIER_TITLES[_main_classifier(model, label)],
            f"σ = {_mean_sigma(model, label):g}",
        )
        for index, label in enumerate(model.classes_.tolist())
    ]
    return Listing(("id", "class", "pixels", "recall", "precision", "relies on", "smoothing"), rows)


def facts(model: Segmenter) -> dict[str, str]:
    """List a model's settings and the kind of image that it expects, as texts by their titles."""
    calibration = model.model_.calibration
    encoding = model.model_.encoding
    low, high = calibration.value_range
    has_stages = bool(model.model_.stages)
    listed = {
        "Features": f"{len(encoding.features)} of {model.explanation_.n_candidates} candidates",
        "Selection": SELECTIONS[_as_fitted(model).selection].description if has_stages else "",
        "Classifier": _classifier(model) if has_stages else "a threshold",
        "Networks": _networks() if model.model_.probe else "",
        "Smoothing": _sigmas(model),
        "Set by hand": _adjustments(model),
        "Axes": f"{calibration.axes}, {_counted(calibration.channels, 'channel')}",
        "Pixel size": _pixel_size(model) or "unknown",
        "Read at": _resolution(model),
        "Channels": ", ".join(map(str, model.view_.channels)),
        "Values": f"{calibration.dtype}, {low:g} to {high:g} near the strokes",
        "Exposure matching": _MATCHING[model.fitted_params_["match_intensity"]][0],
        "Extra images": ", ".join(encoding.extras),
    }
    return {name: value for name, value in listed.items() if value}


def findings(model: Segmenter) -> list[str]:
    """Say in sentences whether a threshold was enough, and whether pretrained networks helped."""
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
    """Return the weighted mean of the Gaussian sigmas that smooth a class's score, to 0.1 pixel."""
    shares = model.class_scales_[label]
    return round(sum(sigma * share for (_, sigma), share in shares.items()), 1)


def filters_in_use(model: Segmenter) -> str:
    """Say in a few words what a model computes, such as "36 of 160 filters"."""
    stages = model.model_.stages
    if not stages:
        return f"a threshold on {quantity(model)} alone"
    selected = set(stages[0].encoding.features)
    text = f"{len(selected)} of {model.explanation_.n_candidates} filters"
    narrow = set(stages[-1].encoding.features) - selected
    if narrow:
        text += f", and {_counted(len(narrow), 'narrow filter')} for sharp borders"
    if model.model_.probe:
        text += ", with the pretrained networks"
    if model.model_.threshold:
        text += ", and a threshold"
    return text


def pretrained_sentences(model: Segmenter) -> list[str]:
    """Say how the pretrained networks helped each class. The list is empty if none were tried."""
    trial = model.explanation_.pretrained
    if trial is None:
        return []
    if not model.model_.probe:
        return ["The pretrained networks did not help enough, and were dropped."]
    sentences = [
        "The pretrained networks helped, so they are used. "
        f"They see the image at {1 / trial.scale:.0%} of its size."
    ]
    for label, shares in model.class_scales_.items():
        share = sum(part for (classifier, _), part in shares.items() if classifier == PROBE_NAME)
        gives = f"The networks give {share:.0%} of the score of '{model.class_names_[label]}'"
        if label in trial.recall_with:
            before = trial.recall_without[label]
            after = trial.recall_with[label]
            gives += f". Its recall is {after:.0%} with the networks, and {before:.0%} without them"
        sentences.append(f"{gives}.")
    return sentences


def _networks() -> str:
    """Name the pretrained networks with their revisions."""
    return " and ".join(f"{net.name} (revision {net.revision[:7]})" for net in NETWORKS)


def methods_paragraph(
    model: Segmenter,
    spot_check: SpotResult | None = None,
    analysis: Analysis | None = None,
    further: Sequence[str] = (),
) -> str:
    """Write a paper's methods paragraph on how a model was trained, checked and used.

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
    exposure = analysis.exposure_text() if matching == "auto" else ""
    inside = ", inside a mask" if model.needs_mask_ else ""
    explanation = model.explanation_
    size = _pixel_size(model)
    of_size = f" with a pixel size of {size}" if size else ""
    names = ", ".join(model.class_names_[label] for label in model.classes_.tolist())
    sentences = [
        f"Images were segmented into {len(model.classes_)} classes ({names}) by supervised pixel "
        f"classification with napari-pixelsieve {version('napari-pixelsieve')}.",
        f"The model was trained on {sum(explanation.rows):,} labelled pixels in "
        f"{sum(explanation.strokes):,} strokes or blocks from "
        f"{_counted(explanation.n_images, 'image')}{of_size}{inside}.",
        f"Images were read at {_resolution(model)}." if _resolution(model) else "",
        exposure or _MATCHING[matching][1],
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
    """Name the resolution at which a model reads files. The text is empty for full resolution."""
    level = model.view_.level
    size = model.view_.pixel_size
    if level:
        return f"level {level} of the pyramid"
    return f"about {size:g} µm" if size else ""


def _sigmas(model: Segmenter) -> str:
    """Name the sigmas that smooth a model's scores. The text is empty without smoothing."""
    sigmas = model.model_.blend.sigmas
    if len(sigmas) > 1:
        return f"a blend of σ = {min(sigmas):g} to {max(sigmas):g} pixels"
    return f"σ = {sigmas[0]:g} pixels" if any(sigmas) else ""


def _adjustments(model: Segmenter) -> str:
    """Name the class biases and the extra smoothing that the user set, or return an empty text."""
    biases = [(model.class_names_[label], bias) for label, bias in model.class_bias_.items()]
    parts = [f"a bias of {bias:+g} in log odds for {name}" for name, bias in biases if bias]
    if model.extra_smoothing_:
        parts.append(f"further smoothing with σ = {model.extra_smoothing_:g} pixels")
    return ", ".join(parts)


def _stages(model: Segmenter) -> Iterator[str]:
    """Yield methods sentences on the feature selection, the classifiers and the score smoothing."""
    stages = model.model_.stages
    blend = model.model_.blend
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
    """Return a new `Segmenter` with the parameters that a model had when it was fitted."""
    return Segmenter(**model.fitted_params_)


def _selection(model: Segmenter) -> str:
    """Write the sentence on how many features were selected, and by which method."""
    kept = len(model.model_.stages[0].encoding.features)
    tried = model.explanation_.n_candidates
    position = " (the pixel's position among them)" if _as_fitted(model).position else ""
    if _as_fitted(model).selection == "none":
        return f"All {tried} image features{position} were used."
    return (
        f"Of {tried} candidate image features{position}, {kept} {'was' if kept == 1 else 'were'} "
        f"selected by {SELECTIONS[_as_fitted(model).selection].description}"
        f"{_source(_as_fitted(model).selection)}."
    )


def _source(method: object) -> str:
    """Return the citation for a feature selection method or a classifier, in brackets, or ""."""
    return f" ({_SOURCES[method]})" if isinstance(method, str) and method in _SOURCES else ""


def _classifier(model: Segmenter) -> str:
    """Describe a model's classifier in a few words."""
    learner = _as_fitted(model).resolved_learner
    name = LEARNERS[learner].description if isinstance(learner, str) else type(learner).__name__
    if _as_fitted(model).selection == "prism":
        return f"{name}, with one binary classifier for each class"
    return name


def _validation(model: Segmenter) -> str:
    """Write the sentences on the model's estimated accuracy, and how it was estimated."""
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
    """Write the training images' pixel size, such as "2 x 0.5 x 0.5 µm (Z, Y, X)", or ""."""
    calibration = model.model_.calibration
    if calibration.spacing is None:
        return ""
    axes = [axis for axis in calibration.axes if axis in "ZYX"]
    sizes = {axis: size for axis, size in zip(axes, calibration.spacing, strict=True) if size}
    numbers = " x ".join(f"{size:.4g}" for size in sizes.values())
    return " ".join(filter(None, [numbers, calibration.units, f"({', '.join(sizes)})"]))


def _counted(count: int, noun: str) -> str:
    """Write a count with its noun, such as "1 image" or "3 images"."""
    return f"{count} {noun}{'' if count == 1 else 's'}"
