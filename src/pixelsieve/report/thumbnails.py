"""Small pictures of an image: a thumbnail with its classes' outlines, and a close-up of a pixel."""

import io
import math
from collections.abc import Mapping, Sequence

import numpy as np

from pixelsieve.image.boxes import Region, Span, grown
from pixelsieve.image.image import Image
from pixelsieve.io.writers.palettes import rgb

SIDE = 160
"""The longest side of a thumbnail, in pixels."""

CHANNEL_COLOURS = {
    "magenta": (1, 0, 1),
    "green": (0, 1, 0),
    "cyan": (0, 1, 1),
    "yellow": (1, 1, 0),
    "red": (1, 0, 0),
    "blue": (0, 0, 1),
}
"""The colours in which channels are shown, in their order, here and in napari."""

_MOST_READ = 4096  # Of a wider plane, a thumbnail shows only so many pixels in the middle.
_JPEG_QUALITY = 55
_SATURATED = 200  # One in so many pixels is clipped at each end of the contrast range.

# A close-up shows so many pixels on each side of its centre, enlarged so that it fits a dock.
_REACH = 28
_ZOOM = 5
_YELLOW = 255, 255, 0


def thumbnail(
    image: Image, labels: Image | None, colours: Mapping[int, str], specimen: Image | None = None
) -> bytes:
    """Make a JPEG of an image's middle plane and time point, with the outlines of its classes.

    Parameters
    ----------
    image
        The image, in the colours of `in_colour`.
    labels
        Its segmentation, if it has one.
    colours
        ``"#rrggbb"`` for each class that gets an outline.
    specimen
        The mask of the measured specimen, which gets a white outline.

    Returns
    -------
    bytes
        At most `SIDE` pixels along each side.
    """
    from PIL.Image import fromarray

    depth, *sides = image.volume
    spans = (Span(max(0, n - _MOST_READ) // 2, min(n, (n + _MOST_READ) // 2)) for n in sides)
    region = Region(image.size("T") // 2, (Span(depth // 2, depth // 2 + 1), *spans))
    step = math.ceil(min(max(sides), _MOST_READ) / SIDE)
    picture = in_colour(image, image.read(*region)[:, 0, ::step, ::step])
    if labels:
        _outline(picture, labels.read(*region)[0, 0, ::step, ::step], colours)
    if specimen:
        _outline(picture, specimen.read(*region)[0, 0, ::step, ::step], {True: "#ffffff"})
    file = io.BytesIO()
    fromarray(picture).save(file, "jpeg", quality=_JPEG_QUALITY, subsampling=0)
    return file.getvalue()


def close_up(image: Image, time: int, point: Sequence[int]) -> bytes:
    """Make an enlarged PNG of the plane around a ZYX pixel, with a cross that marks the pixel."""
    from PIL.Image import fromarray

    pixel = tuple(Span(index, index + 1) for index in point)
    box = grown(pixel, (0, _REACH, _REACH), image.volume)
    picture = in_colour(image, image.read(time, box)[:, 0])
    sides = zip(point[1:], box[1:], strict=True)
    beyond = [(_REACH - (at - start), _REACH - (stop - 1 - at)) for at, (start, stop) in sides]
    picture = np.pad(picture, [*beyond, (0, 0)]).repeat(_ZOOM, 0).repeat(_ZOOM, 1)
    middle = len(picture) // 2
    arms = middle + np.r_[-6 * _ZOOM : -2 * _ZOOM, 2 * _ZOOM + 1 : 6 * _ZOOM + 1]
    picture[middle, arms] = _YELLOW
    picture[arms, middle] = _YELLOW
    file = io.BytesIO()
    fromarray(picture).save(file, "png")
    return file.getvalue()


def in_colour(image: Image, channels: np.ndarray) -> np.ndarray:
    """Convert some of an image's pixels, given as CYX, to an 8-bit RGB picture with the axes YXC.

    An RGB image keeps its hues, and one channel is grey. Other channels each get their contrast
    stretched, and are added in the `CHANNEL_COLOURS`.
    """
    if len(channels) == 3 and image.axes.endswith("C"):
        colours = channels if channels.dtype == np.uint8 else _stretched(channels)
        return np.ascontiguousarray(np.moveaxis(colours, 0, 2))
    if len(channels) == 1:
        return np.stack([_stretched(channels[0])] * 3, axis=2)
    hues = CHANNEL_COLOURS.values()
    layers = (
        _stretched(x)[..., None] * np.array(hue) for x, hue in zip(channels, hues, strict=False)
    )
    return np.minimum(sum(layers), 255).astype(np.uint8)


def _stretched(channel: np.ndarray) -> np.ndarray:
    """Scale values to uint8, from about their 0.5th to their 99.5th percentile. NaN becomes 0."""
    sample = np.sort(channel[..., ::3, ::3], axis=None).astype(float)
    sample = sample[np.isfinite(sample)]
    clipped = len(sample) // _SATURATED
    low, high = sample[[clipped, -1 - clipped]] if len(sample) else (0, 0)
    with np.errstate(all="ignore"):
        scaled = (channel - low) * (255 / (high - low or 1))
    return np.asarray(np.fmin(np.fmax(scaled, 0), 255), np.uint8)


def _outline(picture: np.ndarray, ids: np.ndarray, colours: Mapping[int, str]) -> None:
    """Draw the outline of each id into an RGB picture, in place, on that id's outermost pixels."""
    is_edge = np.ones(ids.shape, bool)
    inner = ids[1:-1, 1:-1]
    neighbours = ids[:-2, 1:-1], ids[2:, 1:-1], ids[1:-1, :-2], ids[1:-1, 2:]
    is_edge[1:-1, 1:-1] = np.any([inner != other for other in neighbours], axis=0)
    edges = np.flatnonzero(is_edge)
    edge_ids = ids.ravel()[edges]
    pixels = picture.reshape(-1, 3)
    for label, colour in colours.items():
        pixels[edges[edge_ids == label]] = rgb(colour)
