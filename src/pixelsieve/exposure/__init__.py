"""Undoes another exposure, and judges how like the training images an image is.

Terms:

- A *patch* is a small square of a plane. Its *tone* is its mean brightness, and its *contrast* is
  the logarithm of the deviation between nearby pixels. Both are in standardised values, in which
  the tones of the painted planes span about 4.
- The *reference* holds the clusters of patches that were found in the painted planes.
- A plane's *misfit* is the mean distance of its patches from their nearest clusters.
- An *exposure* is a gain and an offset for each channel. A *candidate* is an exposure that a plane
  may have, with the misfit that is left once it is undone.

Modules:

planes      which pixels of a plane are read
patches     the tones, contrasts and textures of patches
reference   the clusters of the painted planes
candidates  the candidates of a plane
fitting     the compiled loop that improves a candidate
descriptors the numbers by which a candidate is judged
matching    the choice among the candidates, by a learnt rule
course      one smooth course of exposures through a stack or a movie
painted     one exposure for all painted planes, and their reference
examination all of that for one image, with the doubts that it raises
confidence  the doubt that the model's own probabilities raise
migration   the reference of a model of format version 2
levelling   ``match_intensity=True``, which needs no reference
"""
