"""Where EM starts: a bounded stand-in for the rows, and partitions of it of several kinds."""

from __future__ import annotations

from dataclasses import dataclass, replace

import numpy as np

from discrim.arrays import Floats, Ints
from discrim.caching import cached_property
from discrim.compute.seeding import bin_column, cut_at_shares, k_means, points_of_bins
from discrim.compute.sweep import Mixture
from discrim.densities.moments import correlation, inverse_roots
from discrim.training.rows import Rows, Source
from discrim.training.sampling import sample_rows
from discrim.training.supervised import class_moments

# A component with its own variance may be narrow, and needs finer bins.
_BINS, _FINE_BINS = 48, 400
# Two components in one column: the likelihood's maxima split off a tail, or cut near the middle.
_CUTS = np.array([0.0, 0.1, 0.5, 0.9, 1.0])


def binned(source: Source, *, fine: bool) -> tuple[Rows, float]:
    """One column as weighted points in rising order within each label, and the bins' width."""
    n_bins = _FINE_BINS if fine else _BINS
    span = float(source.survey.high[0] - source.survey.low[0]) or 1.0
    # Uneven margins keep the edges off any grid that the values lie on.
    low, width = float(source.survey.low[0]) - 0.00137 * span, 1.00419 * span / n_bins
    n_classes = len(source.classes)

    def of_chunk(rows: Rows) -> Floats:
        return bin_column(rows.X, rows.labels, rows.frequencies, n_classes, n_bins, low, width)  # type: ignore[no-any-return]

    X, labels, weights = points_of_bins(source.reduce(of_chunk, np.add), low, width)
    return Rows(X, labels, source.classes, weights), width


def sampled(source: Source, most: int, seed: int) -> tuple[Rows, bool]:
    """About `most` rows, with each label's share of the weight kept; and whether that is all."""
    counts = source.label_counts
    labeled = int(np.count_nonzero(counts[1:]))
    each = most if source.shape[0] <= most or counts[0] else max(most // labeled, most // 8)
    sample = sample_rows(source, each, seed, by_label=True)
    if np.allclose(sample.label_counts, counts, rtol=1e-12, atol=0):
        return sample, True
    scales = counts / np.where(counts > 0, sample.label_counts, 1)
    scales *= sample.label_counts.sum() / counts.sum()
    return replace(sample, weights=sample.frequencies * scales[sample.labels + 1]), False


def classes_by_mean(source: Source) -> Ints:
    """An order of the classes that does not depend on their names. Those with no rows are last."""
    moments = class_moments(source, pooled=True, diagonal=True)
    spread, means = source.survey.spread, moments.mean - source.survey.mean
    place = np.round(means @ (inverse_roots(spread**2) * np.linspace(1, 2, len(spread))), 6)
    return np.lexsort((moments.count, place, moments.count == 0))


def cuts(rows: Rows) -> Ints:
    """Partitions of a binned column with no labels into two components."""
    return cut_at_shares(rows.frequencies, _CUTS)  # type: ignore[no-any-return]


@dataclass(frozen=True, eq=False)
class Starts:
    """Partitions (starts x rows) that respect the labels. -1 leaves a row out of a start."""

    rows: Rows
    kept: Ints
    mixture: Mixture
    random: np.random.Generator

    @cached_property
    def _standardized(self) -> Floats:
        survey = self.rows.survey
        centred = self.rows.X[:, self.kept] - survey.mean[self.kept]
        scales = inverse_roots(survey.spread[self.kept] ** 2)
        return np.ascontiguousarray(centred * (scales.min() if self.mixture.spherical else scales))

    @cached_property
    def _spaces(self) -> list[Floats]:
        """Standard units; with the principal axes evened out halfway; and sphered."""
        Z = self._standardized
        if Z.shape[1] > min(len(Z), 500):
            return [Z]
        variances, axes = np.linalg.eigh(correlation((Z.T * self.rows.frequencies) @ Z))
        variances = np.maximum(variances, 1e-6)
        return [Z, *(Z @ (axes * variances**-power @ axes.T) for power in (0.25, 0.5))]

    def from_labels(self) -> Ints:
        """The labelled rows alone, where each class is one component."""
        firsts = self.mixture.firsts.astype(np.int32)
        firsts[0] = -1
        return firsts[self.rows.labels + 1]

    def fresh(self, number: int) -> Ints:
        """The start with this number: k-means, or its seeds alone, in a space or a view of one."""
        points = self._spaces[number % len(self._spaces)] if number else self._standardized
        kind = number // 3 % 3
        if kind == 2 and points.shape[1] > 1:
            views = self.random.integers(1, min(points.shape[1], 4))
            points = points @ self.random.standard_normal((points.shape[1], views))
        return self._k_means(points, rounds=0 if kind == 1 else 8)

    def _k_means(self, points: Floats, rounds: int) -> Ints:
        rows, mixture = self.rows, self.mixture
        uniforms = self.random.random(mixture.layout.components)
        spans = mixture.firsts, mixture.lasts
        return k_means(points, rows.frequencies, rows.labels, *spans, uniforms, rounds)  # type: ignore[no-any-return]

    def near(self, logs: Floats, number: int) -> Ints:
        """A change to the partition that log(weight x density), components x rows, gives."""
        labels, n = self.rows.labels + 1, len(logs)
        components = np.arange(n)[:, None]
        allowed = (self.mixture.firsts[labels] <= components) & (
            components < self.mixture.lasts[labels]
        )
        logs = np.where(allowed, np.maximum(logs, -1e300), -np.inf)
        if number % 2:  # Shake it: a share of the rows go anywhere that they may.
            shaken = self.random.random(logs.shape[1]) < self.random.uniform(0.05, 0.5)
            anywhere = (allowed * self.random.random(logs.shape)).argmax(axis=0)
            return np.asarray(np.where(shaken, anywhere, logs.argmax(axis=0)), np.int32)

        # Dissolve one component, and give it half of another.
        dissolved = int(self.random.integers(n))
        logs[dissolved] = np.where(allowed[dissolved], -1e301, -np.inf)
        partition: Ints = logs.argmax(axis=0).astype(np.int32)
        movable = np.flatnonzero(allowed[dissolved])
        members = movable[partition[movable] == partition[self.random.choice(movable)]]
        points = self._spaces[self.random.integers(len(self._spaces))][members]
        points = points - points.mean(axis=0)
        direction = self.random.standard_normal(points.shape[1])
        for _ in range(self.random.integers(3)):
            direction = points.T @ (points @ direction)
        along = points @ direction
        beyond = self.random.uniform(0, 1) * along.std() + 1e-9 * np.abs(along).max()
        partition[members[along > beyond]] = dissolved
        return partition
