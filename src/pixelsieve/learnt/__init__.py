"""Constants learnt from simulated work. The scripts ``benchmarks/learn_*.py`` rebuild them."""

import json
from functools import cache
from pathlib import Path

import numpy as np

FOLDER = Path(__file__).parent


def arrays(name: str) -> dict[str, np.ndarray]:
    """Load the shipped regression weights in this folder's ``name.json``, as arrays by key."""
    return read(FOLDER / f"{name}.json")


@cache
def read(path: Path) -> dict[str, np.ndarray]:
    """Load a JSON file of nested lists as arrays, by their keys."""
    return {key: np.array(value) for key, value in json.loads(path.read_bytes()).items()}
