"""The project's list of images: adding files, moving between them, and their thumbnails."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np

from napari_pixelsieve import PLUGIN
from napari_pixelsieve.actions.compute import middle_of
from napari_pixelsieve.actions.painting import Painting
from napari_pixelsieve.jobs import JobQueue
from napari_pixelsieve.layers.files import name_of, open_file
from napari_pixelsieve.state.image_entry import ImageEntry
from napari_pixelsieve.state.session import Session
from pixelsieve.errors import InputError
from pixelsieve.image.image import Image
from pixelsieve.io.discovery import find_images
from pixelsieve.model.view import View
from pixelsieve.project.records import MAX_IMAGES, Reference, Setup

THUMBNAIL = 40


class Images:
    """The user's actions on the list. Files are opened on a worker thread, when first needed."""

    def __init__(self, session: Session, painting: Painting) -> None:
        self._session, self._painting = session, painting
        self.queue, self._listing = JobQueue(self._fail), JobQueue(session.fail)
        self.thumbnails = JobQueue(lambda error: None)
        self._target: ImageEntry | None = None

    @property
    def queues(self) -> list[JobQueue]:
        """Where its work runs."""
        return [self._listing, self.queue, self.thumbnails]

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
                entry.conform(file, file.label_axes)
                entry.file = file
            brush = self._painting.class_in_hand
            session.choose(entry)
            if brush is not None and entry.summary and not entry.is_unused:
                self._painting.arm(brush)
            then()

        self.queue.cancel()
        if entry.path and entry.file is None:
            self._target, work = (
                entry,
                partial(open_file, entry.path, entry.axes, session.settings.view),
            )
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
        if (path := entry.path) is None:
            return session.set_up(axes=axes)

        def show(file: Image) -> None:
            if entry is not session.current:
                return
            brush = self._painting.class_in_hand
            session.choose(None)
            try:
                entry.conform(file, file.label_axes)
                old, entry.axes = entry.file, axes
                entry.file = file if old is None else with_pixel_size_of(old, file)
                entry.forget()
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
        opened = [(x, x.path, x.axes) for x in session.entries if x.path and x.file]

        def swap(files: dict[ImageEntry, Image]) -> None:
            current = session.current
            session.choose(None)
            try:
                for entry in session.entries:
                    is_laid_out = entry.has_work or entry.stored_mask is not None
                    if is_laid_out and (is_resized or entry not in files):
                        raise InputError(
                            f"The work on '{entry.name}' does not fit another level or channels. "
                            "Start a new project, and add its file under Images."
                        )
                session.configure(view=view)
                for entry in (entry for entry in session.entries if entry.path):
                    was, file = entry.file, files.get(entry)
                    entry.file = (
                        with_pixel_size_of(was, file) if was and file and not is_resized else file
                    )
                    entry.looks, entry.thumbnail = (), None
                    entry.forget()
            finally:
                session.choose(current)
            then()

        self._listing.start(
            lambda _: {x: open_file(path, axes, view) for x, path, axes in opened}, swap
        )

    def declare_unrelated(self) -> None:
        """Take the planes of the current stack as separate pictures, which no filter connects."""
        entry = self._session.entry
        axes = entry.file.axes if entry.file else entry.layer_image.layer_axes
        if "Z" not in axes or "T" in axes:
            raise InputError(f"'{entry.name}' ({axes}) is not one stack of planes.")
        self.set_axes(axes.replace("Z", "T"))

    def draw_thumbnail(self, entries: Iterable[ImageEntry]) -> None:
        """Start on the first of these that has none, unless one is being drawn."""
        entry = next((x for x in entries if x.thumbnail is None), None)
        if entry is None or self.thumbnails.job:
            return
        entry.thumbnail = np.zeros((1, 1, 3), np.uint8)  # which stays if it cannot be read
        if read := image_reader(entry, self._session.settings.view):
            self.thumbnails.start(lambda _: thumbnail(read()), partial(setattr, entry, "thumbnail"))

    def _entries_for(self, paths: Sequence[Path], axes: str | None = None) -> list[ImageEntry]:
        entries = self._session.entries
        known = {entry.location: entry for entry in entries}
        places = [str(path.absolute()) for path in paths]
        if len(entries) + len(set(places) - known.keys()) > MAX_IMAGES:
            raise InputError(f"A project holds {MAX_IMAGES} images at most. Use Batch for more.")
        names = {entry.name for entry in entries}
        for path in (Path(place) for place in places if place not in known):
            name = name_of(path)
            names.add(name := f"{path.parent.name}/{name}" if name in names else name)
            reference = Reference(name=name, path=str(path), reader=PLUGIN)
            known[str(path)] = ImageEntry(Setup(image=reference), path, axes=axes)
            entries.append(known[str(path)])
        return [known[place] for place in places]

    def _fail(self, error: BaseException) -> None:
        """An image that cannot be opened still becomes current, to be removed or given axes."""
        if self._target in self._session.entries:
            self._session.choose(self._target)
        self._target = None
        self._session.fail(error)


def with_pixel_size_of(old: Image, new: Image) -> Image:
    """An image that was read with other axes, with the pixel size that it had before."""
    if old.spacing is None:
        return new
    spacing = tuple(old.pixel_size(axis) or None for axis in new.spatial_axes)
    return replace(new, spacing=spacing, units=old.units)


def image_reader(entry: ImageEntry, view: View) -> Callable[[], Image] | None:
    """What gives a worker thread an image's pixels, or None if they are not to be had."""
    if entry.file or entry.summary:
        image = entry.file or entry.layer_image.image
        return lambda: image
    return partial(open_file, entry.path, entry.axes, view) if entry.path else None


def thumbnail(image: Image) -> np.ndarray:
    """The middle of the middle plane as a small RGB square, with up to three channels."""
    from skimage.transform import resize_local_mean

    plane = image.read(*middle_of(image, min(*image.volume[1:], 1024)))[:3, 0]
    plane = np.nan_to_num(plane.astype(float), posinf=0, neginf=0)
    small = np.stack([resize_local_mean(channel, (THUMBNAIL, THUMBNAIL)) for channel in plane])
    low, high = np.quantile(small, [0.01, 0.99], axis=(1, 2), keepdims=True)
    shades = (
        (255 * (small - low) / np.where(high > low, high - low, 1)).clip(0, 255).astype(np.uint8)
    )
    return np.dstack([shades[number % len(shades)] for number in range(3)])
