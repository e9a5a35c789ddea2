"""The Gabor features widget."""

import inspect
from functools import partial

from magicgui import widgets
from napari.components import ViewerModel
from napari.layers import Image as ImageLayer
from qtpy.QtCore import Qt, QTimer

from napari_pixelsieve.actions.gabor import GaborTool
from napari_pixelsieve.controller import Controller
from napari_pixelsieve.layers import gabor
from napari_pixelsieve.layers.basics import role_of
from napari_pixelsieve.workers.warm_up import filtering
from pixelsieve.errors import InputError
from pixelsieve.features import BANKS, Gabor

_POLL_MILLISECONDS = 20
_OUTPUTS = [("one layer with a filter axis", False), ("one layer for each filter", True)]


class GaborWidget(widgets.Container):
    """The dock that shows a bank of Gabor filters, and adds the filtered images as layers."""

    def __init__(self, napari_viewer: ViewerModel) -> None:
        self._viewer = inspect.unwrap(napari_viewer)
        self.tool = GaborTool(self._viewer, partial(Controller.layer_image_in, self._viewer))
        super().__init__()
        self.extend([*self._settings(), *self._actions()])
        self.bank.changed.connect(self._take_bank)
        for control in (self.frequencies, self.orientations, self.bandwidth):
            control.changed.connect(self._show_kernels)
        self.run.clicked.connect(self._run)
        self.cancel.clicked.connect(self.tool.cancel)
        self._viewer.dims.events.point.connect(self._show_state)
        self._timer = QTimer(self.native, interval=_POLL_MILLISECONDS)
        self._timer.timeout.connect(self._tick)
        self._timer.start()
        self.tool.warm_up.start(filtering)
        self._take_bank()
        self._tick()

    def _settings(self) -> list[widgets.Widget]:
        return [
            widgets.ComboBox(name="image", choices=self._images, tooltip="The image to filter."),
            widgets.ComboBox(
                name="bank",
                choices=[(f"{size} filters", size) for size in BANKS],
                value=32,
                tooltip="A standard set of filters. It fills in the frequencies and orientations.",
            ),
            widgets.LineEdit(
                name="frequencies",
                tooltip="In cycles per pixel, up to 0.5. 0.1 finds stripes 10 pixels apart.",
            ),
            widgets.SpinBox(
                name="orientations", min=1, max=32, tooltip="The number of stripe directions."
            ),
            widgets.FloatSpinBox(
                name="bandwidth",
                value=1,
                min=0.2,
                max=4,
                step=0.1,
                tooltip="In octaves. More gives sharper borders, but confuses similar textures.",
            ),
            widgets.FloatSpinBox(
                name="smoothing",
                max=64,
                step=1,
                tooltip="Blur each filtered image by this sigma in pixels, to even out a texture.",
            ),
            widgets.SpinBox(
                name="channel", max=128, tooltip="Which channel, from 1. 0 is the mean of all."
            ),
            widgets.ComboBox(
                name="output",
                choices=_OUTPUTS,
                tooltip="To train on the layers, tick them in Segment, under Image and options.",
            ),
        ]

    def _actions(self) -> list[widgets.Widget]:
        kernels = widgets.Image(name="kernels", tooltip="The filters: a row for each frequency.")
        kernels.min_width = 240
        kernels.min_height = 150
        problem = widgets.Label(name="problem", label="")
        problem.native.setTextFormat(Qt.TextFormat.PlainText)
        problem.native.setWordWrap(True)
        return [
            kernels,
            widgets.PushButton(name="run", text="Add layers", tooltip="Filter the image."),
            widgets.ProgressBar(name="progress", max=100),
            widgets.PushButton(name="cancel", text="Cancel", tooltip="Stop this work."),
            widgets.Label(name="in_view", tooltip="The filter that the slider is on."),
            problem,
        ]

    def _images(self, _: object = None) -> list[tuple[str, ImageLayer]]:
        """List the names and layers of the user's images, as magicgui wants its choices."""
        images = (layer for layer in self._viewer.layers if isinstance(layer, ImageLayer))
        return [(layer.name, layer) for layer in images if role_of(layer) is None]

    def _filters(self) -> list[Gabor]:
        parts = self.frequencies, self.orientations, self.bandwidth, self.smoothing, self.channel
        return gabor.bank(*(part.value for part in parts))

    def _take_bank(self) -> None:
        """Fill in the frequencies and the orientations of the chosen standard bank."""
        frequencies, self.orientations.value = BANKS[self.bank.value]
        self.frequencies.value = ", ".join(map(str, frequencies))

    def _show_kernels(self) -> None:
        self.tool.problem = ""
        try:
            picture = gabor.kernel_picture(self._filters(), self.orientations.value)
            self.kernels.set_data(picture, vmin=0, vmax=255)
        except InputError as error:
            self.tool.fail(error)
        self._show_state()

    def _run(self) -> None:
        self.tool.problem = ""
        try:
            self.tool.start(self.image.value, self._filters(), self.output.value)
        except InputError as error:
            self.tool.fail(error)
        self._timer.start()

    def _tick(self) -> None:
        self.tool.tick()
        if not (self.tool.is_busy or self.tool.warm_up.note):
            self._timer.stop()
        self._show_state()

    def _show_state(self) -> None:
        job = self.tool.queue.job
        self.progress.visible = self.tool.is_busy
        self.cancel.visible = self.tool.is_busy
        self.progress.value = round(100 * job.fraction) if job else 100
        self.in_view.value = self.tool.shown_filter
        self.in_view.visible = bool(self.in_view.value)
        self.problem.value = self.tool.problem or self.tool.warm_up.note
        self.problem.visible = bool(self.problem.value)
