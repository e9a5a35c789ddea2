"""The flat form that trees and rules share."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from pixelsieve.learners._forest_vote import HEIGHT, LOWER, SETS, WIDTH, vote_graphs, vote_trees

MAX_TREES = 255


@dataclass(frozen=True, eq=False)
class Forest:
    """Decision graphs over uint8 columns, each of which gives one vote to one class.

    Node i sends a pixel to ``children[i, 0]`` if its code in ``columns[i]`` is at most
    ``thresholds[i]``, else to ``children[i, 1]``. A child c >= 0 is a later node, and c < 0 is a
    vote for class ``-1 - c``. A graph's nodes run from its root to the next root. Several nodes
    may share a child, which is how a rule falls through to the next.
    """

    roots: np.ndarray
    columns: np.ndarray
    thresholds: np.ndarray
    children: np.ndarray
    n_classes: int

    def check(self, n_columns: int) -> None:
        """Raise ValueError unless the kernel can follow every index safely, and to an end."""
        count, roots = len(self.columns), self.roots
        arrays = (roots, self.columns, self.thresholds, self.children)
        shapes = [(len(roots),), (count,), (count,), (count, 2)]
        if any(a.dtype.kind not in "iu" for a in arrays) or [a.shape for a in arrays] != shapes:
            raise ValueError("the trees' arrays have the wrong types or shapes")
        sizes: np.ndarray = np.diff(roots.astype(np.int64), append=count)
        if not 0 < len(roots) <= MAX_TREES or roots[0] != 0 or (sizes <= 0).any():
            raise ValueError("the trees' roots are out of range")
        if ((self.columns < 0) | (self.columns >= n_columns)).any():
            raise ValueError("a tree tests a feature that is not there")
        ends = np.repeat(np.cumsum(sizes), sizes)[:, None]
        later = (self.children > np.arange(count)[:, None]) & (self.children < ends)
        if not (later | ((self.children < 0) & (self.children >= -self.n_classes))).all():
            raise ValueError("a tree's nodes are out of range or in a cycle")

    def scores(self, bins: np.ndarray) -> np.ndarray:
        """Count votes: from uint8 (columns, height, width) to uint8 (classes, height, width)."""
        if len(bins) <= self._last_column:
            raise ValueError(f"expected {self._last_column + 1} features, not {len(bins)}")
        (_, height, width), size = bins.shape, bins[0].size
        pixels = np.ascontiguousarray(bins).reshape(len(bins), size)
        if size < WIDTH:
            pixels = np.pad(pixels, [(0, 0), (0, WIDTH - size)])
        votes = np.empty((self.n_classes, pixels.shape[1]), np.uint8)
        vote = vote_trees if self._are_trees else vote_graphs
        vote(pixels, width if height >= HEIGHT and width >= WIDTH else WIDTH, *self._program, votes)
        return votes[:, :size].reshape(self.n_classes, height, width)

    @cached_property
    def _last_column(self) -> int:
        return int(self.columns.max())

    @cached_property
    def _are_trees(self) -> bool:
        parents = np.bincount(self.children[self.children >= 0].astype(np.intp))
        return bool((parents < 2).all())

    @cached_property
    def _program(self) -> tuple[np.ndarray, np.ndarray, np.ndarray, int]:
        """The columns in use, the graphs' bounds, the nodes, and the most nodes in one graph.

        A node names two sets, its children, and which of those are votes. Each graph has a place
        for each class's vote. In trees, a child is a node's number or the complement of such a
        place. Otherwise it is a place, and the nodes of the graph at hand have the further ones.
        """
        used, columns = np.unique(self.columns, return_inverse=True)
        bounds = np.append(self.roots, len(columns)).astype(np.int64)
        sizes, children = np.diff(bounds), self.children.astype(np.int64)
        graphs = np.repeat(np.arange(len(sizes)), sizes)[:, None]
        votes, is_node = graphs * self.n_classes + ~children, children >= 0
        if self._are_trees:
            targets = np.where(is_node, children, ~votes)
        else:
            places = children - bounds[graphs] + len(sizes) * self.n_classes
            targets = np.where(is_node, places, votes)
        upper, lower = np.divmod(self.thresholds.astype(np.uint8), 16)
        nodes = np.column_stack(
            [columns * SETS + upper, columns * SETS + LOWER + lower, targets, ~is_node @ [1, 2]]
        )
        return used.astype(np.int64), bounds, nodes.astype(np.int32), int(sizes.max())
