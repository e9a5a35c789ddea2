"""PNG, JPEG and the other formats of single pictures. They can only be decoded whole."""

import json
from contextlib import suppress
from pathlib import Path

import numpy as np
import PIL.Image

from pixelsieve.errors import InputError, as_input_error
from pixelsieve.io.raw.note import CREATOR, NOTE_KEY, with_note
from pixelsieve.io.raw.raw_image import RawImage
from pixelsieve.io.raw.units import Length, lengths

_DECODERS = ("PNG", "JPEG", "BMP", "GIF", "PPM")


def read(path: Path, inner: str, lazy: bool) -> RawImage:
    """Decode a PNG, JPEG or similar picture. Its dots per inch are not taken as a pixel size."""
    try:
        picture = PIL.Image.open(path, formats=_DECODERS)
    except PIL.Image.DecompressionBombError as error:
        raise InputError(
            f"{path} is too large for its format, which can only be decoded whole. "
            "Convert it to tiled TIFF or OME-Zarr."
        ) from error
    except PIL.UnidentifiedImageError:
        import imagecodecs

        encoded = path.read_bytes()
        if not imagecodecs.jpeg8_check(encoded):
            raise
        data = imagecodecs.jpeg8_decode(encoded)  # Pillow has no 12-bit JPEG.
        return RawImage(data, "YXS"[: data.ndim], lossy=True)
    with picture:
        if picture.format in {"PNG", "GIF"} and getattr(picture, "is_animated", False):
            raise InputError(f"{path} is an animation. Save its frames as a TIFF stack.")
        data = _pixels(picture, path)
        is_ours = CREATOR in picture.info
        sizes = json.loads(picture.info.get(CREATOR, "{}"))
        note = json.loads(picture.info.get(NOTE_KEY, "{}"))
        palette = _palette(picture) if picture.mode == "P" else None
        raw = RawImage(
            data,
            "YXS"[: data.ndim],
            sizes={axis: Length(*length) for axis, length in sizes.items()},
            calibrated=is_ours,
            palette=None if is_ours else palette,
            alpha=data.ndim == 3 and data.shape[2] in {2, 4},
            colours=None if palette is None else dict(enumerate(palette.tolist())),
            transparent=_transparent(picture) if data.ndim == 2 else (),
            lossy=picture.format in {"JPEG", "MPO"},
            channel_names=note.get("channel_names", ()),
            origin=lengths("YX", note.get("origin", ()), note.get("units")),
        )
        return with_note(raw, note)


def stated_size(path: Path) -> int:
    """Return a picture's number of pixels from its header, or 0 if that cannot be read."""
    with suppress(InputError), as_input_error(path), PIL.Image.open(path, "r", _DECODERS) as one:
        return one.width * one.height
    return 0


def _pixels(picture: PIL.Image.Image, path: Path) -> np.ndarray:
    """Decode a picture's pixels, with the values and the bit depth that the file stores."""
    if picture.format == "PNG" and picture.mode in {"RGB", "RGBA"}:
        import imagecodecs  # Pillow would cut 16-bit colour down to 8 bits.

        return np.asarray(imagecodecs.png_decode(path.read_bytes()))
    if picture.format == "PPM" and picture.mode not in {"1", "F"}:
        import netpbmfile  # Pillow would stretch the values to the range of their type.

        data = netpbmfile.imread(path)
        return data.astype(data.dtype.newbyteorder("="))
    if picture.mode == "1":
        return np.asarray(picture.convert("L")) > 0  # Pillow's own booleans hold the byte 255.
    return np.array(picture.convert("RGB") if picture.mode == "CMYK" else picture)


def _palette(picture: PIL.Image.Image) -> np.ndarray:
    colours = np.array(picture.getpalette("RGB"), np.uint8).reshape(-1, 3)
    return np.pad(colours, ((0, 256 - len(colours)), (0, 0)))


def _transparent(picture: PIL.Image.Image) -> tuple[int, ...]:
    """Return the grey values or palette indices of a picture that are fully transparent."""
    # Pillow gives the one transparent value, or an opacity for each entry of the palette.
    stated = picture.info.get("transparency", b"")
    if isinstance(stated, int):
        return (stated,)
    return tuple(index for index, opacity in enumerate(stated) if opacity == 0)
