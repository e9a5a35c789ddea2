"""What a path's name says: its format, its natural order, and the files that it stands for.

A *channel pattern* is one path for an image that has a file for each channel, as plate readers
write them: ``A01_w{c}.tif`` stands for ``A01_w1.tif`` and ``A01_w2.tif``.
"""

import os
import re
from collections import defaultdict
from collections.abc import Iterable
from pathlib import Path

PathLike = str | os.PathLike[str]

_SYSTEM = {"__MACOSX", "Thumbs.db", "desktop.ini", "$RECYCLE.BIN", "System Volume Information"}

VENDOR_PLUGINS = {
    ".czi": "bioio-czi",
    ".nd2": "bioio-nd2",
    ".lif": "bioio-lif",
    ".dv": "bioio-dv",
}
_ENDINGS = {
    "tiff": ".tif .tiff .btf .tf8 .lsm .stk .svs .qptiff .scn .bif .ndpi",
    "picture": ".png .jpg .jpeg .bmp .gif .pgm .ppm",
    "dicom": ".dcm .dicom .ima",
    "hdf5": ".h5 .hdf5 .hdf .nxs .nx",
    "mrc": ".mrc .mrcs .rec .st .ali .map .ccp4",
    "nifti": ".nii .nii.gz",
    "nrrd": ".nrrd .nhdr",
    "metaimage": ".mha .mhd",
    "txm": ".txm .txrm .xrm",
    "gatan": ".dm3 .dm4",
    "raw_volume": ".vgi",
    "npy": ".npy",
    "imaris": ".ims",
    "vendor": " ".join(VENDOR_PLUGINS),
}
FORMATS = {end: module for module, endings in _ENDINGS.items() for end in endings.split()}
"""For each file ending, the module of `pixelsieve.io.formats` that reads it."""

IMPORTERS = {
    ".ilp": "ilastik",
    ".labeling": "labkit",
    ".roi": "fiji",
    ".zip": "fiji",
    ".geojson": "qupath",
}
"""For each ending of a file of strokes, the program that writes it."""

CHANNEL = "{c}"
"""The part of a channel pattern that differs between the files."""

_GUID = r"[0-9A-Fa-f]{8}(?:-[0-9A-Fa-f]{4}){3}-[0-9A-Fa-f]{12}"
_CHANNEL_WORD = re.compile(
    rf"([0-9]){_GUID}"  # ImageXpress appends an id of the file
    r"|([0-9]+)(?=[a-z]+[0-9])"  # another numbered field follows, as in Operetta's ch1sk1
    r"|([^_.]+)"
)

_DICOM_PREAMBLE = 128  # bytes before the letters DICM
# Without a preamble, DICOM starts with a tag of group 2 or 8, and a type or a short length.
_BARE_DICOM = re.compile(rb"[\2\10]\0[\0-\30]\0([A-Z]{2}|[\2-\200]\0\0\0)")


def ending(path: Path) -> str:
    """Return a file's ending in lower case. Only ``.nii.gz`` counts as one ending of two parts.

    >>> ending(Path("a.ome.TIF")), ending(Path("a.nii.gz"))
    ('.tif', '.nii.gz')
    """
    return ".nii.gz" if path.name.lower().endswith(".nii.gz") else path.suffix.lower()


def is_zarr(folder: Path) -> bool:
    """Return whether a folder is a zarr group or array."""
    return any((folder / name).exists() for name in ("zarr.json", ".zgroup", ".zarray"))


def file_format(path: Path) -> str | None:
    """Return the name of a file's image format, such as ``"tiff"``, or None if it is no image.

    DICOM files often have no ending, so they are also recognised by their first bytes.
    """
    if known := FORMATS.get(ending(path)):
        return known
    with path.open("rb") as file:
        start = file.read(_DICOM_PREAMBLE + 4)
    has_preamble = start[_DICOM_PREAMBLE:] == b"DICM"
    has_other_ending = path.suffix[1:].isalpha()
    if has_preamble or (_BARE_DICOM.match(start) and not has_other_ending):
        return "dicom"
    return None


