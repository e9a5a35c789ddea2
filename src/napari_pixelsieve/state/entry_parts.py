"""The three parts of a project's image: where it comes from, the work on it, and its layers.

None of them can be changed. Their owner, the `ImageEntry`, puts a new one in place of the old.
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
    """Where the pixels come from, if not only from layers that the user opened or made.

    Attributes
    ----------
    setup
        What the project said of the image. If that is missing, it tells what to look for.
    path, file
        The file that the project opens, and its image once it is open.
    axes
        Those that the user gave.
    """

    setup: Setup | None = None
    path: Path | None = None
    file: Image | None = None
    axes: str | None = None


@dataclass(frozen=True)
class Work:
    """What stays when the image's layers go.

    Attributes
    ----------
    strokes, mask
        They are here only while no layer holds them.
    corrections, specimen
        What the user has painted into the results and into the specimen,
        as `CorrectedLabels` holds it.
    result, kept
        The present segmentation, and the copies of earlier ones.
    marks
        The edits and examples of its objects, and its spot check.
    looks, is_unused, is_forced, shares_mask, has_study_spacing
        As in `Setup`.
    sample_classes
        The classes' names, if it is a sample that came with strokes.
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
    """The layers that show the image and the work on it. Each result knows its own.

    Attributes
    ----------
    image, channels
        The layer that others lie on, and all layers of the image in order if there are several.
    is_guess
        Whether `strokes` is a layer that the user has neither chosen nor painted in.
    """

    image: Any = None
    channels: tuple[Layer, ...] = ()
    extras: tuple[Layer, ...] = ()
    mask: Layer | None = None
    strokes: Labels | None = None
    is_guess: bool = False
