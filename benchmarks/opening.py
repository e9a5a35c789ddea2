"""How long each widget takes to open for the first time, beside napari's own start.

xvfb-run -a python benchmarks/opening.py
"""

import subprocess
import sys
from functools import partial

from timing import once

WIDGETS = ("Gabor features", "Segment", "Batch")
SCRIPT = """
import os, sys, time
import napari
viewer = napari.Viewer()
start = time.perf_counter()
viewer.window.add_plugin_dock_widget("napari-pixelsieve", sys.argv[1])
print(f"{sys.argv[1]}: {time.perf_counter() - start:.2f} s", flush=True)
os._exit(0)
"""

if __name__ == "__main__":
    for name in WIDGETS:
        subprocess.run([sys.executable, "-c", SCRIPT, name], check=True)
    start = partial(subprocess.run, [sys.executable, "-c", "import napari; napari.Viewer()"])
    print(f"napari itself: {once(start):.2f} s")
