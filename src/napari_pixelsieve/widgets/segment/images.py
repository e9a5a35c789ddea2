"""The part of the Segment widget that lists the project's images."""

from collections.abc import Callable
from pathlib import Path

import numpy as np
from qtpy.QtCore import QSize
from qtpy.QtGui import QImage, QPixmap
from qtpy.QtWidgets import QInputDialog, QWidget

from napari_pixelsieve.controller import Controller
from napari_pixelsieve.state.image_entry import ImageEntry
from napari_pixelsieve.widgets import controls, dialogs
from napari_pixelsieve.widgets.panel import Panel
from napari_pixelsieve.workers.images import THUMBNAIL
from pixelsieve.io import ending, find_images

_MOST_ROWS = 5
_PREPARED_ROWS = 7  # Thumbnails are made for the visible rows, and for the next two.


class ImagesPanel(Panel):
    """The list of the project's images, each with its thumbnail, stroke counts and status."""

    def __init__(self, controller: Controller) -> None:
        super().__init__(controller)
        self.table = controls.TextTable(
            "image_list",
            "Click an image to work on it. 'Strokes' has one count for each class.",
            ["Image", "Strokes", "Review"],
            wide=0,
            most=_MOST_ROWS,
        )
        self.table.setIconSize(QSize(THUMBNAIL, THUMBNAIL))
        self.table.verticalHeader().setDefaultSectionSize(THUMBNAIL + 2)
        self.table.cellClicked.connect(
            lambda row: controller.attempt(controller.images.choose, self._listed[row])
        )
        self._listed: list[ImageEntry] = []
        self._drawn: dict[int, np.ndarray | None] = {}
        tip = "Add image files to the project."
        files = self.button(
            "add_images", "Add files…", tip, lambda: self._add(dialogs.files_to_open)
        )
        tip = "Add all images of a folder to the project."
        folder = self.button(
            "add_image_folder", "Add folder…", tip, lambda: self._add(dialogs.folder_to_open)
        )
        tip = "Remove this image and its strokes from the project. The file is not deleted."
        remove = self.button("remove_image", "Remove", tip, self._remove)
        tip = "Go to the unpainted image on which the model is least sure."
        suggest = self.button(
            "suggest_image", "Suggest an image to paint", tip, controller.explaining.suggest_image
        )
        tip = "Add a folder in which each channel of an image is a separate file."
        plate = self.button("add_plate", "Add plate…", tip, self._add_plate)
        self.add(controls.row(files, folder), controls.row(plate, remove), suggest, self.table)

    def refresh(self) -> None:
        if self.isHidden():
            return
        listed = self.session.listed
        self._listed = listed
        self.table.fill([[x.name, self._stroke_counts(x), self._status(x)] for x in listed])
        if self.session.current not in listed:
            self.table.clearSelection()
        elif self.table.currentRow() != (row := listed.index(self.session.entry)):
            self.table.selectRow(row)
        self._drawn = {row: shown for row, shown in self._drawn.items() if row < len(listed)}

    def follow(self) -> None:
        """Request thumbnails and likeness to training for the visible rows. Show new thumbnails."""
        if not self.isVisible():
            return
        top = max(self.table.rowAt(0), 0)
        in_sight = self._listed[top : top + _PREPARED_ROWS]
        self.controller.images.draw_thumbnail(in_sight)
        self.controller.familiarity.look_at(in_sight)
        for row, entry in enumerate(in_sight, top):
            rgb = self.controller.images.thumbnails.get(entry)
            if rgb is None or rgb is self._drawn.get(row):
                continue
            self._drawn[row] = rgb
            height, width, _ = rgb.shape
            image = QImage(rgb.tobytes(), width, height, 3 * width, QImage.Format.Format_RGB888)
            icon = controls.untinted_icon(QPixmap.fromImage(image.copy()))
            self.table.item(row, 0).setIcon(icon)

    def _stroke_counts(self, entry: ImageEntry) -> str:
        counts = self.controller.trainer.counts_on(entry)
        return " / ".join(str(counts[i]) for i in sorted(self.session.classes)) if counts else ""

    def _status(self, entry: ImageEntry) -> str:
        """Return the most urgent word on an image's state, such as "missing" or "out of date"."""
        marks = {
            "missing": not (entry.is_open or entry.origin.path),
            "not trained on": entry.work.is_unused,
            "unfamiliar": self.controller.familiarity.is_refused(entry),
            "review": self.controller.familiarity.doubt(entry),
            "out of date": entry.result and not self.controller.trainer.is_current(entry),
            "corrected": entry.is_corrected,
            "segmented": entry.result,
        }
        return next((mark for mark, holds in marks.items() if holds), "")

    def _add(self, ask: Callable[[QWidget, str], list[Path]]) -> None:
        if paths := ask(self, self.controller.folder):
            self.controller.images.add(list(map(self._with_raw_shape, paths)))

    def _add_plate(self) -> None:
        if folders := dialogs.folder_to_open(self, self.controller.folder):
            question = "Which text comes before the channel in the file names? In A01_w2.tif: _w"
            marker, is_confirmed = QInputDialog.getText(self, "Add plate", question, text="_w")
            if is_confirmed:
                self.controller.images.add(find_images(folders, channels_by=marker))

    def _with_raw_shape(self, path: Path) -> Path:
        """Ask for the shape and type of a raw volume with no header, and add them to its path."""
        if ending(path) not in (".raw", ".vol") or path.with_suffix(".vgi").exists():
            return path
        question = "Type the depth, height, width and pixel type, as in 500x1024x2048-uint16:"
        answer, _ = QInputDialog.getText(self, path.name, question)
        return path / answer.replace(" ", "")

    def _remove(self) -> None:
        entry = self.session.entry
        question = f"Remove '{entry.name}' from the project, with its strokes and its result?"
        is_painted = (
            self.controller.trainer.counts_on(entry) or not entry.is_open or entry.work.is_unused
        )
        loses_work = entry.has_work and (is_painted or entry.results)
        if not loses_work or dialogs.confirmed(self, question):
            self.controller.images.remove()
