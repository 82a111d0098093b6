"""A classifier from EM: components laid out by class, fitted, and handed back as densities."""

from __future__ import annotations

from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING

import numpy as np

from discrim.arrays import Floats, Ints
from discrim.compute import ascent
from discrim.compute.covariance import model_of
from discrim.compute.sweep import Mixture
from discrim.densities.components import Basis
from discrim.densities.covariance import (
    TINY_VARIANCE,
    Structure,
    choose_columns,
    ledoit_wolf,
    relations_of,
)
from discrim.densities.gaussian import Gaussians
from discrim.densities.moments import Moments, diagonals
from discrim.training.by_class import Memo, search_by_class, separable
from discrim.training.classifier import Classifier, Likelihood
from discrim.training.em import Climb, Problem, best_of, climb_from, finish, search, sweeper
from discrim.training.rows import Rows, Source
from discrim.training.starts import Starts, binned, classes_by_mean, cuts, sampled
from discrim.training.supervised import (
    bic,
    class_moments,
    column_cautions,
    evidence_of,
    total_moments,
)

if TYPE_CHECKING:
    from discrim.training.gaussian import EMRecipe

SAMPLE_ROWS = 4000
# A component with its own covariance and fewer than this many rows a column can collapse.
_FEW_ROWS = 5


@dataclass(frozen=True, eq=False)
class Setting:
    """What does not change between EM fits to one source: its columns, and an order of classes."""

    recipe: EMRecipe
    source: Source
    kept: Ints
    total: Moments
    order: Ints
    memo: Memo = field(default_factory=dict)

    @classmethod
    def of(cls, recipe: EMRecipe, source: Source, structure: Structure, n_classes: int) -> Setting:
        survey = source.survey
        if source.shape[1] == 1:
            total = Moments(
                np.array([survey.weight]), survey.mean[None], survey.squares[None, None]
            )
            kept = np.arange(1)
        else:
            total = total_moments(source, structure.diagonal)
            kept = choose_columns(total, structure, evidence_of(source, labeled_only=False))
        order = classes_by_mean(source) if source.counts.any() else np.arange(n_classes)
        return cls(recipe, source, kept, total, order)

    def problem(self, structure: Structure, sizes: Ints, weight: float) -> Problem:
        source, q = self.source, len(self.kept)
        lasts = np.empty_like(sizes)
        lasts[self.order] = sizes[self.order].cumsum()
        n = int(lasts.max())
        firsts, lasts = np.append(0, lasts - sizes), np.append(n, lasts)
        few_rows = np.full(n, _FEW_ROWS * (q + 1.0))
        # Labels that fix a covariance by themselves leave it no room to collapse.
        if source.classes:
            few_rows[firsts[1:][(sizes == 1) & (source.counts > q)]] = 0
        variances = source.survey.spread[self.kept] ** 2
        variances[variances == 0] = 1.0
        if structure.spherical:
            variances[:] = variances.mean()
        mixture = Mixture(
            structure.layout(n, q),
            firsts,
            lasts,
            few_rows,
            variances,
            np.empty(0) if structure.known is None else structure.known.ravel(),
            np.empty(0),
            float(weight if source.unlabeled_count else 0),
            0.0,
            float(structure.shrinkage or 0),
            0.0,
            bool(structure.spherical),
        )
        origin = source.survey.mean[self.kept]
        return Problem(
            mixture, self.kept, origin, float(self.recipe.tol), int(self.recipe.max_iter)
        )


