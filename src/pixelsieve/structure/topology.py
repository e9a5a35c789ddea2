"""Whether a pixel can be removed without changing any connection (Bertrand and Malandain, 1994).

Its 3 x 3 x 3 neighbourhood is a set of 27 bits, in the order of `PLACES`.
"""

import numpy as np

from pixelsieve._compiled.jit import inlined

PLACES = np.indices((3, 3, 3)).reshape(3, -1).T - 1
CENTRE = 13

_BITS = 1 << np.arange(27)
_FACES = int(_BITS[np.abs(PLACES).sum(axis=1) == 1].sum())
_EDGES = int(_BITS[np.abs(PLACES).sum(axis=1) == 2].sum())
_HAS_NEXT = tuple(int(_BITS[PLACES[:, axis] < 1].sum()) for axis in range(3))


@inlined
def is_simple(neighbours: int) -> bool:
    """Whether a pixel's neighbours are one part, and all others on its faces are one part too."""
    others = ~neighbours & (_FACES | _EDGES)
    return _are_joined(neighbours, neighbours, True) and _are_joined(others & _FACES, others, False)


@inlined
def _are_joined(bits: int, within: int, by_corners: bool) -> bool:
    """Whether there are any `bits`, and all are connected through those `within`."""
    reached = bits & -bits
    before = 0
    while reached != before:
        before = reached
        for axis in range(3):
            start = reached if by_corners else before
            shift = (9, 3, 1)[axis]
            reached |= (start & _HAS_NEXT[axis]) << shift | (start >> shift) & _HAS_NEXT[axis]
        reached &= within
    return bits != 0 and bits & ~reached == 0
