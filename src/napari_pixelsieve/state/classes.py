"""The classes' names and colours."""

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

_USUAL = default_colours(range(1, 256))


class Classes(dict[int, ClassStyle]):
    """The style of each class id, and the analyst's `adjustments` to any model."""

    adjustments = Adjustments()

    @property
    def names(self) -> dict[int, str]:
        """Each class's name."""
        return {class_id: style.name for class_id, style in self.items()}

    @property
    def colours(self) -> dict[int, str]:
        """Each class's colour."""
        return {class_id: style.colour for class_id, style in self.items()}

    @property
    def background(self) -> int | None:
        """The class that is transparent and has no objects: the chosen one, or that so named."""
        return background_of(self.names, self.adjustments.background)

    @property
    def foreground_colours(self) -> dict[int, str]:
        """The colours of a result, in which the background class is transparent."""
        return {i: colour for i, colour in self.colours.items() if i != self.background}

    def reset(self) -> None:
        """Drop all classes."""
        self.clear()
        self.adjustments = Adjustments()

    def adjust(self, **changes: Any) -> None:
        """Change some fields of the `adjustments`."""
        changed = replace(self.adjustments, **changes)
        biases = {i: bias for i, bias in changed.class_bias.items() if bias}
        self.adjustments = replace(changed, class_bias=biases)

    def remove(self, class_id: int) -> None:
        """Drop a class, with its adjustments."""
        del self[class_id]
        self.adjust(class_bias=self.adjustments.class_bias | {class_id: 0})
        if self.adjustments.background == class_id:
            self.adjust(background=None)
        if self.adjustments.specimen_void == class_id:
            self.adjust(specimen_void=None)
        self.adjust(left_out=tuple(i for i in self.adjustments.left_out if i != class_id))
        objects = {i: own for i, own in self.adjustments.objects.items() if i != class_id}
        for i, own in objects.items():
            if own.separation.border == class_id:
                objects[i] = replace(own, separation=replace(own.separation, border=None))
        self.adjust(objects=objects)

    def take(self, colours: Mapping[int, str]) -> None:
        """Add those of a file's classes that are new, in its colours."""
        for class_id in colours.keys() - self.keys():
            self.restyle(class_id, colour=colours[class_id])

    def include(self, ids: Iterable[int]) -> None:
        """Give the usual name and colour to those ids that have none."""
        for class_id in set(ids) - set(self):
            colour = _USUAL.get(class_id) or default_colours([*self, class_id])[class_id]
            self[class_id] = ClassStyle(name=f"class {class_id}", colour=colour)

    def add(self) -> int:
        """Add a class with the least free id, and return that."""
        if len(self) >= MAX_CLASSES:
            raise InputError(f"There can be {MAX_CLASSES} classes at most. Remove one first.")
        class_id = min(set(range(1, MAX_CLASSES + 1)) - set(self))
        self.include([class_id])
        return class_id

    def restyle(self, class_id: int, **changes: str) -> None:
        """Change a class's `name` or `colour`, and add the class if need be."""
        self.include([class_id])
        self[class_id] = ClassStyle(**(self[class_id].model_dump() | changes))

    def take_colours(self, layer: Labels, ids: Iterable[int]) -> None:
        """Adopt the colours in which a layer shows these ids."""
        for class_id in ids:
            if (colour := layer.get_color(class_id)) is not None and colour[3]:
                self.restyle(class_id, colour=str(rgb_to_hex(colour)[0])[:7])

    def show_in(self, layer: Labels) -> None:
        """Colour a layer of strokes. Ids that are no class yet get the colour they would have."""
        derived.recolour(layer, _USUAL | self.colours)
