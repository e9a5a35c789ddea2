"""Decode DICOM frames to the values that a viewer shows."""

import itertools
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from pydicom import uid
from pydicom.pixels import apply_color_lut, apply_modality_lut, get_decoder, iter_pixels
from pydicom.pixels.decoders import base as decoders
from pydicom.pixels.utils import get_j2k_parameters

from pixelsieve.errors import UnsupportedError, as_input_error
from pixelsieve.io.formats.dicom.header import padding, read_dataset
from pixelsieve.io.lazy.source import Slices, Source, region_shape


class DicomFrame(NamedTuple):
    """One DICOM plane: its file, frame number, Z position in mm, and its values' linear scaling."""

    path: Path
    number: int
    position: float | None
    slope: float
    intercept: float


@dataclass(frozen=True, eq=False)
class DicomSource(Source):
    """A lazy array of DICOM frames along the first axis. With `pads_with_nan`, no-data is NaN."""

    frames: tuple[DicomFrame, ...]
    pads_with_nan: bool

    def read(self, region: Slices) -> np.ndarray:
        block = np.empty(region_shape(region), self.dtype)
        planes = iter(block)
        for path, group in itertools.groupby(self.frames[region[0]], lambda frame: frame.path):
            frames = list(group)
            with as_input_error(path):
                header = read_dataset(path, defer_size="1 MB")
                pad = padding(header) if self.pads_with_nan else None
                for frame, pixels in zip(frames, _decoded(path, header, frames), strict=True):
                    plane = next(planes)
                    stored = pixels[region[1:3]]
                    plane[...] = displayed(stored, header, frame)[:, :, *region[3:]]
                    if pad:
                        plane[(stored >= pad[0]) & (stored <= pad[1])] = np.nan
        return block


def displayed(pixels: np.ndarray, header: Any, frame: DicomFrame) -> np.ndarray:
    """Convert stored DICOM pixels to real values: apply the palette, or the look-up and scaling.

    An image that stores white as its lowest value is inverted.
    """
    if header.PhotometricInterpretation == "PALETTE COLOR":
        return apply_color_lut(pixels, header)[..., :3]
    bits = header.get("BitsStored")
    if header.get("ModalityLUTSequence"):
        pixels = apply_modality_lut(pixels, header)
        bits = header.ModalityLUTSequence[0].LUTDescriptor[2]
    if header.PhotometricInterpretation == "MONOCHROME1":
        pixels = (2**bits - 1 if pixels.dtype.kind == "u" else -1) - pixels
    is_rescaled = (frame.slope, frame.intercept) != (1, 0)
    return pixels * frame.slope + frame.intercept if is_rescaled else pixels


def _decoded(path: Path, header: Any, frames: list[DicomFrame]) -> list[np.ndarray]:
    """Decode some frames of one DICOM file, and return the stored values of each."""
    syntax = header.file_meta.TransferSyntaxUID
    try:
        get_decoder(syntax)
    except NotImplementedError as error:
        advice = "Convert it to uncompressed DICOM, with gdcmconv or dcmtk."
        raise UnsupportedError(f"the transfer syntax {syntax.name}", advice) from error
    plugin = _PLUGIN if syntax in DECODER_DEPENDENCIES else ""
    suits_pillow = (
        (syntax in _LOSSY_JPEG and header.BitsStored <= 8)
        # Pillow refuses damage that claims a huge size, but cuts colour down to 8 bits.
        or (syntax in _J2K and header.SamplesPerPixel == 1)
    )
    if suits_pillow:
        plugin = "pillow"
    # From a path, pydicom reads only the frames asked for, but needs a preamble and no deflate.
    is_single = int(header.get("NumberOfFrames") or 1) == 1
    source = header if is_single or syntax.is_deflated or header.preamble is None else path
    return list(iter_pixels(source, indices=[f.number for f in frames], decoding_plugin=plugin))


# The rest is a decoding plugin for pydicom, for what Pillow lacks.
_PLUGIN = "pixelsieve"
_LOSSY_JPEG = (uid.JPEGBaseline8Bit, uid.JPEGExtended12Bit)
_J2K = (uid.JPEG2000, uid.JPEG2000Lossless)
_J2K_START = b"\xff\x4f\xff\x51"  # the markers SOC and SIZ
_CODECS = {
    uid.JPEGExtended12Bit: "jpeg8",
    **dict.fromkeys([uid.JPEGLossless, uid.JPEGLosslessSV1], "jpeg"),
    **dict.fromkeys([uid.JPEGLSLossless, uid.JPEGLSNearLossless], "jpegls"),
    **dict.fromkeys([*_J2K, uid.HTJ2K, uid.HTJ2KLossless, uid.HTJ2KLosslessRPCL], "jpeg2k"),
}
DECODER_DEPENDENCIES = dict.fromkeys(_CODECS, ("imagecodecs",))


def is_available(syntax: str) -> bool:
    """Tell pydicom whether this module's decoder can decode a transfer syntax."""
    return syntax in DECODER_DEPENDENCIES


def decode_frame(encoded: bytes, runner: Any) -> bytes:
    """Decode one compressed frame for pydicom. Return its pixels' bytes, in the header's type."""
    import imagecodecs

    codec = _CODECS[runner.transfer_syntax]
    pixels = getattr(imagecodecs, f"{codec}_decode")(encoded)
    if pixels.ndim == 3:
        runner.set_options(planar_configuration=0)
        if codec == "jpeg8" or runner.photometric_interpretation in {"YBR_ICT", "YBR_RCT"}:
            runner.set_options(photometric_interpretation="RGB")
    return bytes(pixels.astype(runner.pixel_dtype).tobytes())


def _j2k_parameters(codestream: bytes) -> dict[str, Any]:
    """Read the parameters of a JPEG 2000 frame, after skipping any JP2 boxes before it.

    This replaces pydicom's function, which in 3.0 loops for ever on a box whose length is 0.
    """
    _, start, rest = bytes(codestream).partition(_J2K_START)
    return get_j2k_parameters(start + rest)


decoders.get_j2k_parameters = _j2k_parameters
for _syntax in DECODER_DEPENDENCIES:
    get_decoder(_syntax).add_plugin(_PLUGIN, (__name__, "decode_frame"))
