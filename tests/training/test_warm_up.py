"""What a new process has to import and compile before its first result."""

import subprocess
import sys

SCRIPT = """
import gc, sys
import numpy as np
from pixelsieve import Segmenter
from pixelsieve._compiled.jit import Kernel
from pixelsieve.training.kernels import warm_up

def loaded():
    return {one for one in gc.get_objects() if type(one) in kinds and "compiled" in vars(one)}

kinds = Kernel, *Kernel.__subclasses__()
warm_up()
ready = loaded()
images = np.random.default_rng(0).integers(99, size=(3, 96, 96), dtype=np.uint8)
images[..., 48:] *= 2
strokes = np.zeros((96, 96), np.uint8)
strokes[[10, 50], 4:40], strokes[[10, 50], 56:90] = 1, 2
Segmenter().fit(list(images[:2]), [strokes] * 2).predict(images[2])
print(*(one.__name__ for one in loaded() - ready))
print(*{"sklearn", "pydantic", "pandas", "skimage", "scipy.stats"}.intersection(sys.modules))
"""


def test_the_default_needs_no_further_kernel_and_no_slow_import():
    assert subprocess.check_output([sys.executable, "-c", SCRIPT], text=True).split() == []
