"""Matching an image's channels to a model's, by name."""

import unicodedata
from collections.abc import Collection, Sequence

from pixelsieve.errors import InputError
from pixelsieve.image.image import Image

_COLOURS = (["r", "g", "b"], ["red", "green", "blue"])


def match_channels(
    wanted: Sequence[str] | None,
    image: Image,
    needed: Collection[int] | None = None,
    owner: str = "The model",
) -> dict[int, int] | None:
    """Find named channels in an image. Case and surrounding spaces do not count.

    Parameters
    ----------
    wanted
        The model's channel names, or None if it has none. Channels that share a name are matched
        in their order, if the image has as many of that name.
    image
        The image to search.
    needed
        The indices in `wanted` that must be found. By default all.
    owner
        What messages call the model.

    Returns
    -------
    dict or None
        For each index in `wanted` whose name the image has, the index of that channel in the
        image. None if the model or the image has no names, so that channels go by position.
    """
    if wanted is None or image.channel_names is None:
        return None
    names = list(map(_key, wanted))
    image_names = list(map(_key, image.channel_names))
    if not any(names) or not any(image_names):
        return None
    if len(names) == 1 and names[0] not in image_names and image_names in _COLOURS:
        return None  # The image may be grey that is stored as RGB. Reading its pixels checks that.
    found = {}
    for index, name in enumerate(names):
        places = [place for place, other in enumerate(image_names) if other == name]
        if len(places) == names.count(name):
            found[index] = places[names[:index].count(name)]
        elif needed is None or index in needed:
            problem = f"has {len(places)} of that name" if places else "lacks it"
            raise InputError(
                f"{owner} needs the channel {wanted[index]!r}, but {image.name} {problem}: its "
                f"channels are {list(image.channel_names)}, not {list(wanted)}. "
                "Correct the channels' names, or train one model for each kind of image."
            )
    return found


def _key(name: str) -> str:
    return unicodedata.normalize("NFKC", name).strip().casefold()
