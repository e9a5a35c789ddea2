"""The choices of a batch: the model, the images, the output folder and the options."""

from collections.abc import Callable, Iterable, Mapping
from pathlib import Path
from typing import Any

from qtpy.QtCore import Qt, Signal
from qtpy.QtWidgets import (
    QCheckBox,
    QComboBox,
    QFileDialog,
    QFormLayout,
    QLineEdit,
    QListWidget,
    QWidget,
)

from napari_pixelsieve.state.pixel_sizes import default_spacing
from napari_pixelsieve.widgets import controls
from napari_pixelsieve.widgets.fields import SizeField, ViewFields
from pixelsieve.batch import FORMAT_CHOICES, MESH_FORMATS, NO_CLASS, Options

_FILE_OR_FOLDER = "Give one file for all images, or a folder with a file named after each image."
_BITS = {"32-bit float": 32, "16-bit": 16, "8-bit": 8}
_OUTLINES = {None: "none", "fiji": "for Fiji", "qupath": "for QuPath"}
_AS_IN_MODEL = "as in the model"
_CORNERS = {None: _AS_IN_MODEL, False: "left out", True: "measured"}

# The text and the tooltip of each check box, by the name of its field in `Options`.
_GUARDS = {
    "force": (
        "Segment unfamiliar images too",
        "Also segment images that look different from the training images. Check their results.",
    ),
    "overwrite": (
        "Overwrite other results",
        "Replace files of the same name in the output folder. Input images are never replaced.",
    ),
}
_OUTPUTS = {
    "probabilities": ("Write probabilities", "An image with one channel for each class."),
    "uncertainty": ("Write uncertainty", "An image from 0, where the model is sure, to 1."),
    "class_masks": ("Write a mask for each class", "255 in the class, and 0 elsewhere."),
    "profile_plot": ("Plot the shares by plane and time", "A plot for each stack and each movie."),
}
_STRUCTURE = {
    "thickness": ("Write the local thickness", "An image of the class's local thickness."),
    "sizes": ("Write the objects' size distribution", "D10, D50 and D90, with a plot."),
}
_FOLDERS = {
    "recursive": ("Search subfolders", "Also segment the images in all subfolders."),
    "stack": ("A folder is one volume of slices", "Stack a folder's images along Z."),
}

_IN_PLACE_OF = {
    "(--structure)": "under Structure and sizes",
    "(--objects)": "under Objects",
    "(--overwrite)": f"(tick '{_GUARDS['overwrite'][0]}')",
    " (--mask)": "",
    " (--default-spacing)": "",
    "Look at spot_check.html, write your answers into spot_check.csv, and run again.": "",
    "with force=True (--force)": f"(tick '{_GUARDS['force'][0]}')",
}
"""Parts of the core's messages that name a command's option, and what the form shows instead."""


def guard_boxes() -> dict[str, QCheckBox]:
    """Make the check boxes `force` (segment unfamiliar images) and `overwrite`, by those names."""
    return _check_boxes(_GUARDS)


def _check_boxes(texts: dict[str, tuple[str, str]]) -> dict[str, QCheckBox]:
    return {name: controls.named(QCheckBox(text), name, tip) for name, (text, tip) in texts.items()}


def _choice(name: str, tip: str, entries: Iterable[str]) -> QComboBox:
    box = controls.named(QComboBox(), name, tip)
    box.addItems(list(entries))
    return box


def in_form_words(message: str) -> str:
    """Replace the command line's options in a batch's message with the form's controls.

    >>> in_form_words("Allow overwriting (--overwrite).")
    "Allow overwriting (tick 'Overwrite other results')."
    """
    for option, box in _IN_PLACE_OF.items():
        message = message.replace(option, box)
    return message


