"""Small files as scanners, ilastik and Labkit write them."""

import json

import h5py
import numpy as np
from pydicom import Dataset


def write_dicom(path, pixels, photometric="MONOCHROME2", bits=12, **attributes):
    file = Dataset()
    file.SOPClassUID, file.SeriesInstanceUID = "1.2.840.10008.5.1.4.1.1.2", "1.2.3"
    file.set_pixel_data(pixels, photometric, bits, generate_instance_uid=False)
    file.SOPInstanceUID = "1.2.3.4"
    file.update(attributes)
    file.save_as(path, enforce_file_format=True)
    return path


def axistags(axes):
    return json.dumps({"axes": [{"key": key} for key in axes]})


def write_ilp(path, lanes, axes="yxc", with_shape=True):
    """`lanes` maps each image's nickname to its strokes, which are saved as one tight block."""
    with h5py.File(path, "w") as project:
        applet = project.create_group("PixelClassification")
        applet["LabelNames"] = np.array([b"cell", "Hülle".encode()])
        applet["LabelColors"] = [[255, 0, 16], [0, 130, 200]]
        applet["ClassifierFactory"] = b"cbuiltins\nexit\n(tR."
        for number, (nickname, strokes) in enumerate(lanes.items()):
            info = project.create_group(f"Input Data/infos/lane{number:04}/Raw Data")
            info.update(axistags=axistags(axes), nickname=nickname, filePath=f"{nickname}.tif")
            if with_shape:
                info["shape"] = strokes.shape
            blocks = applet.create_group(f"LabelSets/labels{number:03}")
            if strokes.any():
                box = tuple(slice(i.min(), i.max() + 1) for i in strokes.nonzero())
                blocks["block0000"] = strokes[box]
                spans = ",".join(f"{part.start}:{part.stop}" for part in box)
                blocks["block0000"].attrs["blockSlice"] = f"[{spans}]"
    return path


def write_labeling(path, size, labels):
    interval = {"min": [0] * len(size), "max": [n - 1 for n in size], "n": len(size)}
    colours = {next(iter(labels)): "#004AFF"}
    path.write_text(json.dumps({"interval": interval, "labels": labels, "colors": colours}))
    return path
