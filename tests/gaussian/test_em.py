"""EM against a plain version of it, and what it promises."""

import numpy as np
import pytest
from datasets import blobs, forget, real
from numpy.testing import assert_allclose, assert_array_equal
from scipy.special import logsumexp
from scipy.stats import multivariate_normal

from discrim import LDA, MDA, QDA, DiscrimWarning


def plain_sweep(X, y, weights, means, covariances, unlabeled_weight=1.0):
    """The log-likelihood, and EM's next weights, means and separate covariances."""
    parts = zip(weights, means, covariances, strict=True)
    joint = np.array([np.log(w) + multivariate_normal(m, c).logpdf(X) for w, m, c in parts]).T
    joint[~np.isnan(y)[:, None] & (y[:, None] != np.arange(len(weights)))] = -np.inf
    rows = logsumexp(joint, axis=1)
    shares = np.exp(joint - rows[:, None]) * np.where(np.isnan(y), unlabeled_weight, 1)[:, None]
    covariances = [np.atleast_2d(np.cov(X.T, aweights=share, ddof=0)) for share in shares.T]
    counts = shares.sum(axis=0)
    return rows.sum(), counts / counts.sum(), shares.T @ X / counts[:, None], np.array(covariances)


@pytest.mark.parametrize("rule", [LDA, QDA])
@pytest.mark.parametrize("covariance", ["full", "diagonal", "spherical"])
@pytest.mark.parametrize(
    ("shape", "labels", "weight"),
    [((400, 3), 0, 1), ((400, 1), 0, 1), ((400, 3), 5, 1), ((400, 3), 5, 0.2), ((40_000, 2), 9, 1)],
)
def test_the_fit_is_a_fixed_point_of_plain_em(rule, covariance, shape, labels, weight):
    X, y = blobs(*shape, apart=2.5, seed=3)
    y, eye = forget(y, labels), np.eye(shape[1])
    model = rule(covariance=covariance, n_classes=3, unlabeled_weight=weight, n_init=3).fit(X, y)
    fitted = model.priors_, model.means_, model.covariances_
    likelihood, weights, means, covariances = plain_sweep(X, y, *fitted, weight)
    if rule is LDA:
        covariances[:] = np.tensordot(weights, covariances, 1)
    if covariance == "spherical":
        covariances = covariances.trace(axis1=1, axis2=2)[:, None, None] / shape[1] * eye
    assert model.converged_
    assert model.log_likelihood_ == pytest.approx(likelihood, rel=1e-11)
    expected = weights, means, covariances * (1 if covariance == "full" else eye)
    for ours, theirs in zip(fitted, expected, strict=True):
        assert_allclose(ours, theirs, atol=2e-5)


def overlapping(seed):
    rng = np.random.default_rng(seed)
    return (rng.standard_normal(1000) + 1.5 * (rng.random(1000) < 0.2))[:, None]


@pytest.mark.parametrize("seed", range(3))
def test_a_flat_likelihood_is_climbed_to_its_top(seed):
    X = overlapping(seed)
    model = LDA(n_classes=2).fit(X)
    state, unknown = ([0.8, 0.2], [[0], [1.5]], [1, 1]), np.full(1000, np.nan)
    for _ in range(1500):
        likelihood, weights, means, variances = plain_sweep(X, unknown, *state)
        state = weights, means, [weights @ variances.ravel()] * 2
    assert model.converged_
    assert model.n_iter_ < 100
    assert model.log_likelihood_ >= likelihood - 1e-7


def test_the_likelihood_never_falls_and_tol_0_runs_every_sweep():
    for X in (real("iris")[0], overlapping(0), blobs(40_000, 2)[0]):
        for sweeps in (1, 7, 200):
            model = QDA(n_classes=3, n_init=1, max_iter=sweeps, tol=0).fit(X)
            trace = model.fitted.likelihood.trace
            assert model.n_iter_ == len(trace) == sweeps
            assert not model.converged_
            assert (np.diff(trace) >= 0).all()
            assert trace[-1] == model.log_likelihood_


def test_stopping_short_is_not_called_converged():
    with pytest.warns(DiscrimWarning, match="max_iter"):
        assert not QDA(n_classes=3, max_iter=3).fit(real("wine")[0]).converged_


def test_classes_are_numbered_by_their_means_whatever_the_seed():
    X, y = blobs(200, 2, 2, apart=0)
    X[y == 0] += [10, -20]
    for seed in range(8):
        assert_array_equal(QDA(n_classes=2, random_state=seed).fit(X).predict(X), 1 - y)


def test_priors_do_not_move_the_densities():
    X, _ = real("iris")
    plain, skewed = QDA(n_classes=3).fit(X), QDA(n_classes=3, priors=[0.8, 0.1, 0.1]).fit(X)
    assert_array_equal(plain.log_densities(X), skewed.log_densities(X))
    assert_allclose(skewed.priors_, [0.8, 0.1, 0.1])


def test_where_one_gaussian_is_best_the_rule_is_constant():
    X = np.linspace(-0.5, 0.5, 20)[:, None]
    with pytest.warns(DiscrimWarning, match="constant"):
        model = LDA(n_classes=2, covariance=1.0).fit(X)
    assert model.fitted.likelihood.degenerate
    assert len(set(model.predict(X * 100))) == 1


def test_narrow_clusters_far_apart_in_one_column():
    y = np.arange(300) % 3
    X = (np.random.default_rng(0).standard_normal(300) + np.array([0, 12, 1e5])[y])[:, None]
    for rule in (LDA, QDA):
        assert rule(n_classes=3).fit(X).score(X, y) == 1


