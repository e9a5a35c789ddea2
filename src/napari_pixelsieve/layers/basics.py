"""Reading a layer's pixels and file, and the plugin's notes in its metadata.

A layer's role says what the plugin made it for, such as "strokes", "preview" or "result".
"""

from pathlib import Path
from typing import Any

from napari.layers import Layer

KEY = "pixelsieve"
"""The entry of ``layer.metadata`` that holds what the plugin knows about a layer."""


def pixels(layer: Layer) -> Any:
    """Return a layer's array at full resolution. A lazy array stays lazy."""
    return layer.data[0] if layer.multiscale else layer.data


def shape_of(layer: Layer) -> tuple[int, ...]:
    """Return a layer's shape at full resolution, without the colour axis of an RGB image."""
    return tuple(map(int, pixels(layer).shape[: layer.ndim]))


def plugin_metadata(layer: Layer) -> dict[str, Any]:
    """Return the dict that the plugin keeps in a layer's metadata, or an empty dict."""
    return layer.metadata.get(KEY, {})


def note(layer: Layer, **values: Any) -> None:
    """Add values to the dict that the plugin keeps in a layer's metadata.

    The metadata is copied first, because the layers from napari's Split Stack share one dict.
    """
    layer.metadata = {**layer.metadata, KEY: plugin_metadata(layer) | values}


def role_of(layer: Layer) -> str | None:
    """Return what the plugin made a layer for, such as "result", or None for the user's layer."""
    return plugin_metadata(layer).get("role")


def path_of(layer: Layer) -> str | None:
    """Return the absolute path or the URL that a layer was read from, or None."""
    path = plugin_metadata(layer).get("path", layer.source.path)
    return str(Path(path).absolute()) if path and "://" not in path else path
