"""Hand labels on to other programs: as a sequence of TIFFs, as binary masks, or as outlines."""

import json
import re
from collections.abc import Iterator, Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from pixelsieve.errors import InputError
from pixelsieve.image.image import Image
from pixelsieve.io.as_shown import shown_order
from pixelsieve.io.lazy_arrays import as_dask
from pixelsieve.io.metadata import no_data_id
from pixelsieve.io.palettes import rgb
from pixelsieve.io.paths import PathLike, ending, visible_entries
from pixelsieve.io.writers.volumes import slabs
from pixelsieve.io.writing import write_image, write_in_place, writing_to
from pixelsieve.progress import Progress, portion, silent

MAX_OUTLINED = 2**28  # Tracing takes about 20 bytes for each.


class _Outline(NamedTuple):
    """One id in one plane. Each polygon is its outer ring and then its holes, as X and Y."""

    label: int
    time: int
    plane: int
    polygons: list[list[np.ndarray]]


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
    dtype, frame = image.data.dtype, image.rearranged(np.empty((image.size("C"), 1, 1, 1)), "CZYX")
    frame = replace(frame, no_data=image.no_data if no_data_id(image) is not None else None)
    with writing_to(target) as temporary:
        temporary.mkdir()
        for time, z, plane in _planes(image, progress):
            name = f"t{time:04}_z{z:04}.tif" if image.size("T") > 1 else f"z{z:04}.tif"
            data = np.asarray(plane[:, None], dtype)
            write_in_place(temporary / name, replace(frame, data=data), colours, keep_type=True)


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
    """For each class id, the file that `write_masks` writes."""
    suffix = re.search(rf"(\.ome)?{re.escape(ending(common))}$", common.name, re.I)
    stem = common.name[: suffix.start()] if suffix else common.name
    words = {i: re.sub(r"\W+", "_", name).strip("_")[:60] for i, name in names.items()}
    return {
        i: common.with_name(f"{stem}_{i}_{word}{common.name[len(stem) :]}")
        for i, word in words.items()
    }


