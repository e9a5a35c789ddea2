"""The parts of the Segment widget that save, open and recover work."""

from datetime import datetime

from napari_pixelsieve.controller import Controller
from napari_pixelsieve.widgets import controls
from napari_pixelsieve.widgets.panel import Panel
from pixelsieve.project.file import SUFFIX

_PROJECTS = f"PixelSieve projects (*{SUFFIX})"
_STROKES = "Labels, ilastik or Labkit (*.tif *.tiff *.png *.h5 *.ilp *.labeling);;All files (*)"
_MODELS = "PixelSieve models (*.sieve)"


class FilesPanel(Panel):
    """Projects, models, and other programs' strokes."""

    def __init__(self, controller: Controller) -> None:
        super().__init__(controller)
        projects = controller.projects
        save = self.button(
            "save_project",
            "Save project…",
            "Save the strokes, the classes, the settings and the model, with links to the images.",
            self.saving(projects.save, _PROJECTS, SUFFIX),
        )
        reopen = self.button(
            "open_project",
            "Open project…",
            "Go on with a saved project. Its images are opened too.",
            self.opening(projects.open, _PROJECTS),
        )
        export = self.button(
            "export_model",
            "Export model…",
            "Save the model alone, for the Batch widget, the commands or a colleague.",
            self.saving(controller.results.export_model, _MODELS, ".sieve"),
        )
        load = self.button(
            "load_model",
            "Load model…",
            "Use a saved model on any image, until you paint strokes of your own.",
            self.opening(projects.load_model, _MODELS),
        )
        strokes = self.button(
            "import_strokes",
            "Import strokes…",
            "Take this image's strokes from a file of labels, or from ilastik or Labkit.",
            self.opening(controller.painting.import_from, _STROKES),
        )
        self.add(controls.row(save, reopen), controls.row(export, load), strokes)


class RecoveryPanel(Panel):
    """Offers the strokes that an earlier session did not save."""

    def __init__(self, controller: Controller) -> None:
        super().__init__(controller)
        self._text = controls.label("recovery")
        restore = self.button(
            "recover",
            "Restore",
            "Open those strokes with their images.",
            controller.projects.recover,
        )
        discard = self.button("discard", "Discard", "Delete those strokes.", self._discard)
        self.add(self._text, controls.row(restore, discard))

    def refresh(self) -> None:
        leftovers = self.controller.projects.leftovers
        self.setVisible(bool(leftovers))
        if leftovers:
            when = datetime.fromtimestamp(leftovers[0].time)
            self._text.setText(f"Strokes from {when:%d %B, %H:%M} were not saved.")

    def _discard(self) -> None:
        if controls.confirmed(self, "Delete the unsaved strokes for good?"):
            self.controller.projects.discard()
