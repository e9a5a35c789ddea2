"""Digests: short texts that stand for longer ones. They are stored, so they must not change."""

import hashlib
import json
import os


def json_digest(value: object) -> str:
    """Return 32 hexadecimal digits that stand for a value which JSON can hold."""
    return hashlib.sha256(json.dumps(value).encode()).hexdigest()[:32]


def short_name(text: str) -> str:
    """Return a folder name of 12 characters for any text. Windows allows only 260 in a path."""
    return hashlib.sha256(os.fsencode(text)).hexdigest()[:12]
