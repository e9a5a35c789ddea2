"""Train a project's model from its strokes and settings, and give the model its classes' styles."""

import copy
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import TYPE_CHECKING, Any

from pixelsieve.dataset.strokes import Strokes
from pixelsieve.errors import InputError
from pixelsieve.features.library import PRESETS, Layout, feature_from_json
from pixelsieve.image.inputs import ImageInputs
from pixelsieve.model.adjustments import Adjustments, background_of
from pixelsieve.progress import Progress
from pixelsieve.project.filter_families import group_of
from pixelsieve.project.records import ClassStyle, Settings
from pixelsieve.recipes import METHODS, PRETRAINED

if TYPE_CHECKING:  # it takes long to import, which only a worker thread may spend
    from pixelsieve.segmenter import Segmenter


def fit_strokes(
    inputs: Sequence[ImageInputs],
    strokes: Sequence[Strokes],
    settings: Settings,
    progress: Progress,
) -> "Segmenter":
    """Train a new model on the strokes of some images, with a project's method and filters."""
    from pixelsieve.segmenter import Segmenter

    switches = settings.model_dump(exclude={"method", "recipes", "families", "view"})
    parameters = METHODS[settings.method].parameters | switches
    presets = parameters.get("features", "auto")
    parameters["features"] = _candidates(inputs, strokes, settings, presets)
    model = Segmenter(**parameters).fit(inputs, strokes, progress=progress)
    model.view_ = settings.view
    return model


def styled(
    model: "Segmenter", classes: Mapping[int, ClassStyle], adjustments: Adjustments
) -> "Segmenter":
    """Return a model's copy with a project's class names, colours and post-processing settings."""
    model = copy.copy(model)
    model.class_names_ = model.class_names_ | {i: style.name for i, style in classes.items()}
    model.class_colours_ = model.class_colours_ | {i: style.colour for i, style in classes.items()}
    model.adjustments_ = replace(
        adjustments,
        background=background_of(model.class_names_, adjustments.background),
        view=model.view_,
        needs_mask=model.needs_mask_,
    ).for_classes(model.classes_.tolist())
    return model


def _candidates(
    inputs: Sequence[ImageInputs],
    strokes: Sequence[Strokes],
    settings: Settings,
    presets: str | list[str],
) -> Any:
    """Return the `features` argument of `Segmenter`: the filters from which the model may choose.

    They are the method's `presets`, or else the groups that the user ticked. The filters of the
    project's Gabor layers are added to either.
    """
    gabors = [
        feature_from_json(entry) for entries in settings.recipes.values() for entry in entries
    ]
    names = [presets] if isinstance(presets, str) else presets
    if settings.families is None:
        return [*names, *gabors] if gabors else presets
    from pixelsieve.dataset.training_set import prepare

    calibration = prepare(inputs, strokes, settings.zero_is_class, False).calibration
    usual = PRESETS["auto"](Layout(calibration.channels, calibration.pixel, calibration.is_volume))
    chosen = [feature for feature in usual if group_of(feature) in settings.families]
    if not (chosen or gabors or inputs[0].extras):
        raise InputError("There are no filters to choose from. Tick some under Image and options.")
    return [*chosen, *gabors, *(name for name in names if name == PRETRAINED)]
