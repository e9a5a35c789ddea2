"""Writes and reads the ``.sieve`` file: a zip of JSON and ``.npy`` arrays.

The JSON is called the *manifest*. Loading a file runs no code from it.
"""

import io
import math
from collections.abc import Callable, Iterator
from dataclasses import fields
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from pixelsieve.dataset.calibration import Calibration
from pixelsieve.errors import InputError
from pixelsieve.features.library import feature_from_json, feature_to_json
from pixelsieve.features.quantisation import Quantiser
from pixelsieve.learners.base import OneVsRest
from pixelsieve.learners.forest import Forest
from pixelsieve.learners.neighbours import Neighbours
from pixelsieve.model.adjustments import Adjustments
from pixelsieve.model.blend import Blend
from pixelsieve.model.estimate import Estimate
from pixelsieve.model.explanation import Explanation
from pixelsieve.model.file import schema
from pixelsieve.model.file.checks import check_encoding, check_model, check_threshold
from pixelsieve.model.file.migrations import MIGRATIONS
from pixelsieve.model.model import Model
from pixelsieve.model.probe import Probe
from pixelsieve.model.stage import Encoding, Stage
from pixelsieve.pretrained.weights import NETWORKS
from pixelsieve.pretrained.windows import Viewing
from pixelsieve.storage.archive import Container

MAX_BYTES = 256 << 20
_MAX_MANIFEST_BYTES = 16 << 20

_CONTAINER = Container("model", "model.json", MAX_BYTES, _MAX_MANIFEST_BYTES, MIGRATIONS)
VERSION = _CONTAINER.version
_NETWORKS: list[Any] = [network._asdict() for network in NETWORKS]
_KINDS: dict[str, Any] = {"forest": Forest, "neighbours": Neighbours, "per-class": OneVsRest}


class SavedModel(NamedTuple):
    """All that a ``.sieve`` file holds. `parameters` are the arguments of `Segmenter`."""

    parameters: dict[str, Any]
    model: Model
    estimate: Estimate
    explanation: Explanation
    class_names: dict[int, str]
    class_colours: dict[int, str]
    adjustments: Adjustments


def write_model(saved: SavedModel) -> bytes:
    """Return the content of a model's ``.sieve`` file. The same model gives the same bytes."""
    learner = saved.parameters["learner"]
    if not isinstance(learner, str | None):
        raise InputError(
            f"A model with your own classifier ({type(learner).__name__}) cannot be "
            "saved, as model files hold no code. Train with a built-in learner to save it."
        )
    try:
        manifest = _manifest(saved)
    except ValueError as error:
        raise InputError(f"The model cannot be saved: {error}") from error
    text = manifest.model_dump_json(indent=1, exclude={"adjustments": _unused(saved.adjustments)})
    parts = {_CONTAINER.manifest: text.encode()}
    for name, array in _model_arrays(saved.model).items():
        stream = io.BytesIO()
        np.save(stream, array)
        parts[f"{name}.npy"] = stream.getvalue()
    return _CONTAINER.pack(parts, "The model")


def _unused(adjustments: Adjustments) -> set[str]:
    """Name the user's settings that are left out of a model file, because they are not set.

    A results folder knows a model by a hash of its file. Older files lack these two keys, so
    writing them always would make every older model count as another one.
    """
    names = set()
    if adjustments.specimen_void is None:
        names.add("specimen_void")
    if not adjustments.left_out:
        names.add("left_out")
    return names


def _model_arrays(model: Model) -> dict[str, np.ndarray]:
    """Collect all of a model's arrays, by their paths in the zip without ``.npy``."""
    quantiser = model.encoding.quantiser
    arrays = {"centres": quantiser.centres, "widths": quantiser.widths}
    for number, stage in enumerate(model.stages):
        arrays.update(_arrays(stage.classifier, f"stages/{number}"))
    if model.probe:
        arrays["probe/mix"] = model.probe.viewing.mix
        arrays.update(_arrays(model.probe, "probe"))
    return arrays


def _with_features_converted(
    parameters: dict[str, Any], convert: Callable[[Any], Any]
) -> dict[str, Any]:
    """Apply `convert` to each feature in `Segmenter`'s parameters. Presets' names stay."""
    offered = parameters["features"]
    if isinstance(offered, str):
        return parameters
    features = [one if isinstance(one, str) else convert(one) for one in offered]
    return parameters | {"features": features}


def _manifest(saved: SavedModel) -> schema.Manifest:
    """Collect a model's settings, classes and reports for the JSON in its ``.sieve`` file."""
    model = saved.model
    blend = model.blend
    parameters = _with_features_converted(saved.parameters, feature_to_json)
    probe = None
    if model.probe:
        probe = schema.ProbeEntry(networks=_NETWORKS, scale=model.probe.viewing.scale)
    return schema.Manifest(
        format=schema.FORMAT,
        version=_CONTAINER.version,
        parameters=schema.StoredParameters(**parameters),
        classes=[
            schema.ClassEntry(
                id=label, name=saved.class_names[label], colour=saved.class_colours[label]
            )
            for label in model.classes.tolist()
        ],
        calibration=model.calibration,
        features=[feature_to_json(feature) for feature in model.encoding.features],
        stages=[
            schema.StageEntry(
                columns=model.columns(stage), pitch=stage.pitch, classifier=_entry(stage.classifier)
            )
            for stage in model.stages
        ],
        threshold=model.threshold,
        probe=probe,
        blend=schema.BlendEntry(
            sigmas=list(blend.sigmas),
            weights=blend.weights.tolist(),
            bias=blend.bias.tolist(),
            vote_weights=None if blend.vote_weights is None else blend.vote_weights.tolist(),
            widest_z_sigma=blend.widest_z_sigma,
        ),
        adjustments=saved.adjustments,
        estimate=saved.estimate,
        explanation=saved.explanation,
    )


