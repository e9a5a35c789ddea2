"""Each class's fraction of a stack, plane by plane."""

import os
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from pixelsieve.image.image import Image
from pixelsieve.measurement.tables import write_table

COLUMNS = (
    "image",
    "time",
    "plane",
    "depth",
    "unit",
    "class_id",
    "class_name",
    "pixels",
    "fraction",
)


@dataclass(frozen=True, eq=False)
class Profile:
    """The number of pixels of each class in each plane of one image.

    Attributes
    ----------
    image
        The image's name.
    names
        The class names by id, in the order of the last axis of `pixels`.
    pixels
        Counts along time, Z and class.
    step, unit
        The distance between planes, and its unit. Both are None if either is unknown.
    time_step
        The seconds between time points, or None if unknown.
    """

    image: str
    names: dict[int, str]
    pixels: np.ndarray
    step: float | None = None
    unit: str | None = None
    time_step: float | None = None

    @classmethod
    def of(cls, labels: Image, names: dict[int, str], pixels: np.ndarray) -> Self:
        """Return a `Profile` of pixel counts by plane, with the labels' name, Z step and time step.

        Parameters
        ----------
        labels
            The image that was counted. Its pixels are not read.
        names, pixels
            As the attributes.

        Returns
        -------
        Profile
        """
        step = labels.pixel_size("Z") if labels.units else None
        return cls(
            labels.name, names, pixels, step, labels.units if step else None, labels.time_step
        )

    @property
    def fractions(self) -> np.ndarray:
        """Each class's share of each plane's classified pixels, as (time, Z, class).

        It is NaN in a plane where no pixel has a class.
        """
        return _shares(self.pixels)

    @property
    def fractions_by_time(self) -> np.ndarray:
        """Each class's share of the classified pixels of all planes together, as (time, class)."""
        return _shares(self.pixels.sum(axis=1))

    def rows(self) -> Iterator[dict[str, Any]]:
        """Yield a table row with the pixel count and fraction for each time point, plane and class.

        Yields
        ------
        dict
            The values of `COLUMNS`. The depth counts from the first plane.
        """
        classes = list(self.names.items())
        fractions = self.fractions
        for (time, plane, index), count in np.ndenumerate(self.pixels):
            depth = self.step and plane * self.step
            class_id, name = classes[index]
            fraction = float(fractions[time, plane, index])
            values = self.image, time, plane, depth, self.unit, class_id, name, int(count), fraction
            yield dict(zip(COLUMNS, values, strict=True))

    def write(self, path: str | os.PathLike[str]) -> None:
        """Write the class fractions as a CSV file, with a row for each time point, plane and class.

        Parameters
        ----------
        path
            The CSV file.
        """
        write_table(path, COLUMNS, self.rows())


def _shares(pixels: np.ndarray) -> np.ndarray:
    totals = pixels.sum(axis=-1, keepdims=True)
    return np.asarray(pixels / np.where(totals, totals, np.nan))
