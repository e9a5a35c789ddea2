"""`SpotCheck`: a segmentation's accuracy and class fractions, from answers at random points."""

from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from numbers import Real
from typing import Any, Self

import numpy as np

from pixelsieve.dataset.strokes import check_class_count
from pixelsieve.errors import InputError, as_input_error
from pixelsieve.image.boxes import Region, split, whole
from pixelsieve.image.image import Image
from pixelsieve.measurement.stratified import Interval, allocate, stratified_share
from pixelsieve.objects.frames import paired, read_ids
from pixelsieve.objects.regions import run_starts
from pixelsieve.progress import Progress, silent

MAX_POINTS = 100_000

# The blocks are fixed, so that the points do not depend on how the labels are stored.
_PLANE_BLOCK, _VOLUME_BLOCK = (1, 2048, 2048), (32, 512, 512)

Answers = Sequence[int | None] | np.ndarray


@dataclass(frozen=True)
class SpotResult:
    """What a spot check found.

    Attributes
    ----------
    accuracy
        The share of the pixels whose class is right.
    fractions
        For each class id, its true share of the pixels: corrected for the segmentation's errors.
    answered, skipped
        The numbers of points.
    left_out
        The share of all pixels that count as no-data. The other shares are of the rest.
    """

    accuracy: Interval
    fractions: dict[int, Interval]
    answered: int
    skipped: int
    left_out: float

    def summary(self, names: Mapping[int, str] | None = None) -> str:
        """The result in sentences, as they might stand in a paper.

        Parameters
        ----------
        names
            Class names by id.

        Returns
        -------
        str
        """
        named = (
            f"{(names or {}).get(label, f'class {label}')} {share}"
            for label, share in self.fractions.items()
        )
        skipped = f" ({self.skipped} more had no answer)" if self.skipped else ""
        without = f", without the {self.left_out:.1%} that were left out" if self.left_out else ""
        return (
            f"The true class was judged at {self.answered} random points{skipped}, stratified by "
            f"predicted class. By the stratified estimator, {self.accuracy} of the pixels were "
            f"right{without}. The class fractions, corrected for errors, were {', '.join(named)}."
        )


class SpotCheck:
    """Draws random points from a segmentation, and scores the true classes that are given for them.

    Parameters
    ----------
    labels
        Class ids, as an array or an `Image`. Lazy labels are read in blocks.
    n_points
        How many points to draw. The classes get them in proportion, and a rare class gets a few.
    random_state
        The same seed and labels give the same points.
    classes
        The class ids. Pixels of any other value count as no data. By default every id counts but
        the no-data id that an `Image` states. If there is none, 0 is no-data, except in a binary
        mask. So give ``model.classes_`` for a bare array in which 0 is one of several classes.
    progress
        Called with the fraction done and the step's name. It cancels by raising.

    Attributes
    ----------
    points : ndarray
        (n, ndim) indices along the axes of `labels`, in random order.
    predicted : ndarray
        The label at each point. Whoever answers should not see it.
    pixels : dict
        For each class id, its number of pixels.

    References
    ----------
    P. Olofsson et al. (2014), "Good practices for estimating area and assessing accuracy of land
    change". G. Y. Zou and A. Donner (2008), "Construction of confidence limits about effect
    measures: a general approach".

    Examples
    --------
    >>> labels = np.repeat([[1, 2]], 500, axis=1).repeat(100, axis=0)
    >>> spots = SpotCheck(labels)
    >>> print(spots.score(labels[tuple(spots.points.T)]).accuracy)
    100.0% (95% CI 95.0% to 100.0%)
    """

    def __init__(
        self,
        labels: Any,
        n_points: int = 100,
        random_state: int | None = 0,
        *,
        classes: Iterable[int] | None = None,
        progress: Progress = silent,
    ) -> None:
        image, _ = paired(labels, None, None, None)
        shape = _VOLUME_BLOCK if image.size("Z") > 1 else _PLANE_BLOCK
        boxes = split(whole(image.volume), shape)
        regions = [Region(time, box) for time in range(image.size("T")) for box in boxes]
        counts, totals = _counted(image, regions, progress)
        ids = _class_ids(image, totals) if classes is None else sorted(set(map(int, classes)))
        self.pixels = {label: totals[label] for label in ids}
        self._left_out = {label: n for label, n in totals.items() if label not in self.pixels}
        present = {label: n for label, n in self.pixels.items() if n}
        if not present:
            raise InputError(f"No pixel of {image.name} has a class. Give a segmentation.")
        if not len(present) <= n_points <= MAX_POINTS:
            raise InputError(
                f"n_points is {n_points}. Use from {len(present)}, which is one for each class, to "
                f"{MAX_POINTS:,}."
            )
        rng = np.random.default_rng(random_state)
        shares = allocate(np.array(list(present.values())), n_points)
        ranks = {
            label: rng.choice(size, share, replace=False)
            for (label, size), share in zip(present.items(), shares, strict=True)
        }
        drawn = rng.permutation(_located(image, regions, counts, ranks))
        self.predicted, self.points = drawn[:, 0], drawn[:, 1:]

    def score(self, answers: Answers) -> SpotResult:
        """Estimate the accuracy and the class fractions.

        Parameters
        ----------
        answers
            The true class id at each of `points`, or None where there is no answer. It may be a
            class that was never predicted.

        Returns
        -------
        SpotResult
            Each figure has a `value`, and the `low` and `high` end of its 95% interval.
        """
        given = self._checked(answers)
        is_answered = np.array([answer is not None for answer in given])
        if not is_answered.any():
            raise InputError("No point has an answer yet. Give the true class of some.")
        truth = np.array([answer for answer in given if answer is not None])
        strata = np.array([label for label, n in self.pixels.items() if n])
        pixels = np.array([self.pixels[label] for label in strata.tolist()])
        members = self.predicted[is_answered] == strata[:, None]
        points, is_right = members.sum(axis=1), truth == self.predicted[is_answered]

        def share(is_hit: np.ndarray, assumed: Any) -> Interval:
            return stratified_share((members & is_hit).sum(axis=1), points, pixels, assumed)

        ids = sorted({*self.pixels, *truth.tolist()})
        left_out = sum(self._left_out.values())
        return SpotResult(
            share(is_right, is_right.mean()),
            {label: share(truth == label, strata == label) for label in ids},
            len(truth),
            len(given) - len(truth),
            left_out / (left_out + int(pixels.sum())),
        )

    def to_dict(self, answers: Answers) -> dict[str, list[Any]]:
        """The points and their answers as lists of integers, which JSON can hold.

        Parameters
        ----------
        answers
            As for `score`. All may be None.

        Returns
        -------
        dict
            All that `score` needs, without the labels.
        """
        return {
            "points": self.points.tolist(),
            "predicted": self.predicted.tolist(),
            "answers": self._checked(answers),
            "pixels": list(map(list, self.pixels.items())),
            "left_out": list(map(list, self._left_out.items())),
        }

    @classmethod
    def from_dict(cls, stored: Mapping[str, Any]) -> tuple[Self, list[int | None]]:
        """The inverse of `to_dict`.

        Parameters
        ----------
        stored
            What `to_dict` returned. Anything else raises `InputError`.

        Returns
        -------
        spots : SpotCheck
        answers : list
        """
        self = cls.__new__(cls)
        with as_input_error("the spot check"):
            self.predicted = np.array(stored["predicted"], np.int64)
            self.points = np.array(stored["points"], np.int64).reshape(len(self.predicted), -1)
            self.pixels = {int(label): int(n) for label, n in stored["pixels"]}
            self._left_out = {int(label): int(n) for label, n in stored["left_out"]}
            if Counter(self.predicted.tolist()) - Counter(self.pixels):
                raise ValueError("a class has more points than pixels")
            return self, self._checked(stored["answers"])

    def _checked(self, answers: Answers) -> list[int | None]:
        if len(answers) != len(self.points):
            raise InputError(
                f"There are {len(answers)} answers for {len(self.points)} points. Give one for "
                "each, in their order, with None where there is no answer."
            )
        given: list[Any] = answers.tolist() if isinstance(answers, np.ndarray) else list(answers)
        for answer in given:
            is_id = isinstance(answer, Real) and float(answer) >= 0 and float(answer).is_integer()
            if answer is not None and not is_id:
                raise InputError(f"The answer {answer!r} is no class id. Give an id, or None.")
            if answer in self._left_out:
                raise InputError(
                    f"An answer is {answer}, but the pixels labelled {answer} were left out as "
                    "no-data. If it is a class, draw again with all ids in `classes`. To skip a "
                    "point, answer None."
                )
        return [None if answer is None else int(answer) for answer in given]


