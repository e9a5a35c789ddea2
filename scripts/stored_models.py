"""Check on any system that the stored models give their stored labels, and then run some tests.

python scripts/stored_models.py [pytest arguments]
"""

import sys
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]


def check(arguments: list[str]) -> int:
    """Compare each stored model's labels with those stored beside it, and run pytest."""
    import numpy as np
    import pytest

    from pixelsieve import load_model

    wrong = 0
    for path in sorted(ROOT.glob("tests/models/v*/*.sieve")):
        stored = np.load(path.with_suffix(".npz"))
        extras = {"stain": stored["stain"]} if "stain" in stored else None
        differs = load_model(path).predict(stored["image"], extras=extras) != stored["labels"]
        print(f"{path.relative_to(ROOT)}: {differs.sum()} of {differs.size} labels differ")
        wrong += differs.sum()
    return pytest.main(["-q", *arguments]) or int(wrong > 0)


if __name__ == "__main__":
    sys.exit(check(sys.argv[1:]))
