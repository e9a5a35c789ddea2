import sys
from concurrent.futures import ThreadPoolExecutor
from functools import partial

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import ndimage
from skimage import filters

from pixelsieve import Image, InputError, gabor_bank
from pixelsieve import features as f
from pixelsieve._compiled.median_network import comparisons
from pixelsieve.features.base import plan_for
from pixelsieve.features.engine.kernels import OPERATIONS
from pixelsieve.features.engine.plan import Plan
from pixelsieve.features.graph import Graph, apply
from pixelsieve.features.inputs import FeatureInput, LoadedRegion
from pixelsieve.features.library import FAMILIES, Layout, candidates
from pixelsieve.features.quantisation import Quantiser
from pixelsieve.features.ranks import _MedianStep
from pixelsieve.image.boxes import Region, Span, whole, within
from pixelsieve.image.inputs import ImageInputs

RNG = np.random.default_rng(0)
PLANE = (100 + 200 * ndimage.gaussian_filter(RNG.normal(size=(90, 123)), 1)).astype(np.float32)
VOLUME = ndimage.gaussian_filter(RNG.normal(size=(24, 30, 37)), 1).astype(np.float32)
INNER = np.s_[..., 8:-8, 8:-8]


def compute(feature, array=PLANE, axes=None):
    return f.responses(Image(array, axes or "ZYX"[-array.ndim :]), [feature])[0]


def error(ours, truth):
    return np.sqrt(np.mean((ours - truth) ** 2) / np.mean(truth**2))


def second(array, i, j):
    if i == j:
        return ndimage.correlate1d(array, [1, -2, 1], i)
    return first(first(array, i), j)


def first(array, axis):
    return ndimage.correlate1d(array, [-0.5, 0, 0.5], axis)


def blur(array, sigma):
    return ndimage.gaussian_filter(array.astype(float), sigma, truncate=3)


@pytest.mark.parametrize("bandwidth", [1, 1.7])
def test_bank_is_scikit_images(bandwidth):
    frequencies, image = [0.35, 0.177, 0.088], PLANE[:60, :70]
    ours = gabor_bank(image, frequencies, 8, bandwidth)
    assert ours.dtype == np.float32
    for amplitude, (frequency, turn) in zip(
        ours, [(a, b) for a in frequencies for b in range(8)], strict=True
    ):
        truth = np.hypot(
            *filters.gabor(image.astype(float), frequency, turn * np.pi / 8, bandwidth)
        )
        assert error(amplitude, truth) < 1e-4


def test_bank_smooths_the_amplitude():
    plain, smooth = (gabor_bank(PLANE, [0.2], 2, smoothing=s)[1] for s in (0, 3))
    assert error(smooth, blur(plain, 3)) < 0.02 < error(smooth, plain)


def test_banks_have_their_sizes():
    assert [len(f.gabor_filters(*bank)) for bank in f.BANKS.values()] == [8, 16, 32, 64]


@pytest.mark.parametrize(("frequencies", "turns"), [([0.7], 4), ([0], 4), ([], 4), ([0.1], 0)])
def test_impossible_banks_are_refused(frequencies, turns):
    with pytest.raises(InputError):
        gabor_bank(PLANE, frequencies, turns)


def test_3d_gabor_is_a_plain_convolution():
    feature = f.Gabor(0.25, theta=135, elevation=35, depth=True)
    radius = int(np.ceil(3 * feature.sigma * max(map(abs, feature.direction))))
    grid = np.mgrid[(slice(-radius, radius + 1),) * 3]
    envelope = (
        np.exp(-(grid**2).sum(0) / 2 / feature.sigma**2) / (2 * np.pi * feature.sigma**2) ** 1.5
    )
    wave = envelope * np.exp(2j * np.pi * 0.25 * np.tensordot(feature.direction, grid, 1))
    assert (
        error(compute(feature, VOLUME), abs(ndimage.convolve(VOLUME.astype(complex), wave))) < 1e-4
    )


