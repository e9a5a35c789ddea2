"""The corners of a tomographic reconstruction, which lie outside the scanned cylinder."""

from dataclasses import dataclass, replace

import numpy as np

from pixelsieve.image.boxes import Span
from pixelsieve.image.image import Image, has_equal_channels
from pixelsieve.image.no_data import NoData

_SIDES = range(32, 8193)
_PLANES = 5
_LEAST_RADIUS = 0.9  # of the inscribed circle's: some programs trim the rim
_EDGE = 2  # pixels by which programs differ in the circle's centre and in its rounding
_MOST_INSIDE = 0.5  # clipping may give the value to half of the air in the scan, and so of its rim


@dataclass(frozen=True)
class Surround:
    """What lies outside one circle in every plane.

    Parameters
    ----------
    spans
        For each row, the start and the stop of the columns inside the circle.
    """

    spans: list[list[int]]

    def left_out_of(self, labels: Image) -> Image:
        """The same labels, with the surround as no-data for whatever measures them.

        Parameters
        ----------
        labels
            A result for the image that has this surround.

        Returns
        -------
        Image
        """
        rest, known = [(0, labels.size("T")), (0, labels.size("Z"))], labels.no_data or NoData()
        boxes = [
            [*rest, (row, row + 1), columns]
            for row, (start, stop) in enumerate(self.spans)
            for columns in ((0, start), (stop, labels.size("X")))
        ]
        return replace(labels, no_data=NoData(known.values, np.concatenate([known.boxes, boxes])))

    def pixels_in(self, labels: Image) -> int:
        """The surround's size in one time point.

        Parameters
        ----------
        labels
            As for `left_out_of`.

        Returns
        -------
        int
        """
        return labels.size("Z") * sum(labels.size("X") - stop + start for start, stop in self.spans)


def find_surround(image: Image) -> Surround | None:
    """Find one exact value that fills all outside the inscribed circle, and less than half inside.

    Parameters
    ----------
    image
        Of a stack, five planes are read, and only if a corner looks like a surround.

    Returns
    -------
    Surround or None
    """
    depth, height, width = image.volume
    if height not in _SIDES or width not in _SIDES:
        return None
    middle = Span(depth // 2, depth // 2 + 1)
    corner = image.read(0, (middle, Span(0, 1), Span(0, width // 4)))
    if (corner != (value := corner.flat[0])).any():
        return None
    # The same value has to fill a corner's column too, and may not go on across the circle.
    column = image.read(0, (middle, Span(0, height // 4), Span(0, 1)))
    row = image.read(0, (middle, Span(height // 2, height // 2 + 1), Span(0, width)))
    if (column != value).any() or (row == value).all():
        return None
    outside, least_share = np.ones((height, width), bool), 1.0
    y = np.arange(height, dtype=np.float32)[:, None] - (height - 1) / 2
    x = np.arange(width, dtype=np.float32) - (width - 1) / 2
    distances = np.sqrt(y**2 + x**2)
    inscribed = min(height, width) / 2
    core = distances < _LEAST_RADIUS * inscribed - _EDGE
    places = np.linspace(0, image.size("T") * depth - 1, _PLANES).round().astype(int)
    for time, z in {divmod(place, depth) for place in places.tolist()}:
        plane = image.read(time, (Span(z, z + 1), Span(0, height), Span(0, width)))[:, 0]
        if not has_equal_channels(plane):
            return None
        is_equal = plane[0] == value
        outside &= is_equal
        least_share = min(least_share, is_equal[core].mean())
    radius = float(distances.max(where=~outside, initial=0))
    is_inscribed = _LEAST_RADIUS * inscribed <= radius <= inscribed + _EDGE
    if not is_inscribed or least_share > _MOST_INSIDE:
        return None
    rim = (distances < radius - _EDGE) & (distances >= radius - 2 * _EDGE)
    if outside[rim].mean() > _MOST_INSIDE:
        return None
    inside = ~outside | (distances < radius - _EDGE)
    starts, stops = inside.argmax(axis=1), width - inside[:, ::-1].argmax(axis=1)
    return Surround(np.stack([starts, np.where(inside.any(axis=1), stops, 0)], axis=1).tolist())
