"""The ``.sieveproj`` format, which holds the Segment widget's work, and its use without napari."""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
