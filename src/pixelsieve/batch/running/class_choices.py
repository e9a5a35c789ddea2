"""Turn the classes that a user names in a batch's options into the model's class ids."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

from pixelsieve.batch.options import NO_CLASS, Options
from pixelsieve.errors import InputError
from pixelsieve.model.adjustments import background_of
from pixelsieve.model.objects import with_relatives
from pixelsieve.segmenter import Segmenter


def named_class(names: Mapping[int, str], choice: int | str) -> int:
    """Return the id of the class in `names` that `choice` means: an id, its digits, or a name."""
    matches = [label for label in names if str(label) == str(choice)]
    matches = matches or [label for label, name in names.items() if name == choice]
    if len(matches) != 1:
        count = f"{len(matches)} classes" if matches else "no class"
        listed = ", ".join(f"{label} ({name})" for label, name in names.items())
        raise InputError(
            f"The model has {count} called {choice!r}. Give the id of one of {listed}."
        )
    return int(matches[0])


def named_classes(names: Mapping[int, str], choices: Sequence[int | str]) -> list[int]:
    """Return the sorted ids of the classes that `choices` mean. "none" alone means no class."""
    if list(choices) != [NO_CLASS]:
        return sorted({named_class(names, choice) for choice in choices})
    if NO_CLASS in names.values():
        raise InputError(
            f"{NO_CLASS!r} means no class, but a class has that name too. Give that class's id, "
            "or rename the class."
        )
    return []


def void_class(names: Mapping[int, str], choice: int | str | None) -> int | None:
    """Return the id of the class of a specimen's pores and air, or None for None and "none"."""
    chosen = [] if choice is None else named_classes(names, [choice])
    return chosen[0] if chosen else None


def object_classes(model: Segmenter, options: Options) -> list[int]:
    """Return the ids of the classes to count objects of, with their seed, parent or child ones."""
    chosen = []
    for choice in options.object_classes:
        label = named_class(model.class_names_, choice)
        if label == background_of(model.class_names_, model.background_):
            raise InputError(
                f"The class {choice!r} is the model's background, which has no objects. "
                "Choose another."
            )
        chosen.append(label)
    return with_relatives(chosen, model.object_settings_)


def with_measuring_of(model: Segmenter, options: Options) -> Options:
    """Return the options with class names turned into ids, and the model's defaults filled in.

    These say what is left unmeasured: a CT scan's corners, the air around a specimen, some classes.
    """
    names = model.class_names_
    void = model.specimen_void_ if options.specimen is None else options.specimen
    keeps = model.keep_surround_ if options.keep_surround is None else options.keep_surround
    left_out = named_classes(names, options.leave_out or list(model.left_out_))
    structure = {named_class(names, choice) for choice in options.structure}
    if structure.intersection(left_out):
        raise InputError("A class that is left out of the shares has no structure. Choose another.")
    return replace(
        options,
        structure=tuple(sorted(structure)),
        keep_surround=keeps,
        specimen=void_class(names, void),
        leave_out=tuple(left_out),
    )
