"""From painted strokes to the training table, which has one row for each sampled pixel.

`strokes` finds the painted pixels, `gathering` draws the rows from them, and `samples` computes
their feature values. `calibration` holds what a model keeps about intensities and pixel sizes.
`training_set.prepare` runs these steps.
"""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
