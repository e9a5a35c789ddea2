"""Cut a relief into one basin for each peak, and join those that no real neck separates."""

from typing import Any, NamedTuple

import numpy as np

from pixelsieve._compiled.jit import helper, kernel
from pixelsieve.objects.pieces import root_of

BAND_RANGE = 1.4
"""Along a band of one width, the relief spans up to this many times its usual noise."""


class Contacts(NamedTuple):
    """The `pairs` of labels that touch, (n, 2), and the highest pass between each pair.

    `saddles` are the passes' heights, and `places` their pixels' flat indices.
    """

    pairs: np.ndarray
    saddles: np.ndarray
    places: np.ndarray


def basins_of(relief: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return the watershed's labels, and the height of each label's peak.

    Each pixel belongs to the peak that it reaches by always stepping to its highest neighbour.
    Flooding from every peak gives the same basins, but scikit-image's queue takes far longer.
    """
    basins, peaks = _climb(relief)
    return basins, np.concatenate([[0.0], relief.ravel()[peaks]])


def contacts_of(labels: np.ndarray, relief: np.ndarray) -> Contacts:
    """Where labels touch, even by a corner, from the highest saddle down."""
    found = _contacts(labels, relief)
    found = found[np.argsort(-found[:, 2], kind="stable")]
    whole = found.astype(np.int64)
    return Contacts(whole[:, :2].copy(), found[:, 2].copy(), whole[:, 3].copy())


def hills_of(
    contacts: Contacts, heights: np.ndarray, neck: float, least_rise: float, least_share: float
) -> np.ndarray:
    """Return for each basin the highest basin of its hill.

    A peak has a hill of its own if the way to any higher peak leads below `neck` times its height,
    and if it has `least_share` of that peak's height. `least_rise` is the relief's own noise: the
    way must fall by more than that, and rise again by `BAND_RANGE` times as much.
    """
    return np.asarray(
        _hills(contacts.pairs, contacts.saddles, heights, neck, least_rise, least_share)
    )


def heights_near(
    contacts: Contacts, reaches: np.ndarray, labels: np.ndarray, relief: np.ndarray, spacing: Any
) -> np.ndarray:
    """Return how high both labels of each contact get within its reach of their pass, as (n, 2)."""
    places = np.column_stack(np.unravel_index(contacts.places, labels.shape)).astype(np.int64)
    sizes = np.array(spacing, float)
    return np.asarray(_heights_near(contacts.pairs, places, reaches, labels, relief, sizes))


@helper
def _highest_beside(relief: np.ndarray, z: int, y: int, x: int) -> int:
    """Return the flat index of the highest of a pixel and its face neighbours. The first wins."""
    depth, height, width = relief.shape
    best, highest = 0, 0.0
    for k, j, i in (
        (max(z - 1, 0), y, x),
        (z, max(y - 1, 0), x),
        (z, y, max(x - 1, 0)),
        (z, y, x),
        (z, y, min(x + 1, width - 1)),
        (z, min(y + 1, height - 1), x),
        (min(z + 1, depth - 1), y, x),
    ):
        if relief[k, j, i] > highest:
            best, highest = (k * height + j) * width + i, relief[k, j, i]
    return best


@kernel("Tuple((u4[:, :, ::1], i8[::1]))(f4[:, :, ::1])")
def _climb(relief: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return each pixel's basin, and the flat index of each basin's peak."""
    depth, height, width = relief.shape
    basins = np.zeros(relief.size, np.uint32)
    uphill = np.empty(relief.size, np.int64)
    peaks = [0][:0]
    for z in range(depth):
        for y in range(height):
            for x in range(width):
                if relief[z, y, x] > 0:
                    place = (z * height + y) * width + x
                    uphill[place] = _highest_beside(relief, z, y, x)
                    if uphill[place] == place:
                        peaks.append(place)
                        basins[place] = len(peaks)
    for place, value in enumerate(relief.ravel()):
        if value > 0:
            basins[place] = basins[root_of(uphill, place)]
    return basins.reshape(relief.shape), np.array(peaks)


@kernel("f8[:, ::1](u4[:, :, ::1], f4[:, :, ::1])")
def _contacts(labels: np.ndarray, relief: np.ndarray) -> np.ndarray:
    """Rows (label, label, saddle, place), in the order in which the pairs first meet."""
    depth, height, width = labels.shape
    saddles = {-1: 0.0}
    places = {-1: 0}
    del saddles[-1]
    for z in range(depth):
        for y in range(height):
            for x in range(width):
                own = np.int64(labels[z, y, x])
                if own == 0:
                    continue
                for k in range(z, min(z + 2, depth)):
                    for j in range(y if k == z else max(y - 1, 0), min(y + 2, height)):
                        for i in range(max(x - 1, 0), min(x + 2, width)):
                            other = np.int64(labels[k, j, i])
                            if other != own and other != 0:
                                key = int(min(own, other) << 32 | max(own, other))
                                saddle = float(min(relief[z, y, x], relief[k, j, i]))
                                if saddle > saddles.get(key, -1.0):
                                    saddles[key] = saddle
                                    places[key] = (z * height + y) * width + x
    rows = np.empty((len(saddles), 4))
    for row, (key, saddle) in enumerate(saddles.items()):
        rows[row, 0] = key >> 32
        rows[row, 1] = key & 0xFFFFFFFF
        rows[row, 2] = saddle
        rows[row, 3] = places[key]
    return rows


@kernel("i8[::1](i8[:, ::1], f8[::1], f8[::1], f8, f8, f8)")
def _hills(
    pairs: np.ndarray,
    saddles: np.ndarray,
    heights: np.ndarray,
    neck: float,
    least_rise: float,
    least_share: float,
) -> np.ndarray:
    parents = np.arange(len(heights))
    for contact in range(len(pairs)):
        high, low = root_of(parents, pairs[contact, 0]), root_of(parents, pairs[contact, 1])
        if heights[high] < heights[low]:
            high, low = low, high
        saddle = saddles[contact]
        is_shallow = saddle >= min(neck * heights[low], heights[low] - least_rise)
        is_band = heights[high] - saddle < BAND_RANGE * least_rise
        if is_shallow or is_band or heights[low] < least_share * heights[high]:
            parents[low] = high
    for node in range(len(parents)):
        parents[node] = root_of(parents, node)
    return parents


@kernel("f8[:, ::1](i8[:, ::1], i8[:, ::1], f8[::1], u4[:, :, ::1], f4[:, :, ::1], f8[::1])")
def _heights_near(
    pairs: np.ndarray,
    places: np.ndarray,
    reaches: np.ndarray,
    labels: np.ndarray,
    relief: np.ndarray,
    spacing: np.ndarray,
) -> np.ndarray:
    heights = np.zeros((len(pairs), 2))
    for contact in range(len(pairs)):
        place = places[contact]
        steps = (reaches[contact] / spacing).astype(np.int64)
        starts = np.maximum(place - steps, 0)
        stops = np.minimum(place + steps + 1, np.array(labels.shape))
        for z in range(starts[0], stops[0]):
            for y in range(starts[1], stops[1]):
                across = ((z - place[0]) * spacing[0]) ** 2 + ((y - place[1]) * spacing[1]) ** 2
                for x in range(starts[2], stops[2]):
                    if across + ((x - place[2]) * spacing[2]) ** 2 > reaches[contact] ** 2:
                        continue
                    for side in range(2):
                        if labels[z, y, x] == pairs[contact, side]:
                            heights[contact, side] = max(heights[contact, side], relief[z, y, x])
    return heights
