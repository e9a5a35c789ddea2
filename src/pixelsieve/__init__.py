"""Segment images from a few painted strokes, with the few filters that matter.

Names are imported on first use, so that ``import pixelsieve`` loads no numerical library.
"""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
