"""Export labels for other programs: as a sequence of TIFFs, as binary masks, or as outlines."""

import re
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path

import numpy as np

from pixelsieve.errors import InputError
from pixelsieve.image.image import Image, no_data_id
from pixelsieve.io.lazy.source import as_dask
from pixelsieve.io.paths import PathLike, ending, visible_entries
from pixelsieve.io.writers.outlines import (
    MAX_OUTLINED,
    trace_outlines,
    write_geojson,
    write_rois,
)
from pixelsieve.io.writers.volumes import each_plane
from pixelsieve.io.writing import write_image, write_in_place, writing_to
from pixelsieve.progress import Progress, silent

_LONGEST_CLASS_NAME = 60  # characters of a class's name that go into a mask's file name


def write_sequence(
    folder: PathLike,
    image: Image,
    colours: Mapping[int, str] | None = None,
    progress: Progress = silent,
) -> None:
    """Write each plane as a TIFF, named as in ``z0007.tif`` or ``t0002_z0007.tif``.

    Parameters
    ----------
    folder
        It appears only when it is whole. It replaces an earlier sequence, but no other files.
    image, colours, progress
        As for `write_image`.
    """
    target = Path(folder)
    names = [entry.name for entry in visible_entries(target)] if target.is_dir() else []
    if target.is_file() or not all(re.fullmatch(r"(t\d+_)?z\d+\.tif", name) for name in names):
        raise InputError(f"Cannot write {target}: it holds other files. Use another name.")
    template = image.rearranged(np.empty((image.size("C"), 1, 1, 1)), "CZYX")
    if no_data_id(image) is None:
        template = replace(template, no_data=None)
    with writing_to(target) as temporary:
        temporary.mkdir()
        for time, z, plane in each_plane(image, progress):
            name = f"t{time:04}_z{z:04}.tif" if image.size("T") > 1 else f"z{z:04}.tif"
            data = np.asarray(plane[:, None], image.data.dtype)
            write_in_place(temporary / name, replace(template, data=data), colours, keep_type=True)


def write_masks(path: PathLike, labels: Image, names: Mapping[int, str]) -> list[Path]:
    """Write a binary mask for each class: 255 in the class, and 0 elsewhere.

    Parameters
    ----------
    path
        The masks' common name, with any ending of `write_image`.
    labels
        Class ids.
    names
        The name of each class that gets a mask.

    Returns
    -------
    list of Path
        For ``a.tif`` and the class 2 named pore, ``a_2_pore.tif``.
    """
    paths = mask_paths(Path(path), names)
    for class_id, target in paths.items():
        write_image(target, class_mask(labels, class_id))
    return list(paths.values())


def mask_paths(common: Path, names: Mapping[int, str]) -> dict[int, Path]:
    """Return the path of each class's binary mask: ``a_2_pore.tif`` for the common ``a.tif``."""
    suffix = re.search(rf"(\.ome)?{re.escape(ending(common))}$", common.name, re.I)
    stem = common.name[: suffix.start()] if suffix else common.name
    paths = {}
    for class_id, name in names.items():
        word = re.sub(r"\W+", "_", name).strip("_")[:_LONGEST_CLASS_NAME]
        paths[class_id] = common.with_name(f"{stem}_{class_id}_{word}{common.name[len(stem) :]}")
    return paths


def class_mask(labels: Image, class_id: int) -> Image:
    """Return a mask that is 255 in one class and 0 elsewhere. It is lazy if the labels are."""
    data = labels.data if isinstance(labels.data, np.ndarray) else as_dask(labels.data)
    return labels.like((data == class_id).astype(np.uint8) * 255)


def write_outlines(
    path: PathLike,
    labels: Image,
    names: Mapping[int, str],
    colours: Mapping[int, str] | None = None,
    objects: bool = False,
    progress: Progress = silent,
    scale: tuple[float, float] = (1, 1),
    measurements: Mapping[tuple[int, int], Mapping[str, float]] | None = None,
) -> None:
    """Write the outlines of classes or objects, plane by plane, in pixels and with their holes.

    The outlines fit the source image as Fiji and QuPath show it, even if they reorder its planes or
    flip its rows.

    Parameters
    ----------
    path
        A ``.zip`` for Fiji's ROI Manager, or a ``.geojson`` for QuPath.
    labels
        Class ids, or object ids. A plane may have up to `MAX_OUTLINED` pixels.
    names
        The class name of each id that gets an outline.
    colours
        ``"#rrggbb"`` for any of the ids.
    objects
        The ids are objects, which QuPath gets as detections in place of annotations.
    progress
        As for `write_image`.
    scale
        For labels of a coarser level: how many full-resolution pixels make one, along Y and X.
    measurements
        For QuPath: named numbers for some outlines, by their time point and id.
    """
    target = Path(path)
    if ending(target) not in {".zip", ".geojson"}:
        raise InputError(f"Cannot write {target}: outlines go into a .zip or a .geojson file.")
    if labels.size("Y") * labels.size("X") > MAX_OUTLINED:
        raise InputError(
            f"Cannot write {target.name}: outlines are traced in planes of up to "
            f"{MAX_OUTLINED // 10**6} megapixels. Work at a coarser level (--level)."
        )
    outlines = trace_outlines(labels, names, colours or {}, scale, progress)
    with writing_to(target) as temporary:
        if ending(target) == ".zip":
            write_rois(temporary, outlines, labels, objects)
        else:
            write_geojson(temporary, outlines, labels, objects, measurements or {})
