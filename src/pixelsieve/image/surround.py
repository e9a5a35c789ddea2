"""Find the surround: the corners of a CT slice, which lie outside the scanned cylinder."""

from dataclasses import dataclass, replace

import numpy as np

from pixelsieve.image.boxes import Span
from pixelsieve.image.image import Image, has_equal_channels
from pixelsieve.image.no_data import NoData

_SIDES = range(32, 8193)  # the heights and widths of the images that are searched
_PLANES = 5  # how many planes of a stack are read
_LEAST_RADIUS = 0.9  # as a share of the inscribed circle's radius: some programs trim the rim
_EDGE = 2  # pixels by which programs differ in the circle's centre and in its rounding
_MOST_INSIDE = 0.5
"""The largest share of the pixels inside the circle that may have the surround's value.

Clipping can give that value to half of the air in the scan.
"""


@dataclass(frozen=True)
class Surround:
    """The corners of a CT scan: the pixels outside the scanned circle, the same in each plane.

    Parameters
    ----------
    spans
        For each row, the start and the stop of the columns inside the circle.
    """

    spans: list[list[int]]

    def left_out_of(self, labels: Image) -> Image:
        """Return the labels with all pixels outside the CT scan's circle marked as no-data.

        Parameters
        ----------
        labels
            A segmentation of that scan. No-data pixels are left out of its measurements.

        Returns
        -------
        Image
        """
        all_planes = [(0, labels.size("T")), (0, labels.size("Z"))]
        known = labels.no_data or NoData()
        boxes = [
            [*all_planes, (row, row + 1), columns]
            for row, (start, stop) in enumerate(self.spans)
            for columns in ((0, start), (stop, labels.size("X")))
        ]
        return replace(labels, no_data=NoData(known.values, np.concatenate([known.boxes, boxes])))

    def pixels_in(self, labels: Image) -> int:
        """Count the pixels outside the CT scan's circle, in all planes of one time point.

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
    """Find the area outside the scanned circle of a CT scan.

    One exact value has to fill everything outside the circle, and less than half of the inside.

    Parameters
    ----------
    image
        Of a stack, five planes are read, and only if the top left corner is of one value.

    Returns
    -------
    Surround or None
        None if the image has no such area.
    """
    depth, height, width = image.volume
    if height not in _SIDES or width not in _SIDES:
        return None
    value = _corner_value(image)
    if value is None:
        return None
    y = np.arange(height, dtype=np.float32) - (height - 1) / 2
    x = np.arange(width, dtype=np.float32) - (width - 1) / 2

    def disc(radius: float) -> np.ndarray:
        return x**2 < (radius**2 - y**2)[:, None]

    inscribed = min(height, width) / 2
    core = disc(_LEAST_RADIUS * inscribed - _EDGE)
    scanned = np.zeros((height, width), bool)
    least_share_in_core = 1.0
    places = np.linspace(0, image.size("T") * depth - 1, _PLANES).round().astype(int)
    for time, z in {divmod(place, depth) for place in places.tolist()}:
        plane = image.read(time, (Span(z, z + 1), Span(0, height), Span(0, width)))[:, 0]
        if not has_equal_channels(plane):
            return None
        differs = plane[0] != value
        scanned |= differs
        least_share_in_core = min(least_share_in_core, 1 - _share(differs, core))

    starts, stops = _row_spans(scanned)
    half_widths = np.maximum(-x[starts], x[stops - 1])
    radius = float(np.hypot(y, half_widths).max(where=stops > 0, initial=0))
    is_inscribed = _LEAST_RADIUS * inscribed <= radius <= inscribed + _EDGE
    if not is_inscribed or least_share_in_core > _MOST_INSIDE:
        return None
    surely_inside = disc(radius - _EDGE)
    rim = surely_inside & ~disc(radius - 2 * _EDGE)
    if 1 - _share(scanned, rim) > _MOST_INSIDE:
        return None
    return Surround(np.transpose(_row_spans(scanned | surely_inside)).tolist())


def _share(marked: np.ndarray, area: np.ndarray) -> float:
    """Return the share of an area's pixels that are marked."""
    return np.count_nonzero(marked & area) / np.count_nonzero(area)


def _row_spans(marked: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return the start and the stop of each row's marked pixels: 0 and 0 if it has none."""
    stops = marked.shape[1] - marked[:, ::-1].argmax(axis=1)
    return marked.argmax(axis=1), np.where(marked.any(axis=1), stops, 0)


def _corner_value(image: Image) -> np.generic | None:
    """Return the value that fills the middle plane's top left corner, but not its middle row.

    Return None if there is no such value. This reads only three lines of pixels.
    """
    depth, height, width = image.volume
    middle = Span(depth // 2, depth // 2 + 1)
    top_edge = image.read(0, (middle, Span(0, 1), Span(0, width // 4)))
    value: np.generic = top_edge.flat[0]
    if (top_edge != value).any():
        return None
    left_edge = image.read(0, (middle, Span(0, height // 4), Span(0, 1)))
    middle_row = image.read(0, (middle, Span(height // 2, height // 2 + 1), Span(0, width)))
    if (left_edge != value).any() or (middle_row == value).all():
        return None
    return value
