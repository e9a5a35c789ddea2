"""The middle of the Segment widget: the method, the Segment button, and what is going on."""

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
    """Starts the work, and shows its progress, its result or its problem."""

    def __init__(self, controller: Controller) -> None:
        super().__init__(controller)
        results = controller.results
        self.method = controls.DropDown(
            "method",
            "How the filters are chosen, and what learns from them.",
            lambda at: controller.attempt(self.session.configure, method=list(METHODS)[at]),
        )
        self._offer_methods()
        self.networks = NetworksOffer(controller.trainer.networks)
        self._live = controls.checkbox(
            "live_preview",
            "Live preview",
            "Update the visible part of the image after each stroke. H hides it for a look.",
            controller.preview.switch,
        )
        guide = self.button(
            "where_to_paint",
            "Show me where to paint",
            "Move the view to where the model is least sure. Click again for the next place.",
            controller.explaining.show_where_to_paint,
        )
        self.segment = self.button(
            "segment",
            "Segment",
            "Label the whole image, in its one result layer. Your corrections stay.",
            results.segment,
        )
        self.segment.setStyleSheet("font-weight: bold; padding: 6px")
        self._status, self._problem = controls.label("status"), controls.problem_label()
        tip = "Go to paint that contradicts your other strokes. Click again for the next place."
        self._disputed = self.button("disputed", "", tip, controller.explaining.show_disputed)
        self._disputed.setStyleSheet("border-left: 3px solid #e69f00")
        tip = "Segment this image although it is unlike those that the model learnt from."
        self._force = self.button("force", "Segment anyway", tip, results.force)
        self._doubt = controls.label("review")
        self._doubt.setStyleSheet("border-left: 3px solid #e69f00; padding-left: 4px")
        urgent = self.networks, self._problem, self._force, self._doubt, self._disputed
        self.messages = MessageBox(5, *urgent, self._status, ProgressPanel(controller))
        self.add(controls.field("Method", self.method), controls.row(self._live, guide))
        self.add(self.segment, self.messages)  # a dock moves the messages to its bottom

    def _offer_methods(self) -> None:
        titles, tips = [], []
        for name, (title, tip, _) in METHODS.items():
            is_absent = uses_networks(name) and not weights.is_installed()
            titles.append(f"{title} (not installed)" if is_absent else title)
            tips.append(f"{tip}\n{weights.INSTALL_HINT}" if is_absent else tip)
        self._titles = titles
        self.method.offer(titles, 0)
        self.method.view().setMinimumWidth(self.method.view().sizeHintForColumn(0) + 40)
        for number, tip in enumerate(tips):
            self.method.setItemData(number, tip, Qt.ItemDataRole.ToolTipRole)

    def follow(self) -> None:
        self.networks.follow(self.controller.trainer.lacks_networks)

    def refresh(self) -> None:
        controller, session, entry = self.controller, self.session, self.session.current
        self.method.offer(self._titles, list(METHODS).index(session.settings.method))
        controls.tick(self._live, controller.preview.is_on)
        is_said = session.messages.problem == controller.trainer.networks.obstacle
        controls.say(self._problem, "" if is_said else session.messages.problem)
        lines = [session.messages.note, controller.status, controller.warm_up.note]
        if entry and entry.result and not controller.trainer.is_current(entry):
            lines.insert(1, "The segmentation is out of date.")
        controls.say(self._status, "\n".join(filter(None, lines)))
        doubt = controller.familiarity.doubt(entry) if entry else ""
        doubts = [doubt and f"Review this image. {doubt}"]
        if entry and controller.results.lacks_mask(entry):
            doubts.append(f"{WHOLE_FRAME} Choose a mask under Image and options.")
        controls.say(self._doubt, "\n".join(filter(None, doubts)))
        self._force.setVisible(bool(entry and controller.familiarity.is_refused(entry)))
        count = len(controller.explaining.disputed)
        self._disputed.setText(f"Paint contradicts other strokes: show ({count})")
        self._disputed.setVisible(bool(count))
