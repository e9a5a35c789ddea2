"""Cut a relief into one basin for each peak, and join those that no real neck separates."""

from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np

from pixelsieve._compiled.jit import kernel
from pixelsieve.objects.frames import slices
from pixelsieve.objects.pieces import connected, root_of
from pixelsieve.objects.regions import regions_of, runs_of

BAND_RANGE = 1.4
"""Along a band of one width, the relief spans up to this many times its usual noise."""


class Contacts(NamedTuple):
    """The `pairs` of labels that touch, (n, 2), and the highest pass between each pair.

    `saddles` are the passes' heights, and `places` their pixels' flat indices.
    """

    pairs: np.ndarray
    saddles: np.ndarray
    places: np.ndarray


def basins_of(relief: np.ndarray, mask: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The watershed's labels, and the height of each label's peak."""
    from skimage.segmentation import watershed

    peaks = _peaks(relief)
    numbers = np.arange(1, len(peaks) + 1, dtype=np.uint32)
    heights = np.concatenate([[0.0], relief.ravel()[peaks]])
    parts, count = connected(mask, by_corners=False)
    owners = parts.ravel()[peaks]
    # A part with one peak is one basin. Only the others are flooded, which is the slow step.
    is_shared = np.bincount(owners, minlength=count + 1) > 1
    own_basin = np.zeros(count + 1, np.uint32)
    own_basin[owners] = numbers * ~is_shared[owners]
    basins = own_basin[parts]
    basins.ravel()[peaks] = numbers
    for box, is_flooded in _floods(parts, is_shared):
        own = basins[box] * is_flooded
        # Equal markers would start in an order that depends on all the others in the array.
        valleys = np.negative(relief[box], dtype=np.float64)
        np.subtract(own, 2.0**40, out=valleys, where=own > 0)
        np.copyto(basins[box], watershed(valleys, own, mask=is_flooded), where=is_flooded)
    return basins, heights


def _floods(parts: np.ndarray, is_shared: np.ndarray) -> Iterator[tuple[Any, np.ndarray]]:
    """Yield an index and a mask for each call of the watershed.

    A plane has many small parts, and is quickest in one call. A volume is mostly empty, so each
    part is flooded in its own box.
    """
    if len(parts) == 1:
        if is_shared.any():
            yield 0, is_shared[parts[0]]
        return
    boxes = regions_of(runs_of(parts), len(is_shared)).boxes
    for part in np.flatnonzero(is_shared):
        box = slices(boxes[part].tolist())
        yield box, parts[box] == part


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


@kernel("i8[::1](f4[:, :, ::1])")
def _peaks(relief: np.ndarray) -> np.ndarray:
    """The flat indices of the pixels above their earlier face neighbours, and not below others."""
    depth, height, width = relief.shape
    found = [0][:0]
    for z in range(depth):
        for y in range(height):
            for x in range(width):
                value = relief[z, y, x]
                if (
                    value > 0
                    and (x == 0 or value > relief[z, y, x - 1])
                    and (x == width - 1 or value >= relief[z, y, x + 1])
                    and (y == 0 or value > relief[z, y - 1, x])
                    and (y == height - 1 or value >= relief[z, y + 1, x])
                    and (z == 0 or value > relief[z - 1, y, x])
                    and (z == depth - 1 or value >= relief[z + 1, y, x])
                ):
                    found.append((z * height + y) * width + x)
    return np.array(found)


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
