"""Conversions between napari's layers and pixelsieve's images, and the plugin's own layers."""
