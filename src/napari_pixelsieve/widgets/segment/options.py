"""The part of the Segment widget that describes the image, and what the model learns from."""

from functools import partial

from napari.layers import Layer, Shapes
from qtpy.QtWidgets import QLabel, QLineEdit

from napari_pixelsieve.controller import Controller
from napari_pixelsieve.state.image_entry import ImageEntry
from napari_pixelsieve.widgets import controls
from napari_pixelsieve.widgets.fields import SizeField, ViewFields
from napari_pixelsieve.widgets.panel import Panel
from pixelsieve.project import GROUPS

_SWITCHES = {
    "position": (
        "Use the position",
        "Also learn from each pixel's X and Y. This helps if things are always in the same place, "
        "as on radiographs. The model then works only on images that are framed the same way.",
    ),
    "zero_is_class": (
        "0 is a class",
        "Tick this if your labels cover the whole image, and 0 is the background. "
        "Otherwise 0 means not painted.",
    ),
}
_MATCHINGS: dict[bool | str, str] = {
    "auto": "Match the exposure where it differs",
    True: "Stretch every image to one contrast",
    False: "Take the values as they are",
}


class OptionsPanel(Panel):
    """The image's axes, pixel size, mask and channels, and the choice of filters."""

    def __init__(self, controller: Controller) -> None:
        super().__init__(controller)
        self._add_geometry()
        self._add_mask()
        self._add_inputs()
        self._add_switches()

    def _add_geometry(self) -> None:
        """Add the fields for the axes, the pixel size and the resolution."""
        tip = (
            "One letter for each axis of the image: T time, C channel, Z depth, Y and X. "
            "Leave this empty to take the axes from the layer or its file."
        )
        self.axes = controls.named(QLineEdit(), "axes", tip)
        self.axes.editingFinished.connect(self._set_axes)
        tip = "Treat the planes of this stack as separate images. No filter then works along Z."
        self._unrelated = self.button(
            "unrelated", "Not a volume", tip, self.controller.images.declare_unrelated
        )
        tip = "This image's pixel size along Z, Y and X, such as 2 0.5 0.5. One number is Y and X."
        self.pixel_size = SizeField("pixel_size", "units", tip, self._set_pixel_size)
        tip = "The pixel size for all images whose files have none, such as 0.5 or 2 0.5 0.5."
        self.study_size = SizeField("study_size", "study_units", tip, self._set_study_size)
        self.study_size.edit.setPlaceholderText("if the file has none")
        self.view = ViewFields("full", "all")
        for edit in (self.view.level, self.view.channels):
            edit.editingFinished.connect(partial(self._set_view, edit))
        fields = {
            "Axes": controls.row(self.axes, self._unrelated),
            "Pixel size": self.pixel_size,
            "Default size": self.study_size,
            "Resolution": self.view,
        }
        self.add(controls.form(fields))

    def _add_mask(self) -> None:
        """Add the controls that exclude parts of the image, or some classes, from measurement."""
        controller = self.controller
        tip = (
            "Train and segment only where this Labels layer is not 0, or inside these Shapes. "
            "A 2D mask applies to all planes of a stack. Each region is measured separately."
        )
        self.region = controls.LayerChoice("mask", tip, self._set_mask, none="whole image")
        tip = "Use this image's mask for all images that have no mask."
        share = partial(controller.attempt, controller.options.share_mask)
        self.shares_mask = controls.checkbox("share_mask", "For all", tip, share)
        tip = "Take the mask from Fiji's ROIs or from GeoJSON. Each name is measured separately."
        kinds = "Outlines (*.roi *.zip *.geojson)"
        regions = self.open_button(
            "open_regions", controller.importing.regions_from_file, kinds, tip, "ROIs"
        )
        tip = "Tick a class, such as resin, to leave it out of the table and of the total area."
        self.left_out = controls.CheckList("left_out", tip, self._leave_out)
        self.add(controls.field("Mask", controls.row(self.region, self.shares_mask, regions)))
        self.add(QLabel("Classes that are not measured"), self.left_out)

    def _add_inputs(self) -> None:
        """Add the lists of what the model learns from: channels, filters and extra layers."""
        controller = self.controller
        tip = "Tick the layers that are more channels of this image. The lowest layer comes first."
        self.channels = controls.CheckList("channels", tip, self._set_channels)
        self._order = controls.label("channel_order")
        tip = "Tick all your Gabor layers, and untick the built-in filters."
        only_gabor = self.button(
            "only_gabor", "Only my Gabor layers", tip, controller.options.use_only_gabor
        )
        tip = "The built-in filters that the model may select. Untick all to use only your layers."
        self.families = controls.CheckList("families", tip, self._set_families)
        tip = "Tick Gabor layers, or images that you have filtered, for the model to select from."
        offer = partial(controller.attempt, controller.options.offer)
        self.extras = controls.CheckList("extras", tip, offer)
        self.add(QLabel("Further channels"), self.channels, self._order)
        self.add(controls.row(QLabel("Built-in filters"), only_gabor), self.families)
        self.add(QLabel("Extra feature layers"), self.extras)

    def _add_switches(self) -> None:
        self.matching = controls.DropDown(
            "match_intensity",
            "What to do with an image that is brighter or darker than the training images.",
            lambda index: self._configure("match_intensity", list(_MATCHINGS)[index]),
        )
        self._switches = {
            name: controls.checkbox(name, text, tip, partial(self._configure, name))
            for name, (text, tip) in _SWITCHES.items()
        }
        self.add(self.matching, *self._switches.values())

    def refresh(self) -> None:
        entry = self.session.current
        settings = self.session.settings
        for name, box in self._switches.items():
            controls.set_checked(box, getattr(settings, name))
        self.matching.offer(_MATCHINGS.values(), list(_MATCHINGS).index(settings.match_intensity))
        self.view.show_view(settings.view)
        chosen = list(GROUPS) if settings.families is None else settings.families
        self.families.offer(list(GROUPS), chosen)
        classes = self.session.classes
        names = {label: f"{label}: {classes[label].name}" for label in sorted(classes)}
        self.left_out.offer(
            list(names.values()), [names.get(i, "") for i in classes.adjustments.left_out]
        )
        self._show_geometry(entry)
        self._show_layers(entry or ImageEntry())

    def _show_geometry(self, entry: ImageEntry | None) -> None:
        image = entry.layer_image.image if entry and entry.summary else None
        if not self.axes.isModified():
            self.axes.setText((entry and entry.origin.axes) or "")
        self.axes.setPlaceholderText(image.axes if image else "")
        self._unrelated.setEnabled(bool(image and "Z" in image.axes and "T" not in image.axes))
        self.pixel_size.show_size((image and image.spacing) or (), image.units if image else None)
        self.pixel_size.edit.setPlaceholderText(" ".join(image.spatial_axes) if image else "")
        study = self.session.study
        self.study_size.show_size(study.spacing or (), study.units)

    def _show_layers(self, entry: ImageEntry) -> None:
        """List the layers that can be an image's mask, its channels or its extra features."""
        session = self.session
        masks = (
            layer for layer in session.labels if layer is not entry.strokes or entry.layers.is_guess
        )
        shapes = (layer for layer in session.viewer.layers if isinstance(layer, Shapes))
        self.region.offer_layers([*masks, *shapes], entry.layers.mask)
        owner = session.mask_owner
        controls.set_checked(
            self.shares_mask, owner is not None and (owner is entry or not entry.own_mask)
        )
        self.region.setItemText(
            0, f"mask of {owner.name}" if owner and owner is not entry else "whole image"
        )
        others = [layer.name for layer in session.images if layer is not entry.image]
        names = [layer.name for layer in entry.layers.channels]
        self.channels.offer(others, names)
        controls.show_text(
            self._order, "\n".join(f"ch{n}: {name}" for n, name in enumerate(names, 1))
        )
        ticked = [*session.settings.recipes, *(layer.name for layer in entry.layers.extras)]
        offered = dict.fromkeys([*(layer.name for layer in session.offers), *ticked])
        self.extras.offer(list(offered), ticked)

    def _set_mask(self, layer: Layer | None) -> None:
        entry = self.session.current
        if isinstance(layer, Shapes):
            self.controller.attempt(self.controller.importing.regions_from_shapes, layer)
        elif layer is None or entry is None or layer is not entry.layers.mask:
            self.controller.attempt(self.session.set_up, mask=layer)

    def _leave_out(self, ticked: list[str]) -> None:
        ids = tuple(int(text.partition(":")[0]) for text in ticked)
        self.controller.painting.adjust(left_out=ids)

    def _set_axes(self) -> None:
        if self.axes.isModified():
            self.axes.setModified(False)
            axes = self.axes.text().strip().upper()
            self.controller.attempt(self.controller.images.set_axes, axes or None)

    def _set_view(self, edit: QLineEdit) -> None:
        if edit.isModified():
            edit.setModified(False)
            self.controller.attempt(lambda: self.controller.images.set_view(self.view.view))

    def _set_pixel_size(self) -> None:
        field = self.pixel_size
        self.controller.attempt(
            lambda: self.controller.options.set_pixel_size(field.sizes, field.unit)
        )

    def _set_study_size(self) -> None:
        field = self.study_size
        self.controller.attempt(
            lambda: self.controller.options.set_study_size(field.sizes, field.unit)
        )

    def _set_channels(self, names: list[str]) -> None:
        layers = [self.session.viewer.layers[name] for name in names]
        self.controller.attempt(self.session.set_up, channels=layers)

    def _set_families(self, names: list[str]) -> None:
        self._configure("families", None if len(names) == len(GROUPS) else tuple(names))

    def _configure(self, name: str, value: object) -> None:
        self.controller.attempt(self.session.configure, **{name: value})
