"""Models and results in words, figures and HTML, for the widgets and the commands."""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
