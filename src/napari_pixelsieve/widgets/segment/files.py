"""The parts of the Segment widget that save, open and recover work."""

from datetime import datetime

from napari.layers import Shapes

from napari_pixelsieve.controller import Controller
from napari_pixelsieve.widgets import controls, dialogs
from napari_pixelsieve.widgets.panel import Panel
from pixelsieve.project import SUFFIX

_PROJECTS = f"PixelSieve projects (*{SUFFIX})"
_STROKES = (
    "Labels, ilastik, Labkit, Fiji or QuPath "
    "(*.tif *.tiff *.png *.h5 *.mrc *.nii *.nii.gz *.nrrd "
    "*.ilp *.labeling *.roi *.zip *.geojson);;All files (*)"
)
_MODELS = "PixelSieve models (*.sieve)"
_MOST_NAMES = 3  # The offer to restore work names so many of its images.


class FilesPanel(Panel):
    """The buttons that save and open projects and models, and import strokes."""

    def __init__(self, controller: Controller) -> None:
        super().__init__(controller)
        projects = controller.projects
        saving = controller.saving
        importing = controller.importing
        tip = "Save the strokes, the classes, the settings and the model, with links to the images."
        self._save_as = self.save_button(
            "save_project_as", projects.save, _PROJECTS, tip, "Save as"
        )
        save = self.button("save_project", "Save project", tip, self._save)
        tip = "Start again with no images, strokes or classes. Unsaved work can be restored."
        new = self.button("new_project", "New project", tip, projects.new)
        self.recent = controls.DropDown(
            "recent",
            "Open a recent project.",
            self._open_recent,
            none="Recent projects",
        )
        self.recent.currentIndexChanged.disconnect()  # Otherwise one choice opens it twice.
        tip = "Open a saved project with its images."
        reopen = self.open_button("open_project", projects.open, _PROJECTS, tip)
        tip = "Save only the model, for the Batch widget, the command line or a colleague."
        export = self.save_button("export_model", saving.export_model, _MODELS, tip)
        tip = "Use a saved model on any image, until you paint strokes of your own."
        load = self.open_button("load_model", projects.load_model, _MODELS, tip)
        tip = "Take this image's strokes from labels, or from ilastik, Labkit, Fiji or QuPath."
        strokes = self.open_button("import_strokes", importing.from_file, _STROKES, tip)
        self.shapes = controls.LayerChoice(
            "shapes",
            "Turn a layer's shapes into strokes of the selected class. "
            "If the shapes have a feature named 'class', that gives their class.",
            lambda layer: controller.attempt(importing.from_shapes, layer) if layer else None,
            none="Strokes from a Shapes layer",
        )
        self.shapes.currentIndexChanged.disconnect()
        self.add(controls.row(save, self._save_as), controls.row(new, reopen), self.recent)
        self.add(controls.row(export, load), strokes, self.shapes)

    def refresh(self) -> None:
        self.recent.offer((f"{x.name} ({x.parent})" for x in self.controller.projects.recent), None)
        layers = self.session.viewer.layers
        self.shapes.offer_layers((layer for layer in layers if isinstance(layer, Shapes)), None)

    def _open_recent(self, index: int | None) -> None:
        if index is not None:
            projects = self.controller.projects
            self.controller.attempt(projects.open, projects.recent[index])

    def _save(self) -> None:
        projects = self.controller.projects
        if projects.path:
            projects.save(projects.path)
        else:
            self._save_as.click()


class RecoveryPanel(Panel):
    """An offer to restore an autosaved project that the user did not save. Hidden without one."""

    def __init__(self, controller: Controller) -> None:
        super().__init__(controller)
        self._text = controls.label("recovery")
        tip = "Open the unsaved work with its images."
        restore = self.button("recover", "Restore", tip, controller.projects.recover)
        discard = self.button("discard", "Discard", "Delete the unsaved work.", self._discard)
        self.add(self._text, controls.row(restore, discard))

    def refresh(self) -> None:
        leftovers = self.controller.projects.leftovers
        self.setVisible(bool(leftovers))
        if leftovers:
            when = datetime.fromtimestamp(leftovers[0].time)
            names = [f"'{name}'" for name in leftovers[0].names] or ["an image"]
            shown = ", ".join(names[:_MOST_NAMES])
            if len(names) > _MOST_NAMES:
                shown += f" and {len(names) - _MOST_NAMES} more"
            self._text.setText(f"Work on {shown} from {when:%d %B, %H:%M} was not saved.")

    def _discard(self) -> None:
        if dialogs.confirmed(self, "Delete the unsaved work? This cannot be undone."):
            self.controller.projects.discard()
