"""What the analyst sets on a trained model, without training again."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from numbers import Real

import numpy as np

from pixelsieve.errors import InputError
from pixelsieve.features.base import MAX_SCALE
from pixelsieve.image.view import View
from pixelsieve.model.model import Model
from pixelsieve.model.objects import ObjectSettings, PlainData, check_seeds

MAX_BIAS = 20.0  # in log odds
WHOLE_FRAME = "The model was trained inside a mask, but the whole frame is measured."


@dataclass(frozen=True)
class Adjustments(PlainData):
    """The settings that change a model's results without training, such as a class's bias.

    Each field is described by the attribute of `Segmenter` that has its name (`objects` by
    `object_settings_`). A model holds them, and so does a project, which gives them to each model
    that it trains.
    """

    class_bias: dict[int, float] = field(default_factory=dict)
    extra_smoothing: float = 0.0
    background: int | None = None
    objects: dict[int, ObjectSettings] = field(default_factory=dict)
    view: View = field(default_factory=View)
    keep_surround: bool = False
    needs_mask: bool = False
    specimen_void: int | None = None
    left_out: tuple[int, ...] = ()

    @property
    def counting(self) -> tuple[object, ...]:
        """The settings that decide which pixels are measured, as a tuple for comparisons."""
        return self.keep_surround, self.specimen_void, self.left_out

    @property
    def named_classes(self) -> list[int]:
        """All class ids that these settings refer to."""
        return [
            *self.class_bias,
            *self.objects,
            *(label for settings in self.objects.values() for label in settings.named_classes),
            *(label for label in (self.background, self.specimen_void) if label is not None),
            *self.left_out,
        ]

    def checked(self, classes: list[int]) -> "Adjustments":
        """Check the settings against a model's class ids, and return them in Python's own types.

        A setting that does not suit raises an `InputError`.
        """
        unknown = [label for label in self.named_classes if label not in classes]
        if unknown:
            raise InputError(
                "class_bias_, background_, specimen_void_, left_out_ or object_settings_ names "
                f"the class {unknown[0]!r}, but the model's class ids are {classes}. "
                "Use one of those."
            )
        check_seeds(self.objects)
        for label, bias in self.class_bias.items():
            _check_range(f"class_bias_[{label}]", bias, -MAX_BIAS, MAX_BIAS)
        _check_range("extra_smoothing_", self.extra_smoothing, 0, MAX_SCALE)
        return replace(
            self,
            class_bias={int(label): float(bias) for label, bias in self.class_bias.items() if bias},
            extra_smoothing=float(self.extra_smoothing),
            background=None if self.background is None else int(self.background),
            objects=dict(self.objects),
            keep_surround=bool(self.keep_surround),
            needs_mask=bool(self.needs_mask),
            specimen_void=None if self.specimen_void is None else int(self.specimen_void),
            left_out=tuple(sorted(set(map(int, self.left_out)))),
        )

    def for_classes(self, classes: list[int]) -> "Adjustments":
        """Return the settings without all that refers to a class id that is not in `classes`."""
        return replace(
            self,
            class_bias={i: bias for i, bias in self.class_bias.items() if i in classes},
            background=self.background if self.background in classes else None,
            objects={i: one.within(classes) for i, one in self.objects.items() if i in classes},
            specimen_void=self.specimen_void if self.specimen_void in classes else None,
            left_out=tuple(label for label in self.left_out if label in classes),
        )

    def applied_to(self, model: Model) -> Model:
        """Return the model with the user's class biases and extra smoothing applied."""
        classes = model.classes.tolist()
        bias = np.array([self.class_bias.get(label, 0) for label in classes], np.float32)
        if not (bias.any() or self.extra_smoothing):
            return model
        return model.adjusted(bias, self.extra_smoothing)


def background_of(names: Mapping[int, str], chosen: int | None = None) -> int | None:
    """Return the background's class id: `chosen`, or else that of a class named "background".

    >>> background_of({1: "cell", 2: "Background"}), background_of({1: "cell"})
    (2, None)
    """
    named = (label for label, name in names.items() if name.strip().lower() == "background")
    return next(named, None) if chosen is None else chosen


def _check_range(name: str, value: object, least: float, most: float) -> None:
    if not (isinstance(value, Real) and least <= float(value) <= most):
        raise InputError(f"{name} is {value!r}. Use a number from {least:g} to {most:g}.")
