"""Recognise the images that an output folder has results of, so that each keeps its name."""

import os
from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable, Iterator, Sequence
from contextlib import suppress
from pathlib import Path

from pixelsieve._compiled.threads import thread_map
from pixelsieve.batch.fingerprints import Fingerprint, Snapshot, snapshot
from pixelsieve.batch.folder import ResultFolder
from pixelsieve.batch.naming import Item, folded, longer_names, stem_of
from pixelsieve.batch.record import Source
from pixelsieve.errors import InputError
from pixelsieve.io.paths import split_inner

Likeness = Callable[[Item, Source], float]
"""How well an image fits the results of a source of which only the name is known."""


def _same_name(item: Item, source: Source) -> float:
    return item.name == source.name


def recognise(
    items: Sequence[Item], folder: ResultFolder, likeness: Likeness = _same_name
) -> dict[Path, Source]:
    """The recorded image that each item is, by the item's path. No two get the same.

    The evidence, from the strongest: the same place and content; the same content and file name
    (moved or copied); the same content, if the old file is gone (renamed); the same place
    (changed); and the name alone, where version 1 of the record knows no more.
    """
    match = _Matching(items, folder)
    placed = [item for item, _ in match.by_place()]
    match.read(placed)
    match.take((i, s) for i, s in match.by_place() if match.contents.get(i.path) == s.content)
    sizes = {source.size for source in match.sources.values() if source.content}
    if sizes:
        match.read([i for i in match.items.values() if (f := match.files(i)) and f.size in sizes])
        match.take(match.copies())
        match.take((i, s) for i, s in match.by_content() if match.is_renamed(i, s))
    match.take(match.by_place())
    for source, namesakes in match.by_name():
        free = [item for item in namesakes if item.path in match.items]
        if len(free) > 1:
            scores = {item.path: likeness(item, source) for item in free}
            free = sorted((i for i in free if scores[i.path]), key=lambda i: -scores[i.path])
        match.take((item, source) for item in free)
    return match.found


class _Matching:
    """The `items` and `sources` that are not yet paired, and the pairs that were `found`."""

    def __init__(self, items: Sequence[Item], folder: ResultFolder) -> None:
        self.items = {item.path: item for item in items}
        self.sources, self._folder = dict(folder.record.sources), folder
        self.found: dict[Path, Source] = {}
        self.contents: dict[Path, str] = {}
        self._snapshots: dict[Path, Snapshot] = {}

    def files(self, item: Item) -> Snapshot | None:
        if item.path not in self._snapshots:
            with suppress(InputError):  # the run reports an unreadable image
                self._snapshots[item.path] = snapshot(item.path)
        return self._snapshots.get(item.path)

    def read(self, items: Iterable[Item]) -> None:
        def read_one(item: Item) -> None:
            with suppress(InputError):
                if files := self.files(item):
                    self.contents[item.path] = self._folder.fingerprints.of(files).content

        list(thread_map(read_one, items))

    def take(self, pairs: Iterable[tuple[Item, Source]]) -> None:
        for item, source in list(pairs):
            if item.path in self.items and source.stem in self.sources:
                self.found[self.items.pop(item.path).path] = self.sources.pop(source.stem)

    def _pairs(
        self, of_item: Callable[[Item], Hashable], of_source: Callable[[Source], Hashable]
    ) -> Iterator[tuple[Item, Source]]:
        groups = defaultdict(list)
        for source in self.sources.values():
            if source.content:
                groups[of_source(source)].append(source)
        return ((i, source) for i in self.items.values() for source in groups.get(of_item(i), ()))

    def by_place(self) -> Iterator[tuple[Item, Source]]:
        yield from self._pairs(lambda item: str(item.path), lambda source: source.path)
        yield from self._pairs(lambda item: str(item.path), self._beside_folder)

    def _beside_folder(self, source: Source) -> str:
        return os.path.normpath(self._folder.path / source.relative)

    def by_content(self) -> Iterator[tuple[Item, Source]]:
        return self._pairs(lambda item: self.contents.get(item.path), lambda s: s.content)

    def copies(self) -> Iterator[tuple[Item, Source]]:
        """Equal files of one name, except in another plate: its blank wells are no copies."""
        pairs = list(self._pairs(lambda i: i.path.name, lambda s: Path(s.path).name))
        equal = [(i, s) for i, s in pairs if self.contents.get(i.path) == s.content]
        differing = {i.path for i, _ in pairs} - {i.path for i, _ in equal}
        plates = {path.parent for path in differing}
        return ((i, s) for i, s in equal if i.path.parent not in plates or self.is_renamed(i, s))

    def is_renamed(self, item: Item, source: Source) -> bool:
        """Whether the recorded file is gone, or is one of the item's own."""
        for place in (Path(source.path), Path(self._beside_folder(source))):
            with suppress(FileNotFoundError):
                old = split_inner(place)[0]
                return any(old == file for _, file, _ in self._snapshots[item.path].files)
        return True

    def by_name(self) -> Iterator[tuple[Source, list[Item]]]:
        """The sources of version 1, from the longest name on, with the items that end in it."""
        namesakes = defaultdict(list)
        for item in self.items.values():
            namesakes[item.path.name].append(item)
        for source in sorted(self.sources.values(), key=lambda s: -s.name.count("/")):
            if not source.content:
                alike = namesakes.get(source.name.split("/")[-1], [])
                yield (
                    source,
                    [
                        i
                        for i in alike
                        if source.name == i.name or i.path.as_posix().endswith(f"/{source.name}")
                    ],
                )


def with_lasting_names(
    items: Sequence[Item], folder: ResultFolder, likeness: Likeness = _same_name
) -> list[Item]:
    """The items under the names that the folder knows them by. New ones get names that are free."""
    present = [r for stem in folder.record.sources for r in folder.results_of(stem)]
    held = {folder.record.sources[result.stem].name: result.stem for result in present}
    # An image whose results were all deleted may have lost its name to another since.
    recognised = recognise(items, folder, likeness).items()
    known = {path: s for path, s in recognised if held.setdefault(s.name, s.stem) == s.stem}
    names, stems = set(held), {folded(stem) for stem in held.values()}
    stems |= {folded(stem_of(result.file).removesuffix(f"_{result.output}")) for result in present}

    def is_free(item: Item) -> bool:
        return item.name not in names and folded(item.stem) not in stems

    chosen: dict[Path, Item | Source] = dict(known)
    for item in sorted((i for i in items if i.path not in known), key=is_free, reverse=True):
        chosen[item.path] = free = next(filter(is_free, longer_names(item)))
        names.add(free.name)
        stems.add(folded(free.stem))
    return [Item(i.path, chosen[i.path].name, chosen[i.path].stem, i.stem) for i in items]


def source_of(item: Item, folder: ResultFolder, fingerprint: Fingerprint) -> Source:
    """The record's entry for an image."""
    relative = str(item.path)
    with suppress(ValueError):  # on another drive
        relative = Path(os.path.relpath(item.path, folder.path)).as_posix()
    return Source(
        item.stem, item.name, str(item.path), relative, fingerprint.content, fingerprint.size
    )
