"""The classes' names, colours and adjustments."""

from collections.abc import Iterable, Mapping
from dataclasses import replace
from typing import Any

from napari.layers import Labels
from napari.utils.colormaps.standardize_color import rgb_to_hex

from napari_pixelsieve.layers import derived
from pixelsieve.colours import default_colours
from pixelsieve.dataset import MAX_CLASSES
from pixelsieve.errors import InputError
from pixelsieve.model import Adjustments, background_of
from pixelsieve.project import ClassStyle

_DEFAULT_COLOURS = default_colours(range(1, 256))


class Classes(dict[int, ClassStyle]):
    """The name and colour of each class, by its id.

    Attributes
    ----------
    adjustments
        The user's settings that apply to any model without training, such as a class's bias.
    """

    adjustments = Adjustments()

    @property
    def names(self) -> dict[int, str]:
        """Each class's name, by its id."""
        return {class_id: style.name for class_id, style in self.items()}

    @property
    def colours(self) -> dict[int, str]:
        """Each class's colour as "#rrggbb", by its id."""
        return {class_id: style.colour for class_id, style in self.items()}

    @property
    def background(self) -> int | None:
        """The id of the class that is transparent and has no objects, or None.

        It is the class that the user chose, or else one that is named "background".
        """
        return background_of(self.names, self.adjustments.background)

    @property
    def foreground_colours(self) -> dict[int, str]:
        """Each class's colour by its id, without the background, which is drawn transparent."""
        return {i: colour for i, colour in self.colours.items() if i != self.background}

    def reset(self) -> None:
        """Remove all classes and their settings, such as biases and the choice of background."""
        self.clear()
        self.adjustments = Adjustments()

    def adjust(self, **changes: Any) -> None:
        """Change settings that need no training, such as `class_bias`. A bias of 0 is dropped."""
        changed = replace(self.adjustments, **changes)
        biases = {i: bias for i, bias in changed.class_bias.items() if bias}
        self.adjustments = replace(changed, class_bias=biases)

    def remove(self, class_id: int) -> None:
        """Remove a class, with its bias, its object settings and other settings that name it."""
        del self[class_id]
        self.adjust(class_bias=self.adjustments.class_bias | {class_id: 0})
        if self.adjustments.background == class_id:
            self.adjust(background=None)
        if self.adjustments.specimen_void == class_id:
            self.adjust(specimen_void=None)
        self.adjust(left_out=tuple(i for i in self.adjustments.left_out if i != class_id))
        objects = dict(self.adjustments.objects)
        objects.pop(class_id, None)
        for other_id, settings in objects.items():
            if settings.separation.border == class_id:
                separation = replace(settings.separation, border=None)
                objects[other_id] = replace(settings, separation=separation)
        self.adjust(objects=objects)

    def include_coloured(self, colours: Mapping[int, str]) -> None:
        """Add a class in the given colour for each id that is not a class yet."""
        for class_id in colours.keys() - self.keys():
            self.restyle(class_id, colour=colours[class_id])

    def include(self, ids: Iterable[int]) -> None:
        """Add a class with the default name and colour for each id that is not a class yet."""
        for class_id in set(ids) - set(self):
            colour = _DEFAULT_COLOURS.get(class_id) or default_colours([*self, class_id])[class_id]
            self[class_id] = ClassStyle(name=f"class {class_id}", colour=colour)

    def add(self) -> int:
        """Add a class with the smallest free id, and return that id."""
        if len(self) >= MAX_CLASSES:
            raise InputError(f"There can be {MAX_CLASSES} classes at most. Remove one first.")
        class_id = min(set(range(1, MAX_CLASSES + 1)) - set(self))
        self.include([class_id])
        return class_id

    def restyle(self, class_id: int, **changes: str) -> None:
        """Change a class's `name` or `colour`. The class is added if it is new."""
        self.include([class_id])
        self[class_id] = ClassStyle(**(self[class_id].model_dump() | changes))

    def take_colours(self, layer: Labels, ids: Iterable[int]) -> None:
        """Give the classes with these ids the colours in which a Labels layer shows them."""
        for class_id in ids:
            rgba = layer.get_color(class_id)
            if rgba is not None and rgba[3]:
                self.restyle(class_id, colour=str(rgb_to_hex(rgba)[0])[: len("#rrggbb")])

    def show_in(self, layer: Labels) -> None:
        """Give a strokes layer the classes' colours. All other ids get their default colour."""
        derived.recolour(layer, _DEFAULT_COLOURS | self.colours)