def errors_by_weight(X, y, labels, weights):
    table = []
    for seed in range(12):
        partial = forget(y, labels, seed)
        hidden = np.isnan(partial)
        models = [LDA(unlabeled_weight=weight).fit(X, partial) for weight in weights]
        table.append([1 - model.score(X[hidden], y[hidden]) for model in models])
    return np.mean(table, axis=0)


@pytest.mark.filterwarnings("ignore::discrim.DiscrimWarning")
def test_unlabelled_rows_are_used_where_they_help():
    alone, plain, default = errors_by_weight(*real("wine"), 8, (0, 1, "auto"))
    assert plain < alone - 0.02
    assert alone - default > 2 / 3 * (alone - plain)


def test_unlabelled_rows_do_not_hurt_where_clusters_are_not_classes():
    rng = np.random.default_rng(0)
    y, cluster = np.arange(1000) % 2, rng.integers(0, 2, 1000)
    X = rng.standard_normal((1000, 2)) + np.c_[2.5 * y, 8 * cluster]
    alone, plain, default = errors_by_weight(X, y, 10, (0, 1, "auto"))
    assert plain > alone + 0.1
    assert default < alone + 0.015


def test_a_weight_of_0_is_the_labels_alone_and_auto_says_what_it_chose():
    X, y = real("iris")
    partial = forget(y, 10)
    kept = ~np.isnan(partial)
    alone = LDA().fit(X[kept], y[kept]).predict_proba(X)
    assert_allclose(LDA(unlabeled_weight=0).fit(X, partial).predict_proba(X), alone, atol=1e-12)
    model = LDA().fit(X, partial)
    assert model.unlabeled_weight_ > 0
    assert "120 unlabelled rows were used" in model.notes_[0]


def test_bic_finds_the_components_of_each_class():
    rng = np.random.default_rng(0)
    part = np.arange(600) % 4
    X = rng.standard_normal((600, 2)) + np.array([[-6, 0], [6, 0], [0, 6], [0, 0]])[part]
    model = MDA().fit(X, np.where(part < 3, "ring", "core"))
    assert model.n_components_ == {"core": 1, "ring": 3}
    assert model.pooled_
    assert model.bic_ == pytest.approx(14 * np.log(600) - 2 * model.log_likelihood_)
    given = MDA(n_components={"ring": 3, "core": 1}, pooled=True).fit(X, model.predict(X))
    assert given.component_classes_.tolist() == ["core", "ring", "ring", "ring"]


def test_gaussian_classes_get_maximum_likelihood_even_where_they_overlap():
    rng, y = np.random.default_rng(0), np.arange(1500) % 2
    weights = [
        LDA()
        .fit(rng.standard_normal((1500, 3)) + y[:, None], forget(y, 20, seed))
        .unlabeled_weight_
        for seed in range(10)
    ]
    assert weights.count(1.0) >= 9


@pytest.mark.parametrize("covariance", ["full", "diagonal"])
def test_many_classes_each_get_their_own_best_components(covariance):
    X, y = blobs(3000, 3)
    y = np.arange(len(y)) % 25
    model = MDA(n_components=2, pooled=False, covariance=covariance).fit(X, y)
    alone = [QDA(n_classes=2, covariance=covariance).fit(X[y == k]) for k in range(25)]
    assert not model.notes_
    assert model.log_likelihood_ > sum(m.log_likelihood_ for m in alone) - 3000 * np.log(25) - 3


@pytest.mark.parametrize("rule", [LDA, QDA])
@pytest.mark.parametrize("shrinkage", [0.001, 0.3, 0.9])
@pytest.mark.parametrize("kept", [0, 15])
def test_shrunk_em_ends_at_the_shrunk_covariance_of_its_own_memberships(rule, shrinkage, kept):
    X, y = real("wine")
    labels = forget(y, kept) if kept else None
    model = rule(shrinkage=shrinkage, n_classes=3, unlabeled_weight=1).fit(X, labels)
    memberships = model.predict_proba(X)
    if kept:
        known = np.array([label is not None and label == label for label in labels])
        memberships[known] = np.eye(3)[y[known]]
    expected = np.array([np.cov(X.T, aweights=own, ddof=0) for own in memberships.T])
    if rule is LDA:
        expected[:] = np.average(expected, axis=0, weights=memberships.sum(axis=0))
    expected *= 1 - shrinkage * (1 - np.eye(13))
    scales = np.outer(X.std(axis=0), X.std(axis=0))
    assert model.converged_
    assert not model.notes_
    assert_allclose(model.covariances_ / scales, expected / scales, atol=1e-4)


@pytest.mark.filterwarnings("ignore::discrim.DiscrimWarning", "error::RuntimeWarning")
@pytest.mark.parametrize(("rule", "p"), [(MDA(n_components=2, pooled=False), 2), (LDA(), 130)])
def test_one_group_holds_a_whole_class_and_every_unlabelled_row(rule, p):
    y = np.array([0, 1] * 20 + [2] * 10 + [np.nan] * 10)
    X = np.random.default_rng(0).standard_normal((60, p)) + 9 * np.nan_to_num(y)[:, None]
    assert rule.fit(X, y, groups=np.minimum(np.arange(60) // 4, 10)).score(X, y) == 1


def test_automatic_shrinkage_counts_unlabelled_rows_at_their_weight():
    X, y = real("wine")
    some = forget(y, 4)
    slight, full = (LDA(shrinkage="auto", unlabeled_weight=w).fit(X, some) for w in (0.001, 1))
    assert slight.shrinkage_ > 3 * full.shrinkage_
