"""What a path is, judged by its name: its format, and its place among its neighbours."""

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
FORMATS = (
    dict.fromkeys(
        [
            ".tif",
            ".tiff",
            ".btf",
            ".tf8",
            ".lsm",
            ".stk",
            ".svs",
            ".qptiff",
            ".scn",
            ".bif",
            ".ndpi",
        ],
        "tiff",
    )
    | dict.fromkeys([".png", ".jpg", ".jpeg", ".bmp", ".gif", ".pgm", ".ppm"], "picture")
    | dict.fromkeys([".dcm", ".dicom", ".ima"], "dicom")
    | dict.fromkeys([".h5", ".hdf5", ".hdf", ".nxs", ".nx"], "hdf5")
    | dict.fromkeys([".mrc", ".mrcs", ".rec", ".st", ".ali", ".map", ".ccp4"], "mrc")
    | dict.fromkeys([".nii", ".nii.gz"], "nifti")
    | dict.fromkeys([".nrrd", ".nhdr"], "nrrd")
    | dict.fromkeys([".mha", ".mhd"], "metaimage")
    | dict.fromkeys([".txm", ".txrm", ".xrm"], "txm")
    | dict.fromkeys([".dm3", ".dm4"], "gatan")
    | {".vgi": "raw_volume", ".npy": "npy", ".ims": "imaris"}
    | dict.fromkeys(VENDOR_PLUGINS, "vendor")
)
"""The module of `pixelsieve.io.formats` that reads each ending."""

IMPORTERS = {
    ".ilp": "ilastik",
    ".labeling": "labkit",
    ".roi": "fiji",
    ".zip": "fiji",
    ".geojson": "qupath",
}
"""The program whose strokes each ending holds."""


def ending(path: Path) -> str:
    """A file's ending in lower case, as `FORMATS` has it.

    >>> ending(Path("a.ome.TIF")), ending(Path("a.nii.gz"))
    ('.tif', '.nii.gz')
    """
    return ".nii.gz" if path.name.lower().endswith(".nii.gz") else path.suffix.lower()


def is_zarr(folder: Path) -> bool:
    """Whether a folder is a zarr group or array."""
    return any((folder / name).exists() for name in ("zarr.json", ".zgroup", ".zarray"))


def file_format(path: Path) -> str | None:
    """The format of a file, or None if it is no image. DICOM files often have no ending."""
    if known := FORMATS.get(ending(path)):
        return known
    with path.open("rb") as file:
        start = file.read(132)
    # Without a preamble, DICOM starts with a tag of group 2 or 8, and a type or a short length.
    is_bare = re.match(rb"[\2\10]\0[\0-\30]\0([A-Z]{2}|[\2-\200]\0\0\0)", start)
    return (
        "dicom" if start[128:] == b"DICM" or (is_bare and not path.suffix[1:].isalpha()) else None
    )


def natural_key(path: Path) -> tuple[list[list[str | int]], str]:
    """A key that sorts ``s2`` before ``S10``."""
    pieces = [re.split(r"([0-9]+)", part.casefold()) for part in path.parts]
    return [[int(p) if i % 2 else p for i, p in enumerate(part)] for part in pieces], str(path)


def visible_entries(folder: Path) -> list[Path]:
    """What a folder holds, in natural order and without hidden files."""
    shown = (p for p in folder.iterdir() if not p.name.startswith(".") and p.name not in _SYSTEM)
    return sorted(shown, key=natural_key)


def image_files(folder: Path) -> dict[Path, str]:
    """The image files in a folder, in natural order, each with its format."""
    files = (path for path in visible_entries(folder) if path.is_file())
    return {path: kind for path in files if (kind := file_format(path))}


def channel_files(path: Path) -> dict[Path, str]:
    """The files that a name such as ``a_w{c}.tif`` stands for, in order, each with its word."""
    return dict(sorted(members_of(path).items(), key=lambda item: natural_key(Path(item[1]))))


def split_inner(path: Path) -> tuple[Path, str]:
    """Split ``file.h5/group/dataset`` into what exists on disk and the path inside it.

    A path that stands for a file of each channel gives the first file, and its own name.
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


CHANNEL = "{c}"


_GUID = r"[0-9A-Fa-f]{8}(?:-[0-9A-Fa-f]{4}){3}-[0-9A-Fa-f]{12}"


_CHANNEL_WORD = re.compile(
    rf"([0-9]){_GUID}"  # ImageXpress appends an id of the file
    r"|([0-9]+)(?=[a-z]+[0-9])"  # another numbered field follows, as in Operetta's ch1sk1
    r"|([^_.]+)"
)


def joined(files: Iterable[Path], marker: str) -> list[Path]:
    """Put one path in place of the files whose names differ only in the word after `marker`.

    >>> [path.name for path in joined(map(Path, ["a_w1_s1.tif", "a_w2_s1.tif", "b.tif"]), "_w")]
    ['a_w{c}_s1.tif', 'b.tif']
    """
    groups: dict[Path, list[Path]] = defaultdict(list)
    for file in files:
        before, found, after = file.name.rpartition(marker)
        word = _CHANNEL_WORD.match(after) if found else None
        name = before + marker + CHANNEL + after[word.end() :] if word else file.name
        groups[file.with_name(name)].append(file)
    return [path if len(set(members)) > 1 else members[0] for path, members in groups.items()]


def members_of(path: Path) -> dict[Path, str]:
    """Find the files that a path with `CHANNEL` stands for, each with the word for its channel."""
    before, found, after = path.name.rpartition(CHANNEL)
    members = {}
    if found and path.parent.is_dir():
        for name in os.listdir(path.parent):  # noqa: PTH208  (a plate has thousands of files)
            word = _CHANNEL_WORD.match(name, len(before)) if name.startswith(before) else None
            if word and name[word.end() :] == after:
                members[path.with_name(name)] = "".join(word.groups(""))
    return members


def without_channel(stem: str) -> str:
    """Return a name without `CHANNEL` and the letters that lead to it.

    >>> without_channel("A01_w{c}_s1"), without_channel("w{c}")
    ('A01_s1', 'w')
    """
    return re.sub(rf"[-_ ]?[a-zA-Z]*{re.escape(CHANNEL)}", "", stem) or stem.replace(CHANNEL, "")
