"""The sentences of a methods paragraph on how results were measured, and on what came out."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple, Self

from pixelsieve.measurement.classes import SEPARATED, Measurement
from pixelsieve.measurement.means import class_means
from pixelsieve.model.adjustments import Adjustments
from pixelsieve.model.familiarity import Check
from pixelsieve.model.objects import ObjectSettings
from pixelsieve.segmentation.segmentation import Segmentation

_MOST_REGIONS = 6  # The shares of more regions are left to the table.


class MeasuredImage(NamedTuple):
    """One image's measurements, and whether it had a mask, hand edits or a brightness correction.

    `exposures` has a gain and an offset for each channel, or is None if they are not known.
    """

    rows: Sequence[Measurement]
    has_mask: bool = False
    is_corrected: bool = False
    exposures: Sequence[tuple[float, float]] | None = None


@dataclass(frozen=True)
class Analysis:
    """The images' measurements and the user's settings for them, to write a methods paragraph."""

    images: Sequence[MeasuredImage]
    adjustments: Adjustments

    @classmethod
    def of(
        cls, result: Segmentation, rows: Sequence[Measurement], check: Check | None = None
    ) -> Self:
        """Collect one segmentation's measurements and settings, for a methods paragraph.

        Parameters
        ----------
        result, rows
            A segmentation, and what its `measure` returned.
        check
            What `Segmenter.check` said of its image.

        Returns
        -------
        Analysis
        """
        painted = (result.corrections, result.specimen_corrections)
        is_corrected = any(labels and labels.blocks for labels in painted) or any(
            result.edits.values()
        )
        exposures = list(zip(check.gains, check.offsets, strict=True)) if check else None
        image = MeasuredImage(rows, result.mask is not None, is_corrected, exposures)
        return cls([image], result.adjustments)

    @property
    def rows(self) -> list[Measurement]:
        """The measurements of all images, in one list."""
        return [row for image in self.images for row in image.rows]

    def exposure_text(self) -> str:
        """Write a sentence on the brightness correction (gain, offset), or "" if unknown."""
        if not self.images or any(image.exposures is None for image in self.images):
            return ""
        changed = [
            image.exposures for image in self.images if set(image.exposures or ()) - {(1, 0)}
        ]
        if not changed:
            return "No correction of the exposure was needed."
        gains, offsets = zip(*(pair for pairs in changed for pair in pairs or ()), strict=True)
        return (
            f"The exposure was corrected{self._in(len(changed))} (gain {_range(gains)}, offset "
            f"{_range(offsets)})."
        )

    def sentences(self, names: Mapping[int, str]) -> Iterator[str]:
        """Yield methods sentences on what was measured, the objects, and the class fractions."""
        rows = self.rows
        corrected = sum(image.is_corrected for image in self.images)
        if corrected:
            yield f"The result was corrected by hand{self._in(corrected)}."
        masked = sum(image.has_mask for image in self.images)
        if masked:
            yield f"Only the pixels inside a mask were segmented and measured{self._in(masked)}."
        scans = len({row.image for row in rows if row.surround_left_out and not row.in_specimen})
        if scans:
            yield f"The corners outside the reconstructed cylinder were left out{self._in(scans)}."
        yield from _excluded(self.adjustments, names)
        separated = {row.class_id for row in rows if row.counted_by == SEPARATED}
        # Without any measurements, the model's settings for objects are described.
        described = separated if rows else set(self.adjustments.objects)
        for label in sorted(described):
            settings = self.adjustments.objects.get(label, ObjectSettings())
            yield _objects(label, settings, names)
            if label in separated:
                yield _count([row for row in rows if row.class_id == label and not row.region])
        yield from self.shares()

    def shares(self) -> Iterator[str]:
        """Yield a sentence with the mean class fractions overall, and one for each named region."""
        means = class_means(self.rows)
        regions = list(dict.fromkeys(mean.region for mean in means))
        if len(regions) > _MOST_REGIONS:
            regions = [None]
        for region in regions:
            region_means = [mean for mean in means if mean.region == region]
            count = len(region_means[0].fractions)
            start = f"In {region}, the" if region else "The"
            kind = "class fractions"
            if count > 1:
                kind = f"mean class fractions over {count} images (Student's t interval)"
            pooled = ", with all time points pooled," if any(row.time for row in self.rows) else ""
            yield f"{start} {kind}{pooled} were {', '.join(map(str, region_means))}."

    def _in(self, count: int) -> str:
        """Write " in 2 of 5 images" for a count, or nothing if there is only one image."""
        return f" in {count} of {len(self.images)} images" if len(self.images) > 1 else ""


def _excluded(adjustments: Adjustments, names: Mapping[int, str]) -> Iterator[str]:
    """Write the sentences on what was not measured: the air around a specimen, and some classes."""
    void = adjustments.specimen_void
    if void is not None:
        yield (
            "Only the specimen was measured, with its open and closed pores. It was found in each "
            f"image by a morphological closing with a ball (Serra 1982), with {names[void]} as the "
            "void and the radius at which the volume changed least."
        )
    left_out = [names[label] for label in adjustments.left_out]
    if left_out:
        yield f"Pixels of {' and '.join(left_out)} were excluded from the fractions."


def _objects(label: int, settings: ObjectSettings, names: Mapping[int, str]) -> str:
    """Write methods sentences on how one class's objects were separated, tracked and classified."""
    separation = settings.separation
    unit = separation.units or "the image's unit"
    sizes = {
        "diameter": separation.diameter,
        "minimum size": separation.min_size,
        "largest hole": separation.max_hole,
    }
    parts = [f"{name} {'automatic' if x == 'auto' else f'{x:g}'}" for name, x in sizes.items()]
    if set(sizes.values()) != {"auto"}:
        parts.append(f"lengths in {unit}")
    method = f"separated by a watershed at necks below {separation.neck:.0%} of their width"
    if settings.seeds is not None:
        method = f"grown from the objects of {names[settings.seeds]} as seeds"
    elif not separation.neck:
        method = "taken as connected parts"
    subject = " with ".join(names[i] for i in (label, *settings.with_classes))
    parent = None if settings.parent is None else names[settings.parent]
    steps = {
        "Those at the edge were dropped.": separation.drop_edge,
        "They were tracked over time, each as the earlier object that it overlapped most.": (
            settings.track
        ),
        f"The parent of each was the object of {parent} that covered most of it.": parent,
        "They were sorted into kinds by rules that were learnt from examples.": settings.rules,
    }
    first = f"Objects of {subject} were {method} ({', '.join(parts)})."
    return " ".join([first, *(text for text, was_done in steps.items() if was_done)])


def _count(rows: list[Measurement]) -> str:
    """Write the sentence with the number of objects of one class, and their minimum size."""
    frames = f" over {len(rows)} images or time points" if len(rows) > 1 else ""
    text = f"That gave {sum(row.objects or 0 for row in rows):,} objects{frames}"
    limits = [row.specks_below for row in rows if row.specks_below]
    if not limits:
        return f"{text}."
    minimum = f"the minimum size of {_range(limits)} {rows[0].unit or 'pixels'}"
    specks = sum(row.specks_dropped or 0 for row in rows)
    if specks:
        return f"{text}, without {specks:,} specks below {minimum}."
    return f"{text}, and no speck was below {minimum}."


def _range(values: Iterable[float]) -> str:
    """Write the smallest and the largest value, such as "0.5 to 2", or one number if they agree."""
    ordered = sorted(values)
    return " to ".join(dict.fromkeys(f"{value:.3g}" for value in (ordered[0], ordered[-1])))
