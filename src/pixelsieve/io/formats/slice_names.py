"""Find by their names which files of a folder are the slices of one volume, and their order.

A name is split into *words* and the numbers between them. Names with the same words follow one
*pattern*. A *field* is a number that differs between those names, with the word before it.
"""

import re
from collections import Counter, defaultdict
from pathlib import Path

import numpy as np

from pixelsieve.errors import InputError

RIVAL_SHARE = 0.8  # A second pattern with so many files could be the volume too.
_GAP = 1.5  # A step between numbers that is so many times the smallest step means missing slices.
_DECIMALS = r"([-+]?[0-9]+(?:\.[0-9]+)?)"
_INTEGERS = r"([-+]?[0-9]+)"
_TAGS = {"C": r"(?<![a-z])(c|ch|chan|channel|w)[_ ]?$", "T": r"(?<![a-z])(t|tp|time)[_ ]?$"}
_PLATE = r"(^|_)([a-p][0-9]{2}_[sfw][0-9]|w[0-9][^_]*_s[0-9]|s[0-9]+_w[0-9]|r[0-9]+c[0-9]+f[0-9])"
_SITE = r"(?<![a-z])(site|field|fld|fov|well|tile)[_ -]?$"
_SITE_ON_PLATE = rf"{_SITE}|(?<![a-z])[sfr]$|(^|_)[a-p]$"


def arranged(files: list[Path]) -> tuple[np.ndarray, str]:
    """Sort the files of a volume's slices by their numbers. Return an array of paths, and its axes.

    The axes are I for the planes, with T before it and C after it where the names number those
    too. Files whose names share no pattern stay in the order given.

    >>> grid, axes = arranged([Path(n) for n in ("dark.tif", "z-1.tif", "z0.tif", "z-2.tif")])
    >>> [path.name for path in grid], axes
    (['z-2.tif', 'z-1.tif', 'z0.tif'], 'I')
    """
    refusals = []
    for number in (_DECIMALS, _INTEGERS):  # "v1.9" may be followed by "v1.10"
        try:
            return _arranged(files, number)
        except InputError as error:
            refusals.append(error)
    raise refusals[0]


def _arranged(files: list[Path], number: str) -> tuple[np.ndarray, str]:
    """Sort slice files by the numbers in their names, which the regex `number` finds.

    Return an array of paths and its axis letters, as `arranged` does.
    """
    patterns: dict[tuple[str, ...], dict[Path, list[str]]] = defaultdict(dict)
    for path in files:
        pieces = re.split(number, path.stem.casefold())
        patterns[tuple(pieces[::2])][path] = pieces[1::2]
    numbered = [(words, members) for words, members in patterns.items() if len(words) > 1]
    numbered.sort(key=lambda item: -len(item[1]))
    if not numbered or len(numbered[0][1]) < 2:
        return np.array(files, object), "I"
    (words, members), *others = numbered
    if others and len(others[0][1]) >= RIVAL_SHARE * len(members):
        raise _two_volumes(next(iter(members)), next(iter(others[0][1])))
    members = _in_one_format(members)
    columns = map(_values, words, zip(*members.values(), strict=True))
    fields = [
        (word, values) for word, values in zip(words, columns, strict=False) if np.ptp(values)
    ]
    _refuse_sites(next(iter(members)), [word for word, _ in fields])
    return _grid(list(members), fields)


def _refuse_sites(example: Path, varying: list[str]) -> None:
    """Refuse to stack files as slices if their names number the wells or sites of a plate.

    `varying` has the word before each number that differs between the files' names.
    """
    is_plate = re.search(_PLATE, example.stem.casefold())
    if any(re.search(_SITE_ON_PLATE if is_plate else _SITE, word) for word in varying):
        raise InputError(
            f"The files in {example.parent}, such as {example.name}, are wells or sites, and not "
            "slices of one volume. Open them as separate images: with Add folder, or without "
            "--stack. --channels-by joins the channels of each."
        )


def _in_one_format(members: dict[Path, list[str]]) -> dict[Path, list[str]]:
    """Leave out the previews: files that have the name of a slice, but another ending."""
    endings = Counter(path.suffix.lower() for path in members)
    main = max(endings, key=lambda ending: ("tif" in ending, ending == ".png", endings[ending]))
    stems = {path.stem for path in members if path.suffix.lower() == main}
    return {p: n for p, n in members.items() if p.suffix.lower() == main or p.stem not in stems}


def _values(word: str, numbers: tuple[str, ...]) -> np.ndarray:
    """Convert the numbers that follow one word in the files' names to floats.

    A hyphen before every number is a separator (``a-1``), unless one precedes it (``a_-1``).
    """
    is_hyphen = all(n.startswith("-") for n in numbers) and not word.endswith(("_", "-", " ", "="))
    values = np.array(numbers, float)
    return -values if is_hyphen else values


def _grid(files: list[Path], fields: list[tuple[str, np.ndarray]]) -> tuple[np.ndarray, str]:
    """Decide which numbers in the names count time points, planes and channels, and sort by them.

    Each of `fields` is a word in the names, and the number that follows it in each file.
    Return an array of paths, and its axes.
    """
    named: dict[str, np.ndarray] = {}
    for axis, tag in _TAGS.items():
        for i, (word, values) in enumerate(fields):
            if len(fields) > 1 and re.search(tag, word) and len(set(values)) < len(files):
                named[axis] = fields.pop(i)[1]
                break
    # The first of the other numbers that gives a full grid counts. The rest may be time stamps.
    candidates = fields or [("", np.zeros(len(files)))]
    refusals = []
    for word, values in candidates:
        axis = "C" if not named and re.search(r"(?<![a-z])(ch|channel|w)_?$", word) else "I"
        numbers = named | {axis: values}
        axes = "".join(letter for letter in "TIC" if letter in numbers)
        try:
            return _filled(files, [numbers[letter] for letter in axes], axes), axes
        except InputError as error:
            refusals.append(error)
    raise refusals[-1]


def _filled(files: list[Path], columns: list[np.ndarray], axes: str) -> np.ndarray:
    """Return an array of the files' paths, placed by their numbers. Refuse gaps and duplicates.

    `columns` has, for each of `axes`, the number in each file's name.
    """
    ticks, places = zip(*(np.unique(c, return_inverse=True) for c in columns), strict=True)
    grid = np.empty(list(map(len, ticks)), object)
    for path, *place in zip(files, *places, strict=True):
        if grid[tuple(place)] is not None:
            raise _two_volumes(grid[tuple(place)], path)
        grid[tuple(place)] = path
    folder = files[0].parent
    if grid.size > len(files):
        raise InputError(
            f"The slices in {folder} have a gap: their names call for {grid.size} files, and there "
            f"are {len(files)}. Add those that are missing."
        )
    for axis, values in enumerate(ticks):
        steps = np.diff(values)
        if axes[axis] != "C" and len(steps) and steps.max() > _GAP * steps.min():
            before, after = (grid.take([steps.argmax() + i], axis).flat[0] for i in (0, 1))
            raise InputError(
                f"The slices in {folder} have a gap between {before.name} and {after.name}. "
                "Add those that are missing, or number the files evenly."
            )
    return grid


def _two_volumes(one: Path, other: Path) -> InputError:
    return InputError(
        f"The files in {one.parent} are not slices of one volume: {one.name} and {other.name} "
        "could take the same place. Give each volume a folder of its own, and number any "
        "channels as in _ch0 and _ch1."
    )
