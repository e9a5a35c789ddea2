"""What a project keeps of a session."""

from napari.layers import Layer

from napari_pixelsieve import layers
from napari_pixelsieve.frames import pixels
from napari_pixelsieve.session import Session
from napari_pixelsieve.subjects import Subject, has_origin, is_storable
from pixelsieve.project.file import PaintedImage, Project, Result


def project_of(session: Session, waiting: list[PaintedImage]) -> Project:
    """The work in use, and that which waits for its image."""
    images = []
    for subject in session.subjects:
        result = _corrected(session, subject)
        if result is not None and is_storable(result):
            kept = Result(result.name, tuple(layers.notes(result)["ids"]), pixels(result))
            images.append(subject.record()._replace(result=kept))
        elif subject.strokes is not None:
            images.append(subject.record())
    return Project(images + waiting, dict(session.classes), session.settings)


def with_shelf(session: Session, project: Project) -> Project:
    """The same with the work that was set aside, for the autosave."""
    removed = [
        image._replace(setup=image.setup.model_copy(update={"is_removed": True}))
        for image in session.shelf.values()
    ]
    return project._replace(images=project.images + removed)


def left_out(session: Session) -> str:
    """A sentence on the layers that a project can neither hold nor open again."""
    names = {}
    for subject in session.subjects:
        result, mask = _corrected(session, subject), subject.mask
        lost = [x for x in (result, mask) if x is not None and not is_storable(x)]
        if result is not None or subject.strokes is not None:
            lost += [x for x in subject.sources if x is not mask and not has_origin(x)]
        names.update(dict.fromkeys(f"'{layer.name}'" for layer in lost))
    return f" It lacks {', '.join(names)}: save that yourself, or make it again." * bool(names)


def _corrected(session: Session, subject: Subject) -> Layer | None:
    """An image's newest segmentation that has been painted in."""
    results = reversed(layers.find(session.viewer, "result", subject.image))
    return next((x for x in results if x.unique_id in session.corrections), None)
