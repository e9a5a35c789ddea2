"""What the analyst sets on a trained model, without training again."""

from dataclasses import dataclass, field, replace
from numbers import Real

import numpy as np

from pixelsieve.errors import InputError
from pixelsieve.features.base import MAX_SCALE
from pixelsieve.model.model import Model
from pixelsieve.model.objects import ObjectSettings
from pixelsieve.model.view import View

MAX_BIAS = 20.0


@dataclass(frozen=True)
class Adjustments:
    """The attributes of `Segmenter` that have these names, or `object_settings_`."""

    class_bias: dict[int, float] = field(default_factory=dict)
    extra_smoothing: float = 0.0
    background: int | None = None
    objects: dict[int, ObjectSettings] = field(default_factory=dict)
    view: View = field(default_factory=View)

    def checked(self, classes: list[int]) -> "Adjustments":
        """These values as plain numbers, or an `InputError` if they do not suit these class ids."""
        named = [
            *self.class_bias,
            *self.objects,
            *([] if self.background is None else [self.background]),
        ]
        if unknown := [label for label in named if label not in classes]:
            raise InputError(
                f"class_bias_, background_ or object_settings_ names the class {unknown[0]!r}, "
                f"but the model's class ids are {classes}."
            )
        for label, bias in self.class_bias.items():
            _check_range(f"class_bias_[{label}]", bias, -MAX_BIAS, MAX_BIAS)
        _check_range("extra_smoothing_", self.extra_smoothing, 0, MAX_SCALE)
        biases = {int(label): float(bias) for label, bias in self.class_bias.items() if bias}
        background = None if self.background is None else int(self.background)
        smoothing = float(self.extra_smoothing)
        return Adjustments(biases, smoothing, background, dict(self.objects), self.view)

    def for_classes(self, classes: list[int]) -> "Adjustments":
        """What is set for these class ids."""
        return replace(
            self,
            class_bias={i: bias for i, bias in self.class_bias.items() if i in classes},
            background=self.background if self.background in classes else None,
            objects={i: settings for i, settings in self.objects.items() if i in classes},
        )

    def applied_to(self, model: Model) -> Model:
        """The model with the bias and the smoothing in its blend."""
        classes = model.classes.tolist()
        bias = np.array([self.class_bias.get(label, 0) for label in classes], np.float32)
        if not (bias.any() or self.extra_smoothing):
            return model
        blend = replace(
            model.blend, bias=model.blend.bias + bias, extra_smoothing=self.extra_smoothing
        )
        return replace(model, blend=blend)


def _check_range(name: str, value: object, least: float, most: float) -> None:
    if not (isinstance(value, Real) and least <= float(value) <= most):
        raise InputError(f"{name} is {value!r}. Use a number from {least:g} to {most:g}.")