def _entry(classifier: Any) -> schema.ClassifierEntry:
    """Describe a classifier for the file's JSON: its kind, its integers and its parts."""
    return schema.ClassifierEntry.model_validate(
        {
            "kind": next(name for name, kind in _KINDS.items() if type(classifier) is kind),
            "numbers": {name: int(getattr(classifier, name)) for name in _fields(classifier, int)},
            "parts": [_entry(part) for part in getattr(classifier, "parts", ())],
        }
    )


def _fields(classifier: Any, kind: type) -> list[str]:
    """List the names of a dataclass's fields that have the type `kind`."""
    return [field.name for field in fields(classifier) if field.type is kind]


def _arrays(classifier: Any, folder: str) -> Iterator[tuple[str, np.ndarray]]:
    """Yield the arrays of a classifier and of its parts, each with its path in the zip."""
    for name in _fields(classifier, np.ndarray):
        yield f"{folder}/{name}", getattr(classifier, name)
    for number, part in enumerate(getattr(classifier, "parts", ())):
        yield from _arrays(part, f"{folder}/{number}")


def _classifier(
    entry: schema.ClassifierEntry, folder: str, read: Callable[[str], np.ndarray]
) -> Any:
    """Build a classifier from its entry in the JSON, and from its arrays in `folder`."""
    kind = _KINDS[entry.kind]
    values: dict[str, Any] = {name: read(f"{folder}/{name}") for name in _fields(kind, np.ndarray)}
    if kind is OneVsRest:
        parts = enumerate(entry.parts)
        values["parts"] = tuple(_classifier(part, f"{folder}/{n}", read) for n, part in parts)
    return kind(**values, **entry.numbers)


def read_model(source: Path | io.BytesIO, name: str) -> SavedModel:
    """Read and check a ``.sieve`` file. A damaged, foreign or newer one raises `InputError`."""
    with _CONTAINER.unpacked(source, name) as parts:
        manifest = schema.Manifest.model_validate_json(parts[_CONTAINER.manifest])
        try:
            return _saved_model(manifest, lambda key: _array(parts[f"{key}.npy"]))
        except InputError as error:  # of a feature or the axes, which does not name the file
            raise ValueError(error) from error


def _array(content: bytes) -> np.ndarray:
    """Load a ``.npy`` file, unless its header claims more values than the file holds."""
    stream = io.BytesIO(content)
    np.lib.format.read_magic(stream)
    shape, _, dtype = np.lib.format.read_array_header_1_0(stream)
    if math.prod(shape) * dtype.itemsize > len(content):
        raise ValueError("an array is cut short")
    return np.load(io.BytesIO(content), allow_pickle=False)


def _saved_model(manifest: schema.Manifest, read: Callable[[str], np.ndarray]) -> SavedModel:
    """Build and check a model from a file's JSON. `read` loads one of its arrays by name."""
    parameters = _with_features_converted(manifest.parameters.model_dump(), feature_from_json)
    classes = manifest.classes
    features = tuple(map(feature_from_json, manifest.features))
    quantiser = Quantiser(read("centres"), read("widths"))
    encoding = Encoding(features, quantiser, manifest.calibration.channels)
    check_encoding(encoding, manifest.calibration)
    stages = tuple(
        Stage(
            encoding.subset(np.array(entry.columns)),
            _classifier(entry.classifier, f"stages/{number}", read),
            entry.pitch,
        )
        for number, entry in enumerate(manifest.stages)
    )
    ids = np.array([entry.id for entry in classes])
    probe = _probe(manifest.probe, manifest.calibration, read) if manifest.probe else None
    if manifest.threshold:
        check_threshold(manifest.threshold, manifest.calibration.channels, len(ids))
    blend = _blend(manifest.blend) if stages else Blend.empty(len(ids))
    model = Model(manifest.calibration, stages, blend, ids, probe, manifest.threshold)
    adjustments = manifest.adjustments.checked(ids.tolist())
    check_model(model, manifest.estimate, manifest.explanation)
    names = {entry.id: entry.name for entry in classes}
    colours = {entry.id: entry.colour for entry in classes}
    return SavedModel(
        parameters, model, manifest.estimate, manifest.explanation, names, colours, adjustments
    )


def _probe(
    entry: schema.ProbeEntry, calibration: Calibration, read: Callable[[str], np.ndarray]
) -> Probe:
    if entry.networks != _NETWORKS:
        raise ValueError("its pretrained networks are not the ones that this release uses")
    arrays = (read(f"probe/{name}") for name in _fields(Probe, np.ndarray))
    return Probe(Viewing.of(entry.scale, read("probe/mix"), calibration), *arrays)


def _blend(entry: schema.BlendEntry) -> Blend:
    weights = np.array(entry.weights, np.float32)
    bias = np.array(entry.bias, np.float32)
    votes = None if entry.vote_weights is None else np.array(entry.vote_weights, np.float32)
    return Blend(tuple(entry.sigmas), weights, bias, votes, widest_z_sigma=entry.widest_z_sigma)
