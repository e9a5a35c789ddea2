"""The base classes of all features, and the checks of their parameters.

A feature is a filter with fixed parameters, such as a Gaussian with a sigma of 2. A family is the
class of such features, such as `Gaussian`.
"""

import inspect
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import KW_ONLY, dataclass
from functools import cache, lru_cache, partial
from numbers import Integral, Real
from typing import Any, Literal, get_args, get_origin

import numpy as np

from pixelsieve.errors import InputError
from pixelsieve.features.engine.plan import Plan
from pixelsieve.features.graph import FULL, Graph, Node, PixelSize, mean
from pixelsieve.image.boxes import Triple

Channel = int | tuple[int, int] | None
"""One channel, the difference of two, or None for the grey value: the mean of all channels."""

Axis = Literal["Z", "Y", "X"]
Quantity = Literal["intensity", "contrast", "squared contrast", "number"]

MAX_SCALE = 256.0
"""The largest sigma or radius of any filter, in pixels."""

_MIN_SIGMA = 0.3

_is_stored = ContextVar("_is_stored", default=False)


@contextmanager
def reading_stored_features() -> Iterator[None]:
    """Within this block, let features have parameters that their filter ignores.

    Such parameters are otherwise refused. Stored models may hold them, and must still run.
    """
    token = _is_stored.set(True)
    try:
        yield
    finally:
        _is_stored.reset(token)


@dataclass(frozen=True)
class Feature:
    """A filter with fixed parameters, which gives each pixel one number to classify it by.

    Scales are in pixels of the training image: the longer of a pixel's sides in the plane. A
    family is a frozen subclass with a `title` and a `build` method.

    Parameters
    ----------
    channel
        Which signal is filtered. Channels are standardised before they are combined.
    depth
        Whether the filter extends along Z. Otherwise it works within each plane.
    """

    _: KW_ONLY
    channel: Channel = None
    depth: bool = False

    def __post_init__(self) -> None:
        family: type = type(self)
        for name, kind in _declared_types(family).items():
            value = getattr(self, name)
            if expected := _expected(kind, value):
                raise InputError(
                    f"{family.__name__} needs {expected} as {name}, but got {value!r}."
                )

    @property
    def title(self) -> str:
        """The filter and its parameters in words, such as "Gaussian σ=2", without the channel."""
        raise NotImplementedError

    def build(self, graph: Graph) -> Node:
        """Add the operations that compute this feature to a computation graph.

        Parameters
        ----------
        graph
            The graph that all features of a model share.

        Returns
        -------
        Node
            The feature's values.
        """
        raise NotImplementedError

    @property
    def quantity(self) -> Quantity:
        """How the feature's values change with the image's brightness and contrast.

        An "intensity" follows both. A "contrast" follows only the contrast, a "squared contrast"
        follows its square, and a "number" follows neither.
        """
        return "contrast"

    @property
    def degree(self) -> int:
        """The exponent n for which k times the image's contrast gives k**n times the values."""
        return {"number": 0, "squared contrast": 2}.get(self.quantity, 1)

    @property
    def finest(self) -> float:
        """The largest pixel size that still resolves this filter, in training-image pixels."""
        return float("inf")

    @property
    def least_channels(self) -> int:
        """The number of channels that an image must have for this feature."""
        if isinstance(self.channel, tuple):
            return 1 + max(self.channel)
        return 1 + (self.channel or 0)

    @property
    def name(self) -> str:
        """The name that users see: the title, "3D" if so, and the channel, counted from 1."""
        title = f"{self.title} 3D" if self.depth else self.title
        if isinstance(self.channel, tuple):
            return f"{title} [ch{self.channel[0] + 1} - ch{self.channel[1] + 1}]"
        return title if self.channel is None else f"{title} [ch{self.channel + 1}]"

    @property
    def reach(self) -> int:
        """The distance in pixels beyond which a change in the image cannot alter the value."""
        return _reach_and_cost(self)[0]

    @property
    def cost(self) -> float:
        """The rough time to compute this feature by itself, in nanoseconds for each pixel."""
        return _reach_and_cost(self)[1]

    @property
    def axes(self) -> range:
        """The axes along which the filter extends: 0, 1 and 2 stand for Z, Y and X."""
        return range(0 if self.depth else 1, 3)

    def signal(self, graph: Graph) -> Node:
        """Return the node of the single-channel image that this feature filters.

        Parameters
        ----------
        graph
            The graph that is being built.

        Returns
        -------
        Node
            The channel, the difference of two, or the mean of all.
        """
        read = partial(graph.input, depth=self.depth)
        if isinstance(self.channel, tuple):
            return read(self.channel[0]) - read(self.channel[1])
        if self.channel is None:
            return mean([read(channel) for channel in range(graph.channels)])
        return read(self.channel)

    def _refuse(self, is_wrong: bool, reason: str) -> None:
        """Raise `InputError` if `is_wrong`, unless the feature is read from a stored model."""
        if is_wrong and not _is_stored.get():
            raise InputError(f"{type(self).__name__} {reason}.")

    def _require_plane(self) -> None:
        self._refuse(self.depth, "has no 3D form. Leave out depth=True")

    def _require(self, least: float, most: float, **values: float) -> None:
        """Raise `InputError` unless each named value lies from `least` to `most`."""
        for name, value in values.items():
            if not least <= value <= most:
                family = type(self).__name__
                raise InputError(f"{family} needs {least} <= {name} <= {most}, but got {value}.")


