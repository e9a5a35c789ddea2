"""Fingerprints: short digests that change when a model or a file does."""

import hashlib
import os
import uuid
from pathlib import Path

from pixelsieve.batch.inputs import ImageFiles
from pixelsieve.errors import as_input_error
from pixelsieve.io import paths
from pixelsieve.io.formats.tiff_series import other_files
from pixelsieve.segmenter import Segmenter


def model_fingerprint(model: Segmenter) -> str:
    """A digest of the model's file. One that cannot be saved is never taken for the same again."""
    is_built_in = isinstance(model.learner, str | None)
    return hashlib.sha256(model.to_bytes() if is_built_in else uuid.uuid4().bytes).hexdigest()


def task_fingerprint(model: str, files: ImageFiles) -> str:
    """A digest of all that decides an image's results: the model, options and files."""
    reading = files.reading
    spacing = reading.spacing and [float(size) for size in reading.spacing]
    inputs = [(str(path), _input_fingerprint(path)) for path in files.paths]
    return _digest([model, reading.axes, spacing, reading.units, list(files.extras), inputs])


def result_fingerprint(path: Path) -> str:
    """A digest of the sizes and times of a file or a folder's files, which a move leaves alone."""
    return _digest([(name, status.st_size, status.st_mtime_ns) for name, status in _files(path)])


def _input_fingerprint(path: Path) -> str:
    """With the time of the last change of any kind, which copying tools cannot set back."""
    with as_input_error(path):
        found = _files(file := paths.split_inner(path)[0])
        if file.name.lower().endswith((".ome.tif", ".ome.tiff", ".ome.btf")):
            found += [(other.name, other.stat()) for other in other_files(file)]
    return _digest([(name, s.st_size, s.st_mtime_ns, s.st_ctime_ns) for name, s in found])


def _files(path: Path) -> list[tuple[str, os.stat_result]]:
    if not path.is_dir():
        return [("", path.stat())]
    inside = sorted(path.rglob("*")) if paths.is_zarr(path) else paths.visible_entries(path)
    files = (file for file in inside if file.is_file() and file.name != ".DS_Store")
    return [(file.relative_to(path).as_posix(), file.stat()) for file in files]


def _digest(value: object) -> str:
    return hashlib.sha256(ascii(value).encode()).hexdigest()[:32]
