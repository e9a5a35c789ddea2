"""What a user may choose for a batch: how the images are read, and which results are written."""

import math
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from numbers import Real
from typing import Any, Self, cast

from pixelsieve.errors import InputError
from pixelsieve.image.view import View
from pixelsieve.io.paths import PathLike
from pixelsieve.io.result_formats import RESULT_FORMATS, float_ending

FORMAT_CHOICES = ("auto", *RESULT_FORMATS)
OUTLINE_FORMATS = {"fiji": ".zip", "qupath": ".geojson"}
MESH_FORMATS = ("stl", "ply")
NO_CLASS = "none"
"""The word that switches off a model's specimen, or its classes that are left out."""
MOST_POINTS = 10_000
"""The limit for a spot check across images, in which each point needs a picture file."""


@dataclass(frozen=True, kw_only=True)
class Reading:
    """How images are found and read.

    Parameters
    ----------
    axes
        Letters of TCZYX, in place of the files' own.
    spacing, units
        The pixel size in place of the files' own: one number for each spatial axis, or for all.
    default_spacing
        The pixel size, in `units`, of the files that state none: along Z, Y and X, or along Y and
        X, or one number for all. The other files keep their own size and unit.
    mask, extras
        Each is one file for all images, or a folder with a file named after each image. A mask
        may be a file of outlines, as for `with_regions`.
    recursive
        Whether to search subfolders.
    stack
        Whether a folder is one volume of slices, rather than many images.
    channels_by
        The text before the channel in the names of files that are joined, as for `find_images`.
    level, pixel_size, channels
        The pyramid level or the pixel size in µm, and the channels to work on, as in `View`.
        Training stores them in the model, and a batch uses the model's unless others are given.
    """

    axes: str | None = None
    spacing: tuple[float, ...] | None = None
    default_spacing: tuple[float, ...] | None = None
    units: str | None = None
    mask: PathLike | None = None
    extras: Mapping[str, PathLike] = field(default_factory=dict)
    recursive: bool = False
    stack: bool = False
    channels_by: str | None = None
    level: int | None = None
    pixel_size: float | None = None
    channels: tuple[int | str, ...] = ()

    def __post_init__(self) -> None:
        for name in ("spacing", "default_spacing"):
            if (given := getattr(self, name)) is not None:
                object.__setattr__(self, name, _sizes(name, given))
        if self.default_spacing and not self.units:
            raise InputError("The default pixel size has no unit. Give one, such as um (--units).")

    @property
    def view(self) -> View:
        """The resolution (a pyramid level or a pixel size) and the channels to work on."""
        return View(self.level or 0, self.pixel_size, self.channels)

    def with_defaults(self, view: View) -> Self:
        """Fill in a model's resolution and channels where none are given.

        Parameters
        ----------
        view
            The model's `view_`.

        Returns
        -------
        Reading
        """
        has_resolution = self.level is not None or self.pixel_size is not None
        chosen = self.view if has_resolution else view
        channels = self.channels or view.channels
        return replace(self, level=chosen.level, pixel_size=chosen.pixel_size, channels=channels)


