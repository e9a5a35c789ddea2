"""The methods and results of structure, sizes and meshes, in sentences for a paper.

The results come from a table's rows, one for each image or time point. Several give means.
"""

from collections.abc import Callable, Mapping, Sequence
from functools import partial
from typing import Any

import numpy as np

from pixelsieve.structure.distribution import PERCENTILES
from pixelsieve.structure.meshes import MOST_SHIFT

Rows = Sequence[Mapping[str, Any]]


def structure_text(rows: Rows) -> str:
    """Return a paragraph for a paper on classes' porosity, surface, thickness and skeleton.

    It gives methods and results. Each table row is a `Structure.row` with a ``class_name``.
    """
    method = (
        "For the structure, pixels were connected by their corners, and a part was open if it "
        "reached the edge of the measured region. Surfaces were measured from the pixels' faces, "
        "corrected for their slope and without cut faces, and gave the mean intercept. The local "
        "thickness is that of the largest inscribed balls (Hildebrand and Rüegsegger 1997). "
        "Skeletons were made by thinning in the order of depth (Pudney 1998), and were pruned."
    )
    return _text(method, rows, _structure)


def sizes_text(rows: Rows) -> str:
    """Return a paragraph for a paper, with the method and results of size distributions.

    Each table row is a `SizeDistribution.row` with a ``class_name``.
    """
    method = (
        "For size distributions, objects at the edge were left out, and the others were weighted "
        "by the inverse of their chance to fit into the measured region (Miles 1974)."
    )
    return _text(method, rows, _sizes)


def mesh_text() -> str:
    """Return a sentence for a paper, with the method by which meshes are made."""
    return (
        "Meshes were made by marching cubes (Lewiner et al. 2003), and were smoothed without "
        f"shrinking (Taubin 1995), by at most {MOST_SHIFT:g} pixels along each axis."
    )


def _text(method: str, rows: Rows, describe: Callable[[str, str, Rows], str]) -> str:
    """Return a paragraph: the text `method`, then sentences on the results of each class.

    `describe` writes those from a class's name, its length unit and its rows of the results table.
    """
    groups: dict[tuple[str, str], list[Mapping[str, Any]]] = {}
    for row in rows:
        groups.setdefault((row["class_name"], row["unit"] or "units"), []).append(row)
    results = [describe(name, unit, group) for (name, unit), group in groups.items()]
    return " ".join([method, *results]) if rows else ""


def _structure(name: str, unit: str, rows: Rows) -> str:
    """Return sentences on a class's porosity, surface, thickness and skeleton, from a table."""
    if not any(row["surface"] for row in rows):
        return f"There was no surface of {name} in the measured region."
    mean = partial(_mean, rows)
    surface = "outline per area" if rows[0]["percolates_z"] is None else "surface per volume"
    grain_size = mean("astm_grain_size")
    astm = f" (ASTM E112 grain size number {grain_size})" if grain_size else ""
    return (
        f"Of the measured region, {name} made up {mean('open_fraction', 100)}% in open parts and "
        f"{mean('closed_fraction', 100)}% in closed parts{_spread(rows)}. It percolated along "
        f"{_percolation(rows)}. Its {surface} was "
        f"{mean('surface_per_volume')} per {unit}, and its mean intercept "
        f"{mean('mean_intercept')} {unit}{astm}. Its local thickness had a mean of "
        f"{mean('mean_thickness')} {unit} ({_percentiles(rows, 'thickness_d{}', unit)}). Its "
        f"skeleton was {mean('skeleton_length')} {unit} long."
        f"{_left_out(rows, 'mean_thickness', 'intercept and the thickness')}"
    )


def _sizes(name: str, unit: str, rows: Rows) -> str:
    """Return the sentences that give the size distribution of one class's objects."""
    count = sum(row["whole_objects"] for row in rows)
    if not count:
        return f"No object of {name} lay wholly inside the measured region."
    amount = rows[0]["amount"]
    return (
        f"The {count:,} whole objects of {name} held {_mean(rows, 'whole_share', 100)}% of the "
        f"objects' {amount}{_spread(rows)}. Their equivalent diameters had "
        f"{_percentiles(rows, 'd{}_by_number', unit)} by number, and "
        f"{_percentiles(rows, 'd{}_by_volume', unit)} by {amount}."
        f"{_left_out(rows, 'd50_by_number', 'diameters')}"
    )


def _percolation(rows: Rows) -> str:
    """Name the axes along which a class percolates, such as "Z and X" or "Z in 2 of 3"."""
    axes = []
    for axis in "ZYX":
        count = sum(bool(row[f"percolates_{axis.lower()}"]) for row in rows)
        if count:
            axes.append(f"{axis} in {count} of {len(rows)}" if len(rows) > 1 else axis)
    if len(axes) > 1:
        return f"{', '.join(axes[:-1])} and {axes[-1]}"
    return axes[0] if axes else "no axis"


def _percentiles(rows: Rows, column: str, unit: str) -> str:
    """Return the 10th, 50th and 90th percentile in a results table as text: "D10 2.1 µm, ...".

    `column` is the name of their columns, with {} for the number.
    """
    return ", ".join(f"D{n} {_mean(rows, column.format(n))} {unit}" for n in PERCENTILES)


def _spread(rows: Rows) -> str:
    """Return the text " (mean ± SD over n images or time points)", or "" for one table row."""
    return f" (mean ± SD over {len(rows)} images or time points)" if len(rows) > 1 else ""


def _left_out(rows: Rows, column: str, what: str) -> str:
    """Return a sentence on how many table rows lack the measure `what` (NaN in `column`), or ""."""
    count = np.count_nonzero(np.isnan([row[column] for row in rows]))
    return f" The {what} could not be measured in {count} of the {len(rows)}." if count else ""


def _mean(rows: Rows, column: str, factor: float = 1) -> str:
    """Return a table column times `factor` as text: "mean ± SD", its only value, or "" for none."""
    values = factor * np.array([row[column] for row in rows], float)
    values = values[np.isfinite(values)]
    if len(values) > 1:
        return f"{_three_digits(values.mean())} ± {_three_digits(values.std(ddof=1))}"
    return "".join(map(_three_digits, values))


def _three_digits(value: float) -> str:
    return np.format_float_positional(value, 3, fractional=False, trim="-")
