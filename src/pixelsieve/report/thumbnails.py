"""A small picture of an image with the outlines of its classes."""

import io
from collections.abc import Mapping, Sequence

import numpy as np

from pixelsieve.image.boxes import Region, Span, grown
from pixelsieve.image.image import Image
from pixelsieve.io.writers.palettes import rgb

SIDE = 160
CHANNEL_COLOURS = {
    "magenta": (1, 0, 1),
    "green": (0, 1, 0),
    "cyan": (0, 1, 1),
    "yellow": (1, 1, 0),
    "red": (1, 0, 0),
    "blue": (0, 0, 1),
}
"""The colours in which channels are shown, in their order, here and in napari."""

_MOST_READ = 4096
_REACH, _ZOOM = 28, 5  # a close-up shows 57 pixels, and fits a dock


def thumbnail(
    image: Image, labels: Image | None, colours: Mapping[int, str], specimen: Image | None = None
) -> bytes:
    """A JPEG of the middle plane at the middle time. Of a huge plane it shows the centre.

    Parameters
    ----------
    image
        It is shown as `in_colour` shows it.
    labels
        Its segmentation, if it has one.
    colours
        ``"#rrggbb"`` for each class that gets an outline.
    specimen
        Where it was measured. That gets a white outline.

    Returns
    -------
    bytes
        At most `SIDE` pixels along each side.
    """
    from PIL.Image import fromarray

    depth, *sides = image.volume
    spans = (Span(max(0, n - _MOST_READ) // 2, min(n, (n + _MOST_READ) // 2)) for n in sides)
    region = Region(image.size("T") // 2, (Span(depth // 2, depth // 2 + 1), *spans))
    step = -(-min(max(sides), _MOST_READ) // SIDE)
    picture = in_colour(image, image.read(*region)[:, 0, ::step, ::step])
    if labels:
        _outline(picture, labels.read(*region)[0, 0, ::step, ::step], colours)
    if specimen:
        _outline(picture, specimen.read(*region)[0, 0, ::step, ::step], {True: "#ffffff"})
    file = io.BytesIO()
    fromarray(picture).save(file, "jpeg", quality=55, subsampling=0)
    return file.getvalue()


def close_up(image: Image, time: int, point: Sequence[int]) -> bytes:
    """Return a PNG of the plane around a ZYX pixel, with four arms that point at it."""
    from PIL.Image import fromarray

    pixel = tuple(Span(index, index + 1) for index in point)
    box = grown(pixel, (0, _REACH, _REACH), image.volume)
    picture = in_colour(image, image.read(time, box)[:, 0])
    sides = zip(point[1:], box[1:], strict=True)
    beyond = [(_REACH - (at - start), _REACH - (stop - 1 - at)) for at, (start, stop) in sides]
    picture = np.pad(picture, [*beyond, (0, 0)]).repeat(_ZOOM, 0).repeat(_ZOOM, 1)
    middle = len(picture) // 2
    arms = middle + np.r_[-6 * _ZOOM : -2 * _ZOOM, 2 * _ZOOM + 1 : 6 * _ZOOM + 1]
    picture[middle, arms] = picture[arms, middle] = 255, 255, 0
    file = io.BytesIO()
    fromarray(picture).save(file, "png")
    return file.getvalue()


def in_colour(image: Image, channels: np.ndarray) -> np.ndarray:
    """Show some of an image's pixels, given as CYX, in 8-bit RGB.

    A colour picture keeps its hues. Other channels are each stretched, and added in their colours.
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
    sample = np.sort(channel[..., ::3, ::3], axis=None).astype(float)
    sample = sample[np.isfinite(sample)]
    low, high = sample[[len(sample) // 200, -1 - len(sample) // 200]] if len(sample) else (0, 0)
    with np.errstate(all="ignore"):
        scaled = (channel - low) * (255 / (high - low or 1))
    return np.asarray(np.fmin(np.fmax(scaled, 0), 255), np.uint8)


def _outline(picture: np.ndarray, ids: np.ndarray, colours: Mapping[int, str]) -> None:
    """Each class has its line on its own side of a border, and along the picture's edge."""
    is_edge, inner = np.ones(ids.shape, bool), ids[1:-1, 1:-1]
    neighbours = ids[:-2, 1:-1], ids[2:, 1:-1], ids[1:-1, :-2], ids[1:-1, 2:]
    is_edge[1:-1, 1:-1] = np.any([inner != other for other in neighbours], axis=0)
    edges = np.flatnonzero(is_edge)
    found, pixels = ids.ravel()[edges], picture.reshape(-1, 3)
    for label, colour in colours.items():
        pixels[edges[found == label]] = rgb(colour)
