"""What the JSON in a ``.sieve`` file holds. docs/model-files.md describes it."""

from collections.abc import Iterable
from typing import Annotated, Any, Final, Literal

from pydantic import BaseModel, ConfigDict, Field

from pixelsieve.colours import COLOUR_PATTERN
from pixelsieve.dataset.calibration import Calibration
from pixelsieve.dataset.strokes import MAX_CLASSES, MAX_ID
from pixelsieve.features.base import MAX_SCALE
from pixelsieve.features.library import MAX_CANDIDATES
from pixelsieve.model.estimate import Estimate
from pixelsieve.model.explanation import Explanation
from pixelsieve.recipes import FOLDS, LEARNERS, SELECTIONS

FORMAT: Final = "pixelsieve-model"


def _one_of(names: Iterable[str]) -> Any:
    return Field(pattern=f"^({'|'.join(names)})$")


class _Strict(BaseModel):
    model_config = ConfigDict(extra="forbid", allow_inf_nan=False)


class ClassEntry(_Strict):
    """One class."""

    id: Annotated[int, Field(ge=0, le=MAX_ID)]
    name: str
    colour: Annotated[str, Field(pattern=COLOUR_PATTERN)]
    weight: Annotated[float, Field(ge=1e-6, le=1)]


class ClassifierEntry(_Strict):
    """A classifier's kind and numbers. Its arrays are files of their own."""

    kind: Literal["forest", "neighbours", "per-class"]
    numbers: dict[str, Annotated[int, Field(ge=1, le=255)]] = {}
    parts: Annotated[list["ClassifierEntry"], Field(max_length=MAX_CLASSES)] = []


class Parameters(_Strict):
    """The arguments of `Segmenter`."""

    features: str | list[str | dict[str, Any]]
    selection: Annotated[str, _one_of(SELECTIONS)]
    learner: Annotated[str, _one_of(LEARNERS)] | None
    folds: Annotated[str, _one_of(FOLDS)]
    position: bool
    match_intensity: bool
    zero_is_class: bool
    random_state: int | None
    smoothing: float | Literal["auto"]
    weigh_classes: bool


class Manifest(_Strict):
    """All of ``model.json``."""

    format: Literal["pixelsieve-model"]
    version: int
    parameters: Parameters
    classes: Annotated[list[ClassEntry], Field(min_length=2, max_length=MAX_CLASSES)]
    calibration: Calibration
    features: Annotated[list[dict[str, Any]], Field(min_length=1, max_length=MAX_CANDIDATES)]
    classifier: ClassifierEntry
    smoothing: Annotated[float, Field(ge=0, le=MAX_SCALE)]
    estimate: Estimate
    explanation: Explanation
