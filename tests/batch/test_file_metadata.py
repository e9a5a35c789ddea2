"""What files say about themselves reaches the results and the table."""

from pathlib import Path

import numpy as np
import pytest
from batch_files import (
    listed,
    run,
    save,
    scene,
    speckle,
    statuses,
    stream_everything,
    trained,
    write_linked_planes,
)

from pixelsieve import Image, Segmenter, measure, read_labels, write_image
from pixelsieve.batch import Batch, Options
from pixelsieve.features import Gaussian

SHAPE = (40, 44)


@pytest.mark.parametrize(
    "runs", [["in"], [("in/0.ome.tif", "in/1.ome.tif")], ["in/1.ome.tif", "in/0.ome.tif", "in"]]
)
def test_a_multi_file_ome_tiff_counts_once(runs):
    write_linked_planes(Path("in"), speckle((2, *SHAPE)))
    for inputs in runs:
        assert len(statuses(inputs)) == 1
    assert len(listed()) == 1


@pytest.mark.parametrize("streamed", [False, True])
@pytest.mark.parametrize("file_format", ["tiff", "ome-zarr"])
def test_results_keep_origin_time_step_and_no_data(monkeypatch, streamed, file_format):
    if streamed:
        stream_everything(monkeypatch.setattr)
    image = Image(speckle((2, *SHAPE)), "TYX", (0.5, 0.5), "µm", origin=(7, -3), time_step=30)
    write_image("x.ome.zarr", image)
    (outcome,) = Batch(trained(), "x.ome.zarr", "out", Options(format=file_format)).run()
    labels = read_labels(outcome.files[0])
    assert (labels.origin, labels.time_step, labels.no_data.values) == ((7, -3), 30, (0, 0))
    assert listed(column="seconds") == ["0", "30"]


@pytest.mark.parametrize("file_format", ["tiff", "png", "ome-zarr"])
def test_a_result_with_the_ids_0_and_255_is_measured_when_opened_again(file_format):
    pixels, truth = scene()
    model = Segmenter([Gaussian(1.0)], "none", "trees", zero_is_class=True)
    model.fit(pixels, 255 * (truth - 1))
    mask = np.ones_like(truth)
    mask[:10] = 0
    options = Options(format=file_format, mask=save("mask.png", mask))
    (outcome,) = Batch(model, save("x.tif", pixels), "out", options).run()
    expected = [(i, (model.predict(pixels, mask=mask) == i).sum()) for i in (0, 255)]
    assert [(r.class_id, r.pixels) for r in measure(read_labels(outcome.files[0]))] == expected
    model.save("m.sieve")
    assert "IoU 100.0%" in run("evaluate", "m.sieve", "x.tif", "--labels", outcome.files[0])


def test_a_blank_tile_among_colour_images_is_segmented(tmp_path):
    grey = speckle((64, 80))
    colour, strokes = np.stack([grey, grey // 2, 255 - grey], axis=-1), np.zeros_like(grey)
    strokes[::8] = 1 + (grey[::8] > np.median(grey))
    model, blank = Segmenter().fit(Image(colour, "YXC"), strokes), np.full_like(colour, 255)
    paths = save(tmp_path / "blank.png", blank, "YXC"), save(tmp_path / "grey.png", grey)
    first, second = Batch(model, paths, tmp_path / "out").run()
    assert (first.status, second.status) == ("segmented", "failed")
    np.testing.assert_array_equal(read_labels(first.files[0]).data, model.predict(blank))
