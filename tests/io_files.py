"""Small files as scanners, ilastik and Labkit write them."""

import json
import struct

import h5py
import numpy as np
from pydicom import Dataset

from pixelsieve.image.boxes import Region, whole


def write_dicom(path, pixels, photometric="MONOCHROME2", bits=12, **attributes):
    file = Dataset()
    file.SOPClassUID, file.SeriesInstanceUID = "1.2.840.10008.5.1.4.1.1.2", "1.2.3"
    file.set_pixel_data(pixels, photometric, bits, generate_instance_uid=False)
    file.SOPInstanceUID = "1.2.3.4"
    file.update(attributes)
    file.save_as(path, enforce_file_format=True)
    return path


def gatan_tags(unit):
    units = [(code, "s", 0, unit, True) for code in (65003, 65004)]
    return {"extratags": [*units, (65009, "d", 1, 2.5, True), (65010, "d", 1, 3.0, True)]}


def jeol_tags(mode):
    imaging = f"<ModeString>{mode}</ModeString><SelectorValue>20000</SelectorValue>"
    report = (
        f"<Eos><EosMode>eosTEM</EosMode></Eos><ImageFormingSystem>{imaging}</ImageFormingSystem>"
    )
    description = f"<TemReporter>{report}</TemReporter>"
    return {"description": description, "extratags": [(271, "s", 0, "JEOL Ltd.", True)]}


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


def noise(*shape, dtype="u1"):
    return np.random.default_rng(0).integers(1, 250, shape).astype(dtype)


def no_data_of(image):
    """Where the first time point is no-data, as a ZYX array."""
    box = whole(image.volume)
    if image.no_data is None:
        return np.zeros(image.volume, bool)
    return image.no_data.where(Region(0, box), image.read(0, box))


