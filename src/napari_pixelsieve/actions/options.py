"""The actions under Image and options: the shared mask, pixel sizes and extra feature layers."""

from collections.abc import Sequence

from napari_pixelsieve.layers.basics import role_of
from napari_pixelsieve.layers.gabor import recipe_for
from napari_pixelsieve.state import pixel_sizes
from napari_pixelsieve.state.session import Session
from pixelsieve.errors import InputError


class ImageOptions:
    """Sets the shared mask, the pixel sizes, and the layers that training may use as features."""

    def __init__(self, session: Session) -> None:
        self._session = session

    def share_mask(self, is_on: bool) -> None:
        """Let the current image's mask serve all images that have none, or stop that sharing."""
        session = self._session
        if is_on and session.entry.own_mask is None:
            raise InputError(
                "This image has no mask. Draw one in a Labels layer, and choose it under Mask."
            )
        for entry in session.entries:
            entry.amend(shares_mask=is_on and entry is session.current)
        session.edited()

    def set_pixel_size(self, sizes: Sequence[float], units: str | None) -> None:
        """Give the current image its own pixel size. One number serves for both Y and X."""
        session = self._session
        entry = session.entry
        image = pixel_sizes.with_typed_size(entry.layer_image.image, sizes, units)
        entry.amend(has_study_spacing=False)
        session.scale_layers(entry, image, overwrite=True)
        if len(session.listed) > 1 and not session.study.spacing:
            session.messages.tell(
                "This pixel size is for this image only. "
                "For all images, type it under Default size."
            )

    def set_study_size(self, sizes: Sequence[float], units: str) -> None:
        """Set the default pixel size, for images that have none. One number serves for Y and X."""
        session = self._session
        session.set_study(spacing=pixel_sizes.default_spacing(sizes), units=units)
        for entry in session.entries:
            if entry.is_listed or entry is session.current:
                session.apply_study_size(entry)
        session.edited()

    def offer(self, names: Sequence[str]) -> None:
        """Let training use the layers with these names as features, beside the built-in filters.

        For a Gabor layer of this image, the settings of its filters are stored, so that they work
        on every image. Any other layer is read as pixels, and so is needed for each image.
        """
        session = self._session
        entry = session.entry
        stored = session.settings.recipes
        layers = {layer.name: layer for layer in [*entry.layers.extras, *session.offers]}
        filters = {}
        extras = []
        for name in dict.fromkeys(names):
            if recipe := stored.get(name) or recipe_for(layers[name], entry.image_layers):
                filters[name] = recipe
            else:
                extras.append(layers[name])
        session.configure(recipes=filters)
        if tuple(extras) != entry.layers.extras:
            session.set_up(extras=extras)

    def use_only_gabor(self) -> None:
        """Let training choose from the filters of all Gabor layers, and from no other filters."""
        session = self._session
        gabor_names = [layer.name for layer in session.offers if role_of(layer) == "gabor"]
        names = [*session.settings.recipes, *gabor_names]
        if not names:
            raise InputError("There is no Gabor layer. Make one in the widget Gabor features.")
        self.offer(names)
        session.configure(families=())
