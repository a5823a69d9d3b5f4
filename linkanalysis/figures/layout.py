"""Places for the nodes of a small graph."""

import numpy as np

from webcore.arrays import Array, Floats

_LAYOUT_STEPS = 160
_GRAVITY = 1.0


def spring_layout(attraction: Array, regions: Array) -> Floats:
    """Fruchterman and Reingold's forces, scaled to fill the square from -1 to 1.

    `attraction` is the symmetric matrix of attractions. Nodes of one region start together.
    """
    size = len(attraction)
    random = np.random.default_rng(0)
    places = random.normal(size=(regions.max() + 1, 2))[regions] + random.normal(0, 0.1, (size, 2))
    places = (places * np.sqrt(size) / 2).astype(np.float32)
    for limit in np.geomspace(np.sqrt(size) / 6, 0.02, _LAYOUT_STEPS, dtype=np.float32):
        x, y = places.T
        squared = np.maximum((x[:, None] - x) ** 2 + (y[:, None] - y) ** 2, 1e-3)
        push = 1 / squared - attraction * np.sqrt(squared)
        np.fill_diagonal(push, 0)
        force = places * (push.sum(axis=1, keepdims=True) - _GRAVITY) - push @ places
        strength = np.maximum(np.linalg.norm(force, axis=1, keepdims=True), 1e-9)
        places += force * np.minimum(0.1, limit / strength)
    low, high = places.min(axis=0), places.max(axis=0)
    return np.asarray((2 * places - low - high) / np.maximum(high - low, 1e-9), np.float64)
