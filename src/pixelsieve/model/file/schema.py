"""What the JSON in a ``.sieve`` file holds. docs/stored-files.md describes it."""

from collections.abc import Iterable
from typing import Annotated, Any, Final, Literal

from pydantic import BaseModel, ConfigDict, Field

from pixelsieve.colours import COLOUR_PATTERN
from pixelsieve.dataset.calibration import Calibration
from pixelsieve.dataset.strokes import MAX_CLASSES, MAX_ID
from pixelsieve.features.base import MAX_SCALE
from pixelsieve.features.library import MAX_CANDIDATES
from pixelsieve.model.adjustments import Adjustments
from pixelsieve.model.estimate import Estimate
from pixelsieve.model.explanation import Explanation
from pixelsieve.model.model import STAGE_NAMES
from pixelsieve.recipes import FOLDS, LEARNER_NAMES, SELECTIONS
from pixelsieve.threshold.threshold import Threshold

FORMAT: Final = "pixelsieve-model"

_Scale = Annotated[float, Field(ge=0, le=MAX_SCALE)]
_Weight = Annotated[float, Field(ge=-64, le=64)]


def _one_of(names: Iterable[str]) -> Any:
    """Make a pydantic field that accepts only these strings."""
    return Field(pattern=f"^({'|'.join(names)})$")


class _Strict(BaseModel):
    model_config = ConfigDict(extra="forbid", allow_inf_nan=False)


class ClassEntry(_Strict):
    """One class in a model file: its id, name and colour."""

    id: Annotated[int, Field(ge=0, le=MAX_ID)]
    name: str
    colour: Annotated[str, Field(pattern=COLOUR_PATTERN)]


class ClassifierEntry(_Strict):
    """A classifier in a model file: its kind and its integers. Its arrays are stored apart."""

    kind: Literal["forest", "neighbours", "per-class"]
    numbers: dict[str, Annotated[int, Field(ge=1, le=255)]] = {}
    parts: Annotated[list["ClassifierEntry"], Field(max_length=MAX_CLASSES)] = []


class StageEntry(_Strict):
    """A classifier in a model file, with its features' indices and the step between its pixels."""

    columns: Annotated[
        list[Annotated[int, Field(ge=0)]], Field(min_length=1, max_length=MAX_CANDIDATES)
    ]
    pitch: _Scale
    classifier: ClassifierEntry


class BlendEntry(_Strict):
    """The weights that sum the classifiers' votes (a `Blend`), as a model file holds them."""

    sigmas: Annotated[list[_Scale], Field(max_length=16)]
    weights: list[list[list[_Weight]]]
    bias: list[_Weight]
    vote_weights: list[Annotated[float, Field(ge=1e-6, le=1)]] | None
    widest_z_sigma: Annotated[float, Field(ge=0)]


class ProbeEntry(_Strict):
    """The pretrained networks that a model uses, and the scale at which they see the image."""

    networks: list[dict[Literal["name", "revision", "sha256"], str]]
    scale: Annotated[float, Field(ge=0.25, le=16)]


class StoredParameters(_Strict):
    """The arguments of `Segmenter`, as a model file holds them."""

    features: str | list[str | dict[str, Any]]
    selection: Annotated[str, _one_of(SELECTIONS)]
    learner: Annotated[str, _one_of(LEARNER_NAMES)] | None
    folds: Annotated[str, _one_of(FOLDS)]
    position: bool
    match_intensity: bool | Literal["auto"]
    zero_is_class: bool
    random_state: int | None
    smoothing: float | Literal["auto"]
    weigh_classes: bool


class Manifest(_Strict):
    """The schema of ``model.json`` in a ``.sieve`` file: all of a model but its arrays."""

    format: Literal["pixelsieve-model"]
    version: int
    parameters: StoredParameters
    classes: Annotated[list[ClassEntry], Field(min_length=2, max_length=MAX_CLASSES)]
    calibration: Calibration
    features: Annotated[list[dict[str, Any]], Field(min_length=1, max_length=MAX_CANDIDATES)]
    stages: Annotated[list[StageEntry], Field(max_length=len(STAGE_NAMES))]
    threshold: Threshold | None = None
    probe: ProbeEntry | None = None
    blend: BlendEntry
    adjustments: Adjustments
    estimate: Estimate
    explanation: Explanation
