"""What the mouse does to objects (pick, split, merge, delete, mark), and the objects' colours."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
from napari.layers import Labels

from napari_pixelsieve.actions.objects import Objects
from napari_pixelsieve.layers import derived, marker, object_colours, viewport
from napari_pixelsieve.layers.viewport import ImagePoint
from napari_pixelsieve.state.session import Session
from napari_pixelsieve.workers.objects import FoundObjects
from pixelsieve.errors import InputError
from pixelsieve.image import Image
from pixelsieve.project import Example, ObjectEdit

_CLICK = 4
"""A press that moves by fewer screen pixels is a click."""

_DIMMED = (0.7, 0.7, 0.7, 1)
"""The factor on the RGBA colour of an object that is not an example, so that examples stand out."""

_LEFT_BUTTON = 1


class ObjectTools:
    """Lets the user pick, edit and mark segmented objects with the mouse, and colours them.

    Attributes
    ----------
    tool
        What the mouse does: "pick", "split", "merge", "delete" or "mark".
    kind
        The category, such as "clump", that "mark" gives an object to train the object classifier.
    column
        The measurement that colours the objects, or None for a different colour for each.
    picked
        The index of the table's row whose object has a ring around it, or None.
    """

    def __init__(self, session: Session, objects: Objects, attempt: Callable[..., None]) -> None:
        self._session = session
        self._objects = objects
        self._attempt = attempt
        self.queue = session.new_queue()
        self.tool = "pick"
        self.kind = "single"
        self.column: str | None = None
        self.picked: int | None = None
        self._merge_start: ImagePoint | None = None
        self._layer: Labels | None = None
        self._ids: Image | None = None
        self._colour_key: object = None

    def choose_tool(self, tool: str) -> None:
        """Set the mouse to "pick", "split", "merge", "delete" or "mark" segmented objects.

        Their layer is selected. If there is none, the objects are found first.
        """
        self.tool = tool
        self._merge_start = None
        layer = self._objects.layer
        if layer is None:
            self._objects.find()
            return
        layer.visible = True
        self._session.viewer.layers.selection.active = layer
        layer.mouse_pan = tool != "split"

    def colour_by(self, column: str | None) -> None:
        """Colour the objects by a column of measurements, or with None each in its own colour."""
        self.column = column

    def pick(self, row: int | None, look: bool = False) -> None:
        """Draw a ring around the object in a row of the table, or with None remove the ring.

        With `look`, the view moves to the object.
        """
        session = self._session
        found = self._objects.found
        self.picked = row
        session.changed()
        self.queue.cancel()
        if found is None or row is None:
            for layer in derived.find(session.viewer, "marker"):
                layer.visible = False
            return
        region = found.region_of(row)
        object_id = found.measured["id"].iloc[row]
        parent = session.entry.layer_image
        if look:
            middle = [region.time, *((span.start + span.stop) // 2 for span in region.box)]
            viewport.look_at(session.viewer, parent, ImagePoint.of(middle, "TZYX").by_axis)

        def show(ring: derived.Patch) -> None:
            if found.objects is self._present_ids:
                self._show_marker(ring)

        self.queue.start(
            lambda _: marker.ring(found.objects.read(*region)[0] == object_id, region, parent), show
        )

    def click(self, place: ImagePoint) -> None:
        """Pick the object at a pixel, and mark, delete or merge it if that is the chosen tool."""
        found = self._objects.found
        if found is None:
            return
        object_id = found.id_at(place)
        first = self._merge_start
        self._merge_start = None
        self.pick(found.row_of(object_id, place.time))
        if not object_id:
            return
        if self.tool == "mark":
            self._mark(found, place)
        elif self.tool == "delete":
            self._add_edit(action="delete", points=(place.pixel,), time=place.time)
        elif self.tool == "merge":
            if first and first.time == place.time and found.id_at(first) != object_id:
                self._add_edit(action="merge", points=(first.pixel, place.pixel), time=place.time)
            else:
                self._merge_start = place
                self._session.messages.tell("Now click the object to merge it with.")

    def split(self, places: Sequence[ImagePoint]) -> None:
        """Cut an object along a line of pixels that was drawn in the plane on the screen."""
        points = tuple(dict.fromkeys(place.pixel for place in places))
        self.pick(None)
        if len(points) < 2:
            raise InputError("To split, hold the mouse button down and draw across the object.")
        axes = self._session.entry.layer_image.layer_axes
        dims = self._session.viewer.dims
        from_the_end = [axis - dims.ndim for axis in dims.displayed]  # as napari aligns axes
        on_screen = {axes[index] for index in from_the_end if index >= -len(axes)}
        through = next(axis for axis in "ZYX" if axis not in on_screen)
        self._add_edit(action="split", points=points, time=places[0].time, through=through)

    def undo(self) -> None:
        """Undo the last split, merge or deletion of the chosen class's objects on this image."""
        self._objects.set_marks(edits=self._objects.marks.edits[:-1])

    def forget_kinds(self) -> None:
        """Reset the chosen class's object classifier: drop its rules and all marked examples."""
        objects = self._objects
        class_id = objects.class_id
        for entry in self._session.entries:
            marks = entry.object_marks(class_id)
            if marks.examples:
                cleared = {class_id: marks.model_copy(update={"examples": ()})}
                self._session.mark(entry, objects=entry.marks.objects | cleared)
        objects.set_settings(replace(objects.settings, rules=None))

    def advance(self) -> None:
        """Connect the mouse to a new objects layer, clear an outdated selection, and recolour."""
        found = self._objects.found
        layer = self._objects.layer
        if layer is not None and layer is not self._layer:
            layer.mouse_drag_callbacks.append(self._on_press)
            layer.mouse_pan = self.tool != "split"
            self._colour_key = None
        if self._present_ids is not self._ids:
            self._merge_start = None
            self.pick(None)
        self._layer = layer
        self._ids = self._present_ids
        colour_key = (found, self.column) if found and self.column in found.table else None
        if found and layer is not None and colour_key != self._colour_key:
            self._colour_key = colour_key
            ids = found.table["id"].to_numpy()
            layer.colormap = object_colours.colormap(ids, self._colours(found))

    @property
    def _present_ids(self) -> Image | None:
        """The image of object ids that is shown now, or None."""
        return self._objects.found.objects if self._objects.found else None

    def _colours(self, found: FoundObjects) -> np.ndarray | None:
        """Return an RGBA colour for each object by its value in `column`, or None for defaults."""
        if self.column not in found.table or not len(found.table):
            return None
        if found.table["id"].max() > object_colours.MOST_COLOURED:
            self._session.messages.tell(
                f"At most {object_colours.MOST_COLOURED:,} objects can be coloured by a column. "
                "The table still has all values."
            )
            return None
        values = found.table[self.column].to_numpy()
        if self.column not in ("kind", "marked_as"):
            numbers = values.astype(float)
            return object_colours.by_value(numbers, object_colours.value_range(numbers))
        marked = np.asarray(found.table.get("marked_as", np.full(len(values), "")))
        colours = object_colours.by_kind(values, found.kinds)
        colours[marked == ""] *= _DIMMED
        return colours

    def _add_edit(self, **edit: Any) -> None:
        self._objects.set_marks(edits=(*self._objects.marks.edits, ObjectEdit(**edit)))

    def _mark(self, found: FoundObjects, place: ImagePoint) -> None:
        """Mark the object at a pixel as a training example of the category `kind`, or unmark it."""
        objects = self._objects
        kind = self.kind.strip()
        if not kind:
            raise InputError("First type the name of this kind of object, such as clump.")
        object_id = found.id_at(place)
        earlier = [x for x in objects.marks.examples if found.id_of(x) == object_id]
        examples = [x for x in objects.marks.examples if x not in earlier]
        if not any(example.kind == kind for example in earlier):
            examples.append(Example(time=place.time, point=place.pixel, kind=kind))
        if earlier:  # the rules may have been learnt from the mark that goes
            objects.set_settings(replace(objects.settings, rules=None))
        objects.set_marks(examples=tuple(examples))
        kinds = {example.kind for example in (*examples, *found.request.other_examples)}
        self.column = "kind" if len(kinds) > 1 else "marked_as"

    def _show_marker(self, patch: derived.Patch) -> None:
        marker.show(self._session.viewer, self._session.entry.layer_image, "marker", patch)

    def _on_press(self, layer: Labels, event: Any) -> Iterator[None]:
        """Pick or edit an object on a click, or split it along a drag. napari's mouse callback.

        napari resumes this generator at each move and at the release.
        """
        viewer = self._session.viewer
        found = self._objects.found
        if found is None or event.button != _LEFT_BUTTON:
            return
        parent = self._session.entry.layer_image
        place_of = partial(viewport.place_at, viewer, parent)
        start = np.array(event.pos)
        places = [place_of(event.position)]
        is_2d = viewer.dims.ndisplay == 2
        is_drawing = is_2d and self.tool == "split"
        yield
        while event.type == "mouse_move":
            if is_drawing and (place := place_of(event.position)) != places[-1]:
                places.append(place)
                if all(place.lies_in(found.objects) for place in places):
                    self._show_marker(marker.trail(places, parent))
            yield
        is_click = np.abs(event.pos - start).max() < _CLICK
        if is_drawing:
            self._attempt(self.split, [*places, place_of(event.position)])
        elif is_click and is_2d:
            self._attempt(self.click, places[0])
        elif is_click:
            ray = {"view_direction": event.view_direction, "dims_displayed": event.dims_displayed}
            object_id = layer.get_value(event.position, world=True, **ray) or 0
            self.pick(found.row_of(object_id, places[0].time))