def _counted(
    image: Image, regions: list[Region], progress: Progress
) -> tuple[list[dict[int, int]], Counter[int]]:
    """The pixels of each id in each region, and in all."""
    counts: list[dict[int, int]] = []
    totals: Counter[int] = Counter()
    for region in regions:
        progress(len(counts) / len(regions), "Drawing points")
        block = read_ids(image, *region)
        starts = run_starts(block)
        ids, places = np.unique(block.ravel()[starts], return_inverse=True)
        if ids.dtype.kind == "f" and not (np.isfinite(ids) & (ids == np.rint(ids))).all():
            raise InputError(f"There are fractions or NaN in {image.name}. Give class ids.")
        sizes = np.bincount(places, np.diff(starts, append=block.size))
        counts.append(dict(zip(map(int, ids), map(int, sizes), strict=True)))
        totals.update(counts[-1])
        check_class_count(sum(label > 0 for label in totals), image.name)
    return counts, totals


def _class_ids(image: Image, found: Iterable[int]) -> list[int]:
    ids = sorted(label for label in found if label >= 0)
    if stated := image.no_data and image.no_data.values:
        return [label for label in ids if not stated[0] <= label <= stated[1]]
    return ids if len(ids) == 2 else [label for label in ids if label]


def _located(
    image: Image, regions: list[Region], counts: list[dict[int, int]], ranks: dict[int, np.ndarray]
) -> np.ndarray:
    """Rows of a class id and a point, given the points' ranks among the pixels of their class."""
    rows, passed = [], Counter[int]()
    for region, sizes in zip(regions, counts, strict=True):
        block = None
        for label in sorted(ranks.keys() & sizes.keys()):
            own = ranks[label] - passed[label]
            if (own := own[(own >= 0) & (own < sizes[label])]).size:
                block = read_ids(image, *region) if block is None else block
                inside = np.unravel_index(np.flatnonzero(block == label)[own], block.shape)
                along = {"T": region.time, "C": 0}
                along |= {a: i + s.start for a, i, s in zip("ZYX", inside, region.box, strict=True)}
                columns = np.broadcast_arrays(label, *(along[axis] for axis in image.axes))
                rows.append(np.stack(columns, axis=1))
        passed.update(sizes)
    return np.concatenate(rows)
