"""A copy of the project that a batch can run, also in another process or on a cluster."""

import hashlib
import re
from collections.abc import Callable, Mapping
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING, Self

from napari_pixelsieve.state.image_entry import ImageEntry
from napari_pixelsieve.state.references import reference_to_file
from napari_pixelsieve.state.session import Session
from napari_pixelsieve.storage.images import file_of, reopened
from napari_pixelsieve.storage.project import frozen, project_of
from pixelsieve.errors import InputError
from pixelsieve.image import Image, ImageInputs
from pixelsieve.io import write_in_place, writing_to
from pixelsieve.project import SUFFIX, Project, Setup, pixel_digest, save_project
from pixelsieve.storage import short_name

if TYPE_CHECKING:
    from pixelsieve.segmenter import Segmenter

_COPY = Path(".pixelsieve", f"project{SUFFIX}")
LAYERS = Path(".pixelsieve", "layers")
"""The place in a results folder for the layers whose pixels are in no file."""


@dataclass(frozen=True)
class ProjectCopy:
    """A snapshot of the open project and its model, which a batch run can use.

    `layers` has the pixels of the images that use the user's own layers, by their index in the
    project. A batch reads only files, so such layers may have to be written first.
    """

    project: Project
    layers: Mapping[int, ImageInputs]

    @classmethod
    def of(
        cls, session: Session, model: "Segmenter", is_current: Callable[[ImageEntry], bool]
    ) -> Self:
        """Copy the open project for a batch. `is_current` tells if a segmentation is up to date."""
        project, _ = project_of(session, is_current)
        layers = {
            index: entry.inputs
            for index, entry in enumerate(session.listed)
            if entry.is_open and (entry.origin.path is None or entry.layers.extras)
        }
        images = [image._replace(kept=()) for image in project.images]
        return cls(frozen(project._replace(images=images, model=model)), layers)

    def write(self, folder: Path, with_images: bool) -> Path:
        """Write the project and its model into a results folder, and return the project's file.

        With `with_images`, image layers that no file holds are written too. A batch that is given
        other images does not need them.
        """
        images = list(self.project.images)
        for index, inputs in self.layers.items():
            setup = _with_written_extras(images[index].setup, inputs, folder)
            if with_images and not self._is_on_file(setup, inputs.image):
                setup = _with_written_image(setup, inputs.image, folder)
            images[index] = images[index]._replace(setup=setup)
        save_project(self.project._replace(images=images), folder / _COPY)
        if model := self.project.model:
            digest = hashlib.sha256(model.to_bytes()).hexdigest()  # so it replaces no other model
            model.save(folder / f"model-{digest[:8]}.sieve")
        return folder / _COPY

    def _is_on_file(self, setup: Setup, image: Image) -> bool:
        """Tell whether the file that a project records in `setup` holds the pixels of `image`."""
        with suppress(InputError, OSError):
            if path := file_of(setup):
                stored = reopened(setup, path, self.project.settings.view)
                return pixel_digest(stored) == pixel_digest(image)
        return False


def _with_written_extras(setup: Setup, inputs: ImageInputs, folder: Path) -> Setup:
    """Write an image's feature layers that have no file, and return its record with their paths."""
    extras = []
    for reference in setup.extras:
        if reference.path is None:
            name = f"{setup.image.name} {reference.name}"
            path = _write_layer(inputs.extras[reference.name], name, folder)
            reference = reference.model_copy(update={"path": str(path)})
        extras.append(reference)
    return setup.model_copy(update={"extras": tuple(extras)})


def _with_written_image(setup: Setup, image: Image, folder: Path) -> Setup:
    """Write an image into a results folder, and return its project record with the new path."""
    image = image.squeezed()
    path = _write_layer(image, setup.image.name, folder)
    reference = reference_to_file(setup.image.name, path, image)
    return setup.model_copy(
        update={"image": reference, "channels": (), "axes": None, "file_axes": None}
    )


def _write_layer(image: Image, name: str, folder: Path) -> Path:
    """Write a layer's pixels as an OME-TIFF in a results folder, and return the file's path.

    Each layer gets its own subfolder, because two names, such as A and a, may mean one file.
    """
    stem = re.sub(r"[^\w .-]", "_", name)
    path = (folder / LAYERS / short_name(name) / f"{stem}.ome.tif").absolute()
    with writing_to(path) as temporary:  # Only a batch reads it, so it needs no orientation.
        write_in_place(temporary, replace(image, name=name), None)
    return path
