"""A results folder that release 0.1.0 wrote: for plate1 with uncertainty, then for both plates.

That release renamed b.tif in the second run, and listed it twice.
"""

from pathlib import Path

import numpy as np
import pytest
import tifffile
from batch_files import (
    copy_plainly,
    labels_in,
    save,
    speckle,
    statuses,
    table_in,
    trained,
)

from pixelsieve import InputError, load_model
from pixelsieve.batch import Batch, Options, Reading, find_labelled

STORED = Path(__file__).parent / "version-1"
OLD_ROWS = [row for row in table_in(STORED / "output") if row["image"] != "b.tif"]


@pytest.fixture(autouse=True)
def _copied(tmp_path):
    copy_plainly(STORED, tmp_path)


def rerun(inputs="images", **options):
    return statuses(inputs, "output", load_model("model.sieve"), recursive=True, **options)


def rows():
    return [{column: row[column] for column in OLD_ROWS[0]} for row in table_in(Path("output"))]


def column(name):
    return [row[name] for row in table_in(Path("output"))[::2]]


def test_its_results_are_recognised_kept_and_tabled_once():
    files = {path: path.read_bytes() for path in Path("output").glob("*.tif")}
    assert rerun("images/plate1/a.tif", uncertainty=True) == ["already done"]
    assert rows() == OLD_ROWS
    assert [bool(model) for model in column("model")] == [True, False, False]
    for _ in range(2):
        assert rerun() == ["already done"] * 3
    assert (rows(), column("edited")) == (OLD_ROWS, ["False"] * 3)
    assert len(set(column("model"))) == 1
    assert {path: path.read_bytes() for path in Path("output").glob("*.tif")} == files


def test_another_model_gets_no_credit_for_them():
    assert statuses("images", "output", trained(), recursive=True) == ["failed"] * 3
    assert (rows(), column("model")) == (OLD_ROWS, [""] * 3)
    statuses("images/plate1", "output", trained(), overwrite=True)
    assert not list(Path("output").glob("*uncertainty*"))
    assert column("image") == ["a.tif", "plate1/b.tif", "plate2/b.tif"]


@pytest.mark.parametrize("inputs", ["images/plate2", "images"])
def test_a_correction_is_found_and_measured(inputs):
    labels = labels_in(path := Path("output/a_labels.ome.tif").resolve())
    labels[:5] = 1
    tifffile.imwrite(path, labels)
    examples, _ = find_labelled("images", ["output"], Reading(recursive=True))
    assert [example.path for example in examples] == [path]
    assert set(rerun(inputs)) == {"already done"}
    assert column("edited") == ["True", "False", "False"]
    assert float(column("size")[0]) == 0.25 * (labels == 1).sum()


def test_a_new_namesake_does_not_take_an_old_result():
    save("images/plate0/a.tif", pixels := speckle((24, 30), 9))
    model = load_model("model.sieve")
    new, old, *_ = Batch(model, "images", "output", Options(recursive=True)).run()
    assert (new[:2], old[:2]) == (("plate0/a.tif", "segmented"), ("plate1/a.tif", "segmented"))
    assert rows()[:2] == OLD_ROWS[:2]  # nothing says which of the two it was
    np.testing.assert_array_equal(labels_in(new.files[0]), model.predict(pixels))


def test_its_table_is_kept_if_the_user_changed_it():
    table = Path("output/measurements.csv")
    table.write_bytes(table.read_bytes().replace(b"pore", b"void"))
    with pytest.raises(InputError, match=r"measurements\.csv exists"):
        rerun()
