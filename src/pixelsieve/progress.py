"""How long work reports its progress, and how it is cancelled."""

from collections.abc import Callable, Iterator, Sequence
from typing import TypeVar

T = TypeVar("T")

Progress = Callable[[float, str], object]
"""Called with the fraction done (0 to 1) and the name of the step. It cancels by raising."""


def silent(fraction: float, step: str) -> None:
    """Ignore a report of progress. It is the callback to use when nobody listens."""


def portion(progress: Progress, start: float, stop: float) -> Progress:
    """Make the progress callback for a part of the work, from `start` to `stop` of the whole."""
    return lambda fraction, step: progress(start + fraction * (stop - start), step)


def shared_out(progress: Progress, items: Sequence[T]) -> Iterator[tuple[T, Progress]]:
    """Yield each item with a progress callback for its equal part of the work."""
    for number, item in enumerate(items):
        yield item, portion(progress, number / len(items), (number + 1) / len(items))
