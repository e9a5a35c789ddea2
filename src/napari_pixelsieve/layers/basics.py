"""What can be read off any layer: its pixels, its file, and what the plugin has noted on it."""

from pathlib import Path
from typing import Any

from napari.layers import Layer

KEY = "pixelsieve"
"""The entry of ``layer.metadata`` that holds what the plugin knows about a layer."""


def pixels(layer: Layer) -> Any:
    """A layer's array at full resolution, unread."""
    return layer.data[0] if layer.multiscale else layer.data


def shape_of(layer: Layer) -> tuple[int, ...]:
    """A layer's shape without the colours of an RGB image."""
    return tuple(map(int, pixels(layer).shape[: layer.ndim]))


def plugin_metadata(layer: Layer) -> dict[str, Any]:
    """What the plugin has noted on a layer."""
    return layer.metadata.get(KEY, {})


def note(layer: Layer, **values: Any) -> None:
    """Note more on a layer. Those that Split Stack made share their metadata, so it is copied."""
    layer.metadata = {**layer.metadata, KEY: plugin_metadata(layer) | values}


def role_of(layer: Layer) -> str | None:
    """What the plugin made a layer for, or None if it is the user's."""
    return plugin_metadata(layer).get("role")


def path_of(layer: Layer) -> str | None:
    """The file or address that a layer came from."""
    path = plugin_metadata(layer).get("path", layer.source.path)
    return str(Path(path).absolute()) if path and "://" not in path else path
