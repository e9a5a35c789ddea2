"""A model in words and tables, for the terminal and for the HTML report."""

from importlib.metadata import version
from typing import NamedTuple

from pixelsieve.recipes import LEARNERS, SELECTIONS
from pixelsieve.segmenter import Segmenter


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
        )
        for place, label in enumerate(model.classes_.tolist())
    ]
    return Listing(("id", "class", "training pixels", "recall", "precision"), rows)


def facts(model: Segmenter) -> dict[str, str]:
    """What the model is, and what it expects of an image."""
    known, encoding = model.model_.calibration, model.model_.encoding
    (low, high), smoothing = known.value_range, model.model_.smoothing
    listed = {
        "Features": f"{len(encoding.features)} of {model.explanation_.n_candidates} candidates",
        "Selection": SELECTIONS[_as_fitted(model).selection].description,
        "Classifier": _classifier(model),
        "Smoothing": f"σ = {smoothing:g} pixels" if smoothing else "",
        "Axes": f"{known.axes}, {_counted(known.channels, 'channel')}",
        "Pixel size": _pixel_size(model) or "unknown",
        "Values": f"{known.dtype}, {low:g} to {high:g} around the labels",
        "Intensity matching": "on" if known.match_intensity else "",
        "Extra images": ", ".join(encoding.extras),
    }
    return {name: value for name, value in listed.items() if value}


def methods_paragraph(model: Segmenter) -> str:
    """How the model was made and checked, as it might stand in a paper."""
    explanation, trained, size = model.explanation_, model.model_, _pixel_size(model)
    seed = _as_fitted(model).random_state
    of_size = f" with a pixel size of {size}" if size else ""
    matching = "The brightness and contrast of each image were first matched to a common level."
    smoothing = f"Class scores were smoothed with a Gaussian (σ = {trained.smoothing:g} pixels)."
    weighting = "Scores were weighted by the classes' estimated shares of the training images."
    names = ", ".join(model.class_names_[label] for label in model.classes_.tolist())
    sentences = [
        f"Images were segmented into {len(model.classes_)} classes ({names}) by supervised pixel "
        f"classification with napari-pixelsieve {version('napari-pixelsieve')}.",
        f"The model was trained on {sum(explanation.rows):,} labelled pixels from "
        f"{_counted(explanation.n_images, 'image')}{of_size}.",
        matching if trained.calibration.match_intensity else "",
        _selection(model),
        f"Pixels were classified by {_classifier(model)} (random seed {seed}).",
        smoothing if trained.smoothing else "",
        weighting if (trained.weights != 1).any() else "",
        _validation(model),
    ]
    return " ".join(filter(None, sentences))


def _as_fitted(model: Segmenter) -> Segmenter:
    """An estimator with the parameters that the model was fitted with, whatever was set since."""
    return Segmenter(**model.fitted_params_)


def _selection(model: Segmenter) -> str:
    kept, tried = len(model.selected_features_), model.explanation_.n_candidates
    position = " (the pixel's position among them)" if _as_fitted(model).position else ""
    if _as_fitted(model).selection == "none":
        return f"All {tried} image features{position} were used."
    return (
        f"Of {tried} candidate image features{position}, {kept} {'was' if kept == 1 else 'were'} "
        f"selected by {SELECTIONS[_as_fitted(model).selection].description}."
    )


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
    return (
        f"In {estimate.folds}-fold cross-validation that held out whole {estimate.basis} and "
        f"repeated the training in each fold, the balanced accuracy on the labelled pixels, "
        "weighted to match the model's confidence around them, was "
        f"{estimate.accuracy:.1%}{without}."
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
