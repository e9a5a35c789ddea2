"""What napari.yaml offers beside the widgets: readers, samples and the demo."""