@pytest.mark.parametrize("frequency", [0.354, 0.088])
def test_pooled_energy_finds_a_texture_at_any_angle_and_offset(frequency):
    y, x = np.indices((128, 128))
    energies = []
    for angle in np.radians([0, 20, 45, 100]):
        stripes = 100 * angle + np.cos(
            2 * np.pi * frequency * (x * np.cos(angle) + y * np.sin(angle))
        )
        pooled = [f.GaborEnergy(band, "mean", 1.5, 4) for band in (frequency, frequency / 4)]
        own, other = (compute(band, stripes)[48:80, 48:80].mean() for band in pooled)
        assert own > 5 * other
        energies.append(own)
    assert max(energies) < 1.25 * min(energies)


@pytest.mark.parametrize(("sigma", "tolerance"), [(0.7, 1e-5), (2, 1e-5), (4, 0.04), (8, 0.06)])
def test_gaussian(sigma, tolerance):
    truth = blur(PLANE, sigma)
    assert error((compute(f.Gaussian(sigma)) - 100)[INNER], (truth - 100)[INNER]) < tolerance


@pytest.mark.parametrize("array", [PLANE, VOLUME], ids=["2D", "3D"])
def test_derivatives(array):
    smooth, axes, depth = blur(array, 1), range(array.ndim), array.ndim == 3
    hessian = np.stack([np.stack([second(smooth, i, j) for j in axes], -1) for i in axes], -1)
    eigenvalues = np.linalg.eigvalsh(hessian)[..., ::-1]
    expected = {
        f.GradientMagnitude(1, depth=depth): np.sqrt(sum(first(smooth, i) ** 2 for i in axes)),
        f.Laplacian(1, depth=depth): ndimage.laplace(smooth),
        f.Slope(1, "Y", depth=depth): first(smooth, array.ndim - 2),
        f.Ridge(1, depth=depth): eigenvalues[..., 0] - eigenvalues[..., -1],
        **{f.Hessian(1, i + 1, depth=depth): eigenvalues[..., i] for i in axes},
    }
    for feature, truth in expected.items():
        assert error(compute(feature, array), truth) < 1e-3, feature.name


def test_structure_tensor():
    slopes = [first(blur(PLANE, 0.7), axis) for axis in (0, 1)]
    tensor = np.stack([np.stack([blur(a * b, 1.4) for b in slopes], -1) for a in slopes], -1)
    for rank, truth in enumerate(np.linalg.eigvalsh(tensor).T[::-1], 1):
        assert error(compute(f.StructureTensor(0.7, rank)), truth.T) < 1e-3


def test_local_statistics():
    centred = PLANE - 100
    spread = np.sqrt(blur(centred**2, 1.5) - blur(centred, 1.5) ** 2)
    difference = blur(centred, 0.7) - blur(centred, 1.5)
    assert error(compute(f.Deviation(1.5), centred), spread) < 1e-3
    assert error(compute(f.DifferenceOfGaussians(0.7, 1.5), centred), difference) < 1e-3
    assert error(compute(f.LocalContrast(0.7, 1.5), centred), difference / (spread + 0.05)) < 1e-3


@pytest.mark.parametrize("radius", [1, 2, 3])
def test_rank_filters_are_scipys(radius):
    peers = {
        f.Median(radius): ndimage.median_filter,
        f.Morphology(radius, "minimum"): ndimage.minimum_filter,
        f.Morphology(radius, "maximum"): ndimage.maximum_filter,
        f.Morphology(radius, "opening"): ndimage.grey_opening,
        f.Morphology(radius, "closing"): ndimage.grey_closing,
        f.Morphology(radius, "white top-hat"): ndimage.white_tophat,
        f.Morphology(radius, "black top-hat"): ndimage.black_tophat,
    }
    for feature, peer in peers.items():
        np.testing.assert_array_equal(compute(feature), peer(PLANE, 2 * radius + 1), feature.name)


