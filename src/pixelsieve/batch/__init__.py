"""Training, prediction and evaluation from files: what the commands and the Batch widget run.

`inputs` finds and opens the images, `running` segments them, and `results` keeps the results folder
and its record. `labelled` pairs images with labels, to train or to score a model.
"""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
