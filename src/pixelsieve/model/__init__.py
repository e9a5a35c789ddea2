"""All that prediction needs: the model, the tiled predictor and the model's file.

- The parts of a model: `model`, `stage`, `blend`, `probe` and `embeddings`.
- Applying it to an image: `image_check`, `predictor`, `tiling`, `tile_cache` and `dask_array`.
- What it tells the user: `estimate`, `explanation`, `familiarity` and `uncertainty`.
- What the user sets on it: `adjustments` and `objects`.
"""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
