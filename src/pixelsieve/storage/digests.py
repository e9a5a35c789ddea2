"""Digests: short texts that stand for longer ones. They are stored, so they must not change."""

import hashlib
import json
import os


def json_digest(value: object) -> str:
    """Return a hash of a value's JSON text, as 32 hexadecimal digits."""
    return hashlib.sha256(json.dumps(value).encode()).hexdigest()[:32]


def short_name(text: str) -> str:
    """Return a 12-character hash of a text, as a folder name that keeps Windows paths short."""
    return hashlib.sha256(os.fsencode(text)).hexdigest()[:12]
