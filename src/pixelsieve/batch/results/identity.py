"""Recognise the images that a results folder has results of, so that each keeps its name.

An image is known by its path. Its content tells only whether it has changed, and whether a whole
folder of images has moved.
"""

import os
from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import suppress
from pathlib import Path

from pixelsieve.batch.results.entries import RecordedImage
from pixelsieve.batch.results.folder import ResultFolder
from pixelsieve.batch.inputs.naming import Item, folded, longer_names
from pixelsieve.io.paths import is_present, stem_of


def recognise(items: Sequence[Item], folder: ResultFolder) -> dict[Path, RecordedImage]:
    """Return the recorded image that each item is, by the item's path. No two get the same."""
    found: dict[Path, RecordedImage] = {}
    free = dict(folder.record.sources)
    for pairs in (_by_place, _by_moved_folder, _by_name):
        unknown = [item.path for item in items if item.path not in found]
        for path, source in list(pairs(unknown, list(free.values()), folder)):
            if path not in found and source.stem in free:
                found[path] = free.pop(source.stem)
    return found


def _by_place(
    paths: list[Path], sources: list[RecordedImage], folder: ResultFolder
) -> Iterator[tuple[Path, RecordedImage]]:
    """Pair by the old path, or by the old way from the results folder, which has moved along."""
    wanted = set(paths)
    for source in sources:
        yield from ((place, source) for place in folder.places_of(source) if place in wanted)


def _by_moved_folder(
    paths: list[Path], sources: list[RecordedImage], folder: ResultFolder
) -> Iterator[tuple[Path, RecordedImage]]:
    """Pair the images of a new folder with their namesakes in the recorded folder that it is."""
    recorded: dict[Path, dict[str, RecordedImage]] = defaultdict(dict)
    for source in sources:
        if source.path:
            recorded[Path(source.path).parent][Path(source.path).name] = source
    new: dict[Path, list[Path]] = defaultdict(list)
    for path in paths:
        new[path.parent].append(path)
    for place, inside in new.items():
        for old, members in recorded.items():
            namesakes = [path for path in inside if path.name in members]
            is_renamed_file = place.is_file() and place.name != old.name  # its scenes lie "in" it
            if namesakes and not is_renamed_file and _is_now_at(place, members, folder):
                yield from ((path, members[path.name]) for path in namesakes)


def _is_now_at(place: Path, members: dict[str, RecordedImage], folder: ResultFolder) -> bool:
    """Whether a folder holds the recorded images unchanged.

    Two plates may have some equal blank wells. So it takes most of the images if they have left
    their old folder, and all of them if they have not.
    """
    has_left = not any(map(is_present, (x for s in members.values() for x in folder.places_of(s))))
    allowed = (len(members) - 1) // 2 if has_left else 0
    differing = 0
    for name, source in members.items():
        differing += folder.input_content(place / name) != source.content
        if differing > allowed:
            return False
    return True


def _by_name(
    paths: list[Path], sources: list[RecordedImage], folder: ResultFolder
) -> Iterator[tuple[Path, RecordedImage]]:
    """Pair what version 1 of the record knew by its name alone, if only one image has that name."""
    namesakes: dict[str, list[Path]] = defaultdict(list)
    for path in paths:
        namesakes[path.name].append(path)
    for source in sources:
        if not source.path:
            alike = namesakes.get(source.name.split("/")[-1], [])
            ending = [path for path in alike if path.as_posix().endswith(f"/{source.name}")]
            if len(ending) == 1:
                yield ending[0], source


def with_lasting_names(items: Sequence[Item], folder: ResultFolder) -> list[Item]:
    """The items under the names that the folder knows them by. New ones get names that are free."""
    present = [entry for stem in folder.record.sources for entry in folder.entries_of(stem)]
    held = {folder.record.sources[entry.stem].name: entry.stem for entry in present}
    # An image whose results were all deleted may have lost its name to another since.
    recognised = recognise(items, folder).items()
    known = {path: s for path, s in recognised if held.setdefault(s.name, s.stem) == s.stem}
    names = set(held)
    stems = {folded(stem) for stem in held.values()}
    stems |= {folded(stem_of(entry.file).removesuffix(f"_{entry.kind}")) for entry in present}

    def is_free(item: Item) -> bool:
        return item.name not in names and folded(item.stem) not in stems

    chosen: dict[Path, Item | RecordedImage] = dict(known)
    for item in sorted((i for i in items if i.path not in known), key=is_free, reverse=True):
        chosen[item.path] = free = next(filter(is_free, longer_names(item)))
        names.add(free.name)
        stems.add(folded(free.stem))
    return [Item(i.path, chosen[i.path].name, chosen[i.path].stem, i.stem) for i in items]


def source_of(item: Item, folder: ResultFolder, content: str) -> RecordedImage:
    """Return the record's entry for an image with this fingerprint."""
    relative = str(item.path)
    with suppress(ValueError):  # on another drive
        relative = Path(os.path.relpath(item.path, folder.path)).as_posix()
    return RecordedImage(item.stem, item.name, str(item.path), relative, content)
