"""The actions under Image and options."""

from collections.abc import Sequence

from napari_pixelsieve.layers.basics import role_of
from napari_pixelsieve.layers.gabor import recipe_for
from napari_pixelsieve.state import pixel_sizes
from napari_pixelsieve.state.session import Session
from pixelsieve.errors import InputError


class ImageOptions:
    """Sets the shared mask, the pixel sizes and the extra layers."""

    def __init__(self, session: Session) -> None:
        self._session = session

    def share_mask(self, is_on: bool) -> None:
        """Let the current image's mask serve all images that have none, or end that."""
        if is_on and self._session.entry.own_mask is None:
            raise InputError("This image has no mask. Draw one in a Labels layer, and choose it.")
        for entry in self._session.entries:
            entry.amend(shares_mask=is_on and entry is self._session.current)
        self._session.edited()

    def set_pixel_size(self, sizes: Sequence[float], units: str | None) -> None:
        """Give the current image a pixel size of its own. One number serves for Y and X."""
        entry = self._session.entry
        image = pixel_sizes.with_typed_size(entry.layer_image.image, sizes, units)
        entry.amend(has_study_spacing=False)
        self._session.calibrate(entry, image, is_forced=True)
        if self._session.listed[1:] and not self._session.study.spacing:
            self._session.messages.tell(
                "That is this image's pixel size. For all images, type it under 'All'."
            )

    def set_study_size(self, sizes: Sequence[float], units: str) -> None:
        """Give a pixel size to all images that state none. One number serves for Y and X."""
        self._session.set_study(spacing=pixel_sizes.default_spacing(sizes), units=units)
        for entry in self._session.entries:
            if entry.is_listed or entry is self._session.current:
                self._session.apply_study_size(entry)
        self._session.edited()

    def offer(self, names: Sequence[str]) -> None:
        """Make the layers of these names candidates: by their recipe, or else by their pixels."""
        old, own = self._session.settings.recipes, self._session.entry.image_layers
        present = {
            layer.name: layer
            for layer in [*self._session.entry.layers.extras, *self._session.offers]
        }
        recipes = {name: old.get(name) or recipe_for(present[name], own) for name in names}
        self._session.configure(
            recipes={name: recipe for name, recipe in recipes.items() if recipe}
        )
        extras = [present[name] for name, recipe in recipes.items() if not recipe]
        if tuple(extras) != self._session.entry.layers.extras:
            self._session.set_up(extras=extras)

    def use_only_gabor(self) -> None:
        """Make the filters of all Gabor layers candidates, and no others."""
        names = [layer.name for layer in self._session.offers if role_of(layer) == "gabor"]
        names = list(dict.fromkeys([*self._session.settings.recipes, *names]))
        if not names:
            raise InputError("There is no Gabor layer. Make one in the widget Gabor features.")
        self.offer(names)
        self._session.configure(families=())
