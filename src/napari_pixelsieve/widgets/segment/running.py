"""The middle of the Segment widget: the method, the Segment button, and the messages."""

from qtpy.QtCore import Qt

from napari_pixelsieve.actions.networks import uses_networks
from napari_pixelsieve.controller import Controller
from napari_pixelsieve.widgets import controls
from napari_pixelsieve.widgets.networks_offer import NetworksOffer
from napari_pixelsieve.widgets.panel import MessageBox, Panel, ProgressPanel
from pixelsieve.model import WHOLE_FRAME
from pixelsieve.pretrained import weights
from pixelsieve.recipes import METHODS


class RunningPanel(Panel):
    """The list of training methods, the Segment button, and the status, warnings and progress."""

    def __init__(self, controller: Controller) -> None:
        super().__init__(controller)
        results = controller.results
        self.method = controls.DropDown(
            "method",
            "How the filters are selected, and which classifier uses them.",
            lambda at: controller.attempt(self.session.configure, method=list(METHODS)[at]),
        )
        self._titles: list[str] = []
        self._offer_methods()
        self.networks = NetworksOffer(controller.trainer.networks)
        self._live = controls.checkbox(
            "live_preview",
            "Live preview",
            "Update the visible part of the image after each stroke. Press H to hide or show it.",
            controller.preview.switch,
        )
        guide = self.button(
            "where_to_paint",
            "Show me where to paint",
            "Move the view to where the model is least sure. Click again for the next place.",
            controller.explaining.show_where_to_paint,
        )
        tip = "Segment the whole image. This replaces its last result, but keeps your corrections."
        self.segment = controls.emphasised(self.button("segment", "Segment", tip, results.segment))
        self._status = controls.label("status")
        self._problem = controls.problem_label()
        tip = "Go to a stroke that may have the wrong class. Click again for the next one."
        self._disputed = self.button("disputed", "", tip, controller.explaining.show_disputed)
        self._disputed.setStyleSheet(f"border-left: 3px solid {controls.ORANGE}")
        tip = "Segment this image although it looks different from the training images."
        self._force = self.button("force", "Segment anyway", tip, results.force)
        self._doubt = controls.label("review")
        self._doubt.setStyleSheet(f"border-left: 3px solid {controls.ORANGE}; padding-left: 4px")
        urgent = self.networks, self._problem, self._force, self._doubt, self._disputed
        self.messages = MessageBox(5, *urgent, self._status, ProgressPanel(controller))
        self.add(controls.field("Method", self.method), controls.row(self._live, guide))
        self.add(self.segment, self.messages)  # The dock moves the messages to its bottom.

    def _offer_methods(self) -> None:
        """Fill the list of methods, and note those that need a package which is not installed."""
        tips = []
        for name, (title, tip, _) in METHODS.items():
            is_absent = uses_networks(name) and not weights.is_installed()
            self._titles.append(f"{title} (not installed)" if is_absent else title)
            tips.append(f"{tip}\n{weights.INSTALL_HINT}" if is_absent else tip)
        self.method.offer(self._titles, 0)
        self.method.view().setMinimumWidth(self.method.view().sizeHintForColumn(0) + 40)
        for number, tip in enumerate(tips):
            self.method.setItemData(number, tip, Qt.ItemDataRole.ToolTipRole)

    def follow(self) -> None:
        self.networks.follow(self.controller.trainer.lacks_networks)

    def refresh(self) -> None:
        controller = self.controller
        session = self.session
        entry = self.session.current
        self.method.offer(self._titles, list(METHODS).index(session.settings.method))
        controls.set_checked(self._live, controller.preview.is_on)
        # The offer to download the networks shows its own message.
        is_in_offer = session.problem == controller.trainer.networks.obstacle
        controls.show_text(self._problem, "" if is_in_offer else session.problem)
        lines = [session.note, controller.status, controller.warm_up.note]
        if entry and entry.result and not controller.trainer.is_current(entry):
            lines.insert(1, "The segmentation is out of date. Click Segment.")
        controls.show_lines(self._status, *lines)
        doubt = controller.familiarity.doubt(entry) if entry else ""
        doubts = [f"Review this image. {doubt}"] if doubt else []
        if entry and controller.results.lacks_mask(entry):
            doubts.append(f"{WHOLE_FRAME} Choose a mask under Image and options.")
        controls.show_lines(self._doubt, *doubts)
        self._force.setVisible(bool(entry and controller.familiarity.is_refused(entry)))
        count = len(controller.explaining.disputed)
        self._disputed.setText(f"Paint contradicts other strokes: show ({count})")
        self._disputed.setVisible(bool(count))
