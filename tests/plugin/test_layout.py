"""The plugin's folders import only from those below them."""

import re
from pathlib import Path

import napari_pixelsieve

TOP_DOWN = [
    *("contributions", "widgets", "controller", "actions"),
    *("workers", "storage", "state", "layers", "jobs"),
]


def test_imports_point_down():
    root = Path(napari_pixelsieve.__file__).parent
    pairs = {
        (path.relative_to(root).parts[0].removesuffix(".py"), imported)
        for path in root.rglob("*.py")
        for imported in re.findall(r"from napari_pixelsieve\.(\w+)", path.read_text("utf-8"))
    }
    assert {part for pair in pairs for part in pair} == set(TOP_DOWN)
    assert {(a, b) for a, b in pairs if TOP_DOWN.index(a) > TOP_DOWN.index(b)} == set()