class PathEdit(QLineEdit):
    """A text field for the path of a file or a folder."""

    def __init__(self, name: str, hint: str, tip: str) -> None:
        super().__init__()
        controls.named(self, name, tip)
        self.setPlaceholderText(hint)

    @property
    def path(self) -> Path | None:
        """The path that is typed, with ~ expanded, or None if the field is empty."""
        return Path(self.text()).expanduser() if self.text().strip() else None

    def with_dialog(self, ask: Callable[[], str]) -> QWidget:
        """Put this field beside a Browse button, which fills in the path that `ask` returns."""
        name = f"choose_{self.objectName()}"
        return controls.row(
            self, controls.button(name, "…", "Browse.", lambda: self.setText(ask() or self.text()))
        )


class ClassChoice(controls.DropDown):
    """A drop-down list of classes. It remembers the chosen class when the model changes."""

    def __init__(self, name: str, tip: str, changed: Callable[[], object], none: str) -> None:
        super().__init__(name, tip, self._choose, none)
        self._changed = changed
        self._ids: list[int | str] = []
        self._chosen: int | str | None = None

    @property
    def class_id(self) -> int | str | None:
        """The chosen class's id, `NO_CLASS` for "none", or None if the choice is not listed now."""
        return self._chosen if self._chosen in self._ids else None

    def offer_classes(self, texts: Mapping[Any, str]) -> None:
        """Fill the list with a text for each class id. Keep the choice, and call no callback."""
        self._ids = list(texts)
        chosen = self.class_id
        self.offer(texts.values(), None if chosen is None else self._ids.index(chosen))

    def _choose(self, index: int | None) -> None:
        self._chosen = None if index is None else self._ids[index]
        self._changed()


