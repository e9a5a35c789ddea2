"""Find the labels, the mask or the extra image that goes with each image."""

from collections import defaultdict
from collections.abc import Container
from pathlib import Path

from pixelsieve.batch.naming import Item, absolute, folded, stem_of
from pixelsieve.errors import InputError
from pixelsieve.io import paths
from pixelsieve.io.paths import PathLike

LABEL_SUFFIXES = ("labels", "label", "strokes", "scribbles", "gt", "mask")


class Companions:
    """One file for all images, or a folder in which ``x`` or ``x_SUFFIX`` goes with the image x.

    With `stack`, a folder is one volume like any file. The files named in `left_out` never count.
    """

    def __init__(
        self, place: PathLike, suffixes: tuple[str, ...], stack: bool, left_out: Container[str] = ()
    ) -> None:
        self.place, self._suffixes = absolute(place), suffixes
        self.is_folder = self.place.is_dir() and not (stack or paths.is_zarr(self.place))
        self._by_stem: dict[str, list[Path]] = defaultdict(list)
        endings = {*paths.FORMATS, *paths.IMPORTERS, ".zarr"}
        for path in paths.visible_entries(self.place) if self.is_folder else ():
            if path.suffix.lower() in endings and path.name not in left_out:
                self._by_stem[folded(stem_of(path.name))].append(path)

    def find(self, item: Item) -> Path | None:
        """The file for an image, if there is one. Earlier suffixes come first."""
        if not self.is_folder:
            return self.place
        suffixed = [f"{item.stem}{joint}{suffix}" for suffix in self._suffixes for joint in "_-"]
        for stem in (*suffixed, item.stem):
            found = [path for path in self._by_stem.get(folded(stem), ()) if path != item.path]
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
