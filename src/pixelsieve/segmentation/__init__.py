"""One image's result with the work by hand on it: the only way to a table or to a file."""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
