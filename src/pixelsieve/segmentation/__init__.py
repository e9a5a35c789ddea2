"""One image's labels with the user's corrections. All tables and result files are made here."""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
