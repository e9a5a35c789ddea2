"""The colours in which classes are shown until the user picks others."""

from collections.abc import Iterable

COLOUR_PATTERN = "^#[0-9a-fA-F]{6}$"

# Okabe and Ito's set for colour-blind viewers without its black, then five more. None is near grey.
CYCLE = (
    "#e69f00",
    "#56b4e9",
    "#009e73",
    "#cc79a7",
    "#f0e442",
    "#0072b2",
    "#d55e00",
    "#8e44ff",
    "#9ef01a",
    "#b0105a",
    "#00f0e0",
    "#7a4a00",
)


def default_colours(ids: Iterable[int]) -> dict[int, str]:
    """Give each class id a colour, as ``"#rrggbb"``. Up to 12 classes get different ones.

    Ids 1 to 12 always have the same colour, whichever other classes there are. Any other id, 0
    included, takes the first colour that is still free.

    Examples
    --------
    >>> default_colours([1, 3, 300])
    {1: '#e69f00', 3: '#009e73', 300: '#56b4e9'}
    """
    ordered = sorted({int(class_id) for class_id in ids})
    fixed = {i: CYCLE[i - 1] for i in ordered if 1 <= i <= len(CYCLE)}
    spare = [colour for colour in CYCLE if colour not in fixed.values()] + list(fixed.values())
    others = [i for i in ordered if i not in fixed]
    chosen = fixed | {i: spare[n % len(spare)] for n, i in enumerate(others)}
    return {i: chosen[i] for i in ordered}
