"""Random choices of rows that depend on their values and a seed, never on position or unit."""

from dataclasses import replace
from typing import Any

import numpy as np

from discrim.arrays import Floats, Ints
from discrim.compute.columns import project_rows
from discrim.compute.jit import as_float64
from discrim.compute.threads import chunk_rows, chunks, map_tasks
from discrim.training.rows import Rows, Source, Survey

# A sample takes thin slabs of rows, this many to a standard deviation along a random direction.
_SLABS = 997.0


def random_direction(survey: Survey, seed: int) -> Floats:
    """A direction in standard units along which unequal rows almost surely differ."""
    varies = survey.spread > 0
    direction = np.zeros(len(varies))
    draws = np.random.default_rng(seed).uniform(0.5, 1.5, int(varies.sum()))
    direction[varies] = draws / survey.spread[varies]
    return direction


def _projection(X: Floats, origin: Floats, direction: Floats) -> Floats:
    out = np.empty(len(X))
    map_tasks(
        lambda part: project_rows(as_float64(X[part]), origin, direction, out[part]),
        chunks(len(X), chunk_rows(X.shape[1])),
    )
    return out


def row_keys(rows: Rows, seed: int) -> Ints:
    """The distinct rows numbered 0, 1, ... in a random order; equal rows share a number."""
    projection = _projection(rows.X, rows.survey.mean, random_direction(rows.survey, seed))
    distinct, ranks = np.unique(projection, return_inverse=True)
    return np.random.default_rng(seed).permutation(len(distinct))[ranks]


def sample_rows(source: Source, most: int, seed: int, *, by_label: bool = False) -> Rows:
    """About `most` distinct rows in a random order, each once, with the weight of all its copies.

    With `by_label`, each class and the unlabelled rows get up to `most` of their own.
    """
    origin, direction = source.survey.mean, random_direction(source.survey, seed) * _SLABS
    phase = np.random.default_rng(seed).random()

    def smallest(rows: Rows, keys: Floats) -> tuple[Rows, Floats]:
        order = np.lexsort((rows.labels, keys))
        keys, labels = keys[order], rows.labels[order]
        first = np.ones(len(keys), bool)
        first[1:] = (keys[1:] != keys[:-1]) | (labels[1:] != labels[:-1])
        starts = np.flatnonzero(first)
        weights = np.add.reduceat(rows.frequencies[order], starts)
        kept = _ranks_within(labels[starts]) < most if by_label else slice(most)
        starts = starts[kept]
        return replace(rows.take(order[starts]), weights=weights[kept]), keys[starts]

    def pool(first: list[tuple[Rows, Floats]], second: list[tuple[Rows, Floats]]) -> _Pieces:
        pieces = first + second
        return [settle(pieces)] if sum(len(keys) for _, keys in pieces[1:]) > 8 * most else pieces

    def settle(pieces: _Pieces) -> tuple[Rows, Floats]:
        rows, keys = zip(*pieces, strict=True)
        return smallest(concatenate(rows), np.concatenate(keys))

    def draw(cutoffs: Floats) -> Rows:
        def candidates(rows: Rows) -> _Pieces:
            keys = _projection(rows.X, origin, direction) + phase
            keys -= np.floor(keys)
            limit = cutoffs[rows.labels + 1] if by_label else cutoffs[0]
            index = np.flatnonzero(keys < limit)
            return [(replace(rows.take(index), weights=rows.frequencies[index]), keys[index])]

        return settle(source.reduce(candidates, pool))[0]

    # Nearly always the smallest keys lie under a cutoff, which spares sorting the rest.
    sizes = source.label_counts if by_label else np.array([source.survey.weight])
    sizes = sizes * (source.shape[0] / source.survey.weight)
    cutoffs = 1.25 * most / np.maximum(sizes, 1)
    while True:
        sample = draw(cutoffs)
        found = np.bincount(sample.labels + 1, minlength=len(sizes)) if by_label else len(sample)
        short = (found < most) & (cutoffs < 1)
        if not short.any():
            return sample
        cutoffs = np.where(short, 8 * cutoffs, cutoffs)


_Pieces = list[tuple[Rows, Floats]]


def _ranks_within(labels: Ints) -> Ints:
    """For each entry, how many earlier ones have its label."""
    order = np.argsort(labels, kind="stable")
    ranks = np.empty(len(labels), np.intp)
    ranks[order] = np.arange(len(labels)) - np.searchsorted(labels[order], labels[order])
    return ranks


def concatenate(parts: tuple[Rows, ...]) -> Rows:
    if len(parts) == 1:
        return parts[0]
    joined: dict[str, Any] = {
        name: np.concatenate([getattr(part, name) for part in parts])
        for name in ("X", "labels", "weights", "groups", "targets")
        if getattr(parts[0], name) is not None
    }
    return replace(parts[0], **joined)
