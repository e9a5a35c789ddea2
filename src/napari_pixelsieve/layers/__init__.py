"""Between napari's layers and pixelsieve's images."""
