"""Passes over rows that treat each column on its own."""

import numpy as np

from discrim.compute.jit import OutMatrix, OutVector, Table, Vector, kernel
from discrim.compute.simd import STRIP, aligned, fma, load, maximum, minimum, splat, store, total

_BLOCK = 256


@kernel
def summarise_columns(X: Table, weights: Vector, out: OutMatrix) -> None:
    """Fill `out`'s four rows with each column's mean, sum of squares about it, least and most.

    Weights are positive. A value that is not finite makes its column's mean so too.
    """
    n_rows, n_columns = X.shape
    values, masses, lanes = aligned(_BLOCK), aligned(_BLOCK), aligned(2 * STRIP)
    seen = 0.0
    for start in range(0, n_rows, _BLOCK):
        size = min(_BLOCK, n_rows - start)
        mass = 0.0
        for i in range(_BLOCK):
            masses[i] = weights[np.uint64(start + i)] if i < size else 0.0
        for i in range(0, size, STRIP):
            mass += total(load(masses, i, STRIP))
        for j in range(n_columns):
            first = X[start, j]
            for i in range(size):
                values[i] = X[np.uint64(start + i), j]
            for i in range(size, _BLOCK):
                values[i] = first
            low = high = splat(first, STRIP)
            offsets = squares = splat(0.0, STRIP)
            for i in range(0, size, STRIP):
                x = load(values, i, STRIP)
                low, high = minimum(low, x), maximum(high, x)
                offsets = fma(x - first, load(masses, i, STRIP), offsets)
            mean = first + total(offsets) / mass
            for i in range(0, size, STRIP):
                x = load(values, i, STRIP) - mean
                squares = fma(x * x, load(masses, i, STRIP), squares)
            if start == 0:
                out[0, j], out[1, j], out[2, j], out[3, j] = mean, 0.0, first, first
            gap, share = mean - out[0, j], mass / (seen + mass)
            out[0, j] += gap * share
            out[1, j] += total(squares) + gap * gap * seen * share
            store(lanes, 0, low)
            store(lanes, STRIP, high)
            least, most = out[2, j], out[3, j]
            for i in range(STRIP):
                least, most = min(least, lanes[i]), max(most, lanes[STRIP + i])
            out[2, j], out[3, j] = least, most
        seen += mass


@kernel
def project_rows(X: Table, origin: Vector, direction: Vector, out: OutVector) -> None:
    """Unlike BLAS, this gives equal rows equal results, wherever they stand."""
    for i in range(X.shape[0]):
        projection = 0.0
        for j in range(X.shape[1]):
            projection += (X[i, j] - origin[j]) * direction[j]
        out[i] = projection
