"""Flip, transpose and pad labels onto their image's voxel grid, as the two file headers say.

Nothing is interpolated. Each voxel of the labels has to lie on a voxel of the image.
"""

import itertools
from collections.abc import Iterator
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from pixelsieve.errors import InputError
from pixelsieve.image.image import Image, length_factor
from pixelsieve.image.no_data import NoData
from pixelsieve.image.placement import Placement, voxel_sizes
from pixelsieve.image.space import affine_of, qform_of, scaled, stated_affine

TOLERANCE = 0.25
"""In voxels. Headers round their positions, but a shift of half a voxel is another grid."""


class _Fit(NamedTuple):
    """The axis order, flips and offsets that align labels with an image's voxels.

    Each field has an entry for each of the image's Z, Y and X. `source_axes` names the labels'
    matching axes. The labels lie between the image's indices `starts` and `stops`.
    """

    source_axes: str
    is_flipped: np.ndarray
    starts: np.ndarray
    stops: np.ndarray


def on_grid(
    labels: Image, image: Image, subject: str, any_plane: bool = False, pad: bool = True
) -> Image:
    """Return labels, a mask or an extra image in the voxel order and extent of `image`.

    Parameters
    ----------
    labels
        They come back unchanged if the two headers do not say where the labels lie on the image.
    image
        The image that the labels belong to.
    subject
        The start of the error message, such as ``"The mask has"``.
    any_plane
        The labels are one plane that serves all planes, so their place along Z does not count.
    pad
        Fill in 0 around labels that cover only a part of the image.

    Raises
    ------
    InputError
        If both have a place in space, and the labels do not lie on the image's voxels.
    """
    volume = (1, *image.volume[1:]) if any_plane else image.volume
    has_same_shape = labels.volume == volume
    if has_same_shape and labels.placement is image.placement and labels.origin == image.origin:
        return labels
    if has_same_shape and labels.placement.header.get("in_image_order"):
        return labels
    both_have_place = _has_place(labels) and _has_place(image)
    for mapping, may_be_part in _mappings(labels, image, has_same_shape, both_have_place):
        if any_plane:
            mapping[2, 3] = 0
        fit = _fit(mapping, labels.volume)
        if fit is None:
            continue
        is_whole = not fit.starts.any() and tuple(fit.stops) == volume
        if is_whole and fit.source_axes == "ZYX" and not fit.is_flipped.any():
            return labels
        if is_whole or (pad and may_be_part):
            moved = _moved(labels, fit, image, volume)
            if moved is not None:
                return moved
    if both_have_place and not any_plane:
        raise InputError(
            f"{subject} another place in space than {image.name}: {_grid_in_words(labels)}, "
            f"against {_grid_in_words(image)}. Give the file that belongs to this image, or "
            "resample it onto the image, as with 3D Slicer's reference volume."
        )
    return labels


def _has_place(image: Image) -> bool:
    """Return whether an image's file states a real position in space.

    A file that was saved from a plain array has a default matrix, but no real pixel size.
    """
    return image.placement.affine is not None and image.spacing is not None


def _mappings(
    labels: Image, image: Image, has_same_shape: bool, both_have_place: bool
) -> Iterator[tuple[np.ndarray, bool]]:
    """Yield the 4 x 4 matrices from label indices to image indices that the files' headers suggest.

    Each comes with a flag: whether it is reliable for labels that cover only a part of the image.
    """
    to_image_unit = length_factor(labels.units, image.units)
    if labels.placement.affine is not None and image.placement.affine is not None:
        # ITK ignores the unit of an NRRD file, and passes its numbers on as millimetres.
        factors = dict.fromkeys([to_image_unit, 1.0])
        for target, source, factor in itertools.product(_affines(image), _affines(labels), factors):
            yield np.linalg.solve(target, scaled(source, factor)), both_have_place
    elif not has_same_shape and labels.origin and labels.spacing and image.spacing:
        target = affine_of(replace(image, placement=Placement()))
        source = affine_of(replace(labels, placement=Placement()))
        yield np.linalg.solve(target, scaled(source, to_image_unit)), True
    if not (has_same_shape or both_have_place) and "slicer_offset" in labels.placement.header:
        mapping = np.eye(4)
        mapping[:3, 3] = labels.placement.header["slicer_offset"]
        yield mapping, True


def _affines(image: Image) -> list[np.ndarray]:
    """List the index-to-position matrices that different programs may give an image.

    These are the matrix with the image's pixel size, which a user may have changed, the matrix in
    the file's header, and each of them without shear, as in NIfTI's qform.
    """
    affines = [affine_of(image)]
    if tuple(image.placement.volume or ()) == image.volume:
        affines.append(stated_affine(image))
    return affines + [qform_of(image, affine) for affine in affines]


