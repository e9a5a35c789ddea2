"""Rehearsals: tiny jobs that import and compile what the user's first click will need."""

from importlib import import_module

import numpy as np

from napari_pixelsieve.workers.training import read_strokes, train
from pixelsieve.image import Image, ImageInputs
from pixelsieve.io import as_dask
from pixelsieve.progress import Progress
from pixelsieve.project import Settings

_SIDE = 32  # of the image that the rehearsals work on


def showing(progress: Progress) -> None:
    """Import and compile what the GUI thread would otherwise wait for to show the first layers."""
    from numba import typed, types

    # napari compiles such a dictionary when labels first get their own colours.
    typed.Dict.empty(types.uint8, types.uint8)[np.uint8(1)] = np.uint8(1)
    readers = "pixelsieve.io.formats.tiff", "pixelsieve.io.formats.ome_zarr"
    for module in ("pandas", "dask.cache", *readers):
        import_module(module)
    np.asarray(as_dask(np.zeros((2, 2, 2)))[0])


def segmenting(progress: Progress) -> None:
    """Compile the kernels in other processes, and then train, preview and measure a tiny image."""
    from pixelsieve.measurement import measure_with_profile
    from pixelsieve.training import warm_up

    warm_up()
    inputs = ImageInputs(_noise())
    labels = np.zeros((_SIDE, _SIDE), np.uint8)
    labels[[4, 12, 20, 28], 4:28] = [[1], [1], [2], [2]]  # two strokes for each of two classes
    request = read_strokes([(inputs, Image(labels, "YX"))], Settings(), [])
    model = train(request, progress).model.refitted(*request.arguments())
    result = Image(model.predictor(inputs, force=True).compute(), "YX")
    measure_with_profile(result, model.class_names_, progress)


def counting(progress: Progress) -> None:
    """Compile the code for objects, by separating and measuring two discs that touch."""
    from pixelsieve.objects import label_objects, measure_objects

    y, x = np.mgrid[:_SIDE, :_SIDE]
    discs = np.hypot(y - 16, np.abs(x - 16) - 6) < 7
    objects = label_objects(discs.astype(np.uint8) + 1, 2, _noise(), progress=progress)
    measure_objects(objects, _noise(), progress=progress)


def filtering(progress: Progress) -> None:
    """Compile the code for Gabor filters, by applying a few of them to a tiny image."""
    from pixelsieve.features import gabor_filters, responses

    responses(_noise(), gabor_filters([0.25, 0.03], 4, 1, 1, None), progress)


def _noise() -> Image:
    return Image(np.random.default_rng(0).normal(size=(_SIDE, _SIDE)), "YX")
