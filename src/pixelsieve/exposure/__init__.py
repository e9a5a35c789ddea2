"""Undoing another exposure, and judging how like the training images an image is.

planes      which pixels of a plane are read
patches     small squares of a plane, each with a tone, a contrast and a texture
reference   the clusters of patches in the painted planes, and the misfit of other patches
readings    the exposures that could explain a plane
fitting     the compiled loop that improves a reading
matching    the choice among those readings
course      one smooth course of exposures through a stack or a movie
painted     the painted planes: one exposure for all of them, and their reference
examination all of that for one image, with the doubts that it raises
confidence  the doubt that the model's own probabilities raise
migration   the reference of a model of format version 2
levelling   ``match_intensity=True``, which needs no reference
"""
