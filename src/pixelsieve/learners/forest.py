"""`Forest`: decision trees or rules as a few flat arrays, which a compiled kernel can follow."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from pixelsieve.learners._forest_vote import HEIGHT, LOWER, SETS, WIDTH, vote_graphs, vote_trees

MAX_TREES = 255
"""The votes for a class are counted in one byte."""


@dataclass(frozen=True, eq=False)
class Forest:
    """Decision trees or rule graphs on uint8 features. Each votes for one class at each pixel.

    Node i sends a pixel to ``children[i, 0]`` if its feature ``columns[i]`` is at most
    ``thresholds[i]``, else to ``children[i, 1]``. A child c >= 0 is a later node, and c < 0 is a
    vote for class ``-1 - c``. A graph's nodes run from its root to the next root. Several nodes may
    share a child, which is how a rule falls through to the next.
    """

    roots: np.ndarray
    columns: np.ndarray
    thresholds: np.ndarray
    children: np.ndarray
    n_classes: int

    def check(self, n_columns: int) -> None:
        """Raise ValueError if an index in the arrays is out of range, or the nodes form a cycle."""
        count = len(self.columns)
        roots, children = self.roots, self.children
        arrays = (roots, self.columns, self.thresholds, children)
        shapes = [(len(roots),), (count,), (count,), (count, 2)]
        if any(a.dtype.kind not in "iu" for a in arrays) or [a.shape for a in arrays] != shapes:
            raise ValueError("the trees' arrays have the wrong types or shapes")
        sizes: np.ndarray = np.diff(roots.astype(np.int64), append=count)
        if not 0 < len(roots) <= MAX_TREES or roots[0] != 0 or (sizes <= 0).any():
            raise ValueError("the trees' roots are out of range")
        if ((self.columns < 0) | (self.columns >= n_columns)).any():
            raise ValueError("a tree tests a feature that is not there")
        graph_ends = np.repeat(np.cumsum(sizes), sizes)[:, None]
        is_later_node = (children > np.arange(count)[:, None]) & (children < graph_ends)
        is_vote = (children < 0) & (children >= -self.n_classes)
        if not (is_later_node | is_vote).all():
            raise ValueError("a tree's nodes are out of range or in a cycle")

    def scores(self, bins: np.ndarray) -> np.ndarray:
        """Count the trees' votes for each class at each pixel, as uint8 (classes, height, width).

        `bins` holds the quantised features, as uint8 (features, height, width).
        """
        if len(bins) <= self._last_column:
            raise ValueError(f"expected {self._last_column + 1} features, not {len(bins)}")
        _, height, width = bins.shape
        size = bins[0].size
        pixels = np.ascontiguousarray(bins).reshape(len(bins), size)
        if size < WIDTH:
            pixels = np.pad(pixels, [(0, 0), (0, WIDTH - size)])
        votes = np.empty((self.n_classes, pixels.shape[1]), np.uint8)
        vote = vote_trees if self._are_trees else vote_graphs
        # An image that is smaller than the kernel's block is treated as rows of the block's width.
        row_length = width if height >= HEIGHT and width >= WIDTH else WIDTH
        vote(pixels, row_length, *self._kernel_tables, votes)
        return votes[:, :size].reshape(self.n_classes, height, width)

    @cached_property
    def _last_column(self) -> int:
        return int(self.columns.max())

    @cached_property
    def _are_trees(self) -> bool:
        """Whether no node has more than one parent."""
        parents = np.bincount(self.children[self.children >= 0].astype(np.intp))
        return bool((parents < 2).all())

    @cached_property
    def _kernel_tables(self) -> tuple[np.ndarray, np.ndarray, np.ndarray, int]:
        """The forest's arrays, rearranged for the compiled vote count in `_forest_vote.py`.

        They are the features in use, each graph's first node (and the last graph's end), the nodes,
        and the most nodes in one graph.

        A node has five numbers: the two pixel masks that its test needs, its two children, and a
        bit for each child that is a vote. Each graph's vote for each class has a mask, whose index
        is its "place". In trees, a child is a node's number, or ``~place`` for a vote. In other
        graphs it is always a place: those of the nodes follow those of the votes.
        """
        used, columns = np.unique(self.columns, return_inverse=True)
        bounds = np.append(self.roots, len(columns)).astype(np.int64)
        sizes = np.diff(bounds)
        children = self.children.astype(np.int64)
        graphs = np.repeat(np.arange(len(sizes)), sizes)[:, None]
        votes = graphs * self.n_classes + ~children
        is_node = children >= 0
        if self._are_trees:
            targets = np.where(is_node, children, ~votes)
        else:
            places = children - bounds[graphs] + len(sizes) * self.n_classes
            targets = np.where(is_node, places, votes)
        upper, lower = np.divmod(self.thresholds.astype(np.uint8), 16)
        upper_set = columns * SETS + upper
        lower_set = columns * SETS + LOWER + lower
        vote_bits = ~is_node @ [1, 2]
        nodes = np.column_stack([upper_set, lower_set, targets, vote_bits])
        return used.astype(np.int64), bounds, nodes.astype(np.int32), int(sizes.max())