def write_ole(path, storages):
    """A compound file of version 3. Streams are padded to 4096 bytes, to lie in plain sectors."""
    end, free = 0xFFFFFFFE, 0xFFFFFFFF
    body, fat = b"", []

    def stored(data):
        nonlocal body
        start, count = len(fat), -(-len(data) // 512)
        body += data.ljust(512 * count, b"\0")
        fat.extend([*range(start + 1, start + count), end])
        return start

    def entry(name, kind, right, child, start=end, size=0):
        key = (name + "\0").encode("utf-16-le")
        return struct.pack(
            "<64sHBB3I36xIQ", key, len(key), kind, 1, free, right, child, start, size
        )

    entries = [entry("Root Entry", 5, free, 1)]
    for name, streams in storages.items():
        after = free if name == list(storages)[-1] else len(entries) + 1 + len(streams)
        entries.append(entry(name, 1, after, len(entries) + 1))
        for key, data in streams.items():
            after, data = (
                free if key == list(streams)[-1] else len(entries) + 1,
                data.ljust(4096, b"\0"),
            )
            entries.append(entry(key, 2, after, free, stored(data), len(data)))
    directory = stored(b"".join(entries))
    head = bytes.fromhex("d0cf11e0a1b11ae1") + struct.pack(
        "<16x5H6x9I", 62, 3, 0xFFFE, 9, 6, 0, 1, directory, 0, 4096, end, 0, end, 0
    )
    table = struct.pack(f"<{len(fat) + 1}I", *fat, 0xFFFFFFFD).ljust(512, b"\xff")
    path.write_bytes((head + struct.pack("<I", len(fat))).ljust(512, b"\xff") + body + table)
    return path


def write_dm(path, pixels, version, slowest="nm"):
    """16 bits in steps of 0.25 nm or `slowest`, in DigitalMicrograph's tree of tags."""
    word = {3: "I", 4: "Q"}[version]

    def group(tags):
        items = tags.items() if isinstance(tags, dict) else [("", one) for one in tags]
        return struct.pack(f">2B{word}", 0, 0, len(items)) + b"".join(tag(*item) for item in items)

    def tag(name, value):
        if is_group := isinstance(value, dict | list):
            body = group(value)
        else:
            data = (
                value.encode("utf-16-le")
                if isinstance(value, str)
                else np.array(value)
                .astype({int: "<u4", float: "<f4"}.get(type(value), "<u2"))
                .tobytes()
            )
            info = {int: [5], float: [6]}.get(type(value), [20, 4, len(data) // 2])
            body = b"%%%%" + struct.pack(f">{len(info) + 1}{word}", len(info), *info) + data
        size = struct.pack(">Q", len(body)) if version == 4 else b""
        return struct.pack(">BH", 20 if is_group else 21, len(name)) + name.encode() + size + body

    axis = {"Origin": 0.0, "Scale": 0.25, "Units": "nm"}
    axes = [axis] * (pixels.ndim - 1) + [axis | {"Units": slowest}]
    data = {"Calibrations": {"Brightness": axis, "Dimension": axes}, "Data": pixels}
    data |= {"DataType": 10, "Dimensions": list(pixels.shape[::-1])}
    root = group(
        {
            "ImageList": [{"ImageData": data, "ImageTags": {"A": 0}, "Name": "a"}],
            "DocumentObjectList": [{"A": 0}],
        }
    )
    path.write_bytes(struct.pack(f">I{word}I", version, len(root), 1) + root + bytes(8))
    return path


def write_lif(path, planes, dimension, attachment="", rows=2):
    """Pixels of 0.5 µm. `dimension` is 3 for planes that are 2 µm apart, and 10 for tiles."""
    n, h, w = planes.shape
    axes = [(1, w, 0.5e-6, 1), (rows, h, 0.5e-6, w), (dimension, n, 2e-6, w * h)]
    described = "".join(
        f'<DimensionDescription DimID="{i}" NumberOfElements="{size}" Origin="0" Unit="m" '
        f'Length="{(size - 1) * step}" BitInc="0" BytesInc="{stride}"/>'
        for i, size, step, stride in axes
    )
    xml = (
        '<LMSDataContainerHeader Version="2"><Element Name="p"><Data><Experiment/></Data>'
        '<Memory Size="0" MemoryBlockID="M0"/><Children><Element Name="s"><Data><Image>'
        '<ImageDescription><Channels><ChannelDescription DataType="0" ChannelTag="0" '
        'NameOfMeasuredQuantity="" Unit="" IsLUTInverted="0" '
        'Resolution="8" Min="0" Max="255" LUTName="Gray" BytesInc="0" BitInc="0"/></Channels>'
        f"<Dimensions>{described}</Dimensions></ImageDescription>{attachment}</Image></Data>"
        f'<Memory Size="{planes.nbytes}" MemoryBlockID="M1"/><Children/></Element></Children>'
        "</Element></LMSDataContainerHeader>"
    )
    head = struct.pack("<IIBI", 0x70, 2 * len(xml) + 5, 0x2A, len(xml)) + xml.encode("utf-16-le")
    block = struct.pack("<IIBQBI", 0x70, 18, 0x2A, planes.nbytes, 0x2A, 2)
    path.write_bytes(head + block + "M1".encode("utf-16-le") + planes.tobytes())
    return path


def write_nd2(path, pixels):
    """One YXS plane of 8 bits and 0.5 µm, in version 3 of the format."""

    def entry(name, value):
        key = (name + "\0").encode("utf-16-le")
        if isinstance(value, dict):
            body = b"".join(entry(*item) for item in value.items())
            size = struct.pack("<IQ", len(value), 14 + len(key) + len(body))
            return bytes([11, len(key) // 2]) + key + size + body + bytes(8 * len(value))
        if isinstance(value, str):
            return bytes([8, len(key) // 2]) + key + (value + "\0").encode("utf-16-le")
        code, form = {bool: (1, "?"), int: (3, "<I"), float: (6, "<d")}[type(value)]
        return bytes([code, len(key) // 2]) + key + struct.pack(form, value)

    def chunk(name, data):
        return struct.pack("<IIQ", 0x0ABECEDA, len(name), len(data)) + name + data

    height, width, samples = pixels.shape
    attributes = {"uiWidth": width, "uiWidthBytes": width * samples, "uiHeight": height}
    attributes |= {"uiComp": samples, "uiBpcInMemory": 8, "uiBpcSignificant": 8}
    attributes |= {"uiSequenceCount": 1, "eCompression": 2, "uiVirtualComponents": samples}
    plane = {"uiCompCount": samples, "sDescription": "DAPI", "uiColor": 0, "uiModalityMask": 1}
    plane["pFluorescentProbe"] = {"m_sName": "DAPI"}
    planes = {"uiCount": 1, "uiCompCount": samples, "sPlaneNew": {"a0": plane}}
    picture = {"dCalibration": 0.5, "dAspect": 1.0, "bCalibrated": True, "sPicturePlanes": planes}
    chunks = {
        b"ImageAttributesLV!": entry("SLxImageAttributes", attributes | {"uiTileWidth": 0}),
        b"ImageMetadataSeqLV|0!": entry("SLxPictureMetadata", picture),
        b"CustomData|AcqTimesCache!": bytes(8),
        b"ImageDataSeq|0!": bytes(8) + pixels.tobytes(),
    }
    content, index = chunk(b"ND2 FILE SIGNATURE CHUNK NAME01!", b"Ver3.0".ljust(64, b"\0")), b""
    for name, data in chunks.items():
        index += name + struct.pack("<QQ", len(content), len(data))
        content += chunk(name.ljust(4072, b"\0"), data)
    index += b"ND2 CHUNK MAP SIGNATURE 0000001!" + struct.pack("<Q", len(content))
    path.write_bytes(content + chunk(b"ND2 FILEMAP SIGNATURE NAME 0001!", index))
    return path


def write_imaris(path, pixels):
    """TCZYX pixels of 2 x 0.5 x 0.5 µm in two levels, padded as Imaris pads them to its chunks."""

    def note(group, **entries):
        for key, value in entries.items():
            group.attrs[key] = np.array(list(str(value)), "S1")

    with h5py.File(path, "w") as file:
        for level, data in enumerate([pixels, pixels[..., ::2, ::2]]):
            for time, channel in np.ndindex(data.shape[:2]):
                place = f"DataSet/ResolutionLevel {level}/TimePoint {time}/Channel {channel}"
                file[f"{place}/Data"] = np.pad(data[time, channel], (0, 3))
                note(
                    file[place],
                    **{f"ImageSize{a}": n for a, n in zip("ZYX", data.shape[2:], strict=True)},
                )
        info = file.create_group("DataSetInfo")
        for number, length in enumerate(np.multiply(pixels.shape[:1:-1], (0.5, 0.5, 2))):
            edges = {f"ExtMin{number}": 10, f"ExtMax{number}": 10 + length}
            note(info.require_group("Image"), Unit="um", **edges)
        for channel in range(pixels.shape[1]):
            note(info.create_group(f"Channel {channel}"), Name=f"dye {'ABC'[channel]}")
        stamps = {
            f"TimePoint{t + 1}": f"2020-01-01 10:00:{1.5 * t:06.3f}" for t in range(len(pixels))
        }
        note(info.create_group("TimeInfo"), **stamps)
    return path
