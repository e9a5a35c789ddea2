"""Get class ids from label pictures that use colours, transparency or an unusual palette.

A colour has the same id in every file, so that files which use different sets of colours agree.
A *packed* colour is one integer, 0xRRGGBB. A *blank* pixel is unlabelled, and gets the id 0.
"""

from dataclasses import replace

import numpy as np

from pixelsieve.errors import InputError
from pixelsieve.image.image import has_equal_channels
from pixelsieve.io.raw.raw_image import RawImage

MAX_COLOURS = 64  # A picture with more colours is no mask.
MAX_VALUES = 2**30  # Colours are counted in memory, so a larger image is not converted.
PAPER_SHARE = 2 / 3  # White that covers so much of a picture is its background.
_COLOUR_STEP = 51  # Red, green and blue are each rounded to six levels, from 0 to 255.
BLACK, WHITE = 0x000000, 0xFFFFFF
_IDS = {0xFF0000: 1, 0x00FF00: 2, 0x0000FF: 3, 0xFFFF00: 4, 0xFF00FF: 5, 0x00FFFF: 6}
_IDS |= {BLACK: 254, WHITE: 255}


def colour_id(colour: int) -> int:
    """Return the class id of the colour 0xRRGGBB. Colours that are nearly equal get the same id.

    >>> colour_id(0xFF0000), colour_id(0xFA0505), colour_id(0x808000)
    (1, 1, 133)
    """
    red, green, blue = (round(part / _COLOUR_STEP) for part in colour.to_bytes(3))
    nearest = _COLOUR_STEP * (red << 16 | green << 8 | blue)
    return _IDS.get(nearest, 7 + 36 * red + 6 * green + blue)


def as_ids(raw: RawImage, name: str) -> RawImage:
    """Convert a colour mask to class ids, with 0 as background. An image of ids is kept."""
    if raw.palette is not None:
        return _from_palette(raw, raw.palette, name)
    if raw.transparent:
        return _from_grey(raw, raw.data, np.isin(raw.data, raw.transparent))
    if "S" not in raw.axes or np.prod(raw.data.shape) > MAX_VALUES:
        return raw.without_alpha()
    place = raw.axes.index("S")
    samples = np.moveaxis(np.asarray(raw.data), place, 0)
    blank = np.zeros(samples.shape[1:], bool)
    if raw.alpha:
        alpha = samples[-1]
        samples = samples[:-1]
        blank = alpha < alpha.max() / 2
    flat = replace(raw.cut({place: None}), alpha=False)
    if has_equal_channels(samples):
        return _from_grey(flat, samples[0], blank)
    if len(samples) != 3 or samples.dtype not in (np.uint8, np.uint16):
        return raw.without_alpha()
    in_8_bits = samples >> 8 * (samples.itemsize - 1)
    return _from_colours(flat, _packed(in_8_bits), blank, name)


def _packed(samples: np.ndarray) -> np.ndarray:
    """Combine 8-bit red, green and blue, along the first axis, into integers 0xRRGGBB."""
    red, green, blue = samples
    return red.astype(np.uint32) << 16 | green.astype(np.uint32) << 8 | blue


def _from_grey(raw: RawImage, grey: np.ndarray, blank: np.ndarray) -> RawImage:
    """Use grey values as class ids, with 0 for the transparent pixels in `blank`.

    In a picture with transparent pixels, black is a class, unless most of the picture is opaque and
    most of its opaque part is black.
    """
    if blank.any():
        grey = grey.astype(np.result_type(grey, np.uint8))
        is_black_painted = blank.mean() > 0.5 or not (grey[~blank] == 0).mean() > 0.5
        grey[grey == 0] = _IDS[BLACK] if is_black_painted else 0
        grey[blank] = 0
    return replace(raw, data=grey)


def _from_palette(raw: RawImage, palette: np.ndarray, name: str) -> RawImage:
    """Return a palette picture as class ids: its indices, or else an id made from each colour.

    Colours are used only if index 0 is a class in use, and one other index is the background.
    """
    colours = _packed(palette.T)
    if not raw.transparent and colours[0] == BLACK:
        return raw
    indices = np.asarray(raw.data).astype(np.min_scalar_type(len(palette) - 1), copy=False)
    shares = np.bincount(indices.ravel(), minlength=len(colours)) / indices.size
    clear = np.isin(np.arange(len(colours)), raw.transparent) & (shares > 0)
    background = clear if clear.any() else _is_background(colours, shares)
    has_black_ground = colours[0] == BLACK and shares[0] > shares[background].sum()
    if not shares[0] or background[0] or has_black_ground or background.sum() != 1:
        return replace(raw, data=np.where(clear[indices], 0, indices))
    return _from_colours(raw, colours[indices], clear[indices], name)


def _is_background(colours: np.ndarray, shares: np.ndarray) -> np.ndarray:
    """Return which palette entries are background: white if it covers most pixels, else black.

    `colours` has the palette's colours as 0xRRGGBB, and `shares` their shares of the pixels.
    """
    is_paper = shares[colours == WHITE].sum() > PAPER_SHARE
    return np.asarray((colours == (WHITE if is_paper else BLACK)) & (shares > 0))


def _from_colours(raw: RawImage, packed: np.ndarray, blank: np.ndarray, name: str) -> RawImage:
    """Return a colour mask as class ids: one for each 0xRRGGBB in `packed`, and 0 for background.

    The background is the transparent pixels, `blank`, or without any, white or black.
    """
    if not blank.any():
        is_white = packed == WHITE
        blank = is_white if is_white.mean() > PAPER_SHARE else packed == BLACK
    table = np.zeros(WHITE + 1, np.uint8)
    table[packed[~blank]] = 1
    used = np.flatnonzero(table)[: MAX_COLOURS + 1].tolist()
    colours = {colour_id(colour): colour.to_bytes(3) for colour in used}
    if not len(colours) == len(used) <= MAX_COLOURS:
        raise InputError(
            f"The labels {name} have 3 different channels, but not a few distinct, flat colours. "
            "Paint without smoothing, save them with one class id per pixel, or give their axes "
            "if those channels are planes."
        )
    table[used] = list(colours)
    ids = np.where(blank, 0, table[packed])
    return replace(raw, data=ids, palette=None, colours=colours, by_colour=True)
