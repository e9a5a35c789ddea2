"""Nearest-neighbour votes the slow and obvious way."""

import numpy as np


def plain_shares(train, labels, queries, n_classes, k):
    """(queries, classes). Rows tied at the k-th distance share the votes that are left."""
    k = min(k, len(train))
    distances = ((queries[:, None].astype(float) - train) ** 2).sum(axis=2)
    reach = np.sort(distances, axis=1)[:, k - 1, None]
    inside, edge = distances < reach, distances == reach
    members = np.eye(n_classes)[np.asarray(labels, int)]
    spare, ties = k - inside.sum(axis=1, keepdims=True), edge.sum(axis=1, keepdims=True)
    return (inside @ members * ties + edge @ members * spare) / (ties * k)