class BatchForm(QWidget):
    """The fields of a batch's settings. It emits `changed` when the user changes any of them."""

    changed = Signal()

    def __init__(self) -> None:
        super().__init__()
        self._make_paths()
        self._make_reading_fields()
        self._make_class_choices()
        self._make_writing_fields()
        self.flags = guard_boxes() | _check_boxes(_OUTPUTS | _STRUCTURE | _FOLDERS)
        self._lay_out()
        for edit in (
            self.model,
            self.output,
            self.masks,
            self.axes,
            self.channels_by,
            self.view.level,
            self.view.channels,
        ):
            edit.textChanged.connect(self.changed)
        for box in self.flags.values():
            box.toggled.connect(self.changed)
        for choice in (self.format, self.outlines, self.bits, self.mesh, self.corners):
            choice.currentTextChanged.connect(self.changed)

    def _make_paths(self) -> None:
        tip = "A .sieve file. Leave this empty to use the model of the Segment widget."
        self.model = PathEdit("model", "from the Segment widget", tip)
        self.model_note = controls.label("model_note")
        self.extras: dict[str, PathEdit] = {}
        self._extras_form = QFormLayout()
        self.images = controls.named(QListWidget(), "images", "The files and folders to segment.")
        self.images.setSelectionMode(QListWidget.SelectionMode.ExtendedSelection)
        self.images.setHorizontalScrollBarPolicy(Qt.ScrollBarPolicy.ScrollBarAlwaysOff)
        self.images.setTextElideMode(Qt.TextElideMode.ElideLeft)
        self.images.setFixedHeight(4 * self.fontMetrics().height())
        self.output = PathEdit("output", "a folder", "The folder for the labels and the tables.")

    def _make_reading_fields(self) -> None:
        tip = "The pixel size for all images whose files have none, such as 0.5 or 2 0.5 0.5."
        self.pixel_size = SizeField("default_size", "default_units", tip, self.changed.emit)
        self.pixel_size.edit.setPlaceholderText("if the file has none")
        tip = "If the files have wrong axes, type a letter for each: T, C, Z, Y and X."
        self.axes = controls.named(QLineEdit(), "axes", tip)
        self.axes.setPlaceholderText("from the file, or such as TYX")
        tip = f"Segment only where the mask is not 0. {_FILE_OR_FOLDER}"
        self.masks = PathEdit("mask", "none", tip)
        self.view = ViewFields("as trained", "as trained")
        tip = (
            "If each channel is a separate file, type the text that comes before the channel in "
            "the file names. In A01_w2.tif, that is _w."
        )
        self.channels_by = controls.named(QLineEdit(), "channels_by", tip)
        self.channels_by.setPlaceholderText("none, or such as _w")

    def _make_class_choices(self) -> None:
        tip = "Count and measure this class's objects, with the settings of the Objects widget."
        self.objects = ClassChoice("objects", tip, self.changed.emit, none="none")
        tip = "Leave out the air around the specimen. Choose the class of the air and the pores."
        self.specimen = ClassChoice("specimen", tip, self.changed.emit, none=_AS_IN_MODEL)
        tip = "A class that counts in no share, such as resin."
        self.left_out = ClassChoice("leave_out", tip, self.changed.emit, none=_AS_IN_MODEL)
        tip = "The pixels outside the cylinder of a CT scan. They are usually left out."
        self.corners = _choice("keep_surround", tip, _CORNERS.values())
        tip = "The class whose connections, surface, thickness and skeleton are measured."
        self.structure = ClassChoice("structure", tip, self.changed.emit, none="none")

    def _make_writing_fields(self) -> None:
        tip = (
            "auto writes TIFF. It writes NIfTI, NRRD or MRC if only that format keeps the image's "
            "position in space. PNG holds only single planes."
        )
        self.format = _choice("format", tip, FORMAT_CHOICES)
        tip = "Also write the outlines, as ROIs for Fiji or as GeoJSON for QuPath."
        self.outlines = _choice("outlines", tip, _OUTLINES.values())
        tip = "8 or 16 bits suit CellProfiler. Then 255 or 65535 means a probability of 1."
        self.bits = _choice("probability_bits", tip, _BITS)
        self.mesh = _choice("mesh", "Also write the class's surface.", ["none", *MESH_FORMATS])

    @property
    def inputs(self) -> list[Path]:
        """The files and folders that the user has listed for segmenting."""
        items = map(self.images.item, range(self.images.count()))
        return [Path(item.text()) for item in items if item]

    @property
    def options(self) -> Options:
        """The batch's `Options` from the fields. A text that cannot be read raises an error."""
        view = self.view.view
        structure = self.structure.class_id
        left_out = self.left_out.class_id
        spacing = default_spacing(self.pixel_size.sizes)
        bits = _BITS[self.bits.currentText()] if self.flags["probabilities"].isChecked() else 32
        has_level = bool(self.view.level.text().strip()) and not view.pixel_size
        return Options(
            default_spacing=spacing,
            units=self.pixel_size.unit if spacing else None,
            objects=self.objects.class_id,
            specimen=self.specimen.class_id,
            leave_out=() if left_out is None else (left_out,),
            keep_surround=list(_CORNERS)[self.corners.currentIndex()],
            structure=() if structure is None else (structure,),
            mesh=(None, *MESH_FORMATS)[self.mesh.currentIndex()],
            probability_bits=bits,
            outlines=list(_OUTLINES)[self.outlines.currentIndex()],
            level=view.level if has_level else None,
            pixel_size=view.pixel_size,
            channels=view.channels,
            format=self.format.currentText(),
            axes=self.axes.text().strip() or None,
            channels_by=self.channels_by.text() or None,
            mask=self.masks.path,
            extras={name: edit.path for name, edit in self.extras.items() if edit.path},
            **{name: box.isChecked() for name, box in self.flags.items()},
        )

    def add_inputs(self, paths: Iterable[str | Path]) -> None:
        """Add files or folders to the list of images, unless they are listed already."""
        listed = set(self.inputs)
        self.images.addItems([str(path) for path in paths if path and Path(path) not in listed])
        self.changed.emit()

    def remove_inputs(self) -> None:
        """Take the selected entries off the list, or all if none is selected."""
        if not self.images.selectedItems():
            self.images.clear()
        for item in self.images.selectedItems():
            self.images.takeItem(self.images.row(item))
        self.changed.emit()

    def ask_for_extras(self, names: list[str]) -> None:
        """Show a path field for each further input image that the model needs, by its name."""
        if names == list(self.extras):
            return
        while self._extras_form.rowCount():
            self._extras_form.removeRow(0)
        self.extras = {
            name: PathEdit("extra", "a file or a folder", _FILE_OR_FOLDER) for name in names
        }
        for name, edit in self.extras.items():
            title = controls.label("extra_name")
            title.setText(name)
            self._extras_form.addRow(title, edit.with_dialog(self._ask_file))
            edit.textChanged.connect(self.changed)

    def offer_classes(self, names: dict[int, str], is_project: bool) -> None:
        """Fill the drop-down list of the class whose objects are counted.

        Its first entry is "as in the project" with `is_project`, and otherwise "none".
        """
        self.objects.offer_classes(names)
        self.objects.setItemText(0, "as in the project" if is_project else "none")

    def offer_all_classes(self, names: dict[int, str]) -> None:
        """Fill the drop-down lists of the class to treat as air, to ignore, and for structure."""
        voids = {label: f"air is {name}" for label, name in names.items()}
        self.specimen.offer_classes(voids | {NO_CLASS: "the whole image"})
        self.left_out.offer_classes(names | {NO_CLASS: "none"})
        self.structure.offer_classes(names)

    def _lay_out(self) -> None:
        form = QFormLayout(self)
        form.setContentsMargins(0, 0, 0, 0)
        form.addRow("Model", self.model.with_dialog(lambda: self._ask_file("Models (*.sieve)")))
        form.addRow(self.model_note)
        form.addRow(self._extras_form)
        form.addRow("Images", self.images)
        files = controls.button("add_files", "Add files…", "Add image files.", self._add_files)
        folder = controls.button(
            "add_folder", "Add folder…", "Add a folder's images.", self._add_folder
        )
        remove = controls.button(
            "remove",
            "Remove",
            "Remove the selected entries, or all if none is selected.",
            self.remove_inputs,
        )
        form.addRow(controls.row(files, folder, remove))
        form.addRow("Output", self.output.with_dialog(self._ask_folder))
        form.addRow("Pixel size", self.pixel_size)
        form.addRow("Specimen", self.specimen)
        form.addRow("Objects", self.objects)
        for name in _GUARDS:
            form.addRow(self.flags[name])
        content = controls.form({"Class": self.left_out, "CT corners": self.corners})
        tip = "Choose a class that counts in no share, and whether a CT scan's corners count."
        form.addRow(controls.Section("not_measured", "What is not measured", tip, content))
        formats = controls.form({"Format": self.format, "Outlines": self.outlines})
        bits = controls.field("Probabilities as", self.bits)
        content = controls.column(formats, *(self.flags[name] for name in _OUTPUTS), bits)
        form.addRow(
            controls.Section(
                "writing", "What is written", "Choose the format, and extra files.", content
            )
        )
        fields = controls.field("Class", self.structure), controls.field("Mesh", self.mesh)
        content = controls.column(*fields, *(self.flags[name] for name in _STRUCTURE))
        tip = "Measure each image as the Structure widget does."
        form.addRow(controls.Section("structure_and_sizes", "Structure and sizes", tip, content))
        form.addRow(self._reading_section())

    def _reading_section(self) -> QWidget:
        fields = {
            "Axes": self.axes,
            "Mask": self.masks.with_dialog(self._ask_file),
            "Resolution": self.view,
        }
        folders = (self.flags[name] for name in _FOLDERS)
        content = controls.column(
            controls.form(fields), *folders, controls.field("Channel marker", self.channels_by)
        )
        return controls.Section(
            "reading",
            "Reading the images",
            "Set the axes, a mask, and how folders are read.",
            content,
        )

    def _ask_file(self, kinds: str = "") -> str:
        return QFileDialog.getOpenFileName(self, filter=kinds)[0]

    def _add_files(self) -> None:
        self.add_inputs(QFileDialog.getOpenFileNames(self)[0])

    def _add_folder(self) -> None:
        self.add_inputs([self._ask_folder()])

    def _ask_folder(self) -> str:
        return QFileDialog.getExistingDirectory(self)