def class_mask(labels: Image, class_id: int) -> Image:
    """255 in one class, and 0 elsewhere. It is lazy if the labels are."""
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

    They lie on the planes and rows where Fiji and QuPath show the file that the labels came from.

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
        For labels of a coarser level: the image's pixels in one of theirs, along Y and X.
    measurements
        For QuPath: named numbers for some outlines, by their time point and id.
    """
    target, colours = Path(path), colours or {}
    program = "fiji" if ending(target) == ".zip" else "qupath"
    traced = _outlines(labels, names, scale, progress)
    if ending(target) not in {".zip", ".geojson"}:
        raise InputError(f"Cannot write {target}: outlines go into a .zip or a .geojson file.")
    if labels.size("Y") * labels.size("X") > MAX_OUTLINED:
        raise InputError(
            f"Cannot write {target.name}: outlines are traced in planes of up to "
            f"{MAX_OUTLINED // 10**6} megapixels. Work at a coarser level (--level)."
        )
    with writing_to(target) as temporary:
        if ending(target) == ".zip":
            from roifile import roiwrite

            rois = (
                _roi(one, labels, names[one.label], colours.get(one.label), objects)
                for one in (_as_shown(outline, labels, program) for outline in traced)
            )
            roiwrite(temporary, rois, mode="w")
        else:
            features = []
            for one in traced:
                shown = _as_shown(one, labels, program)
                feature = _feature(shown, names[one.label], colours.get(one.label), objects)
                if measurements and (own := measurements.get((one.time, one.label))):
                    feature["properties"]["measurements"] = dict(own)
                features.append(feature)
            temporary.write_text(json.dumps({"type": "FeatureCollection", "features": features}))


def _planes(image: Image, progress: Progress) -> Iterator[tuple[int, int, np.ndarray]]:
    count = image.size("T")
    for time in range(count):
        share = portion(progress, time / count, (time + 1) / count)
        planes = (plane for slab in slabs(image, share, time) for plane in slab.swapaxes(0, 1))
        yield from ((time, z, plane) for z, plane in enumerate(planes))


def _outlines(
    labels: Image, names: Mapping[int, str], scale: tuple[float, float], progress: Progress
) -> Iterator[_Outline]:
    """Rings pass midway between pixel centres, so filling them gives the same pixels back."""
    from contourpy import contour_generator
    from scipy.ndimage import find_objects

    ids = np.array(sorted(names))
    for time, z, (plane,) in _planes(labels, progress):
        ranks = np.where(np.isin(plane, ids), np.searchsorted(ids, plane) + 1, 0)
        for rank, box in enumerate(find_objects(ranks), start=1):
            if box is not None:
                mask = np.pad(ranks[box] == rank, 1)
                # Just below a half, pixels that share a corner are one object.
                contours: Any = contour_generator(z=mask, fill_type="OuterOffset")
                points, starts = contours.filled(0.499, 2)
                corner = np.array([box[1].start, box[0].start]) - 0.5
                placed = ((np.round(2 * ring) / 2 + corner) * scale[::-1] for ring in points)
                polygons = [np.split(p, s[1:-1]) for p, s in zip(placed, starts, strict=True)]
                yield _Outline(int(ids[rank - 1]), time, z, polygons)


def _as_shown(outline: _Outline, labels: Image, program: str) -> _Outline:
    polygons = outline.polygons
    if height := labels.placement.flipped_height:
        polygons = [[(ring * (1, -1) + (0, height))[::-1] for ring in rings] for rings in polygons]
    time = shown_order(labels, "T", program)[outline.time]
    plane = shown_order(labels, "Z", program)[outline.plane]
    return _Outline(outline.label, time, plane, polygons)


def _feature(outline: _Outline, name: str, colour: str | None, is_object: bool) -> dict[str, Any]:
    geometry = {
        "type": "MultiPolygon",
        "coordinates": [[ring.tolist() for ring in polygon] for polygon in outline.polygons],
        "plane": {"c": -1, "z": outline.plane, "t": outline.time},
    }
    properties = {
        "objectType": "detection" if is_object else "annotation",
        "name": str(outline.label) if is_object else name,
        "classification": {"name": name} | ({"color": rgb(colour)} if colour else {}),
    }
    return {"type": "Feature", "geometry": geometry, "properties": properties}


def _roi(outline: _Outline, labels: Image, name: str, colour: str | None, is_object: bool) -> Any:
    """A composite ROI, whose path has Java's codes: 0 moves, 1 draws and 4 closes."""
    from roifile import ROI_TYPE, ImagejRoi

    from pixelsieve.io.importers.fiji import COUNTS_PLANES

    rings = [ring[:-1] for polygon in outline.polygons for ring in polygon]
    steps = (np.c_[np.arange(len(ring)) > 0, ring].ravel() for ring in rings)
    path = np.concatenate([np.append(step, 4) for step in steps]).astype(np.float32)
    points = np.concatenate(rings)
    word = re.sub(r'[\\/:*?"<>|\0-\x1f]', "_", name).lstrip(".")
    roi = ImagejRoi(
        roitype=ROI_TYPE.RECT,
        version=228,
        name=f"{word}-{outline.label}-{outline.time + 1:04}-{outline.plane + 1:04}",
        multi_coordinates=path,
        shape_roi_size=len(path),
        group=outline.label if not is_object and outline.label < 256 else 0,
        stroke_color=bytes([255, *rgb(colour)]) if colour else bytes(4),
    )
    roi.left, roi.top = np.floor(points.min(axis=0)).astype(int).tolist()
    roi.right, roi.bottom = np.ceil(points.max(axis=0)).astype(int).tolist()
    if labels.size("T") > 1 and labels.size("Z") > 1:
        roi.z_position = outline.plane + 1
        roi.t_position = outline.time + 1
    elif labels.size("T") * labels.size("Z") > 1:
        # ImageJ takes this along the one axis that its stack has, whether that is Z or T.
        roi.position = outline.time + outline.plane + 1
        roi.props = COUNTS_PLANES
    return roi
