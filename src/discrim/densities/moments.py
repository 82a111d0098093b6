"""Weighted counts, means and centred scatter: all that a Gaussian rule needs of its rows."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from discrim.arrays import Floats, Ints
from discrim.compute.blocks import Layout
from discrim.compute.moments import merged, mirror_lower


@dataclass(frozen=True, eq=False)
class Moments:
    """`count` (classes,), `mean` (classes, p) and `scatter` (classes or 1, p or 1, p).

    One scatter matrix stands for the sum over classes, and one row of it for its diagonal.
    """

    count: Floats
    mean: Floats
    scatter: Floats

    @classmethod
    def from_flat(cls, layout: Layout, flat: Floats) -> Moments:
        count, mean, scatter = layout.split(flat)
        if layout.depth > 1:
            mirror_lower(scatter)
        return cls(count, mean, scatter)

    @property
    def layout(self) -> Layout:
        return Layout(*self.mean.shape, *self.scatter.shape[:2])

    @property
    def centre(self) -> Floats:
        """The mean of all rows; measured from one class's, so that a constant stays exact."""
        first = self.mean[self.count.argmax()]
        return np.asarray(first + self.count @ (self.mean - first) / self.count.sum())

    def flat(self) -> Floats:
        return np.concatenate([self.count, self.mean.ravel(), self.scatter.ravel()])

    def merge(self, other: Moments) -> Moments:
        return self.from_flat(self.layout, merged(self.layout, self.flat(), other.flat()))

    def pooled(self) -> Moments:
        if len(self.scatter) == 1:
            return self
        return Moments(self.count, self.mean, self.scatter.sum(axis=0, keepdims=True))

    def diagonal(self) -> Moments:
        return Moments(self.count, self.mean, diagonals(self.scatter)[:, None])

    def total(self) -> Moments:
        """The moments of all classes taken as one."""
        centre, within = self.centre, self.pooled().scatter
        gaps = (self.mean - centre) * np.sqrt(self.count)[:, None]
        between = gaps.T @ gaps if within.shape[1] > 1 else (gaps * gaps).sum(axis=0)
        return Moments(self.count.sum(keepdims=True), centre[None], within + between)

    def columns(self, kept: Ints) -> Moments:
        if len(kept) == self.mean.shape[1]:
            return self
        scatter = self.scatter[:, kept] if self.scatter.shape[1] > 1 else self.scatter
        return Moments(self.count, self.mean.take(kept, axis=1), scatter.take(kept, axis=2))


def diagonals(matrices: Floats) -> Floats:
    """The diagonals (matrices x p) of a stack of full or diagonal matrices."""
    return matrices[:, 0] if matrices.shape[1] == 1 else matrices.diagonal(axis1=1, axis2=2)


def add_to_diagonal(matrix: Floats, amounts: Floats) -> None:
    matrix.reshape(-1)[:: len(matrix) + 1 if len(matrix) > 1 else 1] += amounts
