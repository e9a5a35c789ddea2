"""The project's list of images: adding files, moving between them, and their thumbnails."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path
from weakref import WeakKeyDictionary

import numpy as np

from napari_pixelsieve import PLUGIN
from napari_pixelsieve.actions.painting import Painting
from napari_pixelsieve.layers.files import name_of, open_file
from napari_pixelsieve.state.entry_parts import Origin
from napari_pixelsieve.state.image_entry import ImageEntry
from napari_pixelsieve.state.session import Session
from napari_pixelsieve.workers.images import thumbnail
from pixelsieve.errors import InputError
from pixelsieve.image import Image, View
from pixelsieve.io import find_images
from pixelsieve.project import MAX_IMAGES, LayerReference, Setup


class Images:
    """The user's actions on the list. Files are opened on a worker thread, when first needed."""

    def __init__(self, session: Session, painting: Painting) -> None:
        self._session, self._painting = session, painting
        self._listing = session.new_queue()
        self.queue = session.new_queue(self._fail)
        self._drawing = session.new_queue(lambda error: None)
        self.thumbnails: WeakKeyDictionary[ImageEntry, np.ndarray] = WeakKeyDictionary()
        self._target: ImageEntry | None = None

    def add(self, paths: Sequence[Path]) -> None:
        """Add image files, and the images in folders, and go to the first new one."""

        def enter(found: list[Path]) -> None:
            before = len(self._session.entries)
            entries = self._entries_for(found)
            self.choose(next(iter(self._session.entries[before:]), entries[0]))

        self._listing.start(lambda _: find_images(paths, scenes=True), enter)

    def show_file(self, path: Path, axes: str | None, then: Callable[[], object]) -> None:
        """Go to a file's image, which joins the list if it is not on it."""
        self.choose(self._entries_for([path], axes)[0], then)

    def choose(self, entry: ImageEntry, then: Callable[[], object] = lambda: None) -> None:
        """Show an image with its own work, and keep the brush in hand if it was."""
        session = self._session

        def show(file: Image | None = None) -> None:
            self._target = None
            if entry not in session.entries:
                return
            if file is not None:
                entry.use_file(file, entry.origin.axes)
            brush = self._painting.class_in_hand
            session.choose(entry)
            if brush is not None and entry.summary and not entry.work.is_unused:
                self._painting.arm(brush)
            then()

        self.queue.cancel()
        origin = entry.origin
        if origin.path and origin.file is None:
            self._target = entry
            work = partial(open_file, origin.path, origin.axes, session.settings.view)
            self.queue.start(lambda _: work(), show)
        else:
            show()

    def step(self, count: int) -> None:
        """Go to the next image or, with -1, to the previous one."""
        entries, now = self._session.entries, self._target or self._session.current
        if entries:
            place = entries.index(now) + count if now and now in entries else 0
            self.choose(entries[place % len(entries)])

    def remove(self) -> None:
        """Take the current image out of the project, with all work on it."""
        session = self._session
        place = session.entries.index(session.entry)
        session.drop(session.entry)
        if session.entries:
            self.choose(session.entries[min(place, len(session.entries) - 1)])

    def set_axes(self, axes: str | None) -> None:
        """Name the current image's axes, or with None take them from its layer or its file."""
        session, entry = self._session, self._session.entry
        if (path := entry.origin.path) is None:
            return session.set_up(axes=axes)

        def show(file: Image) -> None:
            if entry is not session.current:
                return
            brush = self._painting.class_in_hand
            session.choose(None)
            try:
                old = entry.origin.file
                entry.use_file(file if old is None else with_pixel_size_of(old, file), axes)
            finally:
                session.choose(entry)
                if brush is not None:
                    self._painting.arm(brush)

        self.queue.restart(lambda _: open_file(path, axes, session.settings.view), show)

    def set_view(self, view: View, then: Callable[[], object] = lambda: None) -> None:
        """Read the project's files at another level or on other channels."""
        session, old = self._session, self._session.settings.view
        if view == old:
            return session.display.later(then)
        is_resized = replace(view, channels=()) != replace(old, channels=())
        origins = ((entry, entry.origin) for entry in session.entries)
        opened = [(entry, x.path, x.axes) for entry, x in origins if x.path and x.file]

        def swap(files: dict[ImageEntry, Image]) -> None:
            current = session.current
            session.choose(None)
            try:
                for entry in session.entries:
                    is_laid_out = entry.has_work or entry.work.mask is not None
                    if is_laid_out and (is_resized or entry not in files):
                        raise InputError(
                            f"The work on '{entry.name}' does not fit another level or channels. "
                            "Start a new project, and add its file under Images."
                        )
                session.configure(view=view)
                for entry in (entry for entry in session.entries if entry.origin.path):
                    was = entry.origin.file
                    file = files.get(entry)
                    if was and file and not is_resized:
                        file = with_pixel_size_of(was, file)
                    entry.use_file(file, entry.origin.axes)
                    entry.amend(looks=())
                self.thumbnails.clear()
            finally:
                session.choose(current)
            then()

        self._listing.start(
            lambda _: {x: open_file(path, axes, view) for x, path, axes in opened}, swap
        )

    def declare_unrelated(self) -> None:
        """Take the planes of the current stack as separate pictures, which no filter connects."""
        entry = self._session.entry
        file = entry.origin.file
        axes = file.axes if file else entry.layer_image.layer_axes
        if "Z" not in axes or "T" in axes:
            raise InputError(f"'{entry.name}' ({axes}) is not one stack of planes.")
        self.set_axes(axes.replace("Z", "T"))

    def draw_thumbnail(self, entries: Iterable[ImageEntry]) -> None:
        """Start on the first of these that has none, unless one is being drawn."""
        entry = next((x for x in entries if x not in self.thumbnails), None)
        if entry is None or self._drawing.job:
            return
        self.thumbnails[entry] = np.zeros((1, 1, 3), np.uint8)  # which stays if it cannot be read
        if read := image_reader(entry, self._session.settings.view):
            show = partial(self.thumbnails.__setitem__, entry)
            self._drawing.start(lambda _: thumbnail(read()), show)

    def _entries_for(self, paths: Sequence[Path], axes: str | None = None) -> list[ImageEntry]:
        entries = self._session.entries
        known = {entry.location: entry for entry in entries}
        places = [str(path.absolute()) for path in paths]
        if len(entries) + len(set(places) - known.keys()) > MAX_IMAGES:
            raise InputError(f"A project holds {MAX_IMAGES} images at most. Use Batch for more.")
        names = {entry.name for entry in entries}
        new = []
        for path in (Path(place) for place in places if place not in known):
            name = name_of(path)
            names.add(name := f"{path.parent.name}/{name}" if name in names else name)
            reference = LayerReference(name=name, path=str(path), reader=PLUGIN)
            known[str(path)] = ImageEntry(Origin(Setup(image=reference), path, axes=axes))
            new.append(known[str(path)])
        self._session.add(new)
        return [known[place] for place in places]

    def _fail(self, error: BaseException) -> None:
        """An image that cannot be opened still becomes current, to be removed or given axes."""
        if self._target in self._session.entries:
            self._session.choose(self._target)
        self._target = None
        self._session.messages.fail(error)


def with_pixel_size_of(old: Image, new: Image) -> Image:
    """An image that was read with other axes, with the pixel size that it had before."""
    if old.spacing is None:
        return new
    spacing = tuple(old.pixel_size(axis) or None for axis in new.spatial_axes)
    return replace(new, spacing=spacing, units=old.units)


def image_reader(entry: ImageEntry, view: View) -> Callable[[], Image] | None:
    """What gives a worker thread an image's pixels, or None if they are not to be had."""
    origin = entry.origin
    if origin.file or entry.summary:
        image = entry.pixels
        return lambda: image
    return partial(open_file, origin.path, origin.axes, view) if origin.path else None
