"""Between a session's image and a project's."""

from contextlib import suppress
from dataclasses import replace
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
from pixelsieve.measurement import SpotCheck
from pixelsieve.project import LayerReference, Setup, StoredImage, as_worked_on, opened_as


def stored_image(entry: ImageEntry, is_current: bool) -> StoredImage:
    """Return what a project keeps of an image. `is_current` says if its result is up to date."""
    work = entry.work
    mask = entry.own_mask
    return StoredImage(
        _setup(entry),
        work.strokes if entry.strokes is None else strokes_in(entry.strokes),
        mask.data if mask and isinstance(mask.data, SparseLabels) else None,
        work.corrections and SparseLabels.of(work.corrections),
        work.result.stored(is_current) if work.result else None,
        tuple(result.stored(False) for result in work.kept),
        work.marks,
        work.specimen and SparseLabels.of(work.specimen),
    )


def entry_from(stored: StoredImage, view: View) -> ImageEntry:
    """Return a project's image, with its file opened if our reader gives what its layers showed.

    It reads files, so it is for a worker thread.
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
    if path is None or setup.image.shape is None:
        return ImageEntry(replace(missing, path=path), work)
    with suppress(InputError, OSError):
        image = reopened(setup, path, view)
        if setup.channels:  # the reference has the name of one channel's layer
            whole = setup.image.model_copy(update={"name": files.name_of(path)})
            setup = setup.model_copy(update={"image": whole})
        entry = ImageEntry(Origin(setup, path), work)
        entry.use_file(image, setup.axes and image.axes)
        note_if_replaced(entry)
        return entry
    return ImageEntry(missing, work)


def file_of(setup: Setup) -> Path | None:
    """Return the one file from which our own reader can take an image, if there is such."""
    place = setup.image.path
    is_one_file = all(channel.path == place for channel in setup.channels)
    is_ours = setup.image.reader in (PLUGIN, "napari", None)
    return Path(place) if place and is_one_file and is_ours else None


def reopened(setup: Setup, path: Path, view: View) -> Image:
    """Open a file with the axes and the pixel size that it had, or refuse it if it does not fit."""
    image, _ = opened_as(setup, lambda axes: files.open_file(path, axes, view))
    return as_worked_on(setup, image)


def is_replaced(entry: ImageEntry) -> bool:
    """Return whether an open image has other pixels than when its project was saved."""
    setup = entry.origin.setup
    return bool(setup and setup.digest and setup.digest != entry.digest)


def note_if_replaced(entry: ImageEntry) -> None:
    """Put the result out of date if it is that of other pixels."""
    if is_replaced(entry) and entry.result:
        entry.result.put_out_of_date()


def _setup(entry: ImageEntry) -> Setup:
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
    image = entry.pixels if origin.file or entry.summary else None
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
    """The work is saved even if its image has become unreadable."""
    with suppress(InputError, OSError):
        return entry.digest if entry.has_work else ""
    return ""


def _file_axes(entry: ImageEntry, axes: str) -> str:
    """Layers of channels are stacked along a first axis, wherever their file has it."""
    in_file = "" if entry.origin.file else plugin_metadata(entry.image).get("file_axes", "")
    if "C" not in in_file or "C" not in axes:
        return axes
    place = in_file.index("C")
    others = axes.replace("C", "")
    return others[:place] + "C" + others[place:]
