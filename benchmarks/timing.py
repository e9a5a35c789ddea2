"""Timing two things side by side."""

import statistics
import time
import tracemalloc
from collections.abc import Callable
from typing import NamedTuple

from pixelsieve._compiled import threads as parallel

Work = Callable[[], object]


class Cost(NamedTuple):
    seconds: float
    megabytes: float


def once(work: Work) -> float:
    start = time.perf_counter()
    work()
    return time.perf_counter() - start


def cost(work: Work, repeats: int = 3) -> Cost:
    """The peak of allocated memory in a first run, and the median time of the runs after it."""
    parallel._pool.cache_clear()  # new threads, so that the buffers they keep are counted
    tracemalloc.start()
    work()
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    return Cost(statistics.median(once(work) for _ in range(repeats)), peak / 2**20)


def heading(work: str, peer: str) -> None:
    print(f"\n| {work} | ours (s) | {peer} (s) | ratio | ours (MB) | peer (MB) |")
    print("|---|" + "---:|" * 5)


def compare(name: str, ours: Cost, peer: Cost) -> None:
    times = f"{ours.seconds:.3f} | {peer.seconds:.3f} | {peer.seconds / ours.seconds:.1f}"
    print(f"| {name} | {times} | {ours.megabytes:.0f} | {peer.megabytes:.0f} |", flush=True)
