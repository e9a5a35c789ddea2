"""Derived layers: those that the plugin makes for an image, such as its strokes and results.

A derived layer is drawn exactly over its image, the `parent`, and follows when that image is moved
or scaled. Its role says what it is for, such as "result".
"""

from collections.abc import Mapping
from typing import Any, NamedTuple
from weakref import WeakKeyDictionary, WeakSet

import numpy as np
from napari.components import ViewerModel
from napari.layers import Image as ImageLayer
from napari.layers import Labels, Layer, Surface, Tracks
from napari.utils import DirectLabelColormap
from napari.utils.events import Event
from napari.utils.transforms import CompositeAffine

from napari_pixelsieve.layers.adapter import LayerImage
from napari_pixelsieve.layers.basics import KEY, note, plugin_metadata, role_of, shape_of
from napari_pixelsieve.layers.result_layer import ResultLayer

_CLEAR = "transparent"
_PLACING = ("scale", "translate", "rotate", "shear", "affine", "units", "axis_labels")
_OF_POINTS = (Surface, Tracks)  # These layers hold coordinates, and no pixels.
_FOLLOWERS: WeakKeyDictionary[Layer, WeakSet[Layer]] = WeakKeyDictionary()
"""For each image layer, the derived layers that move with it."""


class Patch(NamedTuple):
    """An array to show over part of an image, and the index of its first pixel in that image.

    Both have the axes of the image's labels. An empty `origin` means the image's first pixel.
    """

    data: Any
    origin: tuple[int, ...] = ()


def find(viewer: ViewerModel, role: str, image: Layer | None = None) -> list[Layer]:
    """List the plugin's layers of one role, such as "result", bottom first: all, or `image`'s."""
    layers = [layer for layer in viewer.layers if role_of(layer) == role]
    return [layer for layer in layers if image is None or lies_on(layer, image)]


def predictions(viewer: ViewerModel) -> list[Layer]:
    """List the layers that show a model's labels: previews, results and objects."""
    return [x for x in viewer.layers if role_of(x) in ("preview", "result", "objects")]


def lies_on(layer: Layer, image: Layer) -> bool:
    """Tell whether the plugin made `layer` for the image layer `image`."""
    return plugin_metadata(layer).get("image") == str(image.unique_id)


def disown_copy(layer: Layer) -> None:
    """Remove the plugin's metadata from the user's duplicate of a layer that the plugin made."""
    is_ours = any(layer in followers for followers in _FOLLOWERS.values())
    if "image" in plugin_metadata(layer) and role_of(layer) != "gabor" and not is_ours:
        layer.metadata = {key: value for key, value in layer.metadata.items() if key != KEY}


def covers(upper: Layer, lower: Layer) -> bool:
    """Tell whether the `upper` image layer hides some of the `lower`: it is opaque and overlaps."""
    low, high = upper.extent.world[:, -2:]
    other_low, other_high = lower.extent.world[:, -2:]
    is_opaque = upper.opacity == 1 and upper.blending.startswith(("translucent", "opaque"))
    return bool(is_opaque and (low < other_high).all() and (other_low < high).all())


def new_labels(parent: LayerImage, role: str, patch: Patch, **options: Any) -> Labels:
    """Make a Labels layer over an image, without adding it to the viewer."""
    kind = ResultLayer if role in ("result", "specimen") else Labels
    return _new(kind, parent, role, patch, options)


def new_image(parent: LayerImage, role: str, patch: Patch, **options: Any) -> ImageLayer:
    """Make an Image layer of `patch`'s array over an image. It may have one extra axis in front."""
    return _new(ImageLayer, parent, role, patch, options | {"rgb": False})


def new_tracks(parent: LayerImage, points: np.ndarray, **options: Any) -> Tracks:
    """Make a Tracks layer over an image. Each point is a track id, then pixel coordinates."""
    return _new(Tracks, parent, "tracks", Patch(points), options)


def new_surface(
    parent: LayerImage, vertices: np.ndarray, faces: np.ndarray, **options: Any
) -> Surface:
    """Make a Surface layer over an image. The vertices are in pixels, along the image's axes."""
    return _new(Surface, parent, "surface", Patch((vertices, faces)), options)


def move(layer: Layer, parent: LayerImage, patch: Patch) -> None:
    """Show `patch`'s array in an existing layer, at the patch's position over the image `parent`.

    If the shape and the position are unchanged, this overwrites the layer's array.
    """
    is_alike = (layer.data.shape, layer.data.dtype) == (patch.data.shape, patch.data.dtype)
    if is_alike and _anchor(parent, patch).items() <= plugin_metadata(layer).items():
        layer.data[...] = patch.data  # Then napari need not compute the extents again.
        return layer.refresh(extent=False)
    relocate(layer, parent, patch)


def relocate(layer: Layer, parent: LayerImage, patch: Patch) -> None:
    """Give a layer `patch`'s array and position over an image. The old array is left intact."""
    _unfollow(layer)
    layer.metadata[KEY] |= _anchor(parent, patch)
    layer.data = patch.data
    _align(layer, parent.layer)
    _follow(layer, parent.layer)


