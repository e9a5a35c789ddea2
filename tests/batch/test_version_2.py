"""A results folder whose record has version 2, with objects and outlines.

By hand, a disc was erased from the labels of b.tif, and another from the objects of c.tif.
"""

from pathlib import Path

import pytest
from batch_files import copy_plainly, save, speckle, statuses, table_in

from pixelsieve import load_model
from pixelsieve.batch import Reading, find_labelled, read_review
from pixelsieve.measurement.tables import read_table

STORED = Path(__file__).parent / "version-2"
TABLES = ("measurements.csv", "objects.csv", "profiles.csv")


@pytest.fixture(autouse=True)
def _copied(tmp_path):
    copy_plainly(STORED, tmp_path)


def rerun(inputs, **options):
    return statuses(inputs, "output", load_model("model.sieve"), force=True, **options)


def results():
    paths = [*Path("output").glob("*.tif"), *Path("output").glob("*.zip")]
    return {path: path.read_bytes() for path in paths}


def test_all_its_rows_and_files_outlast_a_run_on_another_image():
    before = results()
    assert rerun(save("new/z.tif", speckle((40, 96)))) == ["segmented"]
    for name in TABLES:
        stored = read_table(STORED / "output" / name)
        rows = [row for row in read_table(Path("output", name)) if row["image"] != "z.tif"]
        assert list(rows[0])[: len(stored[0])] == list(stored[0])
        assert [{column: row[column] for column in stored[0]} for row in rows] == stored
    assert before.items() <= results().items()


def test_its_own_model_finds_nothing_to_do():
    before = results()
    for _ in range(2):
        assert rerun("images", objects=2, outlines="fiji") == ["already done"] * 4
    assert results() == before
    cells = [row for row in table_in(Path("output")) if row["class_name"] == "cell"]
    assert [row["objects"] for row in cells] == ["3", "2", "1", "2"]
    assert [row["edited"] for row in cells] == ["False", "True", "False", "False"]


def test_its_review_and_its_correction_are_read():
    entries = {entry.name: entry for entry in read_review("output").entries}
    assert sorted(entries) == ["a.tif", "b.tif", "c.tif", "stack.tif"]
    assert all(entry.thumbnail.exists() and entry.path.exists() for entry in entries.values())
    assert [name for name, entry in entries.items() if entry.edited] == ["b.tif"]
    examples, _ = find_labelled("images", ["output"], Reading())
    assert [example.path.name for example in examples] == ["b_labels.ome.tif"]
