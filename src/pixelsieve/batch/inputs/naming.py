"""Find the images of a batch, and give each a name that no other image has.

An image's *name* is shown in tables and messages, such as ``plate1/x.tif``. Its *stem* is how the
file names of its results begin, such as ``plate1_x``.
"""

import os
import unicodedata
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Iterator
from itertools import count, takewhile
from pathlib import Path
from typing import NamedTuple

from pixelsieve.batch.options import Reading
from pixelsieve.errors import InputError
from pixelsieve.io.discovery import find_images, images_in, join_channels, unread_files
from pixelsieve.io.paths import PathLike, stem_of, without_channel


class Item(NamedTuple):
    """One image of a batch: its absolute path, name in tables, and result files' prefix (`stem`).

    If an earlier run gave the image another prefix, `stem` is that one. `own_stem` then keeps the
    prefix that the input path gives, by which a mask or labels are found.
    """

    path: Path
    name: str
    stem: str
    own_stem: str = ""


def find_items(
    inputs: PathLike | Iterable[PathLike], reading: Reading, is_result: Callable[[Path], bool]
) -> list[Item]:
    """List the images in files and folders, with unique names. Skip a folder's earlier results."""
    paths = []
    for place in absolute_paths(inputs):
        inside = [place] if reading.stack else find_images(place, reading.recursive)
        paths += [path for path in inside if path == place or not is_result(path)]
    if reading.channels_by:
        paths = join_channels(paths, reading.channels_by)
    by_real_path: dict[Path, Item] = {}
    for path in paths:
        # A path may lead into a file, as a.h5/dataset does. The name then starts with that file.
        folder = path.parent.parent if path.parent.is_file() else path.parent
        for image in images_in(path):
            by_real_path.setdefault(image.resolve(), _item(image, image.relative_to(folder).parts))
    if not by_real_path:
        raise InputError("There are no images to work on. Give image files, or their folder.")
    return _with_unique_stems(list(by_real_path.values()))


def items_at(places: Iterable[Path]) -> list[Item]:
    """Return an `Item` with a unique image name for each absolute path, which need not exist."""
    items = []
    for place in places:
        file = next((parent for parent in place.parents if parent.is_file()), place)
        items.append(_item(place, place.relative_to(file.parent).parts))
    return _with_unique_stems(items)


def find_unread(
    inputs: PathLike | Iterable[PathLike], reading: Reading, is_result: Callable[[Path], bool]
) -> list[Path]:
    """List the files in the input folders that are neither read as images nor a batch's results."""
    unread = unread_files(absolute_paths(inputs), reading.recursive, reading.stack)
    return [path for path in unread if not is_result(path)]


def absolute_paths(inputs: PathLike | Iterable[PathLike]) -> list[Path]:
    """Turn one path, or several, into a list of absolute paths."""
    return list(map(absolute, [inputs] if isinstance(inputs, str | os.PathLike) else inputs))


def longer_names(item: Item) -> Iterator[Item]:
    """Yield an image under ever longer names, to resolve a clash: add folders, ending or number."""
    yield item
    for depth in range(item.name.count("/") + 1, len(item.path.parts)):
        longer = _item(item.path, item.path.parts[-depth:])
        yield longer
        yield longer._replace(stem=longer.stem + _ending(item))
    for number in count(2):
        yield Item(item.path, f"{item.name} ({number})", f"{item.stem}_{number}")


def _ending(item: Item) -> str:
    """Return an image's file extension with underscores for dots, such as ``_ome_tif``."""
    return item.path.name.removeprefix(stem_of(item.path.name)).replace(".", "_")


def absolute(path: PathLike) -> Path:
    """Make a path absolute, and resolve its folders. A symbolic link at its end keeps its name."""
    path = Path(path).absolute()
    return path.resolve() if path.name == ".." else path.parent.resolve() / path.name


def folded(name: str) -> str:
    """Return a name in lower case and normal Unicode form, as some file systems compare names."""
    return unicodedata.normalize("NFC", name).casefold()


def _with_unique_stems(items: list[Item]) -> list[Item]:
    """Return the images in order, with longer names where their result files' names would clash."""
    groups: dict[str, list[Item]] = defaultdict(list)
    for item in items:
        groups[folded(item.stem)].append(item)
    taken = {stem for stem, group in groups.items() if len(group) == 1}
    renamed: dict[Path, Item] = {}
    for group in groups.values():
        if len(group) > 1:
            renamed.update((item.path, item) for item in _disambiguated(group, taken))
    return [renamed.get(item.path, item) for item in items]


def _item(path: Path, parts: tuple[str, ...]) -> Item:
    """Make the `Item` of an image, naming it and its result files by joining the path `parts`."""
    parts = tuple(part.removesuffix(":\\") for part in parts)  # a drive, on Windows
    return Item(path, "/".join(parts), without_channel("_".join(map(stem_of, parts))))


def _disambiguated(group: list[Item], taken: set[str]) -> Iterable[Item]:
    """Yield images whose result files' names would clash under new names, and add these to `taken`.

    Each gets the folders in which the paths differ, then if need be its extension, then a number.
    """
    folders = (item.path.parts[: -item.name.count("/") - 1] for item in group)
    levels = zip(*folders, strict=False)
    common_depth = len(list(takewhile(lambda level: len(set(level)) == 1, levels)))
    longer = [_item(item.path, item.path.parts[common_depth:]) for item in group]
    stems = Counter(folded(item.stem) for item in longer)
    for item in longer:
        wanted = item.stem
        if stems[folded(wanted)] > 1:
            wanted += _ending(item)
        stem = wanted
        numbers = count(2)
        while folded(stem) in taken:
            stem = f"{wanted}_{next(numbers)}"
        taken.add(folded(stem))
        yield item._replace(stem=stem)
