"""Replacing files under the rules of Windows, which other systems simulate."""

import os
import stat
import sys
from pathlib import Path

import h5py
import numpy as np
import pytest

from pixelsieve import Image, InputError, find_images, read_image, write_image
from pixelsieve.storage import atomic
from pixelsieve.storage.changes import changed_ns

IMAGE = Image(np.ones((4, 4), "u1"), "YX")


@pytest.fixture
def refuse(monkeypatch):
    """Make the next renames of a finished file or folder fail, as they do while it is open."""
    monkeypatch.setattr(atomic, "_PAUSES", (0, 0))
    rename = Path.replace

    def refuse(count):
        refusals = iter(range(count))

        def replace(source, target):
            if source.name == Path(target).name and next(refusals, None) is not None:
                raise PermissionError(13, "Access is denied", str(source))
            return rename(source, target)

        monkeypatch.setattr(Path, "replace", replace)

    return refuse


@pytest.mark.parametrize("name", ["a.tif", "a.zarr"])
def test_a_file_in_use_stays_whole_and_the_message_says_to_close_it(tmp_path, refuse, name):
    write_image(tmp_path / name, IMAGE)
    refuse(99)
    with pytest.raises(InputError, match=rf"{name}: it is open in another program.*try again\.$"):
        write_image(tmp_path / name, IMAGE.like(2 * IMAGE.data))
    assert read_image(tmp_path / name).data.max() == 1
    assert [path.name for path in tmp_path.iterdir()] == [name]


def test_a_virus_scanner_is_waited_for(tmp_path, refuse):
    refuse(2)
    write_image(tmp_path / "a.tif", IMAGE)
    assert read_image(tmp_path / "a.tif").data.max() == 1


@pytest.mark.skipif(sys.platform != "win32", reason="only Windows locks an open file")
def test_a_file_that_is_really_open(tmp_path):
    write_image(path := tmp_path / "a.tif", IMAGE)
    with path.open("rb"), pytest.raises(InputError, match="open in another program"):
        write_image(path, IMAGE)


@pytest.mark.parametrize("ending", [".tif", ".png", ".zarr", ".mrc", ".nii", ".nrrd"])
def test_a_lazy_image_can_replace_its_own_file(tmp_path, ending):
    write_image(path := tmp_path / f"a{ending}", IMAGE)
    image = read_image(path, lazy=True)
    write_image(path, image.like(image.data + 1))
    assert read_image(path).data.min() == 2


def test_files_are_made_in_a_folder_with_the_usual_permissions(tmp_path):
    (tmp_path / "usual").mkdir()
    with atomic.replacing(tmp_path / "a.txt") as temporary:
        temporary.touch()
        modes = [
            stat.S_IMODE(folder.stat().st_mode) for folder in (temporary.parent, tmp_path / "usual")
        ]
    assert modes[0] == modes[1]


def test_a_change_shows_although_the_files_date_was_set_back(tmp_path):
    (path := tmp_path / "a").write_text("old")
    os.utime(path, (0, 0))
    assert changed_ns(path, path.stat()) >= tmp_path.stat().st_mtime_ns - 2 * 10**9


def test_a_denied_subfolder_and_system_files_do_not_stop_a_search(tmp_path, monkeypatch):
    for name in ("a.tif", "private/b.tif", "$RECYCLE.BIN/c.tif"):
        write_image(tmp_path / name, IMAGE)
    assert len(find_images(tmp_path, recursive=True)) == 2
    entries = Path.iterdir

    def iterdir(folder):
        if folder.name == "private":
            raise PermissionError(13, "Access is denied")
        return entries(folder)

    monkeypatch.setattr(Path, "iterdir", iterdir)
    assert find_images(tmp_path) == [tmp_path / "a.tif"]


def test_a_frozen_program_does_not_start_itself_to_read_hdf5(tmp_path, monkeypatch):
    with h5py.File(tmp_path / "a.h5", "w") as file:
        file["data"] = IMAGE.data
    monkeypatch.setattr(sys, "frozen", True, raising=False)
    monkeypatch.delattr("pixelsieve.io.formats.child_process._ask")
    assert read_image(tmp_path / "a.h5").data.shape == (4, 4)
