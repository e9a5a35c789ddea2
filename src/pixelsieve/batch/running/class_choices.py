"""Turn the classes that a user names in a batch's options into the model's class ids."""

from dataclasses import replace

from pixelsieve.batch.options import Options
from pixelsieve.errors import InputError
from pixelsieve.model.adjustments import background_of
from pixelsieve.model.objects import with_relatives
from pixelsieve.segmenter import Segmenter


def named_class(model: Segmenter, choice: int | str) -> int:
    """Return the id of the model's class that `choice` means: an id, its digits, or a name."""
    names = model.class_names_
    matches = [label for label in names if str(label) == str(choice)]
    matches = matches or [label for label, name in names.items() if name == choice]
    if len(matches) != 1:
        count = f"{len(matches)} classes" if matches else "no class"
        listed = ", ".join(f"{label} ({name})" for label, name in names.items())
        raise InputError(
            f"The model has {count} called {choice!r}. Give the id of one of {listed}."
        )
    return int(matches[0])


def object_classes(model: Segmenter, options: Options) -> list[int]:
    """Return the ids of the classes whose objects are wanted, and of their related classes."""
    chosen = []
    for choice in options.object_classes:
        label = named_class(model, choice)
        if label == background_of(model.class_names_, model.background_):
            raise InputError(
                f"The class {choice!r} is the model's background, which has no objects. "
                "Choose another."
            )
        chosen.append(label)
    return with_relatives(chosen, model.object_settings_)


def with_measuring_of(model: Segmenter, options: Options) -> Options:
    """Fill in the model's choice of what is not measured, and turn class names into ids."""
    void = model.specimen_void_ if options.specimen is None else options.specimen
    left_out = {named_class(model, choice) for choice in options.leave_out or model.left_out_}
    structure = {named_class(model, choice) for choice in options.structure}
    if structure & left_out:
        raise InputError("A class that is left out of the shares has no structure. Choose another.")
    return replace(
        options,
        structure=tuple(sorted(structure)),
        keep_surround=options.keep_surround or model.keep_surround_,
        specimen=None if void is None else named_class(model, void),
        leave_out=tuple(sorted(left_out)),
    )
