"""The objects of the result that is shown, kept up to date with their settings and edits."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

from napari.layers import Labels, Layer

from napari_pixelsieve.actions.results import Results
from napari_pixelsieve.actions.saving import Saving
from napari_pixelsieve.layers import derived, tracks
from napari_pixelsieve.state.image_entry import ImageEntry
from napari_pixelsieve.state.result import Result
from napari_pixelsieve.state.session import Session
from napari_pixelsieve.workers.objects import (
    FoundObjects,
    ObjectRequest,
    ShownLabels,
    find_objects,
)
from pixelsieve.errors import InputError
from pixelsieve.measurement import write_table
from pixelsieve.model import ObjectSettings, check_seeds, with_relatives
from pixelsieve.objects import Grid
from pixelsieve.progress import Progress
from pixelsieve.project import ObjectMarks
from pixelsieve.segmentation import Segmentation

SIZES = ("diameter", "min_size", "max_hole")
_OPACITY = 0.6


class Objects:
    """Once objects have been found, they follow every change until their layer goes.

    The settings belong to the classes, and the edits and examples to the image.

    Attributes
    ----------
    found, layer
        The current image's objects, and the layer that shows them.
    """

    def __init__(self, session: Session, results: Results, saving: Saving) -> None:
        self._session, self._results, self._saving = session, results, saving
        self.queue = session.new_queue(self._fail)
        self.found: FoundObjects | None = None
        self.layer: Labels | None = None
        self._entry: ImageEntry | None = None
        self._source: ShownLabels | None = None
        self._asked: ObjectRequest | None = None
        self._is_own, self._revision, self._corrections = True, -1, -1
        self._waiting: list[Callable[[FoundObjects], object]] = []

    @property
    def class_ids(self) -> list[int]:
        """The classes that have objects."""
        classes = self._session.classes
        return sorted(set(classes) - {classes.background})

    @property
    def class_id(self) -> int | None:
        """The chosen class, or else one that has settings, or else the first."""
        session = self._session
        wanted = [session.study.objects, *session.classes.adjustments.objects, *self.class_ids]
        return next((class_id for class_id in wanted if class_id in self.class_ids), None)

    @property
    def settings(self) -> ObjectSettings:
        """How that class is separated and sorted."""
        every = self._session.classes.adjustments.objects
        return (
            ObjectSettings()
            if self.class_id is None
            else every.get(self.class_id, ObjectSettings())
        )

    @property
    def marks(self) -> ObjectMarks:
        """Its edits and examples on the current image."""
        entry = self._session.current
        return entry.object_marks(self.class_id) if entry else ObjectMarks()

    @property
    def unit(self) -> str:
        """The unit of the sizes: the one that they were given in, or else the image's."""
        separation, entry = self.settings.separation, self._session.current
        if separation.units and any(getattr(separation, name) != "auto" for name in SIZES):
            return separation.units
        return Grid.of(entry.layer_image.image).unit if entry and entry.summary else ""

    @property
    def status(self) -> str:
        """How many objects there are, and in what."""
        if not (self.found and self._entry):
            return ""
        found, result = self.found, self.found.request.source.result
        count = found.table["id"].nunique()
        word = ("track" if found.is_tracked else "object") + "s" * (count != 1)
        lines = [f"{count:,} {word} in {self._results.describe(self._entry, result)}."]
        specks = found.separated.specks
        if count := sum(specks.counts):
            grid = Grid.of(found.objects)
            size = f"{specks.below:.3g} {grid.unit and grid.unit + '²³'[grid.ndim - 2]}".rstrip()
            lines.append(f"Specks below the minimum size of {size}: {count:,}.")
        if found.missed:
            lines.append(
                f"{len(found.missed)} of your {len(found.request.edits)} edits change nothing."
            )
        if count := found.table["too_large"].sum():
            lines.append(f"{count} were too large to part.")
        return " ".join(lines)

    def choose_class(self, class_id: int) -> None:
        """Work on another class's objects."""
        self._session.set_study(objects=class_id)

    def configure(self, **changes: Any) -> None:
        """Change some fields of the class's `Separation`."""
        separation = replace(self.settings.separation, units=self.unit or None, **changes)
        if all(getattr(separation, name) == "auto" for name in SIZES):
            separation = replace(separation, units=None)
        self.set_settings(replace(self.settings, separation=separation))

    def relate(self, **changes: Any) -> None:
        """Change the class's `with_classes`, `seeds`, `parent` or `track`."""
        self.set_settings(replace(self.settings, **changes))

    def set_settings(self, settings: ObjectSettings) -> None:
        """Replace all of the class's settings."""
        if self.class_id is None:
            raise InputError("There are no classes yet. Paint some in the Segment widget.")
        classes = self._session.classes
        every = classes.adjustments.objects | {self.class_id: settings}
        check_seeds(every)
        classes.adjust(objects=every)
        self._session.changed()

    def set_marks(self, **changes: Any) -> None:
        """Change the class's `edits` or `examples` on the current image."""
        session, entry = self._session, self._session.entry
        own = {self.class_id: self.marks.model_copy(update=changes)}
        kept = {i: x for i, x in (entry.marks.objects | own).items() if x.edits or x.examples}
        session.mark(entry, objects=kept)

    def find(self, then: Callable[[FoundObjects], object] = lambda found: None) -> None:
        """Separate and measure the objects of the result that is shown."""
        entry = self._session.entry

        def start(result: Result, shown: Segmentation) -> None:
            if result.is_pyramid:
                raise InputError("So wide an image has no layer of objects. Use Batch for it.")
            if entry is not self._entry:
                self.close()
            self._entry, self._is_own = entry, result is entry.result
            self._session.set_study(objects=self.class_id)
            self._take(entry, result, shown)
            self._asked, self._revision = None, -1
            self._waiting += [self._reveal, then]

        self._results.with_shown(start)

    def save_table(self, path: Path) -> None:
        """Write the objects' rows as CSV."""

        def write(found: FoundObjects, progress: Progress) -> None:
            write_table(path, list(found.table), found.table.to_dict("records"))

        self._save(write, path)

    def save_objects(self, path: Path) -> None:
        """Write the objects' ids as an image, or their outlines."""
        finest = self._session.finest(self._session.entry)

        def write(found: FoundObjects, progress: Progress) -> None:
            found.request.source.segmentation.write(path, found.class_objects, finest(), progress)

        self._save(write, path)

    def advance(self) -> None:
        """Start on the objects again if anything that decides them has changed."""
        session, entry, source = self._session, self._entry, self._source
        if entry is None or source is None or self._revision == session.revision:
            return
        result = entry.result if self._is_own else source.result
        is_closed = self.layer is not None and self.layer not in session.viewer.layers
        is_gone = entry is not session.current or not entry.summary or self.class_id is None
        if is_closed or is_gone or result is None or result not in entry.results:
            return self.close()
        self._revision = session.revision
        is_changed = self._corrections != entry.correction_count or result is not source.result
        if is_changed or not self._has_same_setting(source, entry):
            self._take(entry, result, self._results.segmentation(entry, result))
        if (request := self._request()) != self._asked:
            self._asked = request
            self.queue.restart(partial(find_objects, request, self.found), self._adopt)

    def close(self) -> None:
        """Stop following, and take the objects off the screen."""
        self.queue.cancel()
        session = self._session
        if layers := [*filter(None, [self.layer]), *self._extras]:
            session.display.later(partial(session.display.remove, *layers))
        self.found = self.layer = self._entry = self._source = self._asked = None
        self._waiting.clear()
        session.changed()

    @property
    def _extras(self) -> list[Layer]:
        """The layers that go with the objects."""
        viewer = self._session.viewer
        return [*derived.find(viewer, "marker"), *derived.find(viewer, "tracks")]

    def _has_same_setting(self, source: ShownLabels, entry: ImageEntry) -> bool:
        counting = self._session.classes.adjustments.counting
        is_same = source.segmentation.adjustments.counting == counting
        return is_same and source.inputs is entry.inputs

    def _take(self, entry: ImageEntry, result: Result, shown: Segmentation) -> None:
        """A mere redraw counts as a correction, so the corrections are compared."""
        new = ShownLabels(result, shown, entry.inputs)
        if not (self._source and self._source.is_like(new)):
            self._source = new
        self._corrections = entry.correction_count

    def _request(self) -> ObjectRequest:
        session, class_id, marks, settings = self._session, self.class_id, self.marks, self.settings
        assert self._source is not None
        assert class_id is not None
        assert self._entry is not None
        every = session.classes.adjustments.for_classes(list(session.classes)).objects
        family = with_relatives([class_id], every)
        others = (x.object_marks(class_id) for x in session.entries if x is not self._entry)
        return ObjectRequest(
            self._source,
            class_id,
            {i: replace(every.get(i, ObjectSettings()), rules=None) for i in family},
            {i: self._entry.object_marks(i).edits for i in family if i != class_id},
            marks.edits,
            session.classes[class_id].name,
            marks.examples,
            tuple(example for other in others for example in other.examples),
            session.study.object_selection,
            settings.rules,
        )

    def _adopt(self, found: FoundObjects) -> None:
        self._revision = -1
        self.advance()
        if self._entry is None or found.request != self._asked:
            return
        if found.examples != self.marks.examples:
            self.set_marks(examples=found.examples)
        if found.rules != self.settings.rules:
            self.set_settings(replace(self.settings, rules=found.rules))
        self._asked, earlier, self.found = self._request(), self.found, found
        if earlier is None or earlier.objects is not found.objects:
            self._show(self._entry, found)
        found.request.source.result.objects_layer = self.layer
        while self._waiting:
            self._waiting.pop(0)(found)

    def _show(self, entry: ImageEntry, found: FoundObjects) -> None:
        patch, parent = derived.Patch(found.objects.data), entry.layer_image
        if self.layer is None:
            name = f"{entry.name} objects"
            self.layer = derived.new_labels(parent, "objects", patch, name=name, opacity=_OPACITY)
            self._session.display.later(partial(self._session.viewer.layers.append, self.layer))
        else:
            derived.relocate(self.layer, parent, patch)
        self.layer.editable = False
        self._session.display.later(partial(self._show_tracks, entry, found))

    def _show_tracks(self, entry: ImageEntry, found: FoundObjects) -> None:
        viewer = self._session.viewer
        if earlier := derived.find(viewer, "tracks"):
            self._session.display.remove(*earlier)
        if found.is_tracked and found.objects is (self.found and self.found.objects):
            grid = Grid.of(found.objects)
            name = f"{entry.name} tracks"
            if layer := tracks.new_tracks(entry.layer_image, found.measured, grid, name):
                active = viewer.layers.selection.active
                viewer.layers.append(layer)
                viewer.layers.selection.active = active

    def _reveal(self, found: FoundObjects) -> None:
        viewer, layer = self._session.viewer, self.layer

        def reveal() -> None:
            for other in derived.find(viewer, "preview") + derived.find(viewer, "result"):
                other.visible = False
            if layer is not None and layer in viewer.layers:
                layer.visible, viewer.layers.selection.active = True, layer

        self._session.display.later(reveal)

    def _save(self, write: Callable[[FoundObjects, Progress], object], path: Path) -> None:
        def start(found: FoundObjects) -> None:
            note = f"Saved {len(found.table):,} objects as {path.name}."
            self._saving.write(path, partial(write, found), note)

        self.find(start)

    def _fail(self, error: BaseException) -> None:
        """What was found before no longer is what the settings say."""
        self.found = None
        self._waiting.clear()
        if self.layer is not None:
            self.layer.visible = False
        self._waiting.append(self._reveal)
        self._session.messages.fail(error)
