"""The layers that the plugin makes. Each lies on its image, and follows when that is moved."""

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
_OF_POINTS = (Surface, Tracks)
_FOLLOWERS: WeakKeyDictionary[Layer, WeakSet[Layer]] = WeakKeyDictionary()


class Patch(NamedTuple):
    """Pixels with a layer image's axes, and the index of their first one in the whole image."""

    data: Any
    origin: tuple[int, ...] = ()


def find(viewer: ViewerModel, role: str, image: Layer | None = None) -> list[Layer]:
    """The layers of a role, of any image or of one, from the bottom up."""
    own = [layer for layer in viewer.layers if role_of(layer) == role]
    return [layer for layer in own if image is None or lies_on(layer, image)]


def predictions(viewer: ViewerModel) -> list[Layer]:
    """The layers that show a model's labels: previews, results and objects."""
    return [x for x in viewer.layers if role_of(x) in ("preview", "result", "objects")]


def lies_on(layer: Layer, image: Layer) -> bool:
    """Whether the plugin made a layer for this image."""
    return plugin_metadata(layer).get("image") == str(image.unique_id)


def disown_copy(layer: Layer) -> None:
    """A duplicate of one of our layers has its metadata, but is the user's own."""
    is_ours = any(layer in followers for followers in _FOLLOWERS.values())
    if "image" in plugin_metadata(layer) and role_of(layer) != "gabor" and not is_ours:
        layer.metadata = {key: value for key, value in layer.metadata.items() if key != KEY}


def covers(upper: Layer, lower: Layer) -> bool:
    """Whether an image layer is opaque, and overlaps another in the plane."""
    (low, high), (other_low, other_high) = (x.extent.world[:, -2:] for x in (upper, lower))
    is_opaque = upper.opacity == 1 and upper.blending.startswith(("translucent", "opaque"))
    return bool(is_opaque and (low < other_high).all() and (other_low < high).all())


def new_labels(parent: LayerImage, role: str, patch: Patch, **options: Any) -> Labels:
    """A Labels layer on an image."""
    kind = ResultLayer if role in ("result", "specimen") else Labels
    return _new(kind, parent, role, patch, options)


def new_image(parent: LayerImage, role: str, patch: Patch, **options: Any) -> ImageLayer:
    """An image layer on an image. Its data may have one more axis in front."""
    return _new(ImageLayer, parent, role, patch, options | {"rgb": False})


def new_tracks(parent: LayerImage, points: np.ndarray, **options: Any) -> Tracks:
    """A Tracks layer on an image. A point is its track's id, and a pixel along the image's axes."""
    return _new(Tracks, parent, "tracks", Patch(points), options)


def new_surface(
    parent: LayerImage, vertices: np.ndarray, faces: np.ndarray, **options: Any
) -> Surface:
    """A Surface layer on an image. A vertex is a position in pixels along the image's axes."""
    return _new(Surface, parent, "surface", Patch((vertices, faces)), options)


def move(layer: Layer, parent: LayerImage, patch: Patch) -> None:
    """Show another patch in a layer, which may have lain on another image."""
    is_alike = (layer.data.shape, layer.data.dtype) == (patch.data.shape, patch.data.dtype)
    if is_alike and _anchor(parent, patch).items() <= plugin_metadata(layer).items():
        layer.data[...] = patch.data  # which spares napari working out every extent again
        return layer.refresh(extent=False)
    relocate(layer, parent, patch)


def relocate(layer: Layer, parent: LayerImage, patch: Patch) -> None:
    """The same, but the layer's old array stays as it is, for whoever still reads it."""
    _unfollow(layer)
    layer.metadata[KEY] |= _anchor(parent, patch)
    layer.data = patch.data
    _align(layer, parent.layer)
    _follow(layer, parent.layer)


def colormap(colours: Mapping[int, str]) -> DirectLabelColormap:
    """Shows these ids in these colours, and nothing else."""
    return DirectLabelColormap(color_dict=dict.fromkeys([None], _CLEAR) | {**colours, 0: _CLEAR})


def recolour(layer: Labels, colours: Mapping[int, str]) -> None:
    """Give a layer these colours. It is slow, so it is skipped if it has them."""
    if plugin_metadata(layer).get("colours") != colours:
        note(layer, colours=dict(colours))
        layer.colormap = colormap(colours)


