"""The objects of the shown result, kept up to date with their settings and the user's edits."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

from napari.layers import Labels

from napari_pixelsieve.actions.results import Results
from napari_pixelsieve.actions.saving import Saving
from napari_pixelsieve.layers import derived, tracks
from napari_pixelsieve.state.image_entry import ImageEntry
from napari_pixelsieve.state.result import Result
from napari_pixelsieve.state.session import Session
from napari_pixelsieve.storage.images import full_resolution_reader
from napari_pixelsieve.workers.objects import FoundObjects, ObjectRequest, ShownLabels, find_objects
from pixelsieve.errors import InputError
from pixelsieve.measurement import write_table
from pixelsieve.model import ObjectSettings, check_seeds, with_relatives
from pixelsieve.objects import Grid
from pixelsieve.progress import Progress
from pixelsieve.project import ObjectMarks
from pixelsieve.segmentation import Segmentation

SIZES = ("diameter", "min_size", "max_hole")
"""The fields of a `Separation` that have a unit."""

_OPACITY = 0.6  # of the layer of objects


class Objects:
    """Separates one class of a segmentation into measured objects, and again after each change.

    That ends when their layer is deleted, or the user goes to another image. The settings are
    stored with the classes, and the user's edits with the image.

    Attributes
    ----------
    found, layer
        The current image's objects, and the layer that shows them.
    """

    def __init__(self, session: Session, results: Results, saving: Saving) -> None:
        self._session = session
        self._results = results
        self._saving = saving
        self.queue = session.new_queue(self._fail)
        self.found: FoundObjects | None = None
        self.layer: Labels | None = None
        self._entry: ImageEntry | None = None
        self._source: ShownLabels | None = None
        self._last_request: ObjectRequest | None = None
        self._follows_present_result = True  # or else stays with a kept copy
        self._seen_revision: int | None = None
        self._seen_corrections: int | None = None
        self._waiting: list[Callable[[FoundObjects], object]] = []

    @property
    def class_ids(self) -> list[int]:
        """The ids of the classes that can have objects: all but the background."""
        classes = self._session.classes
        return sorted(set(classes) - {classes.background})

    @property
    def class_id(self) -> int | None:
        """The class whose objects are found: the user's choice, one with settings, or the first."""
        session = self._session
        wanted = [session.study.objects, *session.classes.adjustments.objects, *self.class_ids]
        return next((class_id for class_id in wanted if class_id in self.class_ids), None)

    @property
    def settings(self) -> ObjectSettings:
        """How the chosen class's objects are separated, classified, nested and tracked."""
        if self.class_id is None:
            return ObjectSettings()
        return self._session.classes.adjustments.objects.get(self.class_id, ObjectSettings())

    @property
    def marks(self) -> ObjectMarks:
        """The user's splits, merges, deletions and classifier examples for this image and class."""
        entry = self._session.current
        return entry.object_marks(self.class_id) if entry else ObjectMarks()

    @property
    def unit(self) -> str:
        """The length unit for the objects' size limits: as they were typed, or else the image's."""
        separation = self.settings.separation
        if separation.units and any(getattr(separation, name) != "auto" for name in SIZES):
            return separation.units
        entry = self._session.current
        return Grid.of(entry.layer_image.image).unit if entry and entry.has_valid_layers else ""

    @property
    def status(self) -> str:
        """The status line: the number of objects, and of dropped specks and unsplit clumps."""
        found = self.found
        if not (found and self._entry):
            return ""
        count = found.table["id"].nunique()
        noun = "track" if found.is_tracked else "object"
        plural = "" if count == 1 else "s"
        result = self._results.describe(self._entry, found.request.source.result)
        sentences = [f"{count:,} {noun}{plural} in {result}."]
        specks = found.separated.specks
        if speck_count := sum(specks.counts):
            size = _size_text(specks.below, Grid.of(found.objects))
            sentences.append(f"Specks below the minimum size of {size}: {speck_count:,}.")
        if found.missed:
            edit_count = len(found.request.edits)
            sentences.append(f"Edits that change nothing: {len(found.missed)} of {edit_count}.")
        if too_large := found.table["too_large"].sum():
            sentences.append(
                f"Clumps that were too large for the watershed: {too_large}. "
                "To split them, raise Largest clump to split."
            )
        return " ".join(sentences)

    def choose_class(self, class_id: int) -> None:
        """Choose the class whose objects are found, counted and exported."""
        self._session.set_study(objects=class_id)

    def configure(self, **changes: Any) -> None:
        """Change how the chosen class is separated into objects, such as their `min_size`."""
        separation = replace(self.settings.separation, units=self.unit or None, **changes)
        if all(getattr(separation, name) == "auto" for name in SIZES):
            separation = replace(separation, units=None)
        self.set_settings(replace(self.settings, separation=separation))

    def relate(self, **changes: Any) -> None:
        """Change how the chosen class's objects relate to other classes, or are tracked in time.

        The keywords are `with_classes`, `seeds`, `parent` and `track` of `ObjectSettings`.
        """
        self.set_settings(replace(self.settings, **changes))

    def set_settings(self, settings: ObjectSettings) -> None:
        """Replace all object settings of the chosen class."""
        if self.class_id is None:
            raise InputError("There are no classes yet. Paint some in the Segment widget.")
        classes = self._session.classes
        by_class = classes.adjustments.objects | {self.class_id: settings}
        check_seeds(by_class)
        classes.adjust(objects=by_class)
        self._session.changed()

    def set_marks(self, **changes: Any) -> None:
        """Replace the user's object `edits` or classifier `examples` for this image and class."""
        entry = self._session.entry
        by_class = entry.marks.objects | {self.class_id: self.marks.model_copy(update=changes)}
        not_empty = {i: marks for i, marks in by_class.items() if marks.edits or marks.examples}
        self._session.mark(entry, objects=not_empty)

    def find(self, then: Callable[[FoundObjects], object] = lambda found: None) -> None:
        """Separate and measure the chosen class's objects in the shown result, and call `then`."""
        entry = self._session.entry

        def start(result: Result, shown: Segmentation) -> None:
            if result.is_pyramid:
                raise InputError(
                    "This image is too wide to show its objects here. "
                    "Use the Batch widget to count and measure them."
                )
            if entry is not self._entry:
                self.close()
            self._entry = entry
            self._follows_present_result = result is entry.result
            self._session.set_study(objects=self.class_id)
            self._set_source(entry, result, shown)
            self._last_request = None  # so that `advance` starts the job
            self._seen_revision = None
            self._waiting += [self._reveal, then]

        self._results.with_shown(start)

    def save_table(self, path: Path) -> None:
        """Write the table of objects as CSV, with a row for each object."""

        def write(found: FoundObjects, progress: Progress) -> None:
            write_table(path, list(found.table), found.table.to_dict("records"))

        self._save(write, path)

    def save_objects(self, path: Path) -> None:
        """Write the objects as an image of their ids or as outlines, as the file's ending says."""
        read_full = full_resolution_reader(self._session.entry, self._session.settings.view)

        def write(found: FoundObjects, progress: Progress) -> None:
            shown = found.request.source.segmentation
            shown.write(path, found.class_objects, read_full(), progress)

        self._save(write, path)

    def advance(self) -> None:
        """Start finding the objects again if their labels, settings or edits have changed."""
        session = self._session
        entry = self._entry
        source = self._source
        if entry is None or source is None or self._seen_revision == session.revision:
            return
        result = entry.result if self._follows_present_result else source.result
        if result is None or self._has_ended(entry, result):
            self.close()
            return
        self._seen_revision = session.revision
        if (
            self._seen_corrections != entry.correction_count
            or result is not source.result
            or source.segmentation.adjustments.counting != session.classes.adjustments.counting
            or source.inputs is not entry.inputs
        ):
            self._set_source(entry, result, self._results.segmentation(entry, result))
        request = self._request()
        if request != self._last_request:
            self._last_request = request
            self.queue.restart(partial(find_objects, request, self.found), self._adopt)

    def close(self) -> None:
        """Stop updating the objects, and remove their layers from the viewer."""
        session = self._session
        self.queue.cancel()
        layers = [] if self.layer is None else [self.layer]
        layers += derived.find(session.viewer, "marker") + derived.find(session.viewer, "tracks")
        if layers:
            session.display.later(partial(session.display.remove, *layers))
        self.found = self.layer = self._entry = self._source = self._last_request = None
        self._waiting.clear()
        session.changed()

    def _has_ended(self, entry: ImageEntry, result: Result) -> bool:
        """Tell whether the objects' layer, image, class or segmentation has gone."""
        session = self._session
        return (
            (self.layer is not None and self.layer not in session.viewer.layers)
            or entry is not session.current
            or not entry.has_valid_layers
            or self.class_id is None
            or result not in entry.results
        )

    def _set_source(self, entry: ImageEntry, result: Result, shown: Segmentation) -> None:
        """Set the segmentation in which objects are found, unless its labels are unchanged.

        The labels are compared because a mere redraw also raises `correction_count`.
        """
        new = ShownLabels(result, shown, entry.inputs)
        if not (self._source and self._source.is_like(new)):
            self._source = new
        self._seen_corrections = entry.correction_count

    def _request(self) -> ObjectRequest:
        session = self._session
        class_id = self.class_id
        assert self._source is not None
        assert self._entry is not None
        assert class_id is not None
        by_class = session.classes.adjustments.for_classes(list(session.classes)).objects
        family = with_relatives([class_id], by_class)
        elsewhere = (x.object_marks(class_id) for x in session.entries if x is not self._entry)
        return ObjectRequest(
            source=self._source,
            class_id=class_id,
            settings={i: replace(by_class.get(i, ObjectSettings()), rules=None) for i in family},
            related_edits={i: self._entry.object_marks(i).edits for i in family if i != class_id},
            edits=self.marks.edits,
            class_name=session.classes[class_id].name,
            examples=self.marks.examples,
            other_examples=tuple(example for marks in elsewhere for example in marks.examples),
            selection=session.study.object_selection,
            rules=self.settings.rules,
        )

    def _adopt(self, found: FoundObjects) -> None:
        """Show newly found objects and store their classifier's rules, unless they are outdated."""
        self._seen_revision = None
        self.advance()
        if self._entry is None or found.request != self._last_request:
            return
        if found.examples != self.marks.examples:
            self.set_marks(examples=found.examples)
        if found.rules != self.settings.rules:
            self.set_settings(replace(self.settings, rules=found.rules))
        self._last_request = self._request()  # storing the examples and rules starts no new job
        has_new_ids = self.found is None or self.found.objects is not found.objects
        self.found = found
        if has_new_ids:
            self._show(self._entry, found)
        found.request.source.result.objects_layer = self.layer
        while self._waiting:
            self._waiting.pop(0)(found)

    def _show(self, entry: ImageEntry, found: FoundObjects) -> None:
        session = self._session
        patch = derived.Patch(found.objects.data)
        parent = entry.layer_image
        if self.layer is None:
            name = f"{entry.name} objects"
            self.layer = derived.new_labels(parent, "objects", patch, name=name, opacity=_OPACITY)
            session.display.later(partial(session.viewer.layers.append, self.layer))
        else:
            derived.relocate(self.layer, parent, patch)
        self.layer.editable = False
        session.display.later(partial(self._show_tracks, entry, found))

    def _show_tracks(self, entry: ImageEntry, found: FoundObjects) -> None:
        viewer = self._session.viewer
        self._session.display.remove(*derived.find(viewer, "tracks"))
        if found.is_tracked and self.found and found.objects is self.found.objects:
            grid = Grid.of(found.objects)
            name = f"{entry.name} tracks"
            if layer := tracks.new_tracks(entry.layer_image, found.measured, grid, name):
                active = viewer.layers.selection.active
                viewer.layers.append(layer)
                viewer.layers.selection.active = active

    def _reveal(self, found: FoundObjects) -> None:
        """Show and select the layer of objects, and hide the preview and the results."""
        viewer = self._session.viewer
        layer = self.layer

        def reveal() -> None:
            for other in derived.find(viewer, "preview") + derived.find(viewer, "result"):
                other.visible = False
            if layer is not None and layer in viewer.layers:
                layer.visible = True
                viewer.layers.selection.active = layer

        self._session.display.later(reveal)

    def _save(self, write: Callable[[FoundObjects, Progress], object], path: Path) -> None:
        def start(found: FoundObjects) -> None:
            note = f"Saved {len(found.table):,} objects as {path.name}."
            self._saving.write(path, partial(write, found), note)

        self.find(start)

    def _fail(self, error: BaseException) -> None:
        """Show an error, and hide the earlier objects, which no longer match the settings."""
        self.found = None
        if self.layer is not None:
            self.layer.visible = False
        self._waiting = [self._reveal]
        self._session.messages.fail(error)


def _size_text(size: float, grid: Grid) -> str:
    """Return an area or a volume with its unit, such as "12.5 µm²"."""
    if not grid.unit:
        return f"{size:.3g}"
    power = "²" if grid.ndim == 2 else "³"
    return f"{size:.3g} {grid.unit}{power}"
