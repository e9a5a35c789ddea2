"""A results folder whose record has version 3: the export of the stored project of that version.

By hand, a disc was erased from the file of labels of 0.tif, and 1.tif was ticked as checked.
"""

import shutil
from pathlib import Path

import pytest
from batch_files import copy_plainly

from pixelsieve.batch import Batch, Options, read_review, summary
from pixelsieve.measurement.tables import read_table

STORED = Path(__file__).parent / "version-3"


@pytest.fixture(autouse=True)
def _copied(tmp_path):
    copy_plainly(STORED, tmp_path)
    shutil.copy(STORED.parents[1] / "project" / "version-3.sieveproj", "study.sieveproj")


def export(folder):
    return summary(Batch.of_project("study.sieveproj", folder, Options(outlines="fiji")).run())


def test_its_own_project_finds_nothing_to_do():
    assert export("output") == "3 images: 3 already done."
    for name in ("measurements.csv", "objects.csv"):
        stored = read_table(STORED / "output" / name)
        rows = read_table(Path("output", name))
        assert [{column: row[column] for column in stored[0]} for row in rows] == stored


def test_its_project_gives_the_same_again():
    assert export("again") == "3 images: 3 segmented."
    cells = read_table(Path("again/measurements.csv"))[1::2]
    assert [(row["size"], row["objects"]) for row in cells] == [
        ("218.25", "3"),
        ("73.25", "1"),  # a disc was painted out
        ("218.75", "4"),  # and one was split
    ]


def test_its_review_is_read():
    entries = sorted(read_review("output").entries, key=lambda entry: entry.name)
    assert all(entry.thumbnail.exists() and entry.path.exists() for entry in entries)
    assert [entry.checked for entry in entries] == [False, True, False]
    assert [entry.edited for entry in entries] == [True, True, False]
    assert (entries[0].before.counts, entries[0].counts) == ({2: 3}, {2: 2})