def maximise(
    setting: Setting,
    structure: Structure,
    sizes: Ints,
    weight: float,
    n_init: int | None,
    *,
    rescue: bool = True,
) -> tuple[Problem, Climb | None]:
    """The best maximum found. With `rescue`, covariances are regularised if all starts collapse."""
    source, seed = setting.source, setting.recipe.random_state
    problem = setting.problem(structure, sizes, weight)
    n, q, groups, depth = problem.mixture.layout

    def climb_on(rows: Rows, problem: Problem) -> list[Climb]:
        apart = separable(problem)
        if apart and (climbs := search_by_class(problem, rows, seed, n_init, setting.memo)):
            return climbs
        led = bool(source.classes and n == len(sizes) and source.counts.all())
        return search(problem, Starts(rows, setting.kept, problem.mixture, seed, led), n_init)

    if source.shape[1] == 1 and n_init is None:
        bins, width = binned(source, fine=groups > 1)
        if n == 2 and not source.counts.any() and structure.pooled and len(bins) > 1:
            climbs = best_of(climb_from(problem, problem.pack(bins), cuts(bins)))
        else:
            climbs = climb_on(bins, problem)
        best = finish(problem, source, climbs, same_rows=False, same_scale=True)
        if best is not None and problem.mixture.layout.split(best.point)[2].min() > 4 * width**2:
            return problem, best

    sample, whole = sampled(source, setting.kept, max(SAMPLE_ROWS, 4 * groups * depth), seed)
    if structure.shrinkage is None and depth > 1:
        problem = _changed(problem, shrinkage=_shrinkage(setting, problem, sample))
    enough = structure.known is not None or problem.mixture.shrinkage or len(sample) >= n + q
    # A lone start with no labels has no rival, and climbing would only fit it to the sample.
    lone = n_init == 1 and not whole and not source.counts.any()
    climbs = (
        climb_on(sample, replace(problem, max_iter=1) if lone else problem)
        if enough or depth == 1
        else []
    )
    best = finish(problem, source, climbs, same_rows=whole, same_scale=whole)
    if best is None and rescue:
        borrowed, weight_of_rows = q + 2.0, source.survey.weight
        problem = _changed(
            problem,
            few_rows=np.zeros(n),
            pooling=borrowed / (weight_of_rows + borrowed),
            shrinkage=max(problem.mixture.shrinkage, _shrinkage(setting, problem, sample)),
            floor=TINY_VARIANCE,
        )
        best = finish(problem, source, climb_on(sample, problem), same_rows=whole, same_scale=whole)
    return problem, best


def _changed(problem: Problem, **changes: object) -> Problem:
    return replace(problem, mixture=problem.mixture._replace(**changes))  # type: ignore[arg-type]


def _shrinkage(setting: Setting, problem: Problem, sample: Rows) -> float:
    """Ledoit and Wolf's amount for the components that k-means finds, had it seen all rows."""
    n, _, groups, depth = problem.mixture.layout
    if depth == 1:
        return 0.0
    starts = Starts(sample, setting.kept, problem.mixture, setting.recipe.random_state)
    (partition,) = starts.draw(np.arange(1))
    parts = Rows(sample.X[:, setting.kept], partition, tuple(range(n)), sample.weights)
    moments = class_moments(parts, pooled=True)
    rows = max(setting.source.survey.weight / groups, 1.0)
    amount = ledoit_wolf(replace(moments, count=moments.count * rows / moments.count.sum()))[0]
    return float(max(amount, min(1 / rows, 1e-3)))


def fit_components(
    setting: Setting, structure: Structure, sizes: Ints, weight: float, n_init: int | None
) -> Classifier:
    """`sizes` are the numbers of components by class: 0 for a class that no row can belong to."""
    source, recipe = setting.source, setting.recipe
    problem, best = maximise(setting, structure, sizes, weight, n_init)
    mixture, numbered = problem.mixture, not source.counts.any()
    n_parameters = structure.n_parameters(mixture.layout.components, len(setting.kept))
    cautions = list(column_cautions(setting.total, setting.kept, source.columns))
    chosen = (
        {"shrinkage": mixture.shrinkage} if mixture.floor or structure.shrinkage is None else {}
    )

    point, log_likelihood = (best.point, best.likelihood) if best else (None, -np.inf)
    degenerate, converged = bool(mixture.floor), best is None or best.phase == ascent.CONVERGED
    if best is None or (numbered and len(sizes) > 1 and converged and not degenerate):
        single, single_likelihood = _single_gaussian(setting, problem, structure)
        if point is None or single_likelihood >= log_likelihood - 1e-6:
            point, log_likelihood, degenerate = single, single_likelihood, True
            cautions.append(
                "No mixture fits these rows better than one Gaussian, so the classes coincide and "
                "the rule is constant. Try fewer classes or components, or more rows."
            )
    assert point is not None
    if mixture.floor:
        cautions.append(
            "Every start of EM collapsed, for lack of rows or of spread, so the covariances were "
            f"shrunk toward their diagonals (shrinkage {mixture.shrinkage:.2g})"
            + (" and toward the pooled one." if mixture.layout.groups > 1 else ".")
        )
    if not converged and recipe.tol:
        cautions.append(f"EM had not converged after {recipe.max_iter} sweeps. Raise max_iter.")
    if 0 < mixture.unlabeled_weight < 1:
        in_full = sweeper(_changed(problem, unlabeled_weight=1.0), source, once=True)
        log_likelihood = float(in_full(model_of(mixture.layout, point))[-1])

    labeled, unlabeled = source.counts.sum(), source.unlabeled_count
    density, shares = _density(problem, point, sizes, labeled + weight * unlabeled, numbered)
    if len(setting.kept) < source.shape[1]:
        implied, relations = relations_of(setting.total, setting.kept)
        density = replace(density, implied=implied, relations=relations)
    n_rows = labeled + unlabeled * (weight > 0)
    classes = source.classes or tuple(range(len(sizes)))
    counts = shares * n_rows if weight and unlabeled else source.counts
    steps = (best.sweeps, degenerate, best.trace) if best else (1, degenerate, np.empty(0))
    return Classifier(
        recipe,
        classes,
        counts,
        density,
        recipe.decision(classes, counts),
        source.shape[1],
        source.columns,
        chosen,
        cautions=tuple(cautions),
        likelihood=Likelihood(
            log_likelihood, bic(log_likelihood, n_parameters, n_rows), converged, *steps
        ),
        numbered=numbered,
    )