@dataclass(frozen=True)
class ScaledFeature(Feature):
    """A feature with one scale, in pixels.

    Parameters
    ----------
    sigma
        The Gaussian's standard deviation, in pixels: from 0.3 to 256.
    channel, depth
        See `Feature`.
    """

    sigma: float

    def __post_init__(self) -> None:
        super().__post_init__()
        self._require(_MIN_SIGMA, MAX_SCALE, sigma=self.sigma)

    @property
    def finest(self) -> float:
        return 3 * self.sigma


@cache
def _declared_types(family: type) -> dict[str, Any]:
    """Return the type of each parameter of a feature class, except those that users add."""
    return {
        name: kind
        for base in family.__mro__
        if base.__module__.startswith("pixelsieve.")
        for name, kind in inspect.get_annotations(base).items()
        if kind is not KW_ONLY
    }


def _expected(kind: Any, value: Any) -> str | None:
    """Return None if `value` has the type `kind`, or else that type in words, for a message."""
    is_flag = isinstance(value, bool | np.bool_)
    if kind is float:
        return None if isinstance(value, Real) and not is_flag else "a number"
    if kind is bool:
        return None if is_flag else "True or False"
    if kind is int:
        return None if isinstance(value, Integral) and not is_flag else "a whole number"
    if kind is str:
        return None if isinstance(value, str) else "text"
    if get_origin(kind) is Literal:
        choices = get_args(kind)
        return None if isinstance(value, str) and value in choices else f"one of {choices}"
    if kind is Channel and value is not None:
        parts = value if isinstance(value, tuple) and len(value) == 2 else [value]
        if any(_expected(int, part) or part < 0 for part in parts):
            return "an index from 0, a tuple of two, or None"
    return None


@lru_cache(maxsize=32)
def plan_for(
    features: Sequence[Feature],
    channels: int = 1,
    pixel: PixelSize = (1.0, 1.0, 1.0),
    level: Triple = FULL,
) -> Plan:
    """Return the `Plan`, a runnable list of operations, that computes a tuple of features.

    It serves images with this number of channels and this pixel size. Its feature images are halved
    `level` times along Z, Y and X. Recent plans are cached.
    """
    graph = Graph(channels, pixel)
    return Plan(graph, [feature.build(graph) for feature in features], level)


@lru_cache(maxsize=8192)
def _reach_and_cost(feature: Feature) -> tuple[int, float]:
    """Return how far a feature's filter reads, in pixels, and its nanoseconds per pixel."""
    graph = Graph(feature.least_channels)
    plan = Plan(graph, [feature.build(graph)])
    return max(plan.reach), plan.cost
