"""Train a model on image files and their labels."""

from collections.abc import Mapping, Sequence

from pixelsieve.batch.labelled.pairing import LabelledImage
from pixelsieve.errors import InputError
from pixelsieve.io.importing import match_classes
from pixelsieve.model.adjustments import background_of
from pixelsieve.progress import Progress, silent
from pixelsieve.segmenter import Segmenter


def train(
    model: Segmenter,
    examples: Sequence[LabelledImage],
    class_names: Mapping[int, str] | None = None,
    progress: Progress = silent,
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
    model.fit(opened, [imported.strokes for imported in labels], progress=progress)
    model.view_ = examples[0].files.reading.view
    for label in model.class_names_:
        for imported in reversed(labels):  # so the first file that names a class wins
            model.class_names_[label] = imported.names.get(label, model.class_names_[label])
            model.class_colours_[label] = imported.colours.get(label, model.class_colours_[label])
    if unknown := sorted(set(class_names or ()) - set(model.class_names_)):
        raise InputError(
            f"A name was given for class {unknown[0]}, but the labels hold the ids "
            f"{', '.join(map(str, model.class_names_))}. Name only those."
        )
    model.class_names_.update(class_names or {})
    model.background_ = background_of(model.class_names_)
    return model
