"""The part of the Segment widget that says what the image is, and what else to learn from."""

from functools import partial

from qtpy.QtWidgets import QLabel, QLineEdit

from napari_pixelsieve.controller import Controller
from napari_pixelsieve.widgets import controls
from napari_pixelsieve.widgets.panel import Panel

_SWITCHES = {
    "position": (
        "Use the position",
        "Let a pixel's row and column count. It helps where things are always in the same place, "
        "as on radiographs, but ties the model to that framing.",
    ),
    "match_intensity": (
        "Match intensities between images",
        "Bring each image to the same brightness and contrast first, for drifting exposure.",
    ),
    "zero_is_class": (
        "0 is a class",
        "For a full mask in which 0 is the background. With strokes, 0 means unlabelled.",
    ),
}


class OptionsPanel(Panel):
    """Axes, channels, extra layers, the mask, and the switches."""

    def __init__(self, controller: Controller) -> None:
        super().__init__(controller)
        session, attempt = controller.session, controller.attempt
        self.axes = controls.named(
            QLineEdit(),
            "axes",
            "One letter for each axis of the image: T time, C channel, Z depth, Y and X. "
            "Leave it empty to take them from the layer or its file.",
        )
        self.axes.editingFinished.connect(self._set_axes)
        self.region = controls.DropDown(
            "mask",
            "Learn and segment only where this Labels layer is not 0.",
            self.with_layer(lambda layer: session.set_up(mask=layer)),
            none="whole image",
        )
        self.channels = controls.Ticks(
            "channels",
            "Other layers that are channels of the same image. They count from the bottom up.",
            lambda names: attempt(
                session.set_up, channels=[session.viewer.layers[n] for n in names]
            ),
        )
        self.extras = controls.Ticks(
            "extras",
            "Layers from the Gabor widget, or filtered images of your own, to compete with the "
            "built-in filters.",
            partial(attempt, session.offer),
        )
        self._switches = {
            name: controls.checkbox(name, text, tip, partial(self._switch, name))
            for name, (text, tip) in _SWITCHES.items()
        }
        self.add(controls.field("Axes", self.axes), controls.field("Mask", self.region))
        self.add(QLabel("Further channels"), self.channels)
        self.add(QLabel("Extra feature layers"), self.extras, *self._switches.values())

    def refresh(self) -> None:
        session, entry = self.session, self.session.current
        for name, box in self._switches.items():
            controls.tick(box, getattr(session.settings, name))
        self.setEnabled(entry is not None)
        if entry is None:
            return
        if not self.axes.isModified():
            self.axes.setText(entry.axes or "")
        self.axes.setPlaceholderText(entry.summary.partition(" ")[0].strip(","))
        masks = (layer.name for layer in session.labels if layer is not entry.strokes)
        self.region.offer(masks, entry.mask and entry.mask.name)
        others = [layer.name for layer in session.images if layer is not entry.image]
        self.channels.offer(others, [layer.name for layer in entry.channels])
        ticked = [*session.settings.recipes, *(layer.name for layer in entry.extras)]
        offered = dict.fromkeys([*(layer.name for layer in session.offers), *ticked])
        self.extras.offer(list(offered), ticked)

    def _set_axes(self) -> None:
        if self.axes.isModified():
            self.axes.setModified(False)
            axes = self.axes.text().strip().upper()
            self.controller.attempt(self.session.set_up, axes=axes or None)

    def _switch(self, name: str, is_on: bool) -> None:
        self.controller.attempt(self.session.configure, **{name: is_on})