@pytest.mark.parametrize("radii", [(0, 1), (2, 0), (1, 3), (3, 2), (4, 4)])
def test_the_median_of_an_oblong_window_is_scipys(radii):
    graph = Graph()
    plan = Plan(graph, graph.add(_MedianStep(radii), graph.input(0)))
    box = whole((1, *PLANE.shape))
    found = plan.values(LoadedRegion({0: PLANE[None]}, None, box, (1, *PLANE.shape)), box)
    expected = ndimage.median_filter(PLANE, 2 * np.array(radii) + 1)
    np.testing.assert_array_equal(found[0, 0], expected)


def test_entropy_is_that_of_the_windows_histogram():
    def entropy(window):
        shares = np.unique(window, return_counts=True)[1] / len(window)
        return -(shares * np.log2(shares)).sum()

    image = VOLUME[0] * 4
    truth = ndimage.generic_filter(np.floor(image * 8.0).astype(float), entropy, 5)
    np.testing.assert_allclose(compute(f.Entropy(2), image), truth, atol=1e-5)


def test_region_descriptors():
    rgb = RNG.uniform(0, 255, (20, 24, 3))
    (red, green, blue), grey = rgb.transpose(2, 0, 1), rgb.mean(axis=2)
    edges = abs(2 * first(grey, 1))
    expected = {
        "intensity-mean": grey,
        "rawblue-mean": blue,
        "exgreen-mean": 2 * green - red - blue,
        "value-mean": rgb.max(axis=2),
        "saturation-mean": 1 - rgb.min(axis=2) / rgb.max(axis=2),
        "hue-mean": np.arctan2(3**0.5 * (green - blue), 2 * red - green - blue),
        "vedge-mean": edges,
        "hedge-mean": abs(2 * first(grey, 0)),
    }
    for name, truth in expected.items():
        ours = compute(f.RegionDescriptor(name), rgb, "YXC")
        assert error(ours, ndimage.uniform_filter(truth, 3)) < 1e-4, name
    spread = compute(f.RegionDescriptor("vedge-sd"), rgb, "YXC")
    assert error(spread, ndimage.generic_filter(edges, np.std, 3)) < 1e-3


def test_short_lines_count_by_their_contrast():
    image = np.zeros((20, 20))
    image[5, 2:18], image[14, 2:18] = 0.05, 1
    faint, strong = (compute(f.RegionDescriptor(f"short-line-density-{n}"), image) for n in "52")
    np.testing.assert_allclose([faint[[5, 14], 10], strong[[5, 14], 10]], np.eye(2) / 3, atol=1e-6)


def test_channels_are_picked_subtracted_or_averaged():
    stack = VOLUME[:3]
    truths = {None: stack.mean(axis=0), 1: stack[1], (2, 0): stack[2] - stack[0]}
    for channel, truth in truths.items():
        np.testing.assert_allclose(
            compute(f.Intensity(channel=channel), stack, "CYX"), truth, atol=1e-6
        )


EVERYTHING = candidates(
    ["auto", "radiograph", "regions"], Layout(3, (2.0, 1.0, 1.0), True), [], True
)


def test_the_library_has_every_family_under_names_of_their_own():
    assert {type(feature) for feature in EVERYTHING} == set(FAMILIES) - {f.Extra}
    auto = candidates("auto", Layout(3, (1.0, 1.0, 1.0), True), [], True)
    assert len({feature.name for feature in auto}) == len(auto)
    assert all(feature.cost > 0 for feature in auto)


