"""Turn the files and folders that a user names into a list of images."""

import os
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path

from pixelsieve.errors import InputError, as_input_error
from pixelsieve.io.formats import inner_paths, read_raw
from pixelsieve.io.paths import (
    CHANNEL,
    FORMATS,
    PathLike,
    as_channel_patterns,
    channel_files,
    image_files,
    is_zarr,
    natural_key,
    split_inner,
    visible_entries,
)


def find_images(
    paths: PathLike | Iterable[PathLike],
    recursive: bool = False,
    scenes: bool = False,
    channels_by: str | None = None,
) -> list[Path]:
    """List the images in the given files and folders.

    Parameters
    ----------
    paths
        A folder stands for the images in it, without hidden files. An OME-Zarr folder is one
        image, and so is a DICOM series. An OME-TIFF in several files is listed by the first of
        them. Any other path is listed as it is, so that a batch can report a bad file and go on.
    recursive
        Search other subfolders too.
    scenes
        List each image of a file or plate that holds several, as `images_in` does.
    channels_by
        The text before the channel in the files' names, such as ``"_w"``. Files that differ only
        in the word after it are one image, which is listed as ``A01_s1_w{c}.tif``.

    Returns
    -------
    list of Path
        Each image once, in natural order.

    Raises
    ------
    InputError
        If a folder holds no image, or `channels_by` joins no files.
    """
    files = [file for path in _as_paths(paths) for file in _expanded(path, recursive)]
    found = _first_files(files)
    if channels_by:
        found = join_channels(found, channels_by)
    if scenes:
        found = [image for path in dict.fromkeys(found) for image in images_in(path)]
    return sorted({path.resolve(): path for path in found}.values(), key=natural_key)


def unread_files(
    paths: PathLike | Iterable[PathLike], recursive: bool = False, stack: bool = False
) -> list[Path]:
    """List the files in folders that are not part of any image, and so would be left unread.

    Parameters
    ----------
    paths
        Files and folders. A file that is named itself is never listed.
    recursive
        Look into subfolders too.
    stack
        Each folder is read as one volume, which leaves out files that are not its slices.

    Returns
    -------
    list of Path
        In natural order, without hidden files.
    """
    given = _as_paths(paths)
    unread = {file for path in given for file in _unread(path, recursive, stack)}
    return sorted(unread - set(given), key=natural_key)


def images_in(path: PathLike) -> list[Path]:
    """List the scenes of a file, or the wells and fields of an OME-Zarr plate.

    Parameters
    ----------
    path
        Any image.

    Returns
    -------
    list of Path
        Paths for `read_image`, such as ``a.czi/1`` or ``plate.zarr/B/3/0``. Only `path` itself
        if it holds one image, or cannot be read.
    """
    inners: list[str] = []
    with suppress(InputError), as_input_error(path):
        if Path(path).exists():
            inners = inner_paths(Path(path))
    return [Path(path, inner) for inner in inners] if len(inners) > 1 else [Path(path)]


def source_files(path: PathLike) -> list[Path]:
    """List the other files that an image's pixels come from.

    Parameters
    ----------
    path
        Any image.

    Returns
    -------
    list of Path
        The other parts of an OME-TIFF, the targets of HDF5 links, or a header's data file. There
        are none for an image that cannot be read.
    """
    with suppress(InputError), as_input_error(path):
        file, inner = split_inner(Path(path))
        if CHANNEL in inner:
            return list(channel_files(file.with_name(inner)))[1:]
        kind = FORMATS.get(file.suffix.lower()) if file.is_file() else None
        if kind == "tiff":
            from pixelsieve.io.formats.tiff.series import other_files

            return other_files(file)
        if kind in {"hdf5", "nrrd", "metaimage", "raw_volume"}:
            linked = read_raw(file, inner, lazy=True).linked
            return sorted({other for other in linked if not other.samefile(file)})
    return []


def join_channels(files: list[Path], marker: str) -> list[Path]:
    """Replace the files of each image's channels by one path, such as ``A01_w{c}.tif``.

    `marker` is the text before the channel in the names. Refuse if no files can be joined by it.
    """
    found = as_channel_patterns(files, marker)
    if not any(CHANNEL in path.name for path in found):
        raise InputError(
            f"No two files differ only in the word after {marker!r}, so there are no channels to "
            "join. Give the text before the channel in the names, such as _w for A01_s1_w2.tif."
        )
    return found


def _as_paths(paths: PathLike | Iterable[PathLike]) -> list[Path]:
    return list(map(Path, [paths] if isinstance(paths, str | os.PathLike) else paths))


def _unread(folder: Path, recursive: bool, stack: bool) -> list[Path]:
    """List the files in one folder that belong to no image, and so would be left unread."""
    if not folder.is_dir() or is_zarr(folder):
        return []
    with as_input_error(folder):
        entries = visible_entries(folder)
        formats = image_files(folder)
    read = list(formats)
    if stack and "dicom" in formats.values():
        read = [path for path, kind in formats.items() if kind == "dicom"]
    elif stack:
        from pixelsieve.io.formats.slices import slice_files

        with suppress(InputError):  # reported when the folder is read
            read = list(slice_files(folder)[0].flat)
    headers = [path for path in read if path.suffix.lower() in {".vgi", ".mhd", ".nhdr"}]
    used = {*read, *(file for header in headers for file in source_files(header))}
    unread = [path for path in entries if not path.is_dir() and path not in used]
    for child in entries:
        if recursive and not child.is_symlink():
            unread += _unread(child, recursive, stack)
    return unread


def _first_files(files: list[Path]) -> list[Path]:
    """Replace each file of a multi-file OME-TIFF image by the first file of that image."""
    firsts: dict[Path, list[Path]] = {}
    for path in files:
        if path not in firsts and FORMATS.get(path.suffix.lower()) == "tiff":
            from pixelsieve.io.formats.tiff.series import linked_files

            linked: dict[Path, list[Path]] = {}
            with suppress(InputError), as_input_error(path):  # reported when the file is read
                for members in linked_files(path):
                    present = list(filter(Path.is_file, members))
                    for member in present:
                        linked.setdefault(member, []).append(present[0])
            firsts |= linked
    return [first for path in files for first in firsts.get(path, [path])]


def _expanded(path: Path, recursive: bool) -> list[Path]:
    """Return the image paths in a folder, and refuse one without any. A file gives `[path]`."""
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
    """List the images in a folder. Subfolders that are OME-Zarr or DICOM series always count."""
    files = image_files(folder)
    found = [path for path, kind in files.items() if kind != "dicom"] + _dicom(folder, files)
    for child in filter(Path.is_dir, visible_entries(folder)):
        if recursive and not child.is_symlink() and not is_zarr(child):
            found += _inside(child, recursive)
        else:
            with suppress(PermissionError):  # The user did not name this folder.
                found += _folder_as_images(child)
    return found


def _folder_as_images(folder: Path) -> list[Path]:
    """List the images that a whole folder makes up: one OME-Zarr, or its DICOM series."""
    if is_zarr(folder):
        return [folder]
    return [path for path in _dicom(folder, image_files(folder)) if not path.is_file()]


def _dicom(folder: Path, files: dict[Path, str]) -> list[Path]:
    """List the DICOM series and single DICOM images among a folder's files."""
    paths = [path for path, kind in files.items() if kind == "dicom"]
    if not paths:
        return []
    from pixelsieve.io.formats.dicom import images_among

    return images_among(folder, paths)
