"""Trains a model, and finds out how good it is and why.

`pipeline.train` runs the steps. These words are used in the whole folder:

- A *stage* is a classifier with its features. The *wide* stage reads the selected features, and
  the *narrow* stage reads small filters, which keep borders sharp.
- A *probe* is a linear classifier on pretrained features. Stages and the probe are *voters*.
- A class's *margin* at a pixel is its lead in a voter's votes over the best other class.
- The *blend* holds the weights with which the voters' blurred margins are summed to class scores.
- The *evidence* holds those margins at and around the strokes. The blend is chosen from it.
"""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
