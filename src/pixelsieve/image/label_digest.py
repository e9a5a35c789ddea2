"""A digest that tells whether two label images hold the same ids."""

import hashlib

import numpy as np

from pixelsieve._compiled.threads import thread_map
from pixelsieve.image.boxes import split, whole
from pixelsieve.image.image import Image
from pixelsieve.storage.digests import json_digest

# The blocks that are read at a time. Digests are stored, and other shapes would change them.
_VOLUME_BLOCK = (16, 512, 512)
_PLANE_BLOCK = (1, 2048, 2048)


def pixel_fingerprint(labels: Image) -> str:
    """Return a hash of all ids in labels. It ignores the file format, data type and axis order."""
    shape = _VOLUME_BLOCK if labels.size("Z") > 1 else _PLANE_BLOCK
    boxes = split(whole(labels.volume), shape)
    blocks = (labels.read(moment, box) for moment in range(labels.size("T")) for box in boxes)
    return json_digest(list(thread_map(_block_digest, blocks)))


def _block_digest(ids: np.ndarray) -> str:
    narrowest = np.min_scalar_type(int(ids.max())).newbyteorder("<")
    return hashlib.sha256(np.ascontiguousarray(ids, narrowest).data).hexdigest()
