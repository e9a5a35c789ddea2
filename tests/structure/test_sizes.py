"""Size distributions, from planted objects."""

import numpy as np
import pytest

from pixelsieve import Image, InputError, NoData, measure_objects, size_distribution
from pixelsieve.report.distributions import draw_sizes
from pixelsieve.report.plots import save_plot


def test_percentiles_by_number_and_by_volume(tmp_path):
    z, y, x = np.ogrid[:40:2, :40, :200]
    radii = [4] * 8 + [12]
    balls = [(z - 20) ** 2 + (y - 20) ** 2 + (x - 20 * n) ** 2 < r**2 for n, r in enumerate(radii)]
    ids = Image(sum(n * ball for n, ball in enumerate(balls, 1)), "ZYX", (2, 1, 1), "µm")
    sizes = size_distribution(measure_objects(ids), ids)
    row = sizes.row()
    assert (row["whole_objects"], row["objects_at_edge"], row["unit"]) == (8, 1, "µm")
    assert row["d50_by_number"] == pytest.approx(8, rel=0.05)
    assert row["d50_by_volume"] == pytest.approx(24, rel=0.02)
    assert row["whole_share"] == pytest.approx(1 - balls[0].sum() / np.count_nonzero(ids.data))
    assert "8 whole objects of pore" in sizes.summary("pore")
    save_plot(tmp_path / "a.svg", draw_sizes, sizes)
    assert "by volume: D50" in (tmp_path / "a.svg").read_text("utf-8")


@pytest.mark.parametrize("is_round", [False, True])
def test_the_edge_does_not_favour_small_objects(is_round):
    """Many views of a pattern with as many large discs as small ones. Each is a time point."""
    y, x = np.ogrid[:50, :50]
    tile = (np.hypot(y - 17, x - 17) < 15) + 2 * (np.hypot(y - 42, x - 42) < 3)
    numbers = 2 * np.arange(16).reshape(4, 4).repeat(50, 0).repeat(50, 1)
    pattern = np.where(np.tile(tile, (4, 4)), np.tile(tile, (4, 4)) + numbers, 0)
    corners = np.ndindex(17, 17)
    ids = np.stack([pattern[3 * y : 3 * y + 110, 3 * x : 3 * x + 110] for y, x in corners])
    y, x = np.ogrid[:110, :110]
    inside = np.hypot(y - 54.5, x - 54.5) < (42 if is_round else 99)
    labels = Image(np.where(inside, 1 + (ids > 0), 0), "TYX", no_data=NoData((0, 0)))
    table = measure_objects(Image(ids * inside, "TYX"), labels=labels)
    found = size_distribution(table, labels).by_number
    is_large = found.values > 10
    assert is_large.mean() < 0.4
    assert np.average(is_large, weights=found.weights) == pytest.approx(0.5, abs=0.02)


def test_no_whole_object(tmp_path):
    for ids in (np.zeros((5, 6), int), np.ones((5, 6), int)):
        sizes = size_distribution(measure_objects(ids), ids)
        assert np.isnan(sizes.row()["d50_by_number"])
        assert "No object of pore" in sizes.summary("pore")
        save_plot(tmp_path / "a.png", draw_sizes, sizes)
    with pytest.raises(InputError, match="table"):
        size_distribution(measure_objects(ids), np.ones((4, 5, 6), int))
