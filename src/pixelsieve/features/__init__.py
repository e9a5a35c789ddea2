"""The filter library. Pass instances of these families as ``Segmenter(features=[...])``."""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