def colormap(colours: Mapping[int, str]) -> DirectLabelColormap:
    """Make a colormap that shows these ids in these colours. 0 and other ids are transparent."""
    return DirectLabelColormap(color_dict=dict.fromkeys([None], _CLEAR) | {**colours, 0: _CLEAR})


def recolour(layer: Labels, colours: Mapping[int, str]) -> None:
    """Give a Labels layer these colours by id. As that is slow, equal colours are skipped."""
    if plugin_metadata(layer).get("colours") != colours:
        note(layer, colours=dict(colours))
        layer.colormap = colormap(colours)


def set_visible(layer: Layer, is_visible: bool) -> None:
    """Show or hide a layer only if that is a change, as napari redraws it and drops the brush."""
    if layer.visible != is_visible:
        layer.visible = is_visible


def add_below(viewer: ViewerModel, layer: Layer, strokes: Layer | None) -> None:
    """Add or raise a layer to just below the strokes, and keep the strokes' layer selected.

    An Image layer goes below the previews too.
    """
    active = viewer.layers.selection.active
    covered = find(viewer, "preview") if isinstance(layer, ImageLayer) else []
    above = [other for other in (*covered, strokes) if other in viewer.layers]
    index = len(viewer.layers) - len(above)
    if layer not in viewer.layers:
        viewer.layers.insert(index, layer)
    if list(viewer.layers)[-len(above) - 1 :] != [layer, *above]:
        for other in (layer, *above):
            raise_to_top(viewer, other)
    viewer.layers.selection.active = strokes if strokes in viewer.layers else active


def raise_to_top(viewer: ViewerModel, layer: Layer) -> None:
    """Move a layer above all other layers."""
    if viewer.layers[-1] is not layer:
        viewer.layers.move(viewer.layers.index(layer), len(viewer.layers))


def _new(kind: Any, parent: LayerImage, role: str, patch: Patch, options: dict[str, Any]) -> Any:
    """Make a layer of the class `kind` over an image, and let the layer follow that image."""
    noted = {"role": role, **_anchor(parent, patch)}
    finest = patch.data[0] if isinstance(patch.data, list) else patch.data
    shape = (1,) * len(parent.axes) if kind in _OF_POINTS else finest.shape
    placing = _placing(parent.layer, noted, shape)
    layer = kind(patch.data, metadata={KEY: noted}, **placing, **options)
    _follow(layer, parent.layer)
    return layer


def _anchor(parent: LayerImage, patch: Patch) -> dict[str, Any]:
    """Return the metadata that places an array over an image: the image's id, axes and offset."""
    origin = patch.origin or (0,) * len(parent.axes)
    return {"image": str(parent.layer.unique_id), "axes": parent.axes, "origin": origin}


def _placing(image: Layer, noted: dict[str, Any], shape: tuple[int, ...]) -> dict[str, Any]:
    """Return the scale, translation and other transforms that put an overlay layer on its image.

    `noted` holds the overlay's axes and the index of its first pixel, and `shape` is its shape.
    """
    axes = noted["axes"]
    ndim = len(shape)
    kept = range(image.ndim - len(axes), image.ndim)
    added = range(ndim - len(axes))
    physical = CompositeAffine(
        image.scale, image.translate, rotate=image.rotate, shear=image.shear, ndim=image.ndim
    ).set_slice(list(kept))
    origin = np.array(noted["origin"], float)
    stretch = np.ones(len(axes))
    if "C" in axes:  # One pixel is stretched over all channels, so that it shows on each.
        channel = axes.index("C")
        stretch[channel] = shape_of(image)[kept[channel]] / shape[channel - len(axes)]
        origin[channel] = (stretch[channel] - 1) / 2
    physical.translate = physical(origin)
    physical.scale = physical.scale * stretch
    physical = physical.expand_dims(list(added))
    return {
        **{name: getattr(physical, name) for name in ("scale", "translate", "rotate", "shear")},
        "affine": image.affine.set_slice(kept).expand_dims(list(added)).affine_matrix,
        "units": _extended(image.units, ndim, "pixel"),
        "axis_labels": _extended(image.axis_labels, ndim, "filter"),
    }


def _extended(values: tuple[Any, ...], count: int, filler: str) -> tuple[Any, ...]:
    """Return the last `count` values, with `filler` in front if one is missing."""
    return (filler, *values)[-count:]


def _align(layer: Layer, image: Layer) -> None:
    """Update an overlay layer's transforms so that it lies over its image again."""
    shape = (1,) * layer.ndim if isinstance(layer, _OF_POINTS) else shape_of(layer)
    for name, value in _placing(image, plugin_metadata(layer), shape).items():
        now = layer.affine.affine_matrix if name == "affine" else getattr(layer, name)
        if not np.array_equal(now, value):
            setattr(layer, name, value)


def _follow(layer: Layer, image: Layer) -> None:
    """Keep an overlay layer aligned with its image whenever the image is moved or scaled."""
    _FOLLOWERS.setdefault(image, WeakSet()).add(layer)
    for name in _PLACING:
        image.events[name].connect(_realign)


def _unfollow(layer: Layer) -> None:
    for followers in _FOLLOWERS.values():
        followers.discard(layer)


def _realign(event: Event) -> None:
    for layer in _FOLLOWERS[event.source]:
        _align(layer, event.source)
