"""Measuring the structure of a class, and making a mesh of it for the screen."""

from typing import TYPE_CHECKING, NamedTuple

from pixelsieve.image import Image
from pixelsieve.progress import Progress, portion
from pixelsieve.segmentation import Segmentation
from pixelsieve.structure import Mesh, light_mesh_of, read_phase

if TYPE_CHECKING:
    from pixelsieve.structure import Structure

_READING = 0.1  # the share of the progress bar that reading the pixels of a mesh gets


class ClassStructure(NamedTuple):
    """A class's connectivity, surface and skeleton at a time point, and its thickness image."""

    class_id: int
    time: int
    structure: "Structure"
    thickness: Image


class Body(NamedTuple):
    """The pixels that a mesh encloses: those of `labels` that have one of the `ids` at `time`.

    The ids are of one class, or of some of its objects. `class_id` is that class.
    """

    labels: Image
    ids: list[int]
    time: int
    class_id: int


def measure_class(
    shown: Segmentation, class_id: int, time: int, progress: Progress
) -> ClassStructure:
    """Measure a class's connections, surface, thickness and skeleton at one time point."""
    from pixelsieve.structure import measure_structure, thickness_image

    labels = shown.measured_labels
    structure = measure_structure(labels, class_id, time=time, progress=progress)
    thickness = thickness_image(labels, structure.local_thickness)
    return ClassStructure(class_id, time, structure, thickness)


def screen_mesh(body: Body, most_triangles: int, progress: Progress) -> tuple[Mesh, int]:
    """Return a surface mesh for display, binned to at most `most_triangles`, and the bin factor."""
    phase = read_phase(body.labels, body.ids, None, body.time, portion(progress, 0, _READING))
    return light_mesh_of(phase.pixels, phase.grid, most_triangles, portion(progress, _READING, 1))
