"""Measurements agree with scikit-image's, in one block or in many."""

import dask.array as da
import numpy as np
import pandas as pd
import pytest
from object_scenes import rod
from scipy import ndimage
from scipy.spatial import ConvexHull
from scipy.spatial.distance import pdist
from skimage.measure import regionprops

from pixelsieve import Image, InputError, NoData, measure_objects, measure_structure


def blobs(shape, seed):
    """Return ragged objects that touch, with holes and loose parts. Their ids lie far apart."""
    rng = np.random.default_rng(seed)
    fields = ndimage.gaussian_filter(rng.normal(size=(7, *shape)), (0, *[2.5] * len(shape)))
    parts = ndimage.label(fields[0] > 0)[0] % 3 * 7 + fields.argmax(axis=0)
    return np.where((fields[0] > -0.02) & (rng.random(shape) > 0.03), parts * 10**9, 0)


def hull_of(mask, spacing):
    sides = np.concatenate([np.eye(mask.ndim), -np.eye(mask.ndim)]) / 2
    return ConvexHull((np.argwhere(mask)[:, None] + sides).reshape(-1, mask.ndim) * spacing)


def calipers(mask, spacing):
    """Return a mask's two Feret diameters, from qhull's hull."""
    hull = hull_of(mask, spacing)
    corners = hull.points[hull.vertices]
    width = np.ptp(corners @ hull.equations[:, :-1].T, axis=0).min()
    return {"feret_length": pdist(corners).max(), "feret_width": width}


