"""An ilastik pixel classification project: HDF5 that holds the painted blocks of each image."""

import re
from pathlib import Path
from typing import Any

import h5py
import numpy as np

from pixelsieve.errors import InputError
from pixelsieve.io.formats.child_process import read_in_child
from pixelsieve.io.importers.base import MAX_CLASSES, MAX_PAINTED, ListedStrokes
from pixelsieve.io.importers.lanes import Lane
from pixelsieve.io.raw.axes import tagged_axes

# A file that claims more than this counts as damaged, so that it cannot fill the memory.
MAX_BLOCK_BYTES = 2**29
MAX_SETTING_BYTES = 2**20


def lanes(path: Path) -> list[Lane]:
    """List the images of an ilastik project, in order."""
    return read_in_child(_lanes, path)


def read(path: Path, index: int) -> ListedStrokes:
    """Read the painted pixels of the image numbered `index` in an ilastik project."""
    return read_in_child(_read, path, index)


def _read(path: Path, index: int) -> ListedStrokes:
    with h5py.File(path, "r") as project:
        infos, label_sets = _lane_groups(path, project)
        applet = project["PixelClassification"]
        info = infos[index]
        axes = tagged_axes(_setting(info, "axistags"))
        points, ids = _points(list(label_sets[index].values()), axes, _block_axes(project, axes))
        names = {i: f"Label {i}" for i in np.unique(ids).tolist()} | _names(applet)
        shape = tuple(map(int, _setting(info, "shape"))) if "shape" in info else None
        source = _source(path, info)
        return ListedStrokes(
            axes, shape, points, ids, dict(sorted(names.items())), _colours(applet), source
        )


def _in_order(group: Any) -> list[Any]:
    """List the members of an HDF5 group in the order of the numbers in their names."""
    return [group[name] for name in sorted(group, key=lambda name: (len(name), name))]


def _setting(group: Any, name: str) -> Any:
    """Read a small dataset of an HDF5 group. Refuse a large one as damaged."""
    if group[name].nbytes > MAX_SETTING_BYTES or group[name].size > 4 * MAX_CLASSES:
        raise ValueError(f"its {name} is too large")
    return group[name][()]


def _text(group: Any, name: str) -> str:
    return str(_setting(group, name).decode(errors="replace")) if name in group else ""


def _lane_groups(path: Path, project: Any) -> tuple[list[Any], list[Any]]:
    """Return two lists of a project's HDF5 groups: each image's metadata, and its strokes."""
    if "PixelClassification/LabelSets" not in project:
        raise InputError(f"{path} holds no strokes. Give a pixel classification project.")
    infos = [lane["Raw Data"] for lane in _in_order(project["Input Data/infos"])]
    return infos, _in_order(project["PixelClassification/LabelSets"])


def _lanes(path: Path) -> list[Lane]:
    with h5py.File(path, "r") as project:
        return [
            Lane(_text(info, "nickname"), _source(path, info), len(blocks) > 0)
            for info, blocks in zip(*_lane_groups(path, project), strict=False)
        ]


def _block_axes(project: Any, axes: str) -> str:
    """Return the axis order of an ilastik project's stored stroke arrays, for those that name none.

    It is the image's `axes`, except in one workflow of ilastik 1.3.3.
    """
    combined = _text(project, "workflowName") == "Object Classification (from pixel classification)"
    forced = combined and _text(project, "ilastikVersion") in {"1.3.3", "1.3.3post1"}
    return "TXYZC" if forced else axes


def _points(blocks: list[Any], axes: str, block_axes: str) -> tuple[np.ndarray, np.ndarray]:
    """Return the (n, len(axes)) indices and the class ids of ilastik's painted pixels.

    `blocks` are the arrays in which ilastik stores the strokes of one image.
    """
    if sum(block.nbytes for block in blocks) > MAX_BLOCK_BYTES:
        raise ValueError(f"its painted blocks claim more than {MAX_BLOCK_BYTES >> 20} MB")
    points = [np.empty((0, len(axes)), np.int64)]
    ids = [np.empty(0, np.uint8)]
    count = 0
    for block in blocks:
        values = block[()]
        if (values != values.astype(np.uint8)).any():
            raise ValueError("a block holds values that are no class ids")
        count += int(np.count_nonzero(values))
        if count > MAX_PAINTED:
            raise InputError(
                f"{block.file.filename} has more than {MAX_PAINTED} painted pixels. "
                "Export its labels from ilastik as TIFF, and open that as labels."
            )
        stored_axes = (
            tagged_axes(block.attrs["axistags"]) if "axistags" in block.attrs else block_axes
        )
        where = np.argwhere(values) + _corner(block)
        columns = dict(zip(stored_axes, where.T, strict=True))
        points.append(np.stack([columns.get(a, np.zeros(len(where), np.int64)) for a in axes], 1))
        ids.append(values[values != 0].astype(np.uint8))
    return np.concatenate(points), np.concatenate(ids)


def _corner(block: Any) -> list[int]:
    """Return the index in the image at which one of ilastik's stored stroke arrays starts."""
    text = str(block.attrs["blockSlice"])
    spans = [(int(start), int(stop)) for start, stop in re.findall(r"(\d+):(\d+)", text)]
    if tuple(stop - start for start, stop in spans) != block.shape:
        raise ValueError(f"a block of shape {block.shape} is said to lie at {text}")
    return [start for start, _ in spans]


def _listed(applet: Any, name: str) -> list[Any]:
    """Read a per-class list, such as the class names, from an ilastik project. Empty if absent."""
    filled = name in applet and not applet[name].attrs.get("isEmpty", False)
    return list(_setting(applet, name))[:MAX_CLASSES] if filled else []


def _names(applet: Any) -> dict[int, str]:
    return {i: n.decode(errors="replace") for i, n in enumerate(_listed(applet, "LabelNames"), 1)}


def _colours(applet: Any) -> dict[int, str]:
    listed = enumerate(_listed(applet, "LabelColors"), start=1)
    return {i: "#" + bytes([red, green, blue]).hex() for i, (red, green, blue) in listed}


def _source(path: Path, info: Any) -> Path | None:
    """Return the path of a project's image: a linked file, or a dataset inside the project."""
    if _text(info, "location") == "ProjectInternal":
        return path / "Input Data" / "local_data" / _text(info, "datasetId")
    link = _text(info, "filePath")
    return path.parent / link.replace("\\", "/") if link else None
