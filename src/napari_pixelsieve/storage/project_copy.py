"""A copy of the project that a batch can run: in another process too, and on a cluster."""

import hashlib
import re
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Self

from napari_pixelsieve.actions.autosave import frozen
from napari_pixelsieve.actions.training import Trainer
from napari_pixelsieve.state.references import reference_to_file
from napari_pixelsieve.state.requests import TrainedModel
from napari_pixelsieve.state.session import Session
from napari_pixelsieve.storage.images import file_of, reopened
from napari_pixelsieve.storage.project import project_of
from pixelsieve.errors import InputError
from pixelsieve.image import Image, ImageInputs
from pixelsieve.io import write_in_place, writing_to
from pixelsieve.project import SUFFIX, Project, Setup, pixel_digest, save_project
from pixelsieve.storage import short_name

_COPY = Path(".pixelsieve", f"project{SUFFIX}")
LAYERS = Path(".pixelsieve", "layers")
"""Where, in a results folder, the layers are written that no file holds as they are shown."""


@dataclass(frozen=True)
class ProjectCopy:
    """A project at one moment. `layers` has the inputs of some images, by their place in it."""

    project: Project
    layers: Mapping[int, ImageInputs]

    @classmethod
    def of(cls, session: Session, trainer: Trainer, trained: TrainedModel) -> Self:
        """Take the session's project as it is now, with this model."""
        project, _ = project_of(session, trainer.is_current)
        layers = {
            number: entry.inputs
            for number, entry in enumerate(session.listed)
            if entry.is_open and (entry.origin.path is None or entry.layers.extras)
        }
        images = [image._replace(kept=()) for image in project.images]
        model = trainer.styled(trained.model)
        return cls(frozen(project._replace(images=images, model=model)), layers)

    def write(self, folder: Path, with_images: bool) -> Path:
        """Write the project and its model into a results folder. Return the project's file.

        Without `with_images`, the batch has images of its own, and no layer stands in for one.
        """
        images = list(self.project.images)
        for number, inputs in self.layers.items():
            setup = self._with_extras(images[number].setup, inputs, folder)
            if with_images and not self._is_on_file(setup, inputs.image):
                setup = _with_image(setup, inputs.image, folder)
            images[number] = images[number]._replace(setup=setup)
        save_project(self.project._replace(images=images), folder / _COPY)
        if model := self.project.model:  # named after its content, so it replaces no other
            model.save(folder / f"model-{hashlib.sha256(model.to_bytes()).hexdigest()[:8]}.sieve")
        return folder / _COPY

    def _is_on_file(self, setup: Setup, image: Image) -> bool:
        with suppress(InputError, OSError):
            if path := file_of(setup):
                stored = reopened(setup, path, self.project.settings.view)
                return pixel_digest(stored) == pixel_digest(image)
        return False

    @staticmethod
    def _with_extras(setup: Setup, inputs: ImageInputs, folder: Path) -> Setup:
        extras = []
        for reference in setup.extras:
            if reference.path is None:
                path = _written(
                    inputs.extras[reference.name], f"{setup.image.name} {reference.name}", folder
                )
                reference = reference.model_copy(update={"path": str(path)})
            extras.append(reference)
        return setup.model_copy(update={"extras": tuple(extras)})


def _with_image(setup: Setup, image: Image, folder: Path) -> Setup:
    """Write an image's pixels, and refer to their file. Its axes stay as they are."""
    image = image.squeezed()
    path = _written(image, setup.image.name, folder)
    reference = reference_to_file(setup.image.name, path, image)
    return setup.model_copy(
        update={"image": reference, "channels": (), "axes": None, "file_axes": None}
    )


def _written(image: Image, name: str, folder: Path) -> Path:
    """Write a layer into its own folder: two names, such as A and a, may mean one file."""
    word = re.sub(r"[^\w .-]", "_", name)
    path = (folder / LAYERS / short_name(name) / f"{word}.ome.tif").absolute()
    with writing_to(path) as temporary:  # Only a batch reads it, so it needs no orientation.
        write_in_place(temporary, replace(image, name=name), None)
    return path
