"""Training, prediction and evaluation from files: what the commands and the Batch widget run."""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
