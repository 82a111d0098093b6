"""A Gaussian model's view of one of its training rows, had it not been trained on that row."""

import numpy as np

from discrim.arrays import Floats, Ints
from discrim.compute.mahalanobis import downdate_plain, downdate_shaped, squared_distances
from discrim.compute.threads import chunks, map_tasks
from discrim.densities.gaussian import Gaussians
from discrim.densities.moments import diagonals


def held_out_scores(density: Gaussians, X: Floats, labels: Ints, removed: Floats) -> Floats | None:
    """Exact scores (rows x classes) with so much weight removed; NaN where a refit must tell."""
    basis, layout = density.basis, density.layout
    if basis is None or not basis.exact:
        return None
    n, q, _, depth = layout
    out = np.empty((len(X), n))
    rank_one = depth == q and not basis.shrinkage.any() and np.isfinite(basis.divisors).all()
    if rank_one and not basis.pooling:
        between = squared_distances(density.means, np.arange(q), layout, density.model)

        def plain(at: slice) -> None:
            rows = np.asarray(X[at], float)
            distances = squared_distances(rows, density.kept, layout, density.model)
            sizes = basis.counts, basis.divisors
            numbers = density.model[:n]
            downdate_plain(distances, labels[at], removed[at], *sizes, between, numbers, q, out[at])

        map_tasks(plain, chunks(len(X), density.batch_rows(X.shape[1], n)))
        return out

    def shaped(at: slice) -> None:
        rows = np.asarray(X[at], float)
        out[at] = density.log_densities(rows)
        shape = basis.pooling, basis.shrinkage, basis.spherical
        given = rows[:, density.kept], labels[at], removed[at], basis.counts, basis.divisors
        downdate_shaped(*given, layout, density.parameters, *shape, out[at])

    factorings = layout.groups if basis.pooling else 1
    map_tasks(shaped, chunks(len(X), 1 + 10**7 // (1000 + factorings * depth * depth * q // 20)))
    return out


def held_out_strangeness(density: Gaussians, X: Floats, labels: Ints, removed: Floats) -> Floats:
    """Each row's distance to the nearest component, with the row taken out of its own.

    A row's own component is the likeliest that its label allows. The other components lose
    little or nothing with the row, so their distances are left as they are.
    """
    basis = density.basis
    assert basis is not None
    distances, numbers = density.component_distances(X)
    rows, own = np.arange(len(X)), labels
    if len(distances) > density.n_classes or labels.min() < 0:
        allowed = (labels < 0) | (labels == density.owners[:, None])
        own = np.where(allowed, numbers - distances / 2, -np.inf).argmax(axis=0)
    groups = np.zeros_like(own) if density.pooled else own
    squares, counts, divisors = distances[own, rows], basis.counts[own], basis.divisors[groups]
    with np.errstate(divide="ignore", invalid="ignore"):
        growth = counts / (counts - removed)
        taken = np.where(counts > removed, removed * growth / divisors, 0)
        shrinkage = basis.shrinkage[groups] if density.layout.depth > 1 else 1.0
        if np.any(shrinkage) and not basis.spherical:
            residuals = X[:, density.kept] - density.means[own]
            for group in np.unique(groups):
                at = groups == group
                lost = (taken * shrinkage)[at, None] * residuals[at] ** 2
                squares[at] = _with_less_variance(density, group, residuals[at], lost)
        left = 1 - taken * (1 - shrinkage) * squares
        held_out = (1 - removed / divisors) * growth**2 * squares / left
    distances[own, rows] = np.where((left > 1e-9) & (held_out >= 0), held_out, np.inf)
    return np.asarray(np.sqrt(distances[density.shares > 0].min(axis=0)))


def _with_less_variance(density: Gaussians, group: int, residuals: Floats, lost: Floats) -> Floats:
    """d' inverse(covariance - diag(lost)) d for each row, by a few steps of Jacobi's iteration."""
    variances = diagonals(density.covariances)[group]
    lost = np.minimum(lost, 0.99 * variances)
    if density.layout.depth == 1:
        return np.asarray((residuals**2 / (variances - lost)).sum(axis=1))
    solved = density.solve(residuals, group)
    for _ in range(3):
        solved = density.solve(residuals + lost * solved, group)
    return np.asarray(np.einsum("ij,ij->i", residuals, solved))
