"""The menu entry for a folder of DICOM slices.

A reader that took folders would make napari ask for a plugin on every folder, zarr included.
"""

import napari
from napari.layers import Layer
from qtpy.QtWidgets import QFileDialog

from napari_pixelsieve.readers import read_dicom


def open_dicom_folder() -> None:
    """Ask for a folder, and add its series as a volume."""
    if folder := QFileDialog.getExistingDirectory(None, "Open DICOM Folder"):
        for data in read_dicom(folder):
            napari.current_viewer().add_layer(Layer.create(*data))
