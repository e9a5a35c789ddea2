name: napari-pixelsieve
display_name: PixelSieve
