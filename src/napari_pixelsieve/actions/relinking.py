"""Finding a project's missing images again, once the user has shown where one of them is now."""

from collections import defaultdict
from collections.abc import Mapping
from pathlib import Path

from napari_pixelsieve.actions.images import Images
from napari_pixelsieve.state.image_entry import ImageEntry
from napari_pixelsieve.state.session import Session
from napari_pixelsieve.state.watcher import LayerWatcher
from napari_pixelsieve.storage.images import entry_from, is_replaced, stored_image
from pixelsieve.image import View
from pixelsieve.io import is_present
from pixelsieve.project import LayerReference, StoredImage


class Relinking:
    """Tries the folder of each image that is added or opened as the new place of missing ones."""

    def __init__(self, session: Session, watcher: LayerWatcher, images: Images) -> None:
        self._session = session
        self._watcher = watcher
        self._images = images
        self._queue = session.new_queue()
        self._seen: set[ImageEntry] = set()

    def advance(self) -> None:
        """Look into the folders of new images, if there are any."""
        session = self._session
        if self._seen.issuperset(session.entries):
            return
        new = [entry for entry in session.entries if entry not in self._seen]
        self._seen = set(session.entries)
        closed = {
            entry: stored_image(entry, bool(entry.result and entry.result.basis is None))
            for entry in session.listed
            if not entry.is_open and entry.location
        }
        places = [Path(entry.location) for entry in new if entry.location]
        view = session.settings.view
        if closed and places:
            self._queue.start(lambda _: _found_again(closed, places, view), self._adopt)

    def _adopt(self, found: dict[ImageEntry, ImageEntry]) -> None:
        session = self._session
        current = session.current
        count = 0
        for old, new in found.items():
            doubles = [x for x in session.entries if x.location == new.location]
            if old not in session.entries or old.is_open or any(map(_is_worked_on, doubles)):
                continue
            if current in (old, *doubles):
                current = new
                session.choose(None)
            session.exchange(old, new, [double for double in doubles if double.origin.path])
            count += 1
        if count:
            self._seen = set(session.entries)
            self._watcher.reunite()
            if current is not session.current and current in session.entries:
                self._images.choose(current)
            session.messages.tell(f"Found {count} of the project's images again.")


def _is_worked_on(entry: ImageEntry) -> bool:
    return stored_image(entry, False).copied().has_work


def _found_again(
    closed: Mapping[ImageEntry, StoredImage], places: list[Path], view: View
) -> dict[ImageEntry, ImageEntry]:
    """For each missing image that lies in the folder of one of the places, its new entry."""
    missing = {entry: Path(x.setup.image.path or "") for entry, x in closed.items()}
    missing = {entry: path for entry, path in missing.items() if not is_present(path)}
    folders = defaultdict(list)
    for place in filter(is_present, places) if missing else ():
        folders[place.name].append(place)
    moves = dict.fromkeys(
        _move(old, new) for old in missing.values() for new in folders.get(old.name, ())
    )
    found: dict[ImageEntry, ImageEntry] = {}
    for old, new in moves:
        paths = {
            entry: new / path.relative_to(old)
            for entry, path in missing.items()
            if entry not in found and path.is_relative_to(old)
        }
        opened = {
            entry: entry_from(_moved(closed[entry], path), view)
            for entry, path in paths.items()
            if is_present(path)
        }
        # Another plate may have files of the same names. The pixels tell, where they are known.
        known = [opened[entry] for entry in opened if closed[entry].setup.digest]
        if not known or any(entry.is_open and not is_replaced(entry) for entry in known):
            found |= opened
    return found


def _move(old: Path, new: Path) -> tuple[Path, Path]:
    """The folders in which two paths of one file begin to differ, seen from its name."""
    while old.name == new.name and old.name:
        old = old.parent
        new = new.parent
    return old, new


def _moved(stored: StoredImage, path: Path) -> StoredImage:
    setup = stored.setup

    def moved(reference: LayerReference) -> LayerReference:
        if reference.path != setup.image.path:
            return reference
        return reference.model_copy(update={"path": str(path), "relative": None})

    update = {"image": moved(setup.image), "channels": tuple(map(moved, setup.channels))}
    return stored._replace(setup=setup.model_copy(update=update))
