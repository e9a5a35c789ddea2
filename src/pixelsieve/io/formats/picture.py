"""PNG, JPEG and the other formats of single pictures. They can only be decoded whole."""

import json
from pathlib import Path

import numpy as np
import PIL.Image

from pixelsieve.errors import InputError
from pixelsieve.io.raw_image import CREATOR, RawImage
from pixelsieve.io.units import Length

_DECODERS = ("PNG", "JPEG", "BMP", "GIF", "PPM")


def read(path: Path, inner: str, lazy: bool) -> RawImage:
    """Decode a picture. Its dots per inch say how to print it, and are no pixel size."""
    try:
        picture = PIL.Image.open(path, formats=_DECODERS)
    except PIL.Image.DecompressionBombError as error:
        raise InputError(
            f"{path} is too large for its format, which can only be decoded whole. "
            "Convert it to tiled TIFF or OME-Zarr."
        ) from error
    with picture:
        if picture.format in {"PNG", "GIF"} and getattr(picture, "is_animated", False):
            raise InputError(f"{path} is an animation. Save its frames as a TIFF stack.")
        data = _pixels(picture, path)
        ours = CREATOR in picture.info
        sizes = json.loads(picture.info.get(CREATOR, "{}"))
        return RawImage(
            data,
            "YXS"[: data.ndim],
            sizes={axis: Length(*length) for axis, length in sizes.items()},
            calibrated=ours,
            palette=_palette(picture) if picture.mode == "P" and not ours else None,
            colours=dict(enumerate(_palette(picture).tolist())) if picture.mode == "P" else None,
            alpha=data.ndim == 3 and data.shape[2] in {2, 4},
        )


def _pixels(picture: PIL.Image.Image, path: Path) -> np.ndarray:
    if picture.format == "PNG" and picture.mode in {"RGB", "RGBA"}:
        import imagecodecs  # Pillow would cut 16-bit colour down to 8 bits.

        return np.asarray(imagecodecs.png_decode(path.read_bytes()))
    if picture.mode == "1":
        return np.asarray(picture.convert("L")) > 0  # Pillow's own booleans hold the byte 255.
    return np.array(picture.convert("RGB") if picture.mode == "CMYK" else picture)


def _palette(picture: PIL.Image.Image) -> np.ndarray:
    colours = np.array(picture.getpalette("RGB"), np.uint8).reshape(-1, 3)
    return np.pad(colours, ((0, 256 - len(colours)), (0, 0)))
