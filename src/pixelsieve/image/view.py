"""The resolution and the channels at which a model's image files are read."""

import math
from dataclasses import dataclass

from pixelsieve.errors import InputError

MAX_LEVEL = 16


@dataclass(frozen=True)
class View:
    """The resolution and the channels of a file that a model works on.

    `pixelsieve.io.views.open_view` reads a file in this way.

    Parameters
    ----------
    level
        The level of the file's pyramid, as for `read_image`.
    pixel_size
        In place of `level`: the size in µm to which pixels are merged, as nearly as whole blocks
        of them allow.
    channels
        Their numbers in the file, counted from 1, or their names. Empty for all.
    """

    level: int = 0
    pixel_size: float | None = None
    channels: tuple[int | str, ...] = ()

    def __post_init__(self) -> None:
        object.__setattr__(self, "channels", tuple(self.channels))
        if not 0 <= self.level <= MAX_LEVEL:
            raise InputError(f"There is no level {self.level}. Give 0 to {MAX_LEVEL}.")
        if self.pixel_size is not None and not 0 < self.pixel_size < math.inf:
            raise InputError(f"The working pixel size is {self.pixel_size}. Give a size in µm.")
        if self.level and self.pixel_size:
            raise InputError("Both a level and a pixel size to work at are given. Give only one.")
        if len(set(self.channels)) < len(self.channels):
            raise InputError(f"The channels {self.channels} repeat. Give each once.")
