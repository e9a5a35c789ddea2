"""The napari plugin: widgets, readers and sample data on top of `pixelsieve`."""

PLUGIN = "napari-pixelsieve"
