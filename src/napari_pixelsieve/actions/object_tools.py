"""What the mouse does to objects: pick, split, merge, delete and mark. And their colours."""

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
from pixelsieve.project import Example, ObjectEdit

_CLICK = 4
"""A press that moves by fewer screen pixels is a click."""
_DIMMED = (0.7, 0.7, 0.7, 1)


class ObjectTools:
    """Links the layer of objects with the table.

    Attributes
    ----------
    tool
        What a click does: "pick", "split", "merge", "delete" or "mark".
    kind
        What "mark" calls an object.
    column
        The column that colours the objects, or None for a different colour for each.
    picked
        The table's row of the object that is ringed.
    """

    def __init__(self, session: Session, objects: Objects, attempt: Callable[..., None]) -> None:
        self._session, self._objects, self._attempt = session, objects, attempt
        self.queue = session.new_queue()
        self.tool, self.kind = "pick", "single"
        self.column: str | None = None
        self.picked: int | None = None
        self._first: ImagePoint | None = None
        self._layer: Labels | None = None
        self._found: FoundObjects | None = None
        self._coloured: object = None

    def choose_tool(self, tool: str) -> None:
        """Say what a click does, and give the mouse to the layer of objects."""
        self.tool, self._first = tool, None
        if (layer := self._objects.layer) is None:
            return self._objects.find()
        layer.visible, self._session.viewer.layers.selection.active = True, layer
        layer.mouse_pan = tool != "split"

    def colour_by(self, column: str | None) -> None:
        """Colour the objects by a column of their table."""
        self.column = column

    def pick(self, row: int | None, look: bool = False) -> None:
        """Ring an object, and with `look` bring it into view."""
        session, found, self.picked = self._session, self._objects.found, row
        session.changed()
        self.queue.cancel()
        if found is None or row is None:
            for layer in derived.find(session.viewer, "marker"):
                layer.visible = False
            return
        region, object_id = found.region_of(row), found.measured["id"].iloc[row]
        parent = session.entry.layer_image
        if look:
            middle = [region.time, *((span.start + span.stop) // 2 for span in region.box)]
            viewport.look_at(session.viewer, parent, ImagePoint.of(middle, "TZYX").by_axis)
        self.queue.start(
            lambda _: marker.ring(found.objects.read(*region)[0] == object_id, region, parent),
            lambda patch: (
                self._show_marker(patch) if found.objects is self._shown_objects else None
            ),
        )

    def click(self, place: ImagePoint) -> None:
        """Use the tool on the object at a place."""
        if (found := self._objects.found) is None:
            return
        object_id, first, self._first = found.id_at(place), self._first, None
        self.pick(found.row_of(object_id, place.time))
        if object_id and self.tool == "mark":
            self._mark(found, place)
        elif object_id and self.tool == "delete":
            self._add(action="delete", points=(place.pixel,), time=place.time)
        elif object_id and self.tool == "merge":
            if first and first.time == place.time and found.id_at(first) != object_id:
                self._add(action="merge", points=(first.pixel, place.pixel), time=place.time)
            else:
                self._first = place
                self._session.messages.tell("Now click the object to merge it with.")

    def split(self, places: Sequence[ImagePoint]) -> None:
        """Cut the object under a line that was drawn in the plane on the screen."""
        points = tuple(dict.fromkeys(place.pixel for place in places))
        self.pick(None)
        if len(points) < 2:
            raise InputError("Hold the button down, and draw a line across the object.")
        axes, dims = self._session.entry.layer_image.layer_axes, self._session.viewer.dims
        seen = {axes[n - dims.ndim] for n in dims.displayed if n - dims.ndim >= -len(axes)}
        through = next(axis for axis in "ZYX" if axis not in seen)
        self._add(action="split", points=points, time=places[0].time, through=through)

    def undo(self) -> None:
        """Take back the last edit on this image."""
        self._objects.set_marks(edits=self._objects.marks.edits[:-1])

    def forget_kinds(self) -> None:
        """Drop the class's examples on all images, and its rules."""
        objects, session = self._objects, self._session
        for entry in session.entries:
            if (
                objects.class_id is not None
                and (own := entry.object_marks(objects.class_id)).examples
            ):
                bare = {objects.class_id: own.model_copy(update={"examples": ()})}
                session.mark(entry, objects=entry.marks.objects | bare)
        objects.set_settings(replace(objects.settings, rules=None))

    def advance(self) -> None:
        """Catch up with a new layer, new objects or another column."""
        found, layer = self._objects.found, self._objects.layer
        if layer is not None and layer is not self._layer:
            layer.mouse_drag_callbacks.append(self._on_press)
            layer.mouse_pan, self._coloured = self.tool != "split", None
        if self._shown_objects is not (self._found and self._found.objects):
            self._first = None
            self.pick(None)
        self._layer, self._found = layer, found
        wanted = (found, self.column) if found and self.column in found.table else None
        if found and layer is not None and wanted != self._coloured:
            self._coloured = wanted
            ids = found.table["id"].to_numpy()
            layer.colormap = object_colours.colormap(ids, self._colours(found))

    @property
    def _shown_objects(self) -> object:
        return self._objects.found and self._objects.found.objects

    def _colours(self, found: FoundObjects) -> np.ndarray | None:
        if self.column not in found.table or not len(found.table):
            return None
        if found.table["id"].max() > object_colours.MOST_COLOURED:
            self._session.messages.tell(
                f"Up to {object_colours.MOST_COLOURED:,} objects can be coloured."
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

    def _add(self, **edit: Any) -> None:
        self._objects.set_marks(edits=(*self._objects.marks.edits, ObjectEdit(**edit)))

    def _mark(self, found: FoundObjects, place: ImagePoint) -> None:
        """A second click with the same kind takes the mark back."""
        objects, kind, object_id = self._objects, self.kind.strip(), found.id_at(place)
        if not kind:
            raise InputError("Type the name of a kind, such as clump.")
        examples = objects.marks.examples
        own = [x for x in examples if found.id_at(ImagePoint(x.time, x.point)) == object_id]
        kept = [example for example in examples if example not in own]
        if not any(example.kind == kind for example in own):
            kept.append(Example(time=place.time, point=place.pixel, kind=kind))
        if own:  # the rules may have rested on it
            objects.set_settings(replace(objects.settings, rules=None))
        objects.set_marks(examples=tuple(kept))
        kinds = {x.kind for x in (*kept, *found.request.other_examples)}
        self.column = "kind" if len(kinds) > 1 else "marked_as"

    def _show_marker(self, patch: derived.Patch) -> None:
        marker.show(self._session.viewer, self._session.entry.layer_image, "marker", patch)

    def _on_press(self, layer: Labels, event: Any) -> Iterator[None]:
        """napari runs this up to a `yield` for the press, each move and the release."""
        viewer, found, start = self._session.viewer, self._objects.found, np.array(event.pos)
        if found is None or event.button != 1:
            return
        parent, is_flat = self._session.entry.layer_image, viewer.dims.ndisplay == 2
        place_of = partial(viewport.place_at, viewer, parent)
        places, is_drawing = [place_of(event.position)], is_flat and self.tool == "split"
        yield
        while event.type == "mouse_move":
            if is_drawing and (place := place_of(event.position)) != places[-1]:
                places.append(place)
                if all(place.lies_in(found.objects) for place in places):
                    self._show_marker(marker.trail(places, parent))
            yield
        if is_drawing:
            self._attempt(self.split, [*places, place_of(event.position)])
        elif np.abs(event.pos - start).max() < _CLICK and is_flat:
            self._attempt(self.click, places[0])
        elif np.abs(event.pos - start).max() < _CLICK:
            ray = {"view_direction": event.view_direction, "dims_displayed": event.dims_displayed}
            object_id = layer.get_value(event.position, world=True, **ray) or 0
            self.pick(found.row_of(object_id, places[0].time))
