"""The three parts of an `ImageEntry`: where its pixels come from, the work on it, and its layers.

The parts are frozen. To change one, the entry replaces it with a new one.
"""

from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from napari.layers import Labels, Layer

from napari_pixelsieve.state.result import Result
from pixelsieve.image import Image, SparseLabels
from pixelsieve.project import ChannelDisplay, Marks, Setup


@dataclass(frozen=True)
class Origin:
    """The file and axes that an image is read from. Empty for a layer that the user opened or made.

    Attributes
    ----------
    setup
        The project's record of the image. It tells what to look for if the image is missing.
    path
        The file that the plugin itself opens.
    file
        The image in that file, once the file is open.
    axes
        The axes that the user typed, such as "ZYX".
    """

    setup: Setup | None = None
    path: Path | None = None
    file: Image | None = None
    axes: str | None = None


@dataclass(frozen=True)
class Work:
    """An image's strokes, mask, corrections and segmentations, which outlast its layers.

    Attributes
    ----------
    strokes, mask
        Their pixels, but only while no layer holds them.
    corrections, specimen
        What the user has painted into the segmentation and into the specimen's outline.
        A pixel holds the painted id plus 1, or 0 where nothing is painted.
    result, kept
        The present segmentation, and the copies of earlier ones.
    marks
        The user's object edits, examples for the object classifier, and spot check answers.
    looks
        Each channel's contrast and colour.
    is_unused
        Whether the stored strokes are left out of training.
    is_forced
        Whether the user wants the image segmented although it is unlike the training images.
    shares_mask
        Whether the mask also serves all images that have none.
    has_study_spacing
        Whether the pixel size is the project's default, and not the image's own.
    sample_classes
        The classes' names, if the image is a sample that came with strokes.
    """

    strokes: SparseLabels | None = None
    mask: SparseLabels | None = None
    corrections: SparseLabels | None = None
    specimen: SparseLabels | None = None
    result: Result | None = None
    kept: tuple[Result, ...] = ()
    marks: Marks = field(default_factory=Marks)
    looks: tuple[ChannelDisplay, ...] = ()
    is_unused: bool = False
    is_forced: bool = False
    shares_mask: bool = False
    has_study_spacing: bool = False
    sample_classes: Mapping[int, str] = field(default_factory=dict)


@dataclass(frozen=True)
class Layers:
    """The napari layers of an image, its extra feature images, its mask and its training strokes.

    Attributes
    ----------
    image
        The image layer with which all the other layers are aligned.
    channels
        The layers of all channels in order, if the image has more than one layer.
    is_guess
        Whether `strokes` is only proposed: the user has neither chosen it nor painted in it.
    """

    image: Any = None
    channels: tuple[Layer, ...] = ()
    extras: tuple[Layer, ...] = ()
    mask: Layer | None = None
    strokes: Labels | None = None
    is_guess: bool = False
