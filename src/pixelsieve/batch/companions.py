"""Find the labels, the mask or the extra image that goes with each image."""

from collections import defaultdict
from collections.abc import Container
from itertools import product
from pathlib import Path

from pixelsieve.batch.naming import Item, absolute, folded, stem_of
from pixelsieve.errors import InputError
from pixelsieve.io import names
from pixelsieve.io.names import IMPORTERS, PathLike

LABEL_SUFFIXES = ("labels", "label", "strokes", "scribbles", "gt", "mask")


class Companions:
    """One file for all images, or a folder in which ``x`` or ``x_SUFFIX`` goes with the image x.

    With `stack`, a folder is one volume like any file. `results` names the files that a model made.
    """

    def __init__(
        self, place: PathLike, suffixes: tuple[str, ...], stack: bool, results: Container[str] = ()
    ) -> None:
        self.place, self._suffixes = absolute(place), suffixes
        self.is_folder = self.place.is_dir() and not (stack or names.is_zarr(self.place))
        self._own: dict[str, list[Path]] = defaultdict(list)
        self._predicted: dict[str, list[Path]] = defaultdict(list)
        for path in names.visible_entries(self.place) if self.is_folder else ():
            if path.suffix.lower() in {*names.FORMATS, *IMPORTERS, ".zarr"}:
                by_stem = self._predicted if path.name in results else self._own
                by_stem[folded(stem_of(path.name))].append(path)

    def find(self, item: Item) -> Path | None:
        """The file for an image, if there is one. Earlier suffixes come first, results last."""
        if not self.is_folder:
            return self.place
        suffixed = [f"{item.stem}{joint}{suffix}" for suffix in self._suffixes for joint in "_-"]
        for by_stem, stem in product((self._own, self._predicted), (*suffixed, item.stem)):
            found = [path for path in by_stem.get(folded(stem), ()) if path != item.path]
            if len(found) > 1:
                raise InputError(
                    f"Both {found[0].name} and {found[1].name} in {self.place} are named after "
                    f"{item.name}. Move one of them away."
                )
            if found:
                return found[0]
        return None

    def require(self, item: Item) -> Path:
        """The file for an image."""
        if (path := self.find(item)) is None:
            raise InputError(
                f"No file in {self.place} is named after {item.name}. Add one named {item.stem} "
                f"or {item.stem}_{self._suffixes[0]}, with an image's ending."
            )
        return path
