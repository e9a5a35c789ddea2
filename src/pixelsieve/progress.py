"""How long work reports its progress, and how it is cancelled."""

from collections.abc import Callable

Progress = Callable[[float, str], object]
"""Called with the fraction done (0 to 1) and the name of the step. It cancels by raising."""


def silent(fraction: float, step: str) -> None:
    """Report to nobody."""


def portion(progress: Progress, start: float, stop: float) -> Progress:
    """The callback for a part of the work that spans `start` to `stop` of the whole."""
    return lambda fraction, step: progress(start + fraction * (stop - start), step)
