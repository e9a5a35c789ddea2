"""Find the images of a batch, and give each a name that no other has."""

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
    """An image: its absolute path, what messages and tables call it, and how its results begin.

    `own_stem` is the stem that it has among the inputs, if the output folder has given it another.
    """

    path: Path
    name: str
    stem: str
    own_stem: str = ""


def find_items(
    inputs: PathLike | Iterable[PathLike], reading: Reading, is_result: Callable[[Path], bool]
) -> list[Item]:
    """The images that files and folders stand for. A batch's result counts only if it is named."""
    paths = []
    for place in absolute_paths(inputs):
        inside = [place] if reading.stack else find_images(place, reading.recursive)
        paths += [path for path in inside if path == place or not is_result(path)]
    if reading.channels_by:
        paths = join_channels(paths, reading.channels_by)
    found: dict[Path, Item] = {}
    for path in paths:
        above = path.parent.parent if path.parent.is_file() else path.parent
        for image in images_in(path):
            found.setdefault(image.resolve(), _item(image, image.relative_to(above).parts))
    if not found:
        raise InputError("There are no images to work on. Give image files, or their folder.")
    return _named(list(found.values()))


def items_at(places: Iterable[Path]) -> list[Item]:
    """The images at exactly these absolute paths, whether or not they are there."""
    items = []
    for place in places:
        file = next((parent for parent in place.parents if parent.is_file()), place)
        items.append(_item(place, place.relative_to(file.parent).parts))
    return _named(items)


def find_unread(
    inputs: PathLike | Iterable[PathLike], reading: Reading, is_result: Callable[[Path], bool]
) -> list[Path]:
    """The files in the input folders that are neither read as images nor written by a batch."""
    unread = unread_files(absolute_paths(inputs), reading.recursive, reading.stack)
    return [path for path in unread if not is_result(path)]


def absolute_paths(inputs: PathLike | Iterable[PathLike]) -> list[Path]:
    """One path or several, each made `absolute`."""
    return list(map(absolute, [inputs] if isinstance(inputs, str | os.PathLike) else inputs))


def longer_names(item: Item) -> Iterator[Item]:
    """The item, and then ever longer names for it: with its ending, its folders or a number."""
    yield item
    for depth in range(item.name.count("/") + 1, len(item.path.parts)):
        longer = _item(item.path, item.path.parts[-depth:])
        yield from (longer, longer._replace(stem=longer.stem + _ending(item)))
    for number in count(2):
        yield Item(item.path, f"{item.name} ({number})", f"{item.stem}_{number}")


def _ending(item: Item) -> str:
    return item.path.name.removeprefix(stem_of(item.path.name)).replace(".", "_")


def absolute(path: PathLike) -> Path:
    """A path that means the same in any process. A link keeps its own name."""
    path = Path(path).absolute()
    return path.resolve() if path.name == ".." else path.parent.resolve() / path.name


def folded(name: str) -> str:
    """The form in which names are equal on file systems that ignore case and composition."""
    return unicodedata.normalize("NFC", name).casefold()


def _named(found: list[Item]) -> list[Item]:
    groups: dict[str, list[Item]] = defaultdict(list)
    for item in found:
        groups[folded(item.stem)].append(item)
    items, taken = {}, {stem for stem, group in groups.items() if len(group) == 1}
    for group in groups.values():
        for item in group if len(group) == 1 else _disambiguated(group, taken):
            items[item.path] = item
    return [items[item.path] for item in found]


def _item(path: Path, parts: tuple[str, ...]) -> Item:
    parts = tuple(part.removesuffix(":\\") for part in parts)  # a drive, on Windows
    return Item(path, "/".join(parts), without_channel("_".join(map(stem_of, parts))))


def _disambiguated(group: list[Item], taken: set[str]) -> Iterable[Item]:
    """Add the folders that differ, then the ending, and a number if even those are alike."""
    folders = (item.path.parts[: -item.name.count("/") - 1] for item in group)
    levels = zip(*folders, strict=False)
    shared = len(list(takewhile(lambda folders: len(set(folders)) == 1, levels)))
    longer = [_item(item.path, item.path.parts[shared:]) for item in group]
    stems = Counter(folded(item.stem) for item in longer)
    for item in longer:
        wanted = item.stem
        if stems[folded(wanted)] > 1:
            wanted += _ending(item)
        stem, number = wanted, 1
        while folded(stem) in taken:
            stem = f"{wanted}_{(number := number + 1)}"
        taken.add(folded(stem))
        yield item._replace(stem=stem)