def natural_key(path: Path) -> tuple[list[list[str | int]], str]:
    """Return a key that sorts paths in natural order: ``s2`` before ``S10``."""
    pieces = [re.split(r"([0-9]+)", part.casefold()) for part in path.parts]
    return [[int(p) if i % 2 else p for i, p in enumerate(part)] for part in pieces], str(path)


def visible_entries(folder: Path) -> list[Path]:
    """List the files and folders in a folder, in natural order, without hidden and system files."""
    shown = (p for p in folder.iterdir() if not p.name.startswith(".") and p.name not in _SYSTEM)
    return sorted(shown, key=natural_key)


def image_files(folder: Path) -> dict[Path, str]:
    """Return the format of each image file in a folder, in natural order."""
    files = (path for path in visible_entries(folder) if path.is_file())
    return {path: kind for path in files if (kind := file_format(path))}


def channel_files(pattern: Path) -> dict[Path, str]:
    """Find the files that a pattern such as ``a_w{c}.tif`` stands for.

    Return each file with the text that it has in place of ``{c}``, in the natural order of those.
    """
    before, placeholder, after = pattern.name.rpartition(CHANNEL)
    if not (placeholder and pattern.parent.is_dir()):
        return {}
    files = {}
    for name in os.listdir(pattern.parent):  # noqa: PTH208  (a plate has thousands of files)
        word = _CHANNEL_WORD.match(name, len(before)) if name.startswith(before) else None
        if word and name[word.end() :] == after:
            files[pattern.with_name(name)] = "".join(word.groups(""))
    return dict(sorted(files.items(), key=lambda item: natural_key(Path(item[1]))))


def split_inner(path: Path) -> tuple[Path, str]:
    """Split ``file.h5/group/dataset`` into the path on disk and the path inside that file.

    For a pattern such as ``a_w{c}.tif``, return the first channel's file and the pattern's name.
    """
    if path.exists():
        return path, ""
    if files := channel_files(path):
        return next(iter(files)), path.name
    outer = next((parent for parent in path.parents if parent.exists()), path)
    inner = path.relative_to(outer).as_posix()
    is_series_uid = re.fullmatch(r"[0-9]+(\.[0-9]+){2,}", inner)
    if outer.is_file() or is_series_uid:
        return outer, inner
    raise FileNotFoundError("there is no such file or folder")


def is_present(path: Path) -> bool:
    """Return whether an image's file is there. The path may lead into it, as a.h5/dataset does."""
    return path.exists() or any(parent.is_file() for parent in path.parents)


def stem_of(name: str) -> str:
    """Return a file's name without the endings of image formats.

    >>> stem_of("day 1.5.OME.TIF"), stem_of("leaf.tif.labeling"), stem_of("1.2.840")
    ('day 1.5', 'leaf', '1.2.840')
    >>> stem_of("core.nii.gz")
    'core'
    """
    end = ending(Path(name))
    is_known = end in FORMATS or end in IMPORTERS or end in (".zarr", ".ome")
    return stem_of(name[: -len(end)]) if is_known else name


def as_channel_patterns(files: Iterable[Path], marker: str) -> list[Path]:
    """Replace files whose names differ only in the word after `marker` by one channel pattern.

    >>> files = map(Path, ["a_w1_s1.tif", "a_w2_s1.tif", "b.tif"])
    >>> [path.name for path in as_channel_patterns(files, "_w")]
    ['a_w{c}_s1.tif', 'b.tif']
    """
    groups: dict[Path, list[Path]] = defaultdict(list)
    for file in files:
        before, found, after = file.name.rpartition(marker)
        word = _CHANNEL_WORD.match(after) if found else None
        name = before + marker + CHANNEL + after[word.end() :] if word else file.name
        groups[file.with_name(name)].append(file)
    return [path if len(set(members)) > 1 else members[0] for path, members in groups.items()]


def without_channel(stem: str) -> str:
    """Remove the channel placeholder ``{c}``, and the letters before it, from a file's name.

    >>> without_channel("A01_w{c}_s1"), without_channel("w{c}")
    ('A01_s1', 'w')
    """
    return re.sub(rf"[-_ ]?[a-zA-Z]*{re.escape(CHANNEL)}", "", stem) or stem.replace(CHANNEL, "")
