"""The PageRank formula with a dense matrix on one machine, written apart from the product's."""

import numpy as np


def _transitions(size, links):
    matrix = np.zeros((size, size))
    for source, target in set(links):
        matrix[target, source] = source != target
    for node in np.flatnonzero(matrix.sum(axis=0) == 0):
        matrix[:, node] = 1
        matrix[node, node] = size == 1
    return matrix / matrix.sum(axis=0)


def textbook(size, links, damping, rounds, start=None):
    matrix, scores = _transitions(size, links), np.full(size, 1 / size) if start is None else start
    for _ in range(rounds):
        scores = (1 - damping) / size + damping * matrix @ scores
    return scores


def fixed_point(size, links, damping=0.85):
    """Without damping, the long-run average of the textbook rounds."""
    matrix = _transitions(size, links)
    if damping < 1:
        return np.linalg.solve(np.eye(size) - damping * matrix, np.full(size, (1 - damping) / size))
    lazy = (matrix + np.eye(size)) / 2  # has the same average, and never swings
    return np.linalg.matrix_power(lazy, 2**16) @ np.full(size, 1 / size)


def scores_by_name(names, links, damping=0.85):
    number = {name: n for n, name in enumerate(names)}
    scores = fixed_point(len(number), [(number[a], number[b]) for a, b in links], damping)
    return dict(zip(number, scores.tolist(), strict=True))
