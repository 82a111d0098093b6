"""Gaussian components that belong to classes: one a class, or a mixture of several."""

from __future__ import annotations

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from scipy.linalg.blas import dtrmm

from discrim.arrays import Floats, Ints
from discrim.caching import cached_property
from discrim.compute.blocks import Layout
from discrim.compute.covariance import model_of
from discrim.compute.mahalanobis import fill_marginals, squared_distances
from discrim.compute.threads import chunk_rows
from discrim.densities.base import Density
from discrim.densities.moments import Moments, correlation, dependent_columns, diagonals

# Linear scores are differences of terms as large as this, so beyond it they would lose digits.
_LINEAR_LIMIT = 1e5


@dataclass(frozen=True, eq=False)
class Basis:
    """How the covariances came from the rows: enough to take a row out again, or to add more.

    Each is its scatter, blended by `pooling`, over its divisor (infinite for a known one), shrunk
    toward its diagonal. Unless `exact`, something else was done too, such as EM or a repair.
    `moments` cover all columns, and are None where rows cannot simply be added.
    """

    counts: Floats
    divisors: Floats
    shrinkage: Floats
    pooling: float = 0.0
    spherical: bool = False
    exact: bool = False
    moments: Moments | None = None
    unbiased: bool = False


@dataclass(frozen=True, eq=False)
class Gaussians(Density):
    """Components over the columns `kept`, in the order of the classes that own them.

    `means` are components x q. `covariances` are (1 or components) x q x q, or x 1 x q where
    they are diagonal. `shares` are weights within a class; a class with no rows has one of 0.
    Each `implied` column is its row of `relations` times (the kept columns, 1); it is used only
    where a kept one is missing.
    """

    handles_missing = True

    means: Floats
    covariances: Floats
    owners: Ints
    shares: Floats
    kept: Ints
    basis: Basis | None = None
    implied: Ints | None = None
    relations: Floats | None = None

    @classmethod
    def of(cls, means: Floats, covariances: Floats) -> Gaussians:
        """One component a class, over all columns."""
        n, p = means.shape
        return cls(means, covariances, np.arange(n), np.ones(n), np.arange(p))

    @property
    def n_classes(self) -> int:
        return int(self.owners[-1]) + 1

    @property
    def pooled(self) -> bool:
        return len(self.covariances) == 1

    @property
    def dense_covariances(self) -> Floats:
        n, q = self.means.shape
        full = self.covariances if self.layout.depth == q else self.covariances * np.eye(q)
        return np.broadcast_to(full, (n, q, q))

    @cached_property
    def layout(self) -> Layout:
        return Layout(*self.means.shape, *self.covariances.shape[:2])

    @cached_property
    def parameters(self) -> Floats:
        log_shares = np.log(self.shares, np.full(len(self.shares), -np.inf), where=self.shares > 0)
        return np.concatenate([log_shares, self.means.ravel(), self.covariances.ravel()])

    @cached_property
    def model(self) -> Floats:
        return model_of(self.layout, self.parameters)  # type: ignore[no-any-return]

    def solve(self, vectors: Floats, group: int = 0) -> Floats:
        """Each row of `vectors` times the inverse of a group's covariance."""
        whitener = self.layout.split(self.model)[2][group]
        if len(whitener) == 1:
            return np.asarray(vectors * whitener * whitener)
        # SciPy's BLAS, as in the kernels: NumPy's has other threads, and the two would contend.
        whitened = dtrmm(1.0, whitener.T, vectors.T, trans_a=True)
        return np.asarray(dtrmm(1.0, whitener.T, whitened, overwrite_b=True).T)

    def component_distances(self, X: Floats) -> tuple[Floats, Floats]:
        """Squared distances, and log(share / normaliser), over each row's observed columns.

        Both are components x rows; the second is one column where no row has a gap.
        """
        distances = squared_distances(X, self.kept, self.layout, self.model)
        numbers = self.model[: len(self.means), None]
        gaps = np.flatnonzero(np.isnan(distances[0]))
        if not len(gaps):
            return distances, numbers
        partial, wide = self._informative(X[gaps]), self._with_implied
        order = np.lexsort(np.packbits(np.isnan(partial), axis=1).T)
        found, normalisers = np.empty((2, len(self.means), len(gaps)))
        fill_marginals(partial[order], wide.layout, wide.parameters, found, normalisers)
        numbers = np.repeat(numbers, len(X), axis=1)
        # A distance is still NaN only where it overflowed.
        distances[:, gaps[order]] = np.where(np.isnan(found), np.inf, found)
        numbers[:, gaps[order]] = normalisers + self.parameters[: len(self.means), None]
        return distances, numbers

    @cached_property
    def _with_implied(self) -> Gaussians:
        """These components over the kept columns and then the implied ones, so singular."""
        if self.relations is None:
            return self
        slopes = np.vstack([np.eye(len(self.kept)), self.relations[:, :-1]])
        means = self.means @ slopes.T + np.append(np.zeros(len(self.kept)), self.relations[:, -1])
        covariances = slopes @ self.dense_covariances[: len(self.covariances)] @ slopes.T
        return replace(self, means=means, covariances=covariances)

    def _informative(self, X: Floats) -> Floats:
        """The kept and implied columns, with NaN also where a value adds nothing to its row."""
        kept = X[:, self.kept]
        if self.implied is None or self.relations is None:
            return kept
        implied, spread = X[:, self.implied], np.sqrt(diagonals(self.covariances)[0])
        patterns, members = np.unique(np.isnan(np.c_[kept, implied]), axis=0, return_inverse=True)
        for number, gaps in enumerate(patterns):
            unknown = (
                self.relations[:, :-1] * spread * gaps[: len(spread)] * ~gaps[len(spread) :, None]
            )
            useless = dependent_columns(correlation(unknown @ unknown.T))
            implied[np.ix_(members == number, useless)] = np.nan
        return np.hstack([kept, implied])

    def component_log_densities(self, X: Floats) -> Floats:
        """log(share x density), components x rows."""
        logs, numbers = self.component_distances(X)
        logs *= -0.5
        logs += numbers
        return logs

    def log_densities(self, X: Floats) -> Floats:
        logs = self.component_log_densities(X)
        if len(logs) == self.n_classes:
            return logs.T
        by_class = np.empty((self.n_classes, len(X)))
        for k, terms in enumerate(np.split(logs, np.flatnonzero(np.diff(self.owners)) + 1)):
            top = np.maximum(terms.max(axis=0), np.finfo(float).min)
            with np.errstate(divide="ignore"):
                by_class[k] = top + np.log(np.exp(terms - top).sum(axis=0))
        return by_class.T

    @cached_property
    def linear_form(self) -> tuple[Floats, Floats, Floats]:
        """Centre, slopes and intercepts: a pooled score is slope @ (x - centre) + intercept."""
        centre = self.means.mean(axis=0)
        slopes = self.solve(self.means - centre)
        lengths = np.einsum("kj,kj->k", slopes, self.means - centre)
        return centre, slopes, self.parameters[: len(slopes)] - lengths / 2

    @cached_property
    def _linear_shortcut(self) -> tuple[Floats | None, Floats, Floats] | None:
        if not self.pooled or len(self.means) > self.n_classes:
            return None
        centre, slopes, intercepts = self.linear_form
        if -intercepts[self.shares > 0].min() > _LINEAR_LIMIT:
            return None
        if (np.abs(slopes) @ np.abs(centre)).max() > 1e3:
            return centre, slopes, intercepts[:, None]
        return None, slopes, (intercepts - slopes @ centre)[:, None]

    def scores(self, X: Floats) -> Floats:
        if self._linear_shortcut is None:
            return self.log_densities(X)
        centre, slopes, intercepts = self._linear_shortcut
        used = X if X.shape[1] == len(self.kept) else X[:, self.kept]
        scores = slopes @ (used if centre is None else used - centre).T
        gaps = ~np.isfinite(scores).all(axis=0)
        scores += intercepts
        if gaps.any():
            scores[:, gaps] = self.log_densities(X[gaps]).T
        return scores.T

    def strangeness(self, X: Floats) -> Floats:
        distances, numbers = self.component_distances(X)
        squares = distances[self.shares > 0].min(axis=0)
        if numbers.shape[1] == len(X):
            observed = np.isfinite(self._informative(X)).sum(axis=1)
            squares = _with_more_columns(squares, observed, len(self.kept))
        return np.asarray(np.sqrt(squares))

    def batch_rows(self, n_columns: int, n_classes: int) -> int:
        n, q, groups, depth = self.layout
        affordable = 2 * 10**9 // (groups * depth * q) // 256 * 256
        return max(256, min(chunk_rows(max(n_columns, n)), affordable))

    def check(self, n_columns: int, n_classes: int) -> None:
        n, q = self.means.shape
        groups, depth, width = self.covariances.shape
        basis = self.basis or Basis(self.shares, np.ones(groups), np.ones(groups))
        numbers: list[Any] = [self.means, self.covariances, self.shares]
        numbers += [basis.counts, basis.divisors, basis.shrinkage]
        sound = (
            width == q > 0
            and groups in (1, n)
            and depth in (1, q)
            and self.owners.shape == self.shares.shape == basis.counts.shape == (n,)
            and basis.divisors.shape == basis.shrinkage.shape == (groups,)
            and self.kept.shape == (q,)
            and self.kept.dtype == self.owners.dtype == np.int64
            and all(array.dtype == np.float64 for array in numbers)
            and all(np.isfinite(array).all() for array in numbers[:3])
            and 0 <= self.kept.min() <= self.kept.max() < n_columns
            and (np.diff(self.kept) > 0).all()
            and (np.diff(self.owners) >= 0).all()
            and np.array_equal(np.unique(self.owners), np.arange(n_classes))
            and self.shares.min() >= 0 < self.shares.max()
            and (basis.moments is None or _fits(basis.moments, n, n_columns, groups))
            and _related(self.implied, self.relations, q, n_columns)
        )
        if not sound or np.isnan(self.model[:n]).any():
            raise ValueError("its Gaussian components do not fit together")