def set_visible(layer: Layer, is_visible: bool) -> None:
    """Show or hide a layer. If it is so already, napari would redraw it and drop the brush."""
    if layer.visible != is_visible:
        layer.visible = is_visible


def add_below(viewer: ViewerModel, layer: Layer, strokes: Layer | None) -> None:
    """Add or raise a layer, leaving the strokes on top and the brush in the user's hand."""
    active = viewer.layers.selection.active
    covered = find(viewer, "preview") if isinstance(layer, ImageLayer) else []
    above = [other for other in (*covered, strokes) if other in viewer.layers]
    place = len(viewer.layers) - len(above)
    if layer not in viewer.layers:
        viewer.layers.insert(place, layer)
    if list(viewer.layers)[-len(above) - 1 :] != [layer, *above]:
        for other in (layer, *above):
            raise_to_top(viewer, other)
    viewer.layers.selection.active = strokes if strokes in viewer.layers else active


def raise_to_top(viewer: ViewerModel, layer: Layer) -> None:
    """Put a layer above all others."""
    if viewer.layers[-1] is not layer:
        viewer.layers.move(viewer.layers.index(layer), len(viewer.layers))


def _new(kind: Any, parent: LayerImage, role: str, patch: Patch, options: dict[str, Any]) -> Any:
    noted = {"role": role, **_anchor(parent, patch)}
    finest = patch.data[0] if isinstance(patch.data, list) else patch.data
    shape = (1,) * len(parent.axes) if kind in _OF_POINTS else finest.shape
    placing = _placing(parent.layer, noted, shape)
    layer = kind(patch.data, metadata={KEY: noted}, **placing, **options)
    _follow(layer, parent.layer)
    return layer


def _anchor(parent: LayerImage, patch: Patch) -> dict[str, Any]:
    origin = patch.origin or (0,) * len(parent.axes)
    return {"image": str(parent.layer.unique_id), "axes": parent.axes, "origin": origin}


def _placing(image: Layer, noted: dict[str, Any], shape: tuple[int, ...]) -> dict[str, Any]:
    """The image's geometry on the noted axes, moved to the noted origin."""
    axes, ndim = noted["axes"], len(shape)
    kept, added = range(image.ndim - len(axes), image.ndim), range(ndim - len(axes))
    physical = CompositeAffine(
        image.scale, image.translate, rotate=image.rotate, shear=image.shear, ndim=image.ndim
    ).set_slice(list(kept))
    origin, stretch = np.array(noted["origin"], float), np.ones(len(axes))
    if "C" in axes:  # one pixel that spans all channels shows on each of them
        place = axes.index("C")
        stretch[place] = shape_of(image)[kept[place]] / shape[place - len(axes)]
        origin[place] = (stretch[place] - 1) / 2
    physical.translate, physical.scale = physical(origin), physical.scale * stretch
    physical = physical.expand_dims(list(added))
    return {
        **{name: getattr(physical, name) for name in ("scale", "translate", "rotate", "shear")},
        "affine": image.affine.set_slice(kept).expand_dims(list(added)).affine_matrix,
        "units": _extended(image.units, ndim, "pixel"),
        "axis_labels": _extended(image.axis_labels, ndim, "filter"),
    }


def _extended(values: tuple[Any, ...], count: int, filler: str) -> tuple[Any, ...]:
    return (filler, *values)[-count:]


def _align(layer: Layer, image: Layer) -> None:
    shape = (1,) * layer.ndim if isinstance(layer, _OF_POINTS) else shape_of(layer)
    for name, value in _placing(image, plugin_metadata(layer), shape).items():
        now = layer.affine.affine_matrix if name == "affine" else getattr(layer, name)
        if not np.array_equal(now, value):
            setattr(layer, name, value)


def _follow(layer: Layer, image: Layer) -> None:
    _FOLLOWERS.setdefault(image, WeakSet()).add(layer)
    for name in _PLACING:
        image.events[name].connect(_realign)


def _unfollow(layer: Layer) -> None:
    for followers in _FOLLOWERS.values():
        followers.discard(layer)


def _realign(event: Event) -> None:
    for layer in _FOLLOWERS[event.source]:
        _align(layer, event.source)