@given(st.data())
def test_any_box_equals_the_whole_bit_for_bit(data):
    shape = data.draw(st.tuples(st.integers(1, 9), st.integers(1, 70), st.integers(1, 70)))
    box = tuple(
        Span(*sorted(data.draw(st.sets(st.integers(0, size), min_size=2, max_size=2))))
        for size in shape
    )
    features = tuple(data.draw(st.lists(st.sampled_from(EVERYTHING), min_size=12, max_size=24)))
    array = np.random.default_rng(sum(shape)).normal(size=(3, *shape))
    scene = FeatureInput(Image(array, "CZYX"), channels=3, pixel=(2.0, 1.0, 1.0))
    full, plan = f.responses(scene, features), plan_for(features, 3, scene.pixel)
    window, expected = scene.read_for(plan, Region(0, box)), full[:, *within(box, whole(shape))]
    np.testing.assert_array_equal(plan.values(window, box), expected)
    index = np.nonzero(expected[0] >= np.median(expected[0]))
    np.testing.assert_array_equal(plan.values_at(window, box, index), expected[:, *index])


def test_threads_may_all_be_first_to_run_a_plan(request):
    request.addfinalizer(partial(sys.setswitchinterval, sys.getswitchinterval()))
    sys.setswitchinterval(1e-6)
    features = tuple(candidates("auto", Layout(1, (1.0, 1.0, 1.0), False), [], False))
    scene, box = FeatureInput(Image(PLANE, "YX")), whole((1, *PLANE.shape))
    expected, window = f.responses(scene, features), scene.read(Region(0, box))
    with ThreadPoolExecutor(4) as pool:
        for _ in range(15):
            plan = plan_for.__wrapped__(features)
            for values in pool.map(plan.values, [window] * 4, [box] * 4):
                np.testing.assert_array_equal(values[:, 0], expected)


@given(st.sampled_from([x for x in EVERYTHING if not x.depth]), st.integers(0, 63))
def test_nothing_changes_beyond_a_features_reach(feature, shift):
    before = np.random.default_rng(0).normal(size=(3, 8, 2 * feature.reach + 130))
    after, column = before.copy(), feature.reach + shift + 1
    after[..., column] += 1000
    changed = compute(feature, before, "CYX") != compute(feature, after, "CYX")
    assert (abs(np.nonzero(changed)[1] - column) <= feature.reach).all()


@given(st.lists(st.floats(-1e6, 1e6, width=32), min_size=2, max_size=50))
def test_codes_keep_the_order_and_their_boundaries_turn_back_into_values(numbers):
    values = np.sort(np.array([numbers], np.float32))
    quantiser = Quantiser.fit(values)
    codes = quantiser.table(values)[0].astype(int)
    assert (np.diff(codes) >= 0).all()
    slack = 1e-3 * (quantiser.widths[0] + abs(values).max())
    for threshold in codes[codes < 255]:
        boundary = quantiser.boundary(0, threshold)
        assert (values[0, codes <= threshold] <= boundary + slack).all()
        assert (values[0, codes > threshold] >= boundary - slack).all()


@pytest.mark.parametrize("count", [1, 3, 5, 9, 15, 25, 35, 49, 81])
def test_the_medians_network_sorts(count):
    lists = np.random.default_rng(count).normal(size=(count, 500))
    expected = np.sort(lists, axis=0)
    for pair in map(list, comparisons(count)):
        lists[pair] = np.sort(lists[pair], axis=0)
    np.testing.assert_array_equal(lists, expected)


@pytest.mark.parametrize("ufunc", [*OPERATIONS, np.hypot, np.log], ids=lambda u: u.__name__)
def test_arithmetic_on_nodes_is_numpys(ufunc):
    planes = np.random.default_rng(0).uniform(1, 2, (2, 5, 37)).astype(np.float32)
    graph, box = Graph(2), whole((1, 5, 37))
    window = FeatureInput.of(ImageInputs(Image(planes, "CYX"))).read(Region(0, box))
    cases = [(0,)] if ufunc.nin == 1 else [(0, 1), (0, 1.3), (1.3, 1)]
    nodes = [apply(ufunc, *(x if x == 1.3 else graph.input(x) for x in case)) for case in cases]
    expected = [ufunc(*(x if x == 1.3 else planes[x] for x in case)) for case in cases]
    np.testing.assert_array_equal(Plan(graph, nodes).values(window, box)[:, 0], expected)