def _single_gaussian(
    setting: Setting, problem: Problem, structure: Structure
) -> tuple[Floats, float]:
    """Parameters with all components at the likeliest single Gaussian, and its likelihood."""
    layout, total = problem.mixture.layout, setting.total.columns(setting.kept)
    n, scatter = total.count[0], total.scatter[0]
    point = np.zeros(layout.size)
    weights, _, covariances = layout.split(point)
    if structure.known is not None:
        covariances[:] = structure.known
    else:
        variances = np.maximum(diagonals(total.scatter)[0] / n, 1e-300)
        variances[:] = variances.mean() if structure.spherical else variances
        covariances[:] = scatter / n * (1 - problem.mixture.shrinkage)
        for covariance in covariances:
            covariance.reshape(-1)[:: layout.p + 1 if layout.depth > 1 else 1] = variances
    numbers, _, whiteners = layout.split(model_of(layout, point))
    whitened = whiteners[0] * scatter if layout.depth == 1 else whiteners[0] @ scatter
    likelihood = n * numbers[0] - np.vdot(whitened, whiteners[0]) / 2
    weights[:] = -np.log(layout.components)
    return point, float(likelihood)


def _density(
    problem: Problem, point: Floats, sizes: Ints, count: float, numbered: bool
) -> tuple[Gaussians, Floats]:
    """The components by class and then by mean, and each class's share of the weight."""
    mixture = problem.mixture
    log_weights, means, covariances = mixture.layout.split(point)
    weights, means = np.exp(log_weights), means + problem.origin
    # Means that differ by rounding only must leave the choice to the next column.
    keys = np.round((means - problem.origin) / np.sqrt(mixture.variances), 6).T[::-1]
    if numbered and sizes.max() == 1:
        order, owners = np.lexsort(keys), np.arange(len(sizes))
    else:
        spans = zip(mixture.firsts[1:], mixture.lasts[1:], strict=True)
        parts = [a + np.lexsort(keys[:, a:b]) if b > a else np.zeros(1, int) for a, b in spans]
        order, owners = (
            np.concatenate(parts),
            np.repeat(np.arange(len(sizes)), np.maximum(sizes, 1)),
        )
    weights = weights[order] * (sizes[owners] > 0)
    shares = np.bincount(owners, weights).astype(float)
    separate = mixture.layout.groups > 1
    counts = weights * count
    divisors = counts + mixture.pooling * (count - counts) if separate else np.array([count])
    if len(mixture.known):
        divisors[:] = np.inf
    shrinkage = np.full(len(divisors), mixture.shrinkage)
    density = Gaussians(
        means[order],
        covariances[order] if separate else covariances.copy(),
        owners,
        weights / np.where(shares > 0, shares, 1)[owners],
        problem.kept,
        Basis(counts, divisors, shrinkage, mixture.pooling, mixture.spherical),
    )
    return density, shares
