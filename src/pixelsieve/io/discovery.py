"""Turn the files and folders that a user names into a list of images."""

import os
from collections.abc import Iterable
from pathlib import Path

from pixelsieve.errors import InputError, as_input_error
from pixelsieve.io.paths import PathLike, image_files, is_zarr, natural_key, visible_entries


def find_images(paths: PathLike | Iterable[PathLike], recursive: bool = False) -> list[Path]:
    """List the images that files and folders stand for, each once and in natural order.

    A folder stands for the images in it. An OME-Zarr folder is one image, and so is a DICOM
    series. Other subfolders are searched only if `recursive`. Hidden files are left out. Any
    other path is listed as it is, so that a batch can report a bad file and carry on.

    Raises
    ------
    InputError
        If a folder holds no image.
    """
    found = [image for path in _as_paths(paths) for image in _expanded(path, recursive)]
    return sorted({path.resolve(): path for path in found}.values(), key=natural_key)


def unread_files(paths: PathLike | Iterable[PathLike], recursive: bool = False) -> list[Path]:
    """List the files in folders that belong to none of the images that `find_images` gives.

    Parameters
    ----------
    paths
        Files and folders. A file that is named itself is never listed.
    recursive
        Look into subfolders too.

    Returns
    -------
    list of Path
        In natural order, without hidden files.
    """
    given = _as_paths(paths)
    unread = {file for path in given for file in _unread(path, recursive)}
    return sorted(unread - set(given), key=natural_key)


def _as_paths(paths: PathLike | Iterable[PathLike]) -> list[Path]:
    return list(map(Path, [paths] if isinstance(paths, str | os.PathLike) else paths))


def _unread(folder: Path, recursive: bool) -> list[Path]:
    if not folder.is_dir() or is_zarr(folder):
        return []
    with as_input_error(folder):
        entries, images = visible_entries(folder), image_files(folder)
    found = [path for path in entries if not path.is_dir() and path not in images]
    deeper = [path for path in entries if recursive and not path.is_symlink()]
    return found + [file for child in deeper for file in _unread(child, recursive)]


def _expanded(path: Path, recursive: bool) -> list[Path]:
    if not path.is_dir() or is_zarr(path):
        return [path]
    with as_input_error(path):
        found = _inside(path, recursive)
    if not found:
        raise InputError(
            f"There are no images in the folder {path}. "
            "Give the folder that holds the TIFF, PNG, JPEG, OME-Zarr or DICOM files."
        )
    return found


def _inside(folder: Path, recursive: bool) -> list[Path]:
    files = image_files(folder)
    found = [path for path, kind in files.items() if kind != "dicom"] + _dicom(folder, files)
    for child in filter(Path.is_dir, visible_entries(folder)):
        if is_zarr(child):
            found.append(child)
        elif recursive and not child.is_symlink():
            found += _inside(child, recursive)
        elif os.access(child, os.R_OK):
            series = _dicom(child, image_files(child))
            found += [path for path in series if not path.is_file()]
    return found


def _dicom(folder: Path, files: dict[Path, str]) -> list[Path]:
    paths = [path for path, kind in files.items() if kind == "dicom"]
    if not paths:
        return []
    from pixelsieve.io.formats.dicom import images_among

    return images_among(folder, paths)
