"""The ``.sieve`` file: a zip of JSON and ``.npy`` arrays. Loading one runs no code."""

import io
import math
import os
from collections.abc import Callable, Iterator
from dataclasses import fields
from pathlib import Path
from typing import Any

import numpy as np

from pixelsieve.errors import InputError
from pixelsieve.features.codes import Coder
from pixelsieve.io import model_schema as schema
from pixelsieve.io.archive import Container
from pixelsieve.io.atomic import replacing
from pixelsieve.io.model_checks import check_model
from pixelsieve.learners.compact import PerClass
from pixelsieve.learners.forest import Forest
from pixelsieve.learners.neighbours import Neighbours
from pixelsieve.model import Encoding, Model
from pixelsieve.segmenter import Segmenter

MAX_BYTES = 256 << 20

_CONTAINER = Container("model", "model.json", schema.VERSION, MAX_BYTES, 16 << 20)
_KINDS: dict[str, Any] = {"forest": Forest, "neighbours": Neighbours, "per-class": PerClass}


def save_model(segmenter: Segmenter, path: str | os.PathLike[str]) -> None:
    """Write a fitted segmenter. An old file stays whole until the new one is."""
    content = model_to_bytes(segmenter)
    with replacing(path) as temporary:
        temporary.write_bytes(content)


def load_model(path: str | os.PathLike[str]) -> Segmenter:
    """Read a ``.sieve`` file. A damaged, foreign or newer one raises `InputError`."""
    return _load(Path(path), Path(path).name)


def model_from_bytes(content: bytes, name: str) -> Segmenter:
    """Like `load_model`, for a file's content."""
    return _load(io.BytesIO(content), name)


def model_to_bytes(segmenter: Segmenter) -> bytes:
    """The content of the ``.sieve`` file. The same model always gives the same bytes."""
    if not isinstance(segmenter.learner, str | None):
        raise InputError(
            f"A model with your own classifier ({type(segmenter.learner).__name__}) cannot be "
            "saved, as model files hold no code. Train with a built-in learner to save it."
        )
    model, coder = segmenter.model_, segmenter.model_.encoding.coder
    try:
        manifest = _manifest(segmenter)
    except ValueError as error:
        raise InputError(f"The model cannot be saved: {error}") from error
    arrays = {"centres": coder.centres, "widths": coder.widths}
    arrays.update(_arrays(model.classifier, "classifier"))
    parts = {_CONTAINER.manifest: manifest.model_dump_json(indent=1).encode()}
    for name, array in arrays.items():
        np.save(stream := io.BytesIO(), array)
        parts[f"{name}.npy"] = stream.getvalue()
    return _CONTAINER.pack(parts, "The model")


def _manifest(segmenter: Segmenter) -> schema.Manifest:
    model, parameters = segmenter.model_, segmenter.get_params(deep=False)
    if not isinstance(segmenter.features, str):
        offered = segmenter.features
        parameters["features"] = [
            f if isinstance(f, str) else schema.feature_to_json(f) for f in offered
        ]
    names, colours = segmenter.class_names_, segmenter.class_colours_
    return schema.Manifest(
        format=schema.FORMAT,
        version=schema.VERSION,
        parameters=schema.Parameters(**parameters),
        classes=[
            schema.ClassEntry(id=label, name=names[label], colour=colours[label], weight=weight)
            for label, weight in zip(model.classes.tolist(), model.weights.tolist(), strict=True)
        ],
        calibration=model.calibration,
        features=[schema.feature_to_json(feature) for feature in model.encoding.features],
        classifier=_entry(model.classifier),
        smoothing=model.smoothing,
        estimate=segmenter.estimate_,
        explanation=segmenter.explanation_,
    )


def _entry(classifier: Any) -> schema.ClassifierEntry:
    return schema.ClassifierEntry.model_validate(
        {
            "kind": next(name for name, kind in _KINDS.items() if type(classifier) is kind),
            "numbers": {name: int(getattr(classifier, name)) for name in _fields(classifier, int)},
            "parts": [_entry(part) for part in getattr(classifier, "parts", ())],
        }
    )


def _fields(classifier: Any, kind: type) -> list[str]:
    return [field.name for field in fields(classifier) if field.type is kind]


def _arrays(classifier: Any, folder: str) -> Iterator[tuple[str, np.ndarray]]:
    for name in _fields(classifier, np.ndarray):
        yield f"{folder}/{name}", getattr(classifier, name)
    for number, part in enumerate(getattr(classifier, "parts", ())):
        yield from _arrays(part, f"{folder}/{number}")


def _classifier(
    entry: schema.ClassifierEntry, folder: str, read: Callable[[str], np.ndarray]
) -> Any:
    kind = _KINDS[entry.kind]
    values: dict[str, Any] = {name: read(f"{folder}/{name}") for name in _fields(kind, np.ndarray)}
    if kind is PerClass:
        parts = enumerate(entry.parts)
        values["parts"] = tuple(_classifier(part, f"{folder}/{n}", read) for n, part in parts)
    return kind(**values, **entry.numbers)


def _load(source: Path | io.BytesIO, name: str) -> Segmenter:
    with _CONTAINER.unpacked(source, name) as parts:
        manifest = schema.Manifest.model_validate_json(parts[_CONTAINER.manifest])
        try:
            return _segmenter(manifest, lambda key: _array(parts[f"{key}.npy"]))
        except InputError as error:  # of a feature or the axes, which does not name the file
            raise ValueError(error) from error


def _array(content: bytes) -> np.ndarray:
    np.lib.format.read_magic(stream := io.BytesIO(content))
    shape, _, dtype = np.lib.format.read_array_header_1_0(stream)
    if math.prod(shape) * dtype.itemsize > len(content):
        raise ValueError("an array is cut short")
    return np.load(io.BytesIO(content), allow_pickle=False)


def _segmenter(manifest: schema.Manifest, read: Callable[[str], np.ndarray]) -> Segmenter:
    parameters = manifest.parameters.model_dump()
    if not isinstance(offered := parameters["features"], str):
        parameters["features"] = [
            f if isinstance(f, str) else schema.feature_from_json(f) for f in offered
        ]
    features = tuple(map(schema.feature_from_json, manifest.features))
    coder, classes = Coder(read("centres"), read("widths")), manifest.classes
    segmenter = Segmenter(**parameters)
    segmenter.model_ = Model(
        manifest.calibration,
        Encoding(features, coder, manifest.calibration.channels),
        _classifier(manifest.classifier, "classifier", read),
        np.array([entry.id for entry in classes]),
        manifest.smoothing,
        np.array([entry.weight for entry in classes], np.float32),
    )
    segmenter.estimate_, segmenter.explanation_ = manifest.estimate, manifest.explanation
    segmenter.class_names_ = {entry.id: entry.name for entry in classes}
    segmenter.class_colours_ = {entry.id: entry.colour for entry in classes}
    check_model(segmenter.model_, segmenter.estimate_, segmenter.explanation_)
    return segmenter