@dataclass(frozen=True, kw_only=True)
class Options(Reading):
    """The settings of a batch: which files it writes, and all parameters of `Reading`.

    Parameters
    ----------
    format : {"auto", "tiff", "png", "ome-zarr", "mrc", "nifti", "nrrd", "tiff-sequence"}
        The file format of the labels. "auto" is TIFF, unless only NIfTI, NRRD or MRC keeps the
        labels aligned with their image in other programs. With OME-Zarr, NIfTI and NRRD, the other
        results have that format too. Otherwise they are TIFF.
    probabilities, uncertainty
        Whether to write these beside the labels.
    probability_bits : {32, 16, 8}
        32 writes the probabilities as floats. 16 and 8 write whole numbers, of which the highest
        stands for 1. They switch `probabilities` on.
    objects
        The id or the name of a class whose objects are separated, measured and classified, with the
        model's `object_settings_`, or a list of such. Their seeds, parents and children come too.
    outlines : {"fiji", "qupath"} or None
        The program for which the outlines of the classes, and of any objects, are written.
    class_masks, profile_plot
        Whether to write a binary mask for each class, and plots by plane and by time.
    keep_surround
        Whether to measure the corners of a CT scan too, outside the scanned cylinder.
        None keeps the model's `keep_surround_`.
    specimen, leave_out
        The class of the pores and the air, to measure inside the specimen only, and the classes
        that no fraction counts. Ids or names. They replace the model's `specimen_void_` and
        `left_out_`, and "none" switches the model's choice off.
    structure
        Ids or names of classes whose structure is measured, as by `measure_structure`.
    thickness
        Whether to write the local thickness of those classes as an image.
    mesh : {"stl", "ply"} or None
        The format in which the surfaces of those classes are written.
    sizes
        Whether to write the size distributions of the `objects`.
    summary
        Whether to write each class's mean over the images, its plot, and a methods paragraph.
        Later runs keep them up to date.
    spot_check
        The number of random points to draw across all images, or 0. It switches `summary` on.
    force
        Whether to segment images that are very different from the training images.
    overwrite
        Whether to replace files that are in the way. An input is never replaced, and a result
        that was corrected by hand is kept or set aside.
    """

    format: str = "auto"
    probabilities: bool = False
    uncertainty: bool = False
    probability_bits: int = 32
    objects: int | str | Sequence[int | str] | None = None
    outlines: str | None = None
    class_masks: bool = False
    profile_plot: bool = False
    keep_surround: bool | None = None
    specimen: int | str | None = None
    leave_out: Sequence[int | str] = ()
    structure: Sequence[int | str] = ()
    thickness: bool = False
    mesh: str | None = None
    sizes: bool = False
    summary: bool = False
    spot_check: int = 0
    force: bool = False
    overwrite: bool = False

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.format not in FORMAT_CHOICES:
            raise InputError(
                f"The format is {self.format!r}. Use one of {', '.join(FORMAT_CHOICES)}."
            )
        if self.probability_bits not in (8, 16, 32):
            raise InputError(
                f"Probabilities cannot have {self.probability_bits!r} bits. Use 8, 16 or 32."
            )
        if self.probability_bits != 32:
            object.__setattr__(self, "probabilities", True)
        if self.spot_check not in range(MOST_POINTS + 1):
            raise InputError(
                f"A spot check cannot have {self.spot_check!r} points. Use up to {MOST_POINTS:,}."
            )
        if self.spot_check:
            object.__setattr__(self, "summary", True)
        for name in ("structure", "leave_out"):
            classes = getattr(self, name)
            if isinstance(classes, int | str):
                object.__setattr__(self, name, (classes,))
        if self.mesh not in (None, *MESH_FORMATS):
            raise InputError(f"mesh is {self.mesh!r}. Use {' or '.join(MESH_FORMATS)}.")
        if (self.mesh or self.thickness) and not self.structure:
            raise InputError("A mesh or a thickness needs a class. Choose one (--structure).")
        if self.outlines not in (None, *OUTLINE_FORMATS):
            raise InputError(f"outlines is {self.outlines!r}. Use {' or '.join(OUTLINE_FORMATS)}.")

    @property
    def object_classes(self) -> list[int | str]:
        """The classes whose objects are measured, as a list of ids or names that may be empty."""
        if self.objects is None:
            return []
        if isinstance(self.objects, list | tuple):
            return list(self.objects)
        return [cast(int | str, self.objects)]

    def file_names(self, stem: str) -> dict[str, str]:
        """Return the file name of each result of one image. The format "auto" counts as TIFF.

        Parameters
        ----------
        stem
            How the names begin.

        Returns
        -------
        dict
            A file name for each output.

        Examples
        --------
        >>> Options(format="png", uncertainty=True).file_names("a")
        {'labels': 'a_labels.png', 'uncertainty': 'a_uncertainty.ome.tif'}
        """
        format = "tiff" if self.format == "auto" else self.format
        floats = float_ending(format)
        names = {"labels": f"{stem}_labels{RESULT_FORMATS[format]}"}
        if self.probabilities:
            bits = "" if self.probability_bits == 32 else f"_{self.probability_bits}bit"
            names["probabilities"] = f"{stem}_probabilities{bits}{floats}"
        if self.uncertainty:
            names["uncertainty"] = f"{stem}_uncertainty{floats}"
        for choice in self.object_classes:
            output = "objects" if len(self.object_classes) == 1 else f"objects_{choice}"
            names[output] = f"{stem}_{output}{floats}"
        return names


def _sizes(name: str, given: Any) -> tuple[float, ...]:
    """Check the pixel size that was given for the option `name`. Return 1 to 3 floats."""
    sizes = tuple(given) if isinstance(given, Iterable) else (given,)
    are_sizes = all(isinstance(size, Real) and 0 < float(size) < math.inf for size in sizes)
    if not (are_sizes and 1 <= len(sizes) <= 3):
        raise InputError(f"{name} is {given!r}. Give one, two or three positive numbers.")
    return tuple(map(float, sizes))
