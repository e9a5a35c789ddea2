"""Converting an `ImageEntry` to the record in a project file and back, and reading its pixels."""

from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from functools import partial
from pathlib import Path

from napari_pixelsieve import PLUGIN
from napari_pixelsieve.layers import files
from napari_pixelsieve.layers.basics import plugin_metadata
from napari_pixelsieve.layers.strokes import strokes_in
from napari_pixelsieve.state.entry_parts import Origin, Work
from napari_pixelsieve.state.image_entry import ImageEntry
from napari_pixelsieve.state.references import reference_to, reference_to_file
from napari_pixelsieve.state.result import Result
from pixelsieve.errors import InputError
from pixelsieve.image import Image, SparseLabels, View
from pixelsieve.io import open_image
from pixelsieve.measurement import SpotCheck
from pixelsieve.project import LayerReference, Setup, StoredImage, as_worked_on, opened_as


def stored_image(entry: ImageEntry, is_current: bool) -> StoredImage:
    """Return an image's source, strokes, mask and segmentations as a project file's record.

    `is_current` says whether its segmentation is up to date.
    """
    work = entry.work
    mask = entry.own_mask
    return StoredImage(
        setup=_setup(entry),
        strokes=work.strokes if entry.strokes is None else strokes_in(entry.strokes),
        mask=mask.data if mask and isinstance(mask.data, SparseLabels) else None,
        corrections=work.corrections and SparseLabels.of(work.corrections),
        result=work.result.stored(is_current) if work.result else None,
        kept=tuple(result.stored(False) for result in work.kept),
        marks=work.marks,
        specimen=work.specimen and SparseLabels.of(work.specimen),
    )


def entry_from(stored: StoredImage, view: View) -> ImageEntry:
    """Restore an image with its strokes and results from its record in a project file.

    This reads files, so call it on a worker thread. The image counts as missing unless the plugin's
    reader can open its file and the stored labels fit.
    """
    setup = stored.setup
    if stored.marks.spots:
        SpotCheck.from_dict(stored.marks.spots.check)  # refuses a damaged one
    work = Work(
        strokes=stored.strokes,
        mask=stored.mask,
        corrections=stored.corrections,
        specimen=stored.specimen,
        result=stored.result and Result.of(stored.result),
        kept=tuple(map(Result.of, stored.kept)),
        marks=stored.marks,
        looks=setup.looks,
        is_unused=setup.is_unused,
        is_forced=setup.is_forced,
        shares_mask=setup.shares_mask,
        has_study_spacing=setup.has_study_spacing,
    )
    missing = Origin(setup, axes=setup.axes)
    path = file_of(setup)
    was_never_opened = setup.image.shape is None
    if path is None or was_never_opened:
        return ImageEntry(replace(missing, path=path), work)
    with suppress(InputError, OSError):
        image = reopened(setup, path, view)
        if setup.channels:  # the reference has the name of one channel's layer
            reference = setup.image.model_copy(update={"name": files.name_of(path)})
            setup = setup.model_copy(update={"image": reference})
        entry = ImageEntry(Origin(setup, path), work)
        entry.use_file(image, setup.axes and image.axes)
        entry.outdate_if_pixels_changed()
        return entry
    return ImageEntry(missing, work)


def file_of(setup: Setup) -> Path | None:
    """Return an image's file, if it holds all channels and needs no other plugin to read it."""
    path = setup.image.path
    is_one_file = all(channel.path == path for channel in setup.channels)
    can_read = setup.image.reader in (PLUGIN, "napari", None)
    return Path(path) if path and is_one_file and can_read else None


def reopened(setup: Setup, path: Path, view: View) -> Image:
    """Open a file with the axes and pixel size that `setup` records. Refuse if it does not fit."""
    image, _ = opened_as(setup, lambda axes: files.open_file(path, axes, view))
    return as_worked_on(setup, image)


def image_reader(entry: ImageEntry, view: View) -> Callable[[], Image] | None:
    """Return a function that reads an image on a worker thread, or None if the image is missing."""
    origin = entry.origin
    if origin.file or entry.has_valid_layers:
        image = entry.pixels
        return lambda: image
    return partial(files.open_file, origin.path, origin.axes, view) if origin.path else None


def full_resolution_reader(entry: ImageEntry, view: View) -> Callable[[], Image]:
    """Return a function that reads an image at its file's full resolution, on a worker thread.

    Other programs see the image at that resolution, also if the project works at a coarser `view`.
    """
    image = entry.layer_image.image
    path = entry.origin.path
    if path is None or not (view.level or view.pixel_size):
        return lambda: image
    return partial(open_image, path, entry.origin.axes)


def _setup(entry: ImageEntry) -> Setup:
    """Return the record of where an image and its layers come from, and how they are read."""
    origin = entry.origin
    work = entry.work
    layers = entry.layers
    mask = layers.mask and reference_to(layers.mask)
    if mask is None and entry.own_mask:
        earlier = origin.setup and origin.setup.mask
        mask = earlier or LayerReference(name=entry.own_mask.name, is_labels=True)
    if not entry.is_open:
        assert origin.setup is not None
        update = {"shares_mask": work.shares_mask, "mask": mask or origin.setup.mask}
        return origin.setup.model_copy(update=update)
    image = entry.pixels if origin.file or entry.has_valid_layers else None
    if origin.path and origin.file:
        reference = reference_to_file(entry.name, origin.path, origin.file)
        channels: tuple[LayerReference, ...] = ()
    else:
        reference = reference_to(entry.image)
        channels = tuple(map(reference_to, layers.channels))
    return Setup(
        image=reference,
        axes=origin.axes,
        file_axes=_file_axes(entry, image.squeezed().axes) if image else None,
        channel_count=image.size("C") if image else None,
        channels=channels,
        extras=tuple(map(reference_to, layers.extras)),
        mask=mask,
        looks=tuple(map(files.look_of, entry.image_layers)) or work.looks,
        is_unused=work.is_unused,
        digest=_digest(entry) if image else "",
        shares_mask=work.shares_mask,
        has_study_spacing=work.has_study_spacing,
        is_forced=work.is_forced,
    )


def _digest(entry: ImageEntry) -> str:
    """Return the hash of an image's pixels if it has strokes, results or edits, or else "".

    An unreadable image also gives "", so that the project can still be saved.
    """
    with suppress(InputError, OSError):
        return entry.digest if entry.has_work else ""
    return ""


def _file_axes(entry: ImageEntry, axes: str) -> str:
    """Return `axes`, such as "CZYX", with the channel axis C moved to where the file has it."""
    in_file = "" if entry.origin.file else plugin_metadata(entry.image).get("file_axes", "")
    if "C" not in in_file or "C" not in axes:
        return axes
    index = in_file.index("C")
    others = axes.replace("C", "")
    return others[:index] + "C" + others[index:]
