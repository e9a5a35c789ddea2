"""The choices of a batch: the model, the images, the output folder and the options."""

from collections.abc import Callable, Iterable
from pathlib import Path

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
from napari_pixelsieve.widgets.controls import (
    DropDown,
    Section,
    button,
    column,
    field,
    label,
    named,
    row,
)
from napari_pixelsieve.widgets.controls import form as form_of
from napari_pixelsieve.widgets.size_field import SizeField
from napari_pixelsieve.widgets.view_fields import ViewFields
from pixelsieve.batch import FORMAT_CHOICES, MESH_FORMATS, Options

_COMPANION = "One file for all images, or a folder with a file named after each."
_GUARDS = {
    "force": ("Segment unfamiliar images too", "Do not refuse those unlike anything learnt."),
    "overwrite": ("Overwrite other results", "Replace files that are in the way, except inputs."),
}
_BITS = {"32-bit float": 32, "16-bit": 16, "8-bit": 8}
_OUTPUTS = {
    "probabilities": ("Write probabilities", "One channel for each class."),
    "uncertainty": ("Write uncertainty", "From 0, where one class leads, to 1."),
    "class_masks": ("Write a mask for each class", "255 in the class, and 0 elsewhere."),
    "profile_plot": ("Plot the shares by plane and time", "For each stack and each movie."),
    "keep_surround": (
        "Measure the corners around a CT scan",
        "It lies outside the scanned cylinder.",
    ),
}
_STRUCTURE = {
    "thickness": ("Write the local thickness", "An image of the class's local thickness."),
    "sizes": ("Write the objects' size distribution", "D10, D50 and D90, with a plot."),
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
_OUTLINES = {None: "none", "fiji": "for Fiji", "qupath": "for QuPath"}
_FOLDERS = {
    "recursive": ("Search subfolders", "Also take the images in a folder's folders."),
    "stack": ("A folder is one volume of slices", "Stack a folder's images along Z."),
}


def guard_boxes() -> dict[str, QCheckBox]:
    """Make the boxes that let a run do what it would refuse, by the names of their options."""
    return {name: named(QCheckBox(text), name, tip) for name, (text, tip) in _GUARDS.items()}


def in_form_words(message: str) -> str:
    """A batch's message, with the form's boxes in place of the command's options.

    >>> in_form_words("Allow overwriting (--overwrite).")
    "Allow overwriting (tick 'Overwrite other results')."
    """
    for option, box in _IN_PLACE_OF.items():
        message = message.replace(option, box)
    return message


class PathEdit(QLineEdit):
    """A path to type, or to pick in a dialog."""

    def __init__(self, name: str, hint: str, tip: str) -> None:
        super().__init__()
        named(self, name, tip)
        self.setPlaceholderText(hint)

    @property
    def path(self) -> Path | None:
        """What is entered, if anything."""
        return Path(self.text()).expanduser() if self.text().strip() else None

    def with_dialog(self, ask: Callable[[], str]) -> QWidget:
        """This field beside a button that asks for its path."""
        name = f"choose_{self.objectName()}"
        return row(self, button(name, "…", "Browse.", lambda: self.setText(ask() or self.text())))


class ClassChoice(DropDown):
    """A drop-down list of classes, or none. It keeps its choice while another model is shown."""

    def __init__(self, name: str, tip: str, changed: Callable[[], object], none: str) -> None:
        super().__init__(name, tip, self._choose, none)
        self._changed = changed
        self._ids: list[int] = []
        self._chosen: int | None = None

    @property
    def class_id(self) -> int | None:
        """The chosen class, if it is among those that are offered."""
        return self._chosen if self._chosen in self._ids else None

    def offer_classes(self, texts: dict[int, str]) -> None:
        """Set the entries, without the action."""
        self._ids = list(texts)
        chosen = self.class_id
        self.offer(texts.values(), None if chosen is None else self._ids.index(chosen))

    def _choose(self, index: int | None) -> None:
        self._chosen = None if index is None else self._ids[index]
        self._changed()


class BatchForm(QWidget):
    """Holds the choices, and emits `changed` when any of them does."""

    changed = Signal()

    def __init__(self) -> None:
        super().__init__()
        self.model = PathEdit(
            "model", "from the Segment widget", "A .sieve file, or empty for the model in use."
        )
        self.output = PathEdit("output", "a folder", "Where the labels and their table go.")
        self.masks = PathEdit("mask", "none", f"Work only where this is not 0. {_COMPANION}")
        self.axes = named(QLineEdit(), "axes", "Letters of TCZYX, in place of the files' own.")
        tip = "Join the files that differ only in the word after this text, as channels."
        self.channels_by = named(QLineEdit(), "channels_by", tip)
        self.channels_by.setPlaceholderText("none, or such as _w")
        self.images = named(QListWidget(), "images", "The files and folders to segment.")
        tip = "auto is TIFF, but NIfTI, NRRD or MRC for an image on which only that format lies."
        self.format = named(QComboBox(), "format", f"{tip} PNG holds single planes only.")
        tip = "The class whose objects are separated, measured and sorted, as set under Objects."
        self.objects = ClassChoice("objects", tip, self.changed.emit, none="none")
        tip = "Leave out the air around the specimen. Choose the class of the air and the pores."
        self.specimen = ClassChoice("specimen", tip, self.changed.emit, none="as in the model")
        tip = "The class whose connections, surface, thickness and skeleton are measured."
        self.structure = ClassChoice("structure", tip, self.changed.emit, none="none")
        self.mesh = named(QComboBox(), "mesh", "Also write that class's surface.")
        self.mesh.addItems(["none", *MESH_FORMATS])
        self.outlines = named(QComboBox(), "outlines", "Also write outlines, for another program.")
        self.outlines.addItems(list(_OUTLINES.values()))
        tip = "Whole numbers suit CellProfiler and the like. The highest one stands for 1."
        self.bits = named(QComboBox(), "probability_bits", tip)
        self.bits.addItems(list(_BITS))
        self.view = ViewFields("model", "model")
        self.model_note = label("model_note")
        tip = "The pixel size of the images that state none, such as 0.5 or 2 0.5 0.5."
        self.pixel_size = SizeField("default_size", "default_units", tip, self.changed.emit)
        self.pixel_size.edit.setPlaceholderText("if the file has none")
        self.flags = guard_boxes() | {
            name: named(QCheckBox(text), name, tip)
            for name, (text, tip) in (_OUTPUTS | _STRUCTURE | _FOLDERS).items()
        }
        self.extras: dict[str, PathEdit] = {}
        self._extras_form = QFormLayout()
        self.axes.setPlaceholderText("from the file, or such as TYX")
        self.format.addItems(list(FORMAT_CHOICES))
        self.images.setSelectionMode(QListWidget.SelectionMode.ExtendedSelection)
        self.images.setHorizontalScrollBarPolicy(Qt.ScrollBarPolicy.ScrollBarAlwaysOff)
        self.images.setTextElideMode(Qt.TextElideMode.ElideLeft)
        self.images.setFixedHeight(4 * self.fontMetrics().height())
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
        for choice in (self.format, self.outlines, self.bits, self.mesh):
            choice.currentTextChanged.connect(self.changed)

    @property
    def inputs(self) -> list[Path]:
        """The listed files and folders."""
        items = map(self.images.item, range(self.images.count()))
        return [Path(item.text()) for item in items if item]

    @property
    def options(self) -> Options:
        """The options as they are set."""
        view, structure = self.view.view, self.structure.class_id
        spacing = default_spacing(self.pixel_size.sizes)
        bits = _BITS[self.bits.currentText()] if self.flags["probabilities"].isChecked() else 32
        return Options(
            default_spacing=spacing,
            units=self.pixel_size.unit if spacing else None,
            objects=self.objects.class_id,
            specimen=self.specimen.class_id,
            structure=() if structure is None else (structure,),
            mesh=(None, *MESH_FORMATS)[self.mesh.currentIndex()],
            probability_bits=bits,
            outlines=list(_OUTLINES)[self.outlines.currentIndex()],
            level=view.level if self.view.level.text().strip() and not view.pixel_size else None,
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
        """List more files or folders."""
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
        """Show a field for each extra image that the model needs."""
        if names == list(self.extras):
            return
        while self._extras_form.rowCount():
            self._extras_form.removeRow(0)
        self.extras = {name: PathEdit("extra", "a file or a folder", _COMPANION) for name in names}
        for name, edit in self.extras.items():
            (title := label("extra_name")).setText(name)
            self._extras_form.addRow(title, edit.with_dialog(self._ask_file))
            edit.textChanged.connect(self.changed)

    def offer_classes(self, names: dict[int, str], is_project: bool) -> None:
        """List the classes that may have objects. A project has its own choice."""
        self.objects.offer_classes(names)
        self.objects.setItemText(0, "as in the project" if is_project else "none")

    def offer_all_classes(self, names: dict[int, str]) -> None:
        """List the classes that may be the air around a specimen, or have their structure taken."""
        self.specimen.offer_classes({label: f"air is {name}" for label, name in names.items()})
        self.structure.offer_classes(names)

    def _lay_out(self) -> None:
        form = QFormLayout(self)
        form.setContentsMargins(0, 0, 0, 0)
        form.addRow("Model", self.model.with_dialog(lambda: self._ask_file("Models (*.sieve)")))
        form.addRow(self.model_note)
        form.addRow(self._extras_form)
        form.addRow("Images", self.images)
        files = button("add_files", "Add files…", "Add image files.", self._add_files)
        folder = button("add_folder", "Add folder…", "Add a folder's images.", self._add_folder)
        remove = button("remove", "Remove", "Remove the selection, or all.", self.remove_inputs)
        form.addRow(row(files, folder, remove))
        form.addRow("Output", self.output.with_dialog(self._ask_folder))
        form.addRow("Pixel size", self.pixel_size)
        form.addRow("Specimen", self.specimen)
        form.addRow("Objects", self.objects)
        for name in _GUARDS:
            form.addRow(self.flags[name])
        formats = form_of({"Format": self.format, "Outlines": self.outlines})
        bits = field("Probabilities as", self.bits)
        content = column(formats, *(self.flags[name] for name in _OUTPUTS), bits)
        form.addRow(
            Section("writing", "What is written", "The format, and further files.", content)
        )
        fields = field("Class", self.structure), field("Mesh", self.mesh)
        content = column(*fields, *(self.flags[name] for name in _STRUCTURE))
        tip = "As in the Structure widget, for each image."
        form.addRow(Section("structure_and_sizes", "Structure and sizes", tip, content))
        form.addRow(self._reading_section())

    def _reading_section(self) -> QWidget:
        fields = {
            "Axes": self.axes,
            "Mask": self.masks.with_dialog(self._ask_file),
            "Resolution": self.view,
        }
        folders = (self.flags[name] for name in _FOLDERS)
        content = column(form_of(fields), *folders, field("Channel marker", self.channels_by))
        return Section("reading", "Reading the images", "Axes, a mask and folders.", content)

    def _ask_file(self, kinds: str = "") -> str:
        return QFileDialog.getOpenFileName(self, filter=kinds)[0]

    def _add_files(self) -> None:
        self.add_inputs(QFileDialog.getOpenFileNames(self)[0])

    def _add_folder(self) -> None:
        self.add_inputs([self._ask_folder()])

    def _ask_folder(self) -> str:
        return QFileDialog.getExistingDirectory(self)
