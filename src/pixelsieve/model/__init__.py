"""All that prediction needs: the model, the tiled predictor and the model's file."""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
