"""Neighbour and kernel rules, the slow and obviously right way, on rows without weights."""

import numpy as np
from scipy.spatial.distance import cdist
from scipy.special import logsumexp

POWERS = {"uniform": 0, "epanechnikov": 1, "biweight": 2, "triweight": 3}


def distances(queries, X, metric, scaled_by=None):
    whole = X if scaled_by is None else scaled_by
    if metric == "standardized":
        return cdist(queries, X, "seuclidean", V=(whole - whole[0]).var(axis=0, ddof=1))
    if metric == "mahalanobis":
        return cdist(queries, X, metric, VI=np.linalg.inv(np.atleast_2d(np.cov(whole.T))))
    return cdist(queries, X, {"manhattan": "cityblock"}.get(metric, metric))


def kernel_terms(u, kernel):
    if kernel == "gaussian":
        return np.exp(-u * u / 2)
    if kernel == "uniform":
        return 1.0 * (u <= 1 + 1e-9)
    return (u < 1 - 1e-9) * (1 - u * u) ** POWERS[kernel]


def shares(table, k, weights="uniform"):
    """Each row's share of each query's vote. An infinite distance bars a row."""
    out = np.zeros(table.shape)
    for d, row in zip(table, out, strict=True):
        reach = np.sort(d[np.isfinite(d)])[:k][-1]
        near = d <= reach * (1 + 1e-9)
        beyond = d[~near & np.isfinite(d)]
        if weights == "distance":
            row[near] = 1 / d[near] if d.min() > 0 else d[near] == 0
        elif weights == "uniform" or reach == 0:
            row[near] = 1
        else:
            u = d[near] / (beyond.min() if len(beyond) else 2 * reach)
            row[near] = (
                np.exp(-u * u / 2) if weights == "gaussian" else (1 - u * u) ** POWERS[weights]
            )
    return out / out.sum(axis=1, keepdims=True)


def gaussian_log_densities(queries, X, y, h):
    exponents = -cdist(queries, X, "sqeuclidean") / (2 * h * h)
    sums = [logsumexp(exponents[:, y == c], axis=1) - np.log((y == c).sum()) for c in np.unique(y)]
    return np.transpose(sums) - X.shape[1] * np.log(h * np.sqrt(2 * np.pi))
