"""A class, or some of its objects, as a Surface layer and as a file."""

from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import NamedTuple

from napari.layers import Layer

from napari_pixelsieve.actions.object_tools import ObjectTools
from napari_pixelsieve.actions.saving import Saving
from napari_pixelsieve.actions.structure import Structures
from napari_pixelsieve.layers import derived
from napari_pixelsieve.layers.structure import new_surface
from napari_pixelsieve.state.image_entry import ImageEntry
from napari_pixelsieve.state.session import Session
from napari_pixelsieve.workers.objects import FoundObjects, ShownLabels
from pixelsieve.errors import InputError
from pixelsieve.image import Image
from pixelsieve.objects import Grid
from pixelsieve.progress import Progress, portion
from pixelsieve.segmentation import Segmentation
from pixelsieve.structure import Mesh, check_volume, light_mesh_of, read_phase, write_mesh

SUBJECTS = {
    "class": "the whole class",
    "whole": "its objects that no edge cuts",
    "picked": "the object picked under Objects",
    "named": "objects by their ids or kinds",
}
LAYER_TRIANGLES = 5_000_000
"""napari prepares a surface on the GUI thread, so a larger one would hold the window for long."""

_OBLIQUE = (0.0, 25.0, -50.0)  # the camera's angles, from which three sides of a volume show


class Body(NamedTuple):
    """What a mesh is made of: these `ids` in the `labels`, which belong to a class."""

    labels: Image
    ids: list[int]
    time: int
    class_id: int


class Meshing:
    """Makes the mesh of the `subject`, one of `SUBJECTS`. `names` is the text for "named"."""

    def __init__(
        self, session: Session, structures: Structures, tools: ObjectTools, saving: Saving
    ) -> None:
        self._session, self._structures, self._tools = session, structures, tools
        self._saving = saving
        self.subject, self.names = "class", ""
        self._hidden: list[Layer] = []
        self._point: tuple[float, ...] = ()
        self._entry: ImageEntry | None = None

    @property
    def is_showing(self) -> bool:
        """Whether a surface is shown in place of the other layers."""
        return bool(self._hidden)

    def choose(self, subject: str) -> None:
        """Say what the mesh is made of."""
        self.subject = subject
        self._session.changed()

    def show(self) -> None:
        """Show the mesh alone, in 3D."""

        def start(body: Body) -> None:
            done = partial(self._adopt, self._structures.source, body)
            self._structures.queue.start(partial(_light_mesh, body), done)

        self._with_body(start)

    def leave(self) -> None:
        """Go back to the planes."""
        self._session.viewer.dims.ndisplay = 2

    def save(self, path: Path) -> None:
        """Write the mesh as STL or PLY, at full resolution."""

        def write(body: Body, progress: Progress) -> None:
            write_mesh(path, body.labels, body.ids, time=body.time, progress=progress)

        self._with_body(lambda body: self._saving.write(path, partial(write, body)))

    def advance(self) -> None:
        """Go back to the planes once the viewer is in 2D, or the surface has gone.

        The surface goes then. It reaches half a pixel past the image, which would shift the slider.
        """
        if not self._hidden:
            return
        session, viewer = self._session, self._session.viewer
        surfaces = derived.find(viewer, "surface")
        if viewer.dims.ndisplay == 3 and surfaces:
            return
        session.display.remove(*surfaces)
        viewer.dims.ndisplay = 2
        if session.current is self._entry:  # another image has set the view and its layers itself
            viewer.dims.point = self._point
            for layer in self._hidden:
                layer.visible = True
        self._hidden = []
        viewer.fit_to_view()
        session.changed()

    def _with_body(self, then: Callable[[Body], object]) -> None:
        def start(shown: Segmentation, class_id: int, time: int) -> None:
            def of_objects(found: FoundObjects) -> None:
                then(Body(found.objects, self._ids_in(found, time), time, class_id))

            if self.subject == "class":
                then(Body(shown.measured_labels, [class_id], time, class_id))
            else:
                self._structures.with_objects(of_objects)

        check_volume(Grid.of(self._session.entry.layer_image.image))
        self._structures.with_labels(start)

    def _ids_in(self, found: FoundObjects, time: int) -> list[int]:
        table = found.table
        if self.subject == "whole":
            is_chosen = ~table["touches_edge"]
        elif self.subject == "picked":
            is_chosen = table.reset_index().index == self._tools.picked
        else:
            names = table.filter(["id", "kind"]).astype(str)
            words = {word.strip() for word in self.names.split(",")} - {""}
            if unknown := sorted(words - set(names.to_numpy().ravel())):
                raise InputError(f"No object has the id or the kind '{unknown[0]}'.")
            is_chosen = names.isin(words).any(axis=1)
        ids: list[int] = table["id"][is_chosen & (table["time"] == time)].tolist()
        if not ids:
            raise InputError(f"There is no mesh of {SUBJECTS[self.subject]}: no object matches.")
        return ids

    def _adopt(self, source: ShownLabels | None, body: Body, made: tuple[Mesh, int]) -> None:
        self._structures.check_unchanged(source)
        mesh, side = made
        self._session.display.later(partial(self._show_alone, body, mesh))
        if side > 1:
            self._session.messages.tell(
                f"The layer merges {side}³ pixels into one. Save mesh does not."
            )

    def _show_alone(self, body: Body, mesh: Mesh) -> None:
        session, viewer = self._session, self._session.viewer
        style = session.classes[body.class_id]
        parent = session.entry.layer_image
        session.display.remove(*derived.find(viewer, "surface"))
        shown = [layer for layer in viewer.layers if layer.visible]
        for layer in shown:
            layer.visible = False
        self._hidden += shown
        self._entry, self._point = session.entry, viewer.dims.point
        viewer.dims.ndisplay = 3
        name = f"{style.name} surface"
        viewer.layers.append(new_surface(parent, mesh, body.time, style.colour, name))
        viewer.reset_view()
        viewer.scene.camera.angles = _OBLIQUE  # last, as napari places the light when it turns


def _light_mesh(body: Body, progress: Progress) -> tuple[Mesh, int]:
    phase = read_phase(body.labels, body.ids, None, body.time, portion(progress, 0, 0.1))
    return light_mesh_of(phase.pixels, phase.grid, LAYER_TRIANGLES, portion(progress, 0.1, 1))
