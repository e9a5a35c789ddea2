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


class ImagesPanel(Panel):
    """Each image's thumbnail, its strokes for each class, and what needs a look."""

    def __init__(self, controller: Controller) -> None:
        super().__init__(controller)
        self.table = controls.TextTable(
            "image_list",
            "Click an image to work on it. Strokes are counted for each class, in their order.",
            ["Image", "Strokes", "Review"],
            wide=0,
            most=5,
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
        tip = "Take this image out of the project, with its strokes. Its file stays."
        remove = self.button("remove_image", "Remove", tip, self._remove)
        tip = "Go to the image without strokes that the model is least sure of."
        suggest = self.button(
            "suggest_image", "Suggest an image to paint", tip, controller.explaining.suggest_image
        )
        tip = "Add a folder in which each image has a file for each of its channels."
        plate = self.button("add_plate", "Add plate…", tip, self._add_plate)
        self.add(controls.row(files, folder), controls.row(plate, remove), suggest, self.table)

    def refresh(self) -> None:
        if self.isHidden():
            return
        self._listed = listed = self.session.listed
        self.table.fill([[x.name, self._strokes(x), self._mark(x)] for x in listed])
        if self.session.current not in listed:
            self.table.clearSelection()
        elif self.table.currentRow() != (row := listed.index(self.session.entry)):
            self.table.selectRow(row)
        self._drawn = {row: shown for row, shown in self._drawn.items() if row < len(listed)}

    def follow(self) -> None:
        """Have the rows in sight drawn and checked, and show the thumbnails that are ready."""
        if not self.isVisible():
            return
        top = max(self.table.rowAt(0), 0)
        in_sight = self._listed[top : top + 7]
        self.controller.images.draw_thumbnail(in_sight)
        self.controller.familiarity.look_at(in_sight)
        for row, entry in enumerate(in_sight, top):
            if (
                rgb := self.controller.images.thumbnails.get(entry)
            ) is not None and rgb is not self._drawn.get(row):
                self._drawn[row], (height, width, _) = rgb, rgb.shape
                image = QImage(rgb.tobytes(), width, height, 3 * width, QImage.Format.Format_RGB888)
                self.table.item(row, 0).setIcon(controls.untinted(QPixmap.fromImage(image.copy())))

    def _strokes(self, entry: ImageEntry) -> str:
        counts = self.controller.trainer.counts_on(entry)
        return " / ".join(str(counts[i]) for i in sorted(self.session.classes)) if counts else ""

    def _mark(self, entry: ImageEntry) -> str:
        """The first of these that holds, from the most urgent down."""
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
            self.controller.images.add(list(map(self._with_layout, paths)))

    def _add_plate(self) -> None:
        if folders := dialogs.folder_to_open(self, self.controller.folder):
            question = "Which text comes before the channel in the file names? In A01_w2.tif: _w"
            marker, is_confirmed = QInputDialog.getText(self, "Add plate", question, text="_w")
            if is_confirmed:
                self.controller.images.add(find_images(folders, channels_by=marker))

    def _with_layout(self, path: Path) -> Path:
        """A raw volume without a header needs its shape and type in its path."""
        if ending(path) not in (".raw", ".vol") or path.with_suffix(".vgi").exists():
            return path
        question = "Type the depth, height, width and pixel type, as in 500x1024x2048-uint16:"
        return path / QInputDialog.getText(self, path.name, question)[0].replace(" ", "")

    def _remove(self) -> None:
        entry = self.session.entry
        question = f"Remove '{entry.name}' from the project, with its strokes and its result?"
        is_painted = (
            self.controller.trainer.counts_on(entry) or not entry.is_open or entry.work.is_unused
        )
        if not (entry.has_work and (is_painted or entry.results)) or dialogs.confirmed(
            self, question
        ):
            self.controller.images.remove()
