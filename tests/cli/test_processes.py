"""What shows only in a process of its own: imports, kills and a real limit on the disk."""

from pathlib import Path

import numpy as np
import pytest
from batch_files import (
    imported_by,
    labels_in,
    python,
    run,
    save,
    speckle,
    stream_everything,
    trained,
    visible,
)

from pixelsieve.batch.running import streaming

PIXELS = speckle((150, 200))
PREDICT = ["predict", "m.sieve", "big.tif", "-o", "out"]

KILLED_AFTER_FIVE_REGIONS = """
import os, signal
from pixelsieve.batch.running import streaming, tasks
from pixelsieve.storage import journal
from pixelsieve.cli import app

def append(path, record, append=journal.append):
    append(path, record)
    if record[0] == 4:
        os.kill(os.getpid(), getattr(signal, "SIGKILL", signal.SIGTERM))

journal.append, tasks.IN_MEMORY_BYTES, streaming.REGION_BYTES = append, 0, 2 * 64 * 64
app()
"""


def test_help_loads_no_numerical_library():
    loaded = imported_by("train", "--help")
    assert "typer" in loaded
    assert not loaded & {"numpy", "scipy", "numba", "sklearn", "dask", "matplotlib"}


def test_one_thread_without_qt_gives_the_same_labels():
    save("big.tif", PIXELS)
    loaded = imported_by(*PREDICT, NUMBA_NUM_THREADS="1")
    assert "numba" in loaded
    assert not loaded & {"napari", "napari_pixelsieve", "qtpy", "PyQt6", "PySide6", "distributed"}
    np.testing.assert_array_equal(labels_in("out/big_labels.ome.tif"), trained().predict(PIXELS))


def test_a_killed_command_resumes(monkeypatch):
    save("big.tif", PIXELS)
    words = [*PREDICT, "--format", "ome-zarr"]
    killed = python("-c", KILLED_AFTER_FIVE_REGIONS, *words)
    assert (killed.returncode != 0, killed.stderr, visible(Path("out"))) == (True, "", [])
    filled, fill = [], streaming._fill
    stream_everything(monkeypatch.setattr)
    monkeypatch.setattr(streaming, "_fill", lambda s, task: filled.append(task[0]) or fill(s, task))
    run(*words)
    assert sorted(filled) == list(range(5, 12))
    np.testing.assert_array_equal(labels_in("out/big_labels.ome.zarr"), trained().predict(PIXELS))


def test_a_file_that_cannot_grow_leaves_the_old_one_whole():
    pytest.importorskip("resource")
    save("big.tif", PIXELS)
    run(*PREDICT)  # so that no kernel is left to compile
    old = save(Path("out/big_probabilities.ome.tif"), PIXELS).read_bytes()
    limited = (
        "import resource; from pixelsieve.cli import app; "
        "resource.setrlimit(resource.RLIMIT_FSIZE, (4000, 4000)); app()"
    )
    words = [*PREDICT, "--probabilities", "--overwrite"]
    result = python("-B", "-c", limited, *words)
    assert (result.returncode, result.stderr.count("\n")) == (1, 2)  # the image, and the page
    assert result.stderr.count("the disk has room") == 2
    assert Path("out/big_probabilities.ome.tif").read_bytes() == old
    assert "1 segmented" in run(*words)
