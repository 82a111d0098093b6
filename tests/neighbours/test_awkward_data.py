"""Batches, copies, extreme targets and zero vectors."""

import numpy as np
import pytest

from discrim import KDA, KNN, InputError, KernelRegressor, KNNRegressor, error_rate


@pytest.mark.parametrize("kernel", ["gaussian", "biweight"])
@pytest.mark.parametrize(("n_columns", "bandwidth"), [(1, 0.01), (2, 0.1), (6, 0.2), (6, 2.0)])
def test_kernel_answers_have_the_same_bits_in_any_batch(kernel, n_columns, bandwidth):
    rng = np.random.default_rng(0)
    X, y = rng.standard_normal((3000, n_columns)), rng.integers(0, 3, 3000)
    queries = 1.5 * rng.standard_normal((150, n_columns))
    for answer in (
        KDA(bandwidth, kernel=kernel).fit(X, y).log_densities,
        KernelRegressor(bandwidth, kernel=kernel).fit(X, y).predict,
    ):
        for n_batches in (4, 150):
            parts = [answer(part) for part in np.array_split(queries, n_batches)]
            np.testing.assert_array_equal(np.concatenate(parts), answer(queries))


@pytest.mark.parametrize("n_rows", [400, 3000])
@pytest.mark.parametrize("weighted", [False, True])
def test_copies_do_not_make_new_rows_atypical(n_rows, weighted):
    rng = np.random.default_rng(0)
    X, y = rng.standard_normal((n_rows, 8)), rng.integers(0, 2, n_rows)
    data = (X, y, np.full(n_rows, 5)) if weighted else (X.repeat(5, 0), y.repeat(5))
    typicality = KNN(3).fit(*data).typicality(rng.standard_normal((4000, 8)))
    assert (typicality < 0.01).mean() < 0.025
    assert 0.44 < (typicality < 0.5).mean() < 0.56


@pytest.mark.parametrize("model", [KNNRegressor(1), KernelRegressor(0.001)], ids=repr)
def test_a_huge_target_costs_the_others_no_digits(model):
    X, y = np.arange(20.0)[:, None], np.append(np.linspace(0, 1, 19), 1e18)
    np.testing.assert_array_equal(model.fit(X, y).predict(X), y)


def test_targets_too_small_to_square_are_refused():
    with pytest.raises(InputError, match="too small to square"):
        KNNRegressor().fit(np.eye(5), np.arange(5) * 1e-170)


@pytest.mark.parametrize("kind", [KNN, KDA, KNNRegressor, KernelRegressor])
def test_a_zero_vector_is_named(kind):
    X, y = np.random.default_rng(0).standard_normal((30, 3)), np.arange(30) % 2
    X[3, 0] = 0
    zeroed, model = X * (np.arange(30) != 7)[:, None], kind(1, metric="cosine")
    with pytest.raises(InputError, match=r"row 7, .*zero vector"):
        model.fit(zeroed, y)
    with pytest.raises(InputError, match=r"row 7, .*zero vector"):
        model.fit(X, y).predict(zeroed)


def test_weights_that_are_not_counts_do_not_flatter():
    rng = np.random.default_rng(0)
    X, y, weights = rng.standard_normal((200, 3)), rng.standard_normal(200), rng.uniform(1, 3, 200)
    for method in ("loo", "kfold"):
        options = {"method": method, "sample_weight": weights}
        assert error_rate(KNNRegressor(k=5, weights="distance"), X, y, **options).r2 < 0.05
        assert error_rate(KDA(bandwidth=0.05), X, y > 0, **options).rate > 0.4
        assert error_rate(KNN(k=1), X, y > 0, **options).rate > 0.4


@pytest.mark.parametrize(("k", "copies"), [(1, 1), (9, 1), (3, 3)])
def test_regression_intervals_cover_the_true_error(k, copies):
    """On unit noise, a mean of m distinct rows misses by a normal of variance 1 + 1 / m."""
    rng, covered = np.random.default_rng(0), []
    variance = 1 + copies / k
    truths = np.sqrt(variance), np.sqrt(2 * variance / np.pi), 1 - variance
    groups = np.arange(150).repeat(copies)
    for _ in range(300):
        X, y = rng.standard_normal((150, 2))[groups], rng.standard_normal(150)[groups]
        result = error_rate(KNNRegressor(k), X, y, groups=groups if copies > 1 else None)
        low, high = np.transpose([result.rmse_interval, result.mae_interval, result.r2_interval])
        covered.append((low < truths) & (truths < high))
    coverage = np.mean(covered, axis=0)
    assert (coverage > 0.9).all()
    assert (coverage[:2] < 0.99).all()
    assert "95% intervals" in repr(result)


def test_a_common_value_does_not_hide_outliers():
    X = np.random.default_rng(0).standard_normal((1000, 2))
    X[:400] = 50
    typicality = KNN(3).fit(X, np.arange(1000) % 2).typicality([[50, 50], [9, -9]])
    assert typicality[0] > 0.9
    assert typicality[1] < 0.001


def test_a_wild_row_costs_mahalanobis_distances_no_digits():
    X = np.random.default_rng(0).standard_normal((200, 2))
    X[0, 0], X[1, 1] = 1e13, 1e13
    steps = (X[2:, None] - X[2:]) @ np.linalg.cholesky(np.linalg.inv(np.cov(X.T)))
    expected = np.sort(np.linalg.norm(steps, axis=2))[:, :3]
    model = KNN(3, metric="mahalanobis").fit(X, np.arange(200) % 2)
    np.testing.assert_allclose(model.kneighbors(X[2:])[0], expected, rtol=1e-10)
