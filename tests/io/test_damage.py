"""Seeded damage to small files ends in a result or in a refusal that names the file."""

import h5py
import numpy as np
import PIL.Image
import pytest
import tifffile
from io_files import write_dicom, write_ilp, write_labeling

from pixelsieve import Image, InputError, import_strokes, read_image, write_image

VOLUME = np.random.default_rng(0).integers(0, 3, (5, 20, 30)).astype("u1")


def write_hdf5(path):
    with h5py.File(path, "w") as file:
        file.create_dataset("raw", data=VOLUME, compression="gzip")


WRITERS = {
    "plain.tif": lambda path: tifffile.imwrite(path, VOLUME, tile=(16, 16), compression="zlib"),
    "imagej.tif": lambda path: tifffile.imwrite(path, VOLUME, imagej=True),
    "own.ome.tif": lambda path: write_image(path, Image(VOLUME, "ZYX", (2, 1, 1), "nm"), {}),
    "own.png": lambda path: write_image(path, Image(VOLUME[0], "YX", (2, 2), "nm"), {}),
    "photo.jpg": lambda path: PIL.Image.fromarray(VOLUME[0]).save(path),
    "scan.dcm": lambda path: write_dicom(path, VOLUME[:2], bits=8, PixelSpacing=[2, 2]),
    "data.h5": write_hdf5,
    "project.ilp": lambda path: write_ilp(path, {"a": VOLUME[0, ..., None]}),
    "leaf.labeling": lambda path: write_labeling(path, (9, 9), {"a": [[1, 2]], "b": [[3, 4]]}),
}


def damaged(whole, rng):
    if rng.random() < 0.3:
        return whole[: rng.integers(len(whole))]
    broken = np.frombuffer(whole, "u1").copy()
    places = rng.choice(np.flatnonzero(broken), rng.integers(1, 4))
    broken[places] = rng.integers(0, 256, len(places))
    return broken.tobytes()


def load(path, lazy):
    if path.suffix in {".ilp", ".labeling"}:
        return import_strokes(path).strokes
    image = read_image(path, lazy)
    np.asarray(image.data[(slice(30),) * image.data.ndim])
    return image


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("name", WRITERS)
def test_damaged_files(tmp_path, name):
    WRITERS[name](tmp_path / name)
    whole, rng, refusals = (tmp_path / name).read_bytes(), np.random.default_rng(1), []
    for attempt in range(60):
        path = tmp_path / f"{attempt}-{name}"
        path.write_bytes(damaged(whole, rng))
        try:
            load(path, lazy=attempt % 2 == 1)
        except InputError as error:
            refusals.append((path.name, str(error)))
    assert len(refusals) > 10
    assert [message for name, message in refusals if name not in message] == []
