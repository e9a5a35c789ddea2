"""Train a model on image files and their labels."""

from collections import ChainMap
from collections.abc import Mapping, Sequence

from pixelsieve.batch.labelled.pairing import LabelledImage
from pixelsieve.batch.running.class_choices import named_classes, void_class
from pixelsieve.dataset.strokes import find_strokes
from pixelsieve.errors import InputError
from pixelsieve.features.inputs import FeatureInput
from pixelsieve.image import ImageInputs
from pixelsieve.io.importing import ImportedStrokes, match_classes
from pixelsieve.model.adjustments import background_of
from pixelsieve.progress import Progress, silent
from pixelsieve.segmenter import Segmenter


def train(
    model: Segmenter,
    examples: Sequence[LabelledImage],
    class_names: Mapping[int, str] | None = None,
    progress: Progress = silent,
    *,
    specimen: int | str | None = None,
    leave_out: Sequence[int | str] = (),
) -> Segmenter:
    """Fit a model on labelled image files.

    Parameters
    ----------
    model
        The `Segmenter` to fit, in place.
    examples
        The images and their labels, from `find_labelled`.
    class_names
        Names by class id. Other classes are named as in the ilastik or Labkit file, if any.
    progress
        Called with the fraction done and the step's name. It cancels by raising.
    specimen, leave_out
        As in `Options`. They are stored in the model.

    Returns
    -------
    Segmenter
        `model`.
    """
    opened = [example.files.open() for example in examples]
    labels = [
        example.read(inputs.image, model.zero_is_class)
        for example, inputs in zip(examples, opened, strict=True)
    ]
    labels = match_classes(labels)
    given = dict(class_names or {})
    names = ChainMap(given, *(imported.names for imported in labels))  # the first one wins
    colours = ChainMap(*(imported.colours for imported in labels))
    void = None
    left_out: list[int] = []
    if given or specimen is not None or leave_out:  # a wrong class must not cost the training
        ids = _painted_ids(opened, labels, model.zero_is_class)
        unknown = sorted(set(given) - set(ids))
        if unknown:
            raise InputError(
                f"A name was given for class {unknown[0]}, but the labels hold the ids "
                f"{', '.join(map(str, ids))}. Name only those."
            )
        painted = {label: names.get(label, f"class {label}") for label in ids}
        void = void_class(painted, specimen)
        left_out = named_classes(painted, leave_out)
    model.fit(opened, [imported.strokes for imported in labels], progress=progress)
    model.view_ = examples[0].files.reading.view
    for label in model.class_names_:
        model.class_names_[label] = names.get(label, model.class_names_[label])
        model.class_colours_[label] = colours.get(label, model.class_colours_[label])
    model.background_ = background_of(model.class_names_)
    model.specimen_void_ = void
    model.left_out_ = set(left_out)
    return model


def _painted_ids(
    opened: Sequence[ImageInputs], labels: Sequence[ImportedStrokes], zero_is_class: bool
) -> list[int]:
    """Return the sorted class ids that the images' labels hold inside their masks."""
    ids: set[int] = set()
    for inputs, imported in zip(opened, labels, strict=True):
        strokes = find_strokes(imported.strokes, zero_is_class, FeatureInput.of(inputs).mask)
        ids.update(strokes.ids.tolist())
    return sorted(ids)
