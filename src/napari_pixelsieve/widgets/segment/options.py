"""The part of the Segment widget that says what the image is, and what else to learn from."""

from functools import partial

from napari.layers import Layer, Shapes
from qtpy.QtWidgets import QLabel, QLineEdit

from napari_pixelsieve.controller import Controller
from napari_pixelsieve.state.image_entry import ImageEntry
from napari_pixelsieve.widgets import controls
from napari_pixelsieve.widgets.panel import Panel
from napari_pixelsieve.widgets.size_field import SizeField
from napari_pixelsieve.widgets.view_fields import ViewFields
from pixelsieve.project import GROUPS

_SWITCHES = {
    "position": (
        "Use the position",
        "Let a pixel's row and column count. It helps where things are always in the same place, "
        "as on radiographs, but ties the model to that framing.",
    ),
    "zero_is_class": (
        "0 is a class",
        "For a full mask in which 0 is the background. With strokes, 0 means unlabelled.",
    ),
}
_MATCHINGS: dict[bool | str, str] = {
    "auto": "Match the exposure where it differs",
    True: "Stretch every image to one contrast",
    False: "Take the values as they are",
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
        tip = "This image's pixel size along Z, Y and X, such as 2 0.5 0.5, or one for Y and X."
        self.pixel_size = SizeField("pixel_size", "units", tip, self._set_pixel_size)
        tip = "The pixel size of all images that state none. Type it as for one image."
        self.study_size = SizeField("study_size", "study_units", tip, self._set_study_size)
        self.study_size.edit.setPlaceholderText("if the file has none")
        tip = "Let this image's mask serve all images that have none of their own."
        self.shares_mask = controls.checkbox(
            "share_mask", "For all", tip, partial(attempt, controller.options.share_mask)
        )
        tip = "Tick all your Gabor layers, and untick the built-in filters."
        self._only_gabor = self.button(
            "only_gabor", "Only my Gabor layers", tip, controller.options.use_only_gabor
        )
        tip = "The planes of this stack are separate pictures: no filter reaches across them."
        self._unrelated = self.button(
            "unrelated", "Not a volume", tip, controller.images.declare_unrelated
        )
        self.families = controls.Ticks(
            "families",
            "The built-in filters to choose from. Untick all to use only your own layers.",
            self._set_families,
        )
        self.region = controls.LayerChoice(
            "mask",
            "Learn and segment only where this Labels layer is not 0, or inside these Shapes. "
            "One plane serves a stack. Several regions get rows of their own.",
            self._set_mask,
            none="whole image",
        )
        tip = "Take the mask from Fiji's ROIs or from GeoJSON. Each name gets rows of its own."
        kinds = "Outlines (*.roi *.zip *.geojson)"
        regions = self.opener(
            "open_regions", controller.importing.regions_from_file, kinds, tip, "ROIs"
        )
        self.left_out = controls.Ticks(
            "left_out",
            "Classes that get no row and count for no share, such as resin.",
            self._leave_out,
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
            partial(attempt, controller.options.offer),
        )
        self.matching = controls.DropDown(
            "match_intensity",
            "What to do with an image that is brighter or darker than those you painted on.",
            lambda at: attempt(session.configure, match_intensity=list(_MATCHINGS)[at]),
        )
        self.view = ViewFields("finest", "all")
        for edit in (self.view.level, self.view.channels):
            edit.editingFinished.connect(partial(self._set_view, edit))
        self._order = controls.label("channel_order")
        self._switches = {
            name: controls.checkbox(name, text, tip, partial(self._switch, name))
            for name, (text, tip) in _SWITCHES.items()
        }
        fields = {
            "Axes": controls.row(self.axes, self._unrelated),
            "Pixel size": self.pixel_size,
            "Default size": self.study_size,
            "Resolution": self.view,
        }
        self.add(controls.form(fields))
        self.add(controls.field("Mask", controls.row(self.region, self.shares_mask, regions)))
        self.add(QLabel("Classes that are not measured"), self.left_out)
        self.add(QLabel("Further channels"), self.channels, self._order)
        self.add(controls.row(QLabel("Built-in filters"), self._only_gabor), self.families)
        self.add(
            QLabel("Extra feature layers"), self.extras, self.matching, *self._switches.values()
        )

    def refresh(self) -> None:
        entry, settings = self.session.current, self.session.settings
        for name, box in self._switches.items():
            controls.tick(box, getattr(settings, name))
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
        session = self.session
        masks = (
            layer for layer in session.labels if layer is not entry.strokes or entry.layers.is_guess
        )
        shapes = (layer for layer in session.viewer.layers if isinstance(layer, Shapes))
        self.region.offer_layers([*masks, *shapes], entry.layers.mask)
        owner = session.mask_owner
        controls.tick(
            self.shares_mask, owner is not None and (owner is entry or not entry.own_mask)
        )
        self.region.setItemText(
            0, f"mask of {owner.name}" if owner and owner is not entry else "whole image"
        )
        others = [layer.name for layer in session.images if layer is not entry.image]
        names = [layer.name for layer in entry.layers.channels]
        self.channels.offer(others, names)
        controls.say(self._order, "\n".join(f"ch{n}: {name}" for n, name in enumerate(names, 1)))
        ticked = [*session.settings.recipes, *(layer.name for layer in entry.layers.extras)]
        offered = dict.fromkeys([*(layer.name for layer in session.offers), *ticked])
        self.extras.offer(list(offered), ticked)

    def _set_mask(self, layer: Layer | None) -> None:
        if isinstance(layer, Shapes):
            self.controller.attempt(self.controller.importing.regions_from_shapes, layer)
        elif layer is None or layer is not (
            self.session.current and self.session.current.layers.mask
        ):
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

    def _set_families(self, names: list[str]) -> None:
        families = None if len(names) == len(GROUPS) else tuple(names)
        self.controller.attempt(self.session.configure, families=families)

    def _switch(self, name: str, is_on: bool) -> None:
        self.controller.attempt(self.session.configure, **{name: is_on})
