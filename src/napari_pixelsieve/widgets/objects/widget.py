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
    "merge": "Click two objects to make them one.",
    "delete": "Click a false object to remove it.",
    "mark": "Click a few objects of each kind. A second click takes the mark back.",
}
_SELECTIONS = {"wrapper": "Wrapper", "prism": "Prism"}


class ObjectsWidget(Dock):
    """Count, measure, correct and sort the objects of a class."""

    def __init__(self, napari_viewer: ViewerModel) -> None:
        super().__init__(napari_viewer)
        controller = self.controller
        controller.warm_up.start(counting)
        self.finding, self.separating = FindingPanel(controller), SeparatingPanel(controller)
        self.tools, self.listing = ToolsPanel(controller), TablePanel(controller)
        tip = "The watershed, the minimum size and the holes. All is automatic unless you set it."
        settings = controls.Section("separate", "Settings", tip, self.separating)
        self.relating = RelatingPanel(controller)
        tip = "Objects of several classes, spots in each nucleus, and the same object over time."
        relations = controls.Section("relate", "Relations and tracking", tip, self.relating)
        parts = self.finding, settings, relations, self.tools, self.listing
        self._start(self.finding.messages, *parts, fills=self.listing)


class FindingPanel(Panel):
    """The class, the button, and what has been found."""

    def __init__(self, controller: Controller) -> None:
        super().__init__(controller)
        objects = controller.objects
        self.classes = controls.DropDown(
            "object_class",
            "The class whose objects you want.",
            lambda at: controller.attempt(objects.choose_class, objects.class_ids[at]),
        )
        tip = "Separate and measure the objects of the segmentation that is shown."
        find = self.button("find_objects", "Find objects", tip, objects.find)
        find.setStyleSheet("font-weight: bold; padding: 6px")
        self.status, self._problem = controls.label("status"), controls.problem_label()
        self.messages = MessageBox(3, self._problem, self.status, ProgressPanel(controller))
        self.add(controls.field("Class", self.classes), find)

    def refresh(self) -> None:
        objects, session = self.controller.objects, self.session
        ids, chosen = objects.class_ids, objects.class_id
        names = (session.classes[class_id].name for class_id in ids)
        self.classes.offer(names, None if chosen is None else ids.index(chosen))
        hint = "" if ids else "Paint or open classes in the Segment widget first."
        controls.say(self._problem, session.messages.problem)
        lines = [objects.status or hint, session.messages.note, self.controller.warm_up.note]
        controls.say(self.status, "\n".join(filter(None, lines)))


class ToolsPanel(Panel):
    """What a click does, and the rules that the marks have given."""

    def __init__(self, controller: Controller) -> None:
        super().__init__(controller)
        tools, self._tools = controller.object_tools, QButtonGroup(self)
        for number, (name, tip) in enumerate(_TOOLS.items()):
            made = self.button(name, name.capitalize(), tip, partial(tools.choose_tool, name))
            made.setCheckable(True)
            made.setStyleSheet(":checked { font-weight: bold; border-bottom: 2px solid #e69f00 }")
            made.setParent(self)
            self._tools.addButton(made, number)
        self._undo = self.button(
            "undo_edit", "Undo", "Take back the last split, merge or deletion.", tools.undo
        )
        self.kind = controls.named(
            QComboBox(editable=True), "kind", "What Mark calls an object. Type any name."
        )
        self.kind.addItems(["single", "clump", "debris"])
        self.kind.setEditText(tools.kind)
        self.kind.editTextChanged.connect(partial(setattr, tools, "kind"))
        self.selection = controls.DropDown(
            "object_selection",
            "How the few columns are chosen that the rules may use.",
            lambda at: self.session.set_study(object_selection=list(_SELECTIONS)[at]),
        )
        tip = "Drop the marks on all images, and the rules."
        forget = self.button("forget_kinds", "Forget", tip, self._forget)
        self._sorting = controls.row(self.kind, self.selection, forget)
        self.rules = controls.label("object_rules")
        buttons = self._tools.buttons()
        self.add(controls.row(*buttons[:3]), controls.row(*buttons[3:], self._undo), self._sorting)
        self.add(self.rules)

    def refresh(self) -> None:
        objects, tool = self.controller.objects, self.controller.object_tools.tool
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