def _related(implied: Ints | None, relations: Floats | None, q: int, p: int) -> bool:
    if implied is None or relations is None:
        return implied is None and relations is None
    return bool(
        (implied.dtype.name, relations.dtype.name, implied.ndim) == ("int64", "float64", 1)
        and relations.shape == (len(implied), q + 1)
        and np.isfinite(relations).all()
        and ((implied >= 0) & (implied < p)).all()
    )


def _fits(moments: Moments, n: int, p: int, groups: int) -> bool:
    light = moments.count if moments.light is None else moments.light
    arrays = (moments.count, light, moments.mean, moments.scatter)
    shapes = [array.shape for array in arrays]
    return all(array.dtype == np.float64 for array in arrays) and (
        shapes[:3] == [(n,), (n,), (n, p)] and shapes[3] in ((groups, 1, p), (groups, p, p))
    )


def _with_more_columns(squares: Floats, observed: Ints, q: int) -> Floats:
    """Squared distances as unusual in q columns, by Wilson and Hilferty's cube root."""
    dof = np.maximum(observed, 1)
    normal = (np.cbrt(squares / dof) - 1 + 2 / (9 * dof)) / np.sqrt(2 / (9 * dof))
    matched = q * np.maximum(1 - 2 / (9 * q) + normal * np.sqrt(2 / (9 * q)), 0) ** 3
    return np.where(observed == q, squares, matched * (observed > 0))
