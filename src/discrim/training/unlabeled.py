"""How much unlabelled rows count, and so whether EM runs at all."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from discrim.densities.covariance import Structure
from discrim.training.classifier import Classifier
from discrim.training.components import Setting, fit_components, maximise
from discrim.training.gaussian import EMRecipe
from discrim.training.rows import Source
from discrim.training.supervised import bic, fit_supervised

Sizes = tuple[int, ...]


def fit_with_unlabeled(
    recipe: EMRecipe, source: Source, structure: Structure, sizes: Sizes
) -> Classifier:
    """Fit so many components a class to rows with all, some or no labels."""
    n_init = None if recipe.n_init == "auto" else int(recipe.n_init)
    if not source.counts.any():
        return fit_weighted(recipe, source, structure, sizes, 1.0, n_init)
    if not source.unlabeled_count:
        return fit_weighted(recipe, source, structure, sizes, 0.0, n_init)
    weight = 1.0 if recipe.unlabeled_weight == "auto" else float(recipe.unlabeled_weight)
    return fit_weighted(recipe, source, structure, sizes, weight, n_init)


def fit_weighted(
    recipe: EMRecipe,
    source: Source,
    structure: Structure,
    sizes: Sizes,
    weight: float,
    n_init: int | None,
) -> Classifier:
    if not weight and max(sizes) == 1:
        return fit_supervised(recipe, source, structure)
    possible = np.array(sizes) * (1 if weight else source.counts > 0)
    setting = Setting.of(recipe, source, structure, len(sizes))
    return fit_components(setting, structure, possible, weight, n_init)


def bic_scorer(
    recipe: EMRecipe, source: Source, structure: Structure
) -> tuple[Callable[[Structure, Sizes], float], Sizes]:
    """A quick BIC for a candidate, infinite if it collapses; and the most components by class."""
    n_classes = recipe.count_classes(source)
    weight = 1.0 if not source.counts.any() else 0.0
    if source.counts.any() and source.unlabeled_count and recipe.unlabeled_weight != "auto":
        weight = float(recipe.unlabeled_weight)
    rough = replace(recipe, tol=max(recipe.tol, 1e-2))
    setting = Setting.of(rough, source, structure, n_classes)
    n_rows = source.counts.sum() + weight * source.unlabeled_count

    def score(structure: Structure, sizes: Sizes) -> float:
        possible = np.array(sizes) * (1 if weight else source.counts > 0)
        n_init = 1 if max(sizes) == 1 and not weight else 6
        _, best = maximise(setting, structure, possible, weight, n_init, rescue=False)
        size = structure.n_parameters(int(possible.sum()), len(setting.kept))
        return np.inf if best is None else bic(best.likelihood, size, n_rows)

    rows = source.counts if source.classes else np.zeros(n_classes)
    return score, tuple(max(1, int(count) // 5) for count in rows)