def _fit(mapping: np.ndarray, volume: tuple[int, ...]) -> _Fit | None:
    """Express a matrix as flips, an axis order and a whole-voxel shift, or None if it is not one.

    `mapping` turns the indices of labels of the ZYX size `volume` into those of the image.
    """
    last = np.array(volume[::-1]) - 1
    corners = np.array(list(itertools.product(*[(0, end) for end in last])))
    positions = corners @ mapping[:3, :3].T + mapping[:3, 3]
    for order in itertools.permutations(range(3)):
        is_flipped = (mapping[range(3), order] < 0) & (last[list(order)] > 0)
        exact = corners[:, order] * np.where(is_flipped, -1, 1) + np.rint(mapping[:3, 3])
        if np.abs(positions - exact).max() < TOLERANCE:
            starts = exact.min(axis=0).astype(int)
            stops = exact.max(axis=0).astype(int) + 1
            source_axes = "".join("XYZ"[number] for number in order)
            return _Fit(source_axes[::-1], is_flipped[::-1], starts[::-1], stops[::-1])
    return None


def _moved(labels: Image, fit: _Fit, image: Image, volume: tuple[int, ...]) -> Image | None:
    """Flip, transpose and pad labels to the ZYX size `volume`, as `fit` says.

    Return None if that would cut off any value other than 0.
    """
    starts = np.clip(fit.starts, 0, volume)
    stops = np.clip(fit.stops, 0, volume)
    if (starts >= stops).any():
        return None
    data = _with_five_axes(labels, "TC" + fit.source_axes)
    data = data[:, :, *(slice(None, None, -1 if flip else 1) for flip in fit.is_flipped)]
    inside = data[:, :, *map(slice, starts - fit.starts, stops - fit.starts)]
    if inside.shape != data.shape and int((inside != 0).sum()) != int((data != 0).sum()):
        return None
    margins = [(0, 0), (0, 0), *zip(starts.tolist(), (volume - stops).tolist(), strict=True)]
    whole = Image(np.pad(inside, margins) if np.any(margins) else inside, "TCZYX").squeezed()
    no_data = _moved_no_data(labels, fit)
    placed = image.rearranged(whole.data, whole.axes)
    return replace(
        placed,
        name=labels.name,
        channel_names=labels.channel_names,
        no_data=no_data,
        value_unit=labels.value_unit,
    )


def _with_five_axes(image: Image, order: str) -> Any:
    """Return an image's pixels as a numpy or dask array with the five axes in `order`."""
    data = image.data
    if not isinstance(data, np.ndarray):
        import dask.array as da

        if not isinstance(data, da.Array):
            chunks = getattr(data, "chunks", None) or "auto"
            meta = np.empty((0,) * len(data.shape), data.dtype)
            data = da.from_array(data, chunks, name=False, fancy=False, meta=meta)
    absent = "".join(axis for axis in order if axis not in image.axes)
    data = data[(..., *[None] * len(absent))]
    return data.transpose([(image.axes + absent).index(axis) for axis in order])


def _moved_no_data(labels: Image, fit: _Fit) -> NoData | None:
    """Return the labels' `NoData`, with its areas flipped and shifted onto the image by `fit`."""
    if labels.no_data is None:
        return None
    boxes = labels.no_data.boxes[:, [0, *("TZYX".index(axis) for axis in fit.source_axes)]]
    for axis, (flip, start, stop) in enumerate(zip(*fit[1:], strict=True), start=1):
        boxes[:, axis] = stop - boxes[:, axis, ::-1] if flip else start + boxes[:, axis]
    return NoData(labels.no_data.values, boxes.clip(min=0))


def _grid_in_words(image: Image) -> str:
    """Describe an image's size, voxel size, origin and orientation, for a message."""
    affine = affine_of(image)
    counts = " x ".join(map(str, image.volume[::-1]))
    sizes = " x ".join(f"{size:.4g}" for size in voxel_sizes(affine))
    corner = ", ".join(f"{position:.5g}" for position in affine[:3, 3])
    towards = "".join(
        ("LPS" if step[main] > 0 else "RAI")[main]
        for step, main in zip(affine[:3, :3].T, np.abs(affine[:3, :3]).argmax(axis=0), strict=True)
    )
    return f"{counts} voxels of {sizes} {image.units or 'units'} from ({corner}) towards {towards}"
