"""The Objects widget."""

from functools import partial

from napari.components import ViewerModel
from qtpy.QtWidgets import QButtonGroup, QComboBox

from napari_pixelsieve.controller import Controller
from napari_pixelsieve.widgets import controls, dialogs
from napari_pixelsieve.widgets.dock import Dock
from napari_pixelsieve.widgets.objects.relating import RelatingPanel
from napari_pixelsieve.widgets.objects.separating import SeparatingPanel
from napari_pixelsieve.widgets.objects.table import TablePanel
from napari_pixelsieve.widgets.panel import MessageBox, Panel, ProgressPanel
from napari_pixelsieve.workers.warm_up import counting

_TOOLS = {
    "pick": "Click an object to see its row.",
    "split": "Draw a line across an object to cut it. Hold Space to pan.",
    "merge": "Click two objects to merge them.",
    "delete": "Click a false object to remove it.",
    "mark": "Click a few objects of each kind. Click again to remove a mark.",
}
_SELECTIONS = {"wrapper": "Wrapper", "prism": "Prism"}
_CHECKED_STYLE = f":checked {{ font-weight: bold; border-bottom: 2px solid {controls.ORANGE} }}"


class ObjectsWidget(Dock):
    """The dock that counts, measures, corrects and classifies the objects of a class."""

    def __init__(self, napari_viewer: ViewerModel) -> None:
        super().__init__(napari_viewer)
        controller = self.controller
        controller.warm_up.start(counting)
        self.finding = FindingPanel(controller)
        self.separating = SeparatingPanel(controller)
        self.tools = ToolsPanel(controller)
        self.listing = TablePanel(controller)
        tip = "The watershed, the minimum size and the holes. Empty fields are automatic."
        settings = controls.Section("separate", "Settings", tip, self.separating)
        self.relating = RelatingPanel(controller)
        tip = "Objects of several classes, spots in each nucleus, and the same object over time."
        relations = controls.Section("relate", "Relations and tracking", tip, self.relating)
        parts = self.finding, settings, relations, self.tools, self.listing
        self._start(self.finding.messages, *parts, fills=self.listing)


class FindingPanel(Panel):
    """The list that chooses the class to count, the Find objects button, and status messages."""

    def __init__(self, controller: Controller) -> None:
        super().__init__(controller)
        objects = controller.objects
        self.classes = controls.DropDown(
            "object_class",
            "The class whose objects are counted and measured.",
            lambda at: controller.attempt(objects.choose_class, objects.class_ids[at]),
        )
        tip = "Separate and measure the objects of the segmentation that is shown."
        find = self.button("find_objects", "Find objects", tip, objects.find)
        self.status = controls.label("status")
        self._problem = controls.problem_label()
        self.messages = MessageBox(3, self._problem, self.status, ProgressPanel(controller))
        self.add(controls.field("Class", self.classes), controls.emphasised(find))

    def refresh(self) -> None:
        objects = self.controller.objects
        session = self.session
        ids = objects.class_ids
        chosen = objects.class_id
        names = (session.classes[class_id].name for class_id in ids)
        self.classes.offer(names, None if chosen is None else ids.index(chosen))
        hint = "" if ids else "Paint or open classes in the Segment widget first."
        controls.show_text(self._problem, session.problem)
        notes = session.note, self.controller.warm_up.note
        controls.show_lines(self.status, objects.status or hint, *notes)


class ToolsPanel(Panel):
    """The mouse tools that edit objects or label examples, and the rules learnt from them."""

    def __init__(self, controller: Controller) -> None:
        super().__init__(controller)
        tools = controller.object_tools
        self._tools = QButtonGroup(self)
        for number, (name, tip) in enumerate(_TOOLS.items()):
            button = self.button(name, name.capitalize(), tip, partial(tools.choose_tool, name))
            button.setCheckable(True)
            button.setStyleSheet(_CHECKED_STYLE)
            button.setParent(self)
            self._tools.addButton(button, number)
        self._undo = self.button(
            "undo_edit", "Undo", "Undo the last split, merge or deletion.", tools.undo
        )
        self.kind = controls.named(
            QComboBox(editable=True), "kind", "The kind that Mark gives. Type any name."
        )
        self.kind.addItems(["single", "clump", "debris"])
        self.kind.setEditText(tools.kind)
        self.kind.editTextChanged.connect(partial(setattr, tools, "kind"))
        self.selection = controls.DropDown(
            "object_selection",
            "How the measurements are selected by which the objects are sorted into kinds.",
            lambda at: self.session.set_study(object_selection=list(_SELECTIONS)[at]),
        )
        tip = "Delete the marks on all images, and the rules that were learnt from them."
        forget = self.button("forget_kinds", "Forget", tip, self._forget)
        self._sorting = controls.row(self.kind, self.selection, forget)
        self.rules = controls.label("object_rules")
        buttons = self._tools.buttons()
        self.add(controls.row(*buttons[:3]), controls.row(*buttons[3:], self._undo), self._sorting)
        self.add(self.rules)

    def refresh(self) -> None:
        objects = self.controller.objects
        tool = self.controller.object_tools.tool
        self._tools.button(list(_TOOLS).index(tool)).setChecked(True)
        self._undo.setEnabled(bool(objects.marks.edits))
        self._sorting.setEnabled(tool == "mark")
        selection = self.session.study.object_selection
        self.selection.offer(_SELECTIONS.values(), list(_SELECTIONS).index(selection))
        rules = objects.found.rules_text if objects.found else ""
        self.rules.setText(rules if rules and tool in ("pick", "mark") else _TOOLS[tool])

    def _forget(self) -> None:
        if dialogs.confirmed(self, "Forget the marked objects on all images, and the rules?"):
            self.controller.object_tools.forget_kinds()
