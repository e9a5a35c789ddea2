"""Showing a class, or some of its objects, as a 3D surface, and saving that mesh."""

from collections.abc import Callable
from functools import partial
from pathlib import Path

from napari.layers import Layer

from napari_pixelsieve.actions.object_tools import ObjectTools
from napari_pixelsieve.actions.saving import Saving
from napari_pixelsieve.actions.structure import Structures
from napari_pixelsieve.layers import derived
from napari_pixelsieve.layers.structure import new_surface
from napari_pixelsieve.state.image_entry import ImageEntry
from napari_pixelsieve.state.session import Session
from napari_pixelsieve.workers.objects import FoundObjects, ShownLabels
from napari_pixelsieve.workers.structure import Body, screen_mesh
from pixelsieve.errors import InputError
from pixelsieve.objects import Grid
from pixelsieve.progress import Progress
from pixelsieve.segmentation import Segmentation
from pixelsieve.structure import Mesh, check_volume, write_mesh

SUBJECTS = {
    "class": "the whole class",
    "whole": "its objects that no edge cuts",
    "picked": "the object picked under Objects",
    "named": "objects by their ids or kinds",
}
"""What a mesh can be made of, and the text of each choice in the widget."""

LAYER_TRIANGLES = 5_000_000
"""napari prepares a surface on the GUI thread, so more triangles would freeze the window."""

_NO_OBJECTS = {
    "whole": "No object lies fully inside the image at this time point. Choose the whole class.",
    "picked": "No object is picked at this time point. Click one in the Objects widget.",
    "named": "No object matches at this time point. Type ids or kinds, with commas between them.",
}
_OBLIQUE = (0.0, 25.0, -50.0)  # the camera's angles, from which three sides of a volume show


class Meshing:
    """Shows or saves the 3D surface mesh of a segmented class, or of some of its objects.

    Attributes
    ----------
    subject
        What to mesh: the "class", its "whole" (uncut) objects, the "picked" one, or "named" ones.
    names
        For the subject "named", the objects' ids or kinds, with commas between them.
    """

    def __init__(
        self, session: Session, structures: Structures, tools: ObjectTools, saving: Saving
    ) -> None:
        self._session = session
        self._structures = structures
        self._tools = tools
        self._saving = saving
        self.subject = "class"
        self.names = ""
        self._hidden: list[Layer] = []
        self._sliders: tuple[float, ...] = ()
        self._entry: ImageEntry | None = None

    @property
    def is_showing(self) -> bool:
        """Whether a 3D surface mesh is shown in place of the other layers."""
        return bool(self._hidden)

    def choose(self, subject: str) -> None:
        """Set what to mesh: the "class", its "whole" objects, the "picked" or the "named" ones."""
        self.subject = subject
        self._session.changed()

    def show(self) -> None:
        """Mesh the chosen class or objects, and show the surface in 3D with other layers hidden."""

        def start(body: Body) -> None:
            done = partial(self._adopt, self._structures.source, body)
            self._structures.queue.start(partial(screen_mesh, body, LAYER_TRIANGLES), done)

        self._with_body(start)

    def leave(self) -> None:
        """Switch to the 2D view. `advance` then removes the surface and shows the other layers."""
        self._session.viewer.dims.ndisplay = 2

    def save(self, path: Path) -> None:
        """Write the full-resolution mesh of the chosen class or objects as STL or PLY."""

        def write(source: ShownLabels | None, body: Body, progress: Progress) -> None:
            write_mesh(path, body.labels, body.ids, time=body.time, progress=progress)
            self._structures.meshed = source

        def start(body: Body) -> None:
            self._saving.write(path, partial(write, self._structures.source, body))

        self._with_body(start)

    def advance(self) -> None:
        """Restore the 2D view and its layers once the user has left 3D or deleted the surface."""
        if not self._hidden:
            return
        session = self._session
        viewer = session.viewer
        surfaces = derived.find(viewer, "surface")
        if viewer.dims.ndisplay == 3 and surfaces:
            return
        # A surface reaches half a pixel past the image, so it would shift the slider in 2D.
        session.display.remove(*surfaces)
        viewer.dims.ndisplay = 2
        if session.current is self._entry:  # another image has set the view and its layers itself
            viewer.dims.point = self._sliders
            for layer in self._hidden:
                layer.visible = True
        self._hidden = []
        viewer.fit_to_view()
        session.changed()

    def _with_body(self, then: Callable[[Body], object]) -> None:
        """Call `then` with the label image and the ids to mesh: a class, or the chosen objects."""

        def start(shown: Segmentation, class_id: int, time: int) -> None:
            def of_objects(found: FoundObjects) -> None:
                then(Body(found.objects, self._chosen_ids(found, time), time, class_id))

            if self.subject == "class":
                then(Body(shown.measured_labels, [class_id], time, class_id))
            else:
                self._structures.with_objects(of_objects)

        check_volume(Grid.of(self._session.entry.layer_image.image))
        self._structures.with_labels(start)

    def _chosen_ids(self, found: FoundObjects, time: int) -> list[int]:
        table = found.table
        if self.subject == "whole":
            is_chosen = ~table["touches_edge"]
        elif self.subject == "picked":
            is_chosen = table.reset_index().index == self._tools.picked
        else:
            names = table.filter(["id", "kind"]).astype(str)
            words = {word.strip() for word in self.names.split(",")} - {""}
            if unknown := sorted(words - set(names.to_numpy().ravel())):
                raise InputError(
                    f"No object has the id or the kind '{unknown[0]}'. "
                    "Look it up in the table of the Objects widget."
                )
            is_chosen = names.isin(words).any(axis=1)
        ids: list[int] = table["id"][is_chosen & (table["time"] == time)].tolist()
        if not ids:
            raise InputError(f"There is no mesh. {_NO_OBJECTS[self.subject]}")
        return ids

    def _adopt(self, source: ShownLabels | None, body: Body, made: tuple[Mesh, int]) -> None:
        self._structures.check_unchanged(source)
        self._structures.meshed = source
        mesh, binning = made
        self._session.display.later(partial(self._show_alone, body, mesh))
        if binning > 1:
            self._session.messages.tell(
                f"To stay fast, this view merges {binning}³ pixels into one. "
                "Save mesh writes the full resolution."
            )

    def _show_alone(self, body: Body, mesh: Mesh) -> None:
        session = self._session
        viewer = session.viewer
        style = session.classes[body.class_id]
        parent = session.entry.layer_image
        session.display.remove(*derived.find(viewer, "surface"))
        visible = [layer for layer in viewer.layers if layer.visible]
        for layer in visible:
            layer.visible = False
        self._hidden += visible
        self._entry = session.entry
        self._sliders = viewer.dims.point
        viewer.dims.ndisplay = 3
        name = f"{style.name} surface"
        viewer.layers.append(new_surface(parent, mesh, body.time, style.colour, name))
        viewer.reset_view()
        viewer.scene.camera.angles = _OBLIQUE  # last, as napari places the light when it turns
