"""`SpotCheck`: a segmentation's accuracy and class fractions, from answers at random points."""

from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from numbers import Real
from typing import Any, Self

import numpy as np

from pixelsieve.errors import InputError, as_input_error
from pixelsieve.image.image import AXES, Image
from pixelsieve.measurement.strata import Strata, Stratum
from pixelsieve.measurement.stratified import Interval, allocate, stratified_share
from pixelsieve.objects.arrays import as_labels
from pixelsieve.progress import Progress, shared_out, silent

MAX_POINTS = 100_000
EDGES_FROM = 400
"""From so many points on, each class's edge is a stratum. With fewer, that widens the interval."""

Answers = Sequence[int | None] | np.ndarray


@dataclass(frozen=True)
class SpotResult:
    """A segmentation's accuracy and true class fractions, estimated from hand-checked points.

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
    by_edge
        Whether the classes' edges were sampled apart from their insides.
    """

    accuracy: Interval
    fractions: dict[int, Interval]
    answered: int
    skipped: int
    left_out: float
    by_edge: bool = False

    def summary(self, names: Mapping[int, str] | None = None) -> str:
        """Return the spot check's method, accuracy and class fractions in sentences for a paper.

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
        edges = " and by whether they lay at its edge" if self.by_edge else ""
        measured = f"measured pixels ({1 - self.left_out:.1%} of the image)"
        pixels = measured if self.left_out else "pixels"
        return (
            f"The true class was judged at {self.answered} random points{skipped}, stratified by "
            f"predicted class{edges}. By the stratified estimator (Olofsson et al. 2014; limits "
            f"after Zou and Donner 2008), {self.accuracy} of the {pixels} "
            f"were right. The class fractions, corrected for errors, were "
            f"{', '.join(named)}."
        )


class SpotCheck:
    """Estimates a segmentation's accuracy from the true classes at some random points.

    It draws the `points`. A person names the true class at each, and `score` takes those answers.

    Parameters
    ----------
    labels
        Class ids, as an array or an `Image`. Lazy labels are read in blocks.
    n_points
        How many points to draw. A small class gets more than its share of them. From 400 points
        on, so do the pixels at a class's edge, where most errors lie.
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
    at_edge : ndarray
        Whether each point was drawn from the edge of its class.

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

    points: np.ndarray

    def __init__(
        self,
        labels: Any,
        n_points: int = 100,
        random_state: int | None = 0,
        *,
        classes: Iterable[int] | None = None,
        progress: Progress = silent,
    ) -> None:
        image = as_labels(labels)
        self._draw([image], n_points, random_state, classes, progress)
        self.points = self.points[:, [1 + AXES.index(axis) for axis in image.axes]]

    @classmethod
    def across(
        cls,
        images: Sequence[Any],
        n_points: int = 100,
        random_state: int | None = 0,
        *,
        classes: Iterable[int] | None = None,
        progress: Progress = silent,
    ) -> Self:
        """Sample points to check by hand from several segmentations, to estimate mean fractions.

        Parameters
        ----------
        images
            The labels of each image. Each counts alike, whatever its size.
        n_points, random_state, classes, progress
            As for `SpotCheck`.

        Returns
        -------
        SpotCheck
            Each of its `points` is the image's number, and an index along T, C, Z, Y and X.
        """
        self = cls.__new__(cls)
        named = [as_labels(labels) for labels in images]
        if not named:
            raise InputError("There are no images to check. Give the labels of some.")
        self._draw(named, n_points, random_state, classes, progress)
        return self

    def _draw(
        self,
        images: list[Image],
        n_points: int,
        random_state: int | None,
        classes: Iterable[int] | None,
        progress: Progress,
    ) -> None:
        """Sample the pixels to check by hand, stratified by class, and store them as attributes."""
        by_edge = n_points >= EDGES_FROM
        all_strata = [Strata(image, by_edge, part) for image, part in shared_out(progress, images)]
        totals: Counter[int] = Counter()
        for strata in all_strata:
            totals.update(strata.class_sizes)
        ids = _class_ids(images[0], totals) if classes is None else sorted(set(map(int, classes)))
        keys = sorted({key for strata in all_strata for key in strata.sizes if key.label in ids})
        if not keys:
            raise InputError(f"No pixel of {images[0].name} has a class. Give a segmentation.")
        if not len(keys) <= n_points <= MAX_POINTS:
            raise InputError(
                f"n_points is {n_points}. Use from {len(keys)}, which is one for each class, to "
                f"{MAX_POINTS:,}."
            )
        sizes = np.array([[strata.sizes[key] for key in keys] for strata in all_strata])
        # Each image counts as if it had as many pixels as the largest.
        areas = sizes.sum(axis=1, keepdims=True)
        weighted = sizes * (areas.max() / np.maximum(areas, 1))
        pixels = weighted.sum(axis=0).round().astype(np.int64)
        self._sizes = dict(zip(keys, pixels.tolist(), strict=True))
        self.pixels = {i: sum(n for key, n in self._sizes.items() if key.label == i) for i in ids}
        scale = pixels.sum() / sizes.sum()
        self._left_out = {i: round(n * scale) for i, n in totals.items() if i not in self.pixels}

        rng = np.random.default_rng(random_state)
        counts = allocate(pixels, n_points)
        by_image = rng.multinomial(counts, (weighted / weighted.sum(axis=0)).T).T
        rows = []
        for number, strata in enumerate(all_strata):
            wanted = dict(zip(keys, by_image[number].tolist(), strict=True))
            for key, point in strata.drawn(wanted, rng):
                rows.append((key.label, key.at_edge, number, *point))
        drawn = rng.permutation(np.array(rows, np.int64))
        self.predicted = drawn[:, 0]
        self.at_edge = drawn[:, 1] > 0
        self.points = drawn[:, 2:]

    def score(self, answers: Answers) -> SpotResult:
        """Estimate the accuracy and the class fractions from the true class at each sampled point.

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
        stratum_labels, at_edge = np.transpose(list(self._sizes))
        pixels = np.array(list(self._sizes.values()))
        members = self.predicted[is_answered] == stratum_labels[:, None]
        members &= self.at_edge[is_answered] == at_edge[:, None]
        points = members.sum(axis=1)
        is_right = truth == self.predicted[is_answered]

        def share(is_hit: np.ndarray, assumed: Any) -> Interval:
            return stratified_share((members & is_hit).sum(axis=1), points, pixels, assumed)

        ids = sorted({*self.pixels, *truth.tolist()})
        left_out = sum(self._left_out.values())
        return SpotResult(
            share(is_right, is_right.mean()),
            {label: share(truth == label, stratum_labels == label) for label in ids},
            len(truth),
            len(given) - len(truth),
            left_out / (left_out + int(pixels.sum())),
            bool(at_edge.any()),
        )

    def to_dict(self, answers: Answers) -> dict[str, list[Any]]:
        """Return the points and their answers as lists of integers, which JSON can hold.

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
            "at_edge": self.at_edge.astype(int).tolist(),
            "edge_pixels": [[key.label, n] for key, n in self._sizes.items() if key.at_edge],
        }

    @classmethod
    def from_dict(cls, stored: Mapping[str, Any]) -> tuple[Self, list[int | None]]:
        """Restore a spot check and its answers from what `to_dict` returned.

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
            self.at_edge = np.array(stored.get("at_edge", 0 * self.predicted), bool)
            edges = {int(label): int(n) for label, n in stored.get("edge_pixels", ())}
            sizes = Counter(
                {Stratum(i, False): n - edges.get(i, 0) for i, n in self.pixels.items()}
            )
            sizes.update({Stratum(label, True): n for label, n in edges.items()})
            self._sizes = dict(sorted((+sizes).items()))
            drawn_from = zip(self.predicted.tolist(), self.at_edge.tolist(), strict=True)
            if Counter(Stratum(*pair) for pair in drawn_from) - sizes:
                raise ValueError("a class has more points than pixels")
            return self, self._checked(stored["answers"])

    def _checked(self, answers: Answers) -> list[int | None]:
        """Return the answers as a list of class ids and None. Raise `InputError` for a bad one."""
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


def _class_ids(image: Image, values: Iterable[int]) -> list[int]:
    """Return which of the values in a label image are classes, in rising order.

    The image's no-data values are not. If it states none, 0 is not, except in a binary mask.
    """
    ids = sorted(label for label in values if label >= 0)
    if image.no_data and image.no_data.values:
        low, high = image.no_data.values
        return [label for label in ids if not low <= label <= high]
    return ids if len(ids) == 2 else [label for label in ids if label]
