"""A Gaussian rule from labelled rows, one component a class: a single pass for the moments."""

from collections.abc import Sequence
from functools import partial

import numpy as np
from scipy.linalg.lapack import dlauum

from discrim.arrays import Floats, Ints, Label
from discrim.compute.blocks import Layout
from discrim.compute.moments import add_class_moments, add_fourth_powers, merged
from discrim.compute.packing import pack
from discrim.densities.covariance import (
    Estimate,
    Evidence,
    Structure,
    estimate_gaussians,
    varying_columns,
)
from discrim.densities.gaussian import Gaussians
from discrim.densities.moments import Moments, lightness
from discrim.errors import listed
from discrim.training.classifier import Classifier, Likelihood
from discrim.training.recipe import Recipe
from discrim.training.rows import Rows, Source, column_name
from discrim.training.sampling import sample_rows


def class_moments(source: Source, pooled: bool = False, diagonal: bool = False) -> Moments:
    """The moments of each class's labelled rows."""
    layout = Structure(pooled, diagonal).layout(len(source.classes), source.shape[1])
    return _moments(source, layout, by_class=True)


def total_moments(source: Source, diagonal: bool = False) -> Moments:
    """The moments of all rows, labelled or not, as one class."""
    return _moments(source, Structure(True, diagonal).layout(1, source.shape[1]), by_class=False)


def _moments(source: Source, layout: Layout, *, by_class: bool) -> Moments:
    columns, origin = np.arange(layout.p), np.zeros(layout.p)

    def of_chunk(rows: Rows) -> Floats:
        labels = rows.labels if by_class else np.zeros(len(rows), np.int32)
        flat = np.zeros(layout.size + layout.components)
        if rows.weights is not None:
            light = np.bincount(labels + 1, lightness(rows.weights), layout.components + 1)
            flat[layout.size :] = light[1:]
        packed = pack(rows.X, labels, rows.frequencies, layout.components, columns, origin)
        add_class_moments(packed, layout, flat)
        return flat

    flat = source.reduce(of_chunk, partial(merged, layout), rows_worth_merging(layout))
    return Moments.from_flat(layout, flat)


def rows_worth_merging(layout: Layout) -> int:
    """Rows in a chunk whose moments cost much more to find than to merge, within 32 MB."""
    return min(8 * layout.size, 1 << 22) // layout.p


def evidence_of(source: Source, *, labeled_only: bool = True) -> Evidence:
    def distinct_rows(most: int) -> float:
        sample = sample_rows(source, most, 0, by_label=True, bare=True)
        return len(sample.labeled() if labeled_only else sample)

    def fourth_powers(means: Floats, scales: Floats) -> Floats:
        def of_chunk(rows: Rows) -> Floats:
            sums = np.zeros(len(means))
            add_fourth_powers(rows.X, rows.labels, rows.frequencies, means, scales, sums)
            return sums

        return source.reduce(of_chunk, np.add)

    return Evidence(distinct_rows, fourth_powers if labeled_only else None)


def fit_supervised(recipe: Recipe, source: Source, structure: Structure) -> Classifier:
    moments = class_moments(source, structure.pooled, structure.diagonal)
    return classifier_from_moments(
        recipe, moments, structure, evidence_of(source), source.classes, source.columns
    )


def classifier_from_moments(
    recipe: Recipe,
    moments: Moments,
    structure: Structure,
    evidence: Evidence,
    classes: tuple[Label, ...],
    columns: tuple[str, ...] | None,
) -> Classifier:
    estimate = estimate_gaussians(moments, structure, evidence)
    density, p = estimate.density, moments.mean.shape[1]
    assert density.basis is not None
    chosen = {}
    if not structure.diagonal and (structure.shrinkage is None or estimate.shrunk.any()):
        amounts = density.basis.shrinkage.tolist()
        by_class = dict(zip(classes, amounts, strict=False))
        chosen["shrinkage"] = amounts[0] if density.pooled else by_class
    log_likelihood = _log_likelihood(density, moments.columns(density.kept))
    size = structure.n_parameters(int(np.count_nonzero(moments.count)), len(density.kept))
    return Classifier(
        recipe,
        classes,
        moments.count,
        density,
        recipe.decision(classes, moments.count),
        p,
        columns,
        chosen,
        cautions=column_cautions(moments, density.kept, columns)
        + _repairs(estimate, classes, columns),
        likelihood=Likelihood(log_likelihood, bic(log_likelihood, size, moments.count.sum())),
    )


def bic(log_likelihood: float, n_parameters: int, n_rows: float) -> float:
    return float(n_parameters * np.log(n_rows) - 2 * log_likelihood)


def _log_likelihood(density: Gaussians, moments: Moments) -> float:
    """Of the rows and their labels, at the classes' shares of the rows."""
    numbers, _, whiteners = density.layout.split(density.model)
    if whiteners.shape[1] == 1:
        squares = np.vdot(whiteners * moments.scatter, whiteners)
    else:
        squares = 0.0
        for whitener, scatter in zip(whiteners, moments.scatter, strict=True):
            half = dlauum(whitener.T)[0].T  # The lower triangle of the inverse covariance.
            squares += 2 * np.einsum("ij,ij", half, scatter) - np.einsum("ii,ii", half, scatter)
    present = moments.count > 0
    count = moments.count[present]
    return float(count @ (numbers[present] + np.log(count / count.sum())) - squares / 2)


def column_cautions(moments: Moments, kept: Ints, columns: Sequence[str] | None) -> tuple[str, ...]:
    """Name the columns that were set aside, and say why."""
    p = moments.mean.shape[1]
    if len(kept) == p:
        return ()
    aside = np.setdiff1d(np.arange(p), kept)
    varies = np.isin(aside, varying_columns(moments))
    constant = set_aside("as constant", aside[~varies], columns)
    return constant + set_aside("as a combination of earlier columns", aside[varies], columns)


def set_aside(
    reason: str, index: Ints, columns: Sequence[str] | None, most: int = 20
) -> tuple[str, ...]:
    """A note that names these columns, if there are any."""
    if not len(index):
        return ()
    names = listed((column_name(columns, j) for j in index), most)
    return (f"Set aside {reason}: column{'s' * (len(index) > 1)} {names}.",)


def _repairs(
    estimate: Estimate, classes: Sequence[Label], columns: Sequence[str] | None
) -> tuple[str, ...]:
    basis, cautions = estimate.density.basis, []
    assert basis is not None
    if estimate.floored:
        alone = listed(column_name(columns, j) for j in estimate.separating)
        cautions.append(
            f"{f'Column {alone}' if alone else 'A combination of columns'} has no spread within "
            "the classes, and is used to separate them. Check that it does not restate the label."
        )
    if estimate.shrunk.any():
        names = [classes[k] for k in np.flatnonzero(estimate.shrunk).tolist()]
        whose = f"covariance of class {listed(names, most=20)}"
        whose = "pooled covariance" if estimate.density.pooled else whose
        low, high = (f"{f(basis.shrinkage[estimate.shrunk]):.2g}" for f in (np.min, np.max))
        amount = low if low == high else f"{low} to {high}"
        remedy = f"shrunk toward its diagonal (shrinkage {amount})"
        if estimate.density.layout.depth == 1:
            remedy = "given a share of the pooled variance"
        cautions.append(f"The {whose} is singular, for lack of rows or of spread, so was {remedy}.")
    return tuple(cautions)
