"""In one column, the points at which the search for a rule's boundaries must look."""

import numpy as np

from discrim.arrays import Floats
from discrim.densities.base import Density
from discrim.densities.gaussian import Gaussians
from discrim.inference.selected import Selected
from discrim.simulation.scores import LinearScores, Votes

_BELL = np.linspace(-9, 9, 37)


def landmarks(density: Density) -> tuple[Floats, bool]:
    """The points, and whether the rule is known to be constant or smooth between them."""
    if isinstance(density, Selected):
        return landmarks(density.inner)
    if isinstance(density, Gaussians):
        return (density.means + np.sqrt(density.covariances[:, 0]) * _BELL).ravel(), True
    if isinstance(density, Votes):
        return density.landmarks, density.complete
    if parts := getattr(density, "parts", ()):  # scipy.stats classes, which are slow to import.
        return np.concatenate([part.grid() for part in parts]), True
    return np.empty(0), isinstance(density, LinearScores)


def neighbour_changes(rows: Floats, weights: Floats, k: float) -> Floats:
    """Where the nearest neighbours change, for rising `rows` with these frequencies.

    The nearest are always a run of rows. It loses its first row halfway between that and the row
    at which the weight after it reaches k, and gains a last row in the mirrored way.
    """
    after, last = np.cumsum(weights), len(rows) - 1
    ahead = np.minimum(after.searchsorted(after + k * (1 - 1e-12)), last)
    before = after - weights
    behind = np.maximum(before.searchsorted(before - k * (1 - 1e-12), side="right") - 1, 0)
    halfway = (rows + rows[ahead], rows + rows[behind], rows[1:] + rows[:-1])
    return np.unique(np.concatenate([rows, *(sums / 2 for sums in halfway)]))