def deepest_dent(mask, spacing):
    """Return the largest distance from a mask's outline to its convex hull."""
    hull = hull_of(mask, spacing)
    ends = np.argwhere(mask & ~ndimage.binary_erosion(mask))
    return -(ends * spacing @ hull.equations[:, :-1].T + hull.equations[:, -1]).max(axis=1).min()


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize(
    ("shape", "spacing"),
    [((45, 60), (0.5, 0.5)), ((45, 60), (0.5, 2.0)), ((12, 25, 22), (2.0, 0.5, 0.7))],
)
def test_every_column_is_scikit_images(shape, spacing, seed, small_blocks):
    ids = blobs(shape, seed)
    axes = "ZYX"[-len(shape) :]
    pixels = np.random.default_rng(seed).normal(1e6, 5, (*shape, 2))
    image = Image(pixels, axes + "C", spacing, "µm", "a.tif", ("DAPI", "GFP"))
    table = measure_objects(ids, image, class_name="cell")
    regions = regionprops(ids // 10**9, pixels, spacing=spacing)
    assert table["id"].tolist() == [region.label * 10**9 for region in regions]
    assert set(zip(table["image"], table["class"], table["unit"], strict=True)) == {
        ("a.tif", "cell", "µm")
    }
    for (_, row), region in zip(table.iterrows(), regions, strict=True):
        letters = axes.lower()
        expected = {
            "area" if len(shape) == 2 else "volume": region.area,
            "equivalent_diameter": region.equivalent_diameter_area,
            "axis_major_length": region.axis_major_length,
            "mean_GFP": region.intensity_mean[1],
            "std_DAPI": region.intensity_std[0],
            "min_DAPI": region.intensity_min[0],
            "max_GFP": region.intensity_max[1],
            **calipers(region.image, spacing),
            "sum_GFP": pixels[ids == row["id"], 1].sum(),
            **dict(zip([f"centroid_{a}" for a in letters], region.centroid, strict=True)),
        }
        ends = [f"{end}_{a}" for end in ("start", "stop") for a in letters]
        expected |= dict(zip(ends, region.bbox, strict=True))
        # scikit-image has no answer for a flat object in a volume.
        if len(shape) == 2 or np.linalg.matrix_rank(region.coords - region.coords[0]) == 3:
            expected["solidity"] = region.solidity
            assert row["axis_minor_length"] == pytest.approx(region.axis_minor_length, abs=1e-6)
        if len(shape) == 3:  # tests/structure holds it to known surfaces
            alone = measure_structure(ids == row["id"], 1, spacing=spacing)
            expected["surface_area"] = alone.surface
        elif spacing[0] == spacing[1]:
            expected["perimeter"] = region.perimeter
        expected["concavity"] = deepest_dent(region.image, spacing)
        assert row[list(expected)].to_dict() == pytest.approx(expected, rel=1e-6)
        assert row["median_GFP"] == np.median(pixels[ids == row["id"], 1])
        inner = ids[(slice(1, -1),) * len(shape)]
        assert row["touches_edge"] == ((inner == row["id"]).sum() < row["pixels"])


def test_a_disc_is_round_on_oblong_pixels_too():
    y, x = np.ogrid[:120, :60]
    row = measure_objects(np.hypot(y - 60, 2 * (x - 30)) < 50, spacing=(1, 2)).iloc[0]
    assert row["perimeter"] == pytest.approx(2 * np.pi * 50, rel=0.08)
    assert row["roundness"] == pytest.approx(4 * np.pi * row["area"] / row["perimeter"] ** 2)
    assert row["aspect_ratio"] == pytest.approx(1, abs=0.02)


@pytest.mark.parametrize("step", [1, 2])
@pytest.mark.parametrize("cut_by", ["edge", "mask"])
@pytest.mark.parametrize("cuts", [1, 2, 3])
def test_the_cut_faces_of_a_ball_are_no_surface(cuts, cut_by, step, small_blocks):
    z, y, x = np.ogrid[step / 2 - 24 : 24 : step, -23.5:24, -23.5:24]
    ball = z**2 + y**2 + x**2 < 20**2
    kept = tuple(slice(size // 2, None) for size in ball.shape[:cuts])
    ids = ball[kept]
    labels = None
    if cut_by == "mask":
        classes = np.zeros(ball.shape, np.uint8)
        classes[kept] = 1 + ball[kept]
        ids = classes == 2
        labels = Image(classes, "ZYX", no_data=NoData((0, 0)))
    row = measure_objects(ids, labels=labels, spacing=(step, 1, 1)).iloc[0]
    whole = 4 * np.pi * 20**2
    curved = whole / 2**cuts
    flat = cuts * np.pi * 20**2 / 2 ** (cuts - 1)
    assert row["touches_edge"]
    assert row["surface_area"] == pytest.approx(curved, rel=0.02)
    assert row["roundness"] == pytest.approx(whole / 4 ** (cuts / 3) / (curved + flat), rel=0.02)


def test_lazy_time_series_in_any_order_of_axes(small_blocks):
    ids = np.stack([blobs((30, 40), seed) for seed in range(2)])
    pixels = np.random.default_rng(0).random((2, 30, 40))
    table = measure_objects(ids, pixels, axes="TYX")
    turned = Image(da.from_array(pixels.transpose(2, 0, 1), 13), "XTY")
    pd.testing.assert_frame_equal(
        measure_objects(Image(da.from_array(ids, 7), "TYX"), turned), table
    )
    second = table[table["time"] == 1].reset_index(drop=True).assign(time=0)
    pd.testing.assert_frame_equal(measure_objects(ids[1], pixels[1]), second)


def test_no_objects_give_the_columns_and_no_rows():
    empty, full = (measure_objects(np.full((5, 6), n), np.ones((5, 6, 3))) for n in (0, 1))
    assert (len(empty), list(empty)) == (0, list(full))
    assert full[["unit", "mean_channel_3"]].iloc[0].tolist() == ["px", 1]


def test_channels_of_one_name_and_values_that_are_not_finite():
    image = Image(np.array([[[1, np.inf]], [[3, 4]]]), "CYX", channel_names=("a", "a"))
    table = measure_objects(np.array([[1, 2]]), image)
    np.testing.assert_array_equal(table[["mean_a (1)", "mean_a (2)"]], [[1, 3], [np.nan, 4]])


def test_bad_input_is_refused():
    with pytest.raises(InputError, match="not whole numbers"):
        measure_objects(np.full((4, 4), 0.5), np.ones((4, 4), int))
    with pytest.raises(InputError, match=r"\(4, 4\).*\(4, 5\)"):
        measure_objects(np.ones((4, 4), int), np.ones((4, 5)))


@pytest.mark.parametrize("dead", [np.nan, np.inf, -5])
def test_intensities_leave_out_pixels_without_data(dead, small_blocks):
    ids = np.ones((80, 90), int)
    pixels = np.random.default_rng(0).random((80, 90))
    ids[:2] = 2
    pixels[:50, :60] = pixels[:2] = dead
    table = measure_objects(ids, Image(pixels, "YX", no_data=NoData((-5, -5))))
    real = pixels[(pixels >= 0) & (pixels < 1)]
    np.testing.assert_allclose(table["mean_intensity"], [real.mean(), np.nan])
    np.testing.assert_allclose(table["std_intensity"], [real.std(), np.nan])
    np.testing.assert_allclose(table["sum_intensity"], [real.sum(), 0])
    for name in ("min", "max", "median"):
        np.testing.assert_array_equal(table[f"{name}_intensity"], [getattr(np, name)(real), np.nan])


@pytest.mark.parametrize("ndim", [2, 3])
def test_a_rod_has_its_length_and_width_in_any_direction(ndim):
    for seed in range(4):
        row = measure_objects(rod(12, 40, ndim=ndim, seed=seed), spacing=(2,) * ndim).iloc[0]
        assert [row["feret_length"], row["feret_width"]] == pytest.approx([80, 24], abs=2)


@pytest.mark.parametrize("shape", [(45, 60), (12, 25, 22)])
def test_turning_the_image_changes_no_measurement(shape):
    ids = blobs(shape, 0)
    pixels = np.random.default_rng(0).random(shape)
    table = measure_objects(ids, pixels).filter(regex="^(?!centroid|start|stop)")
    for axes in ((-1, -2), (0, -1)):
        turned = measure_objects(np.rot90(ids, 1, axes), np.rot90(pixels, 1, axes))
        pd.testing.assert_frame_equal(turned[list(table)], table, atol=1e-6)


def test_one_plane_of_objects_is_measured_in_each_frame():
    ids = np.pad(np.ones((6, 6), int), 5)
    table = measure_objects(ids, Image(np.arange(3.0)[:, None, None] + ids, "TYX"))
    assert table[["time", "id", "mean_intensity"]].to_numpy().tolist() == [
        [time, 1, time + 1] for time in range(3)
    ]
