import numpy as np
import plain_neighbours as plain
import pytest
from sklearn import metrics

from discrim import InputError, KernelRegressor, KNNRegressor, error_rate


def curve(n_rows, seed=0, rounded=False):
    rng = np.random.default_rng(seed)
    X = rng.standard_normal((n_rows, 2))
    X = X.round() if rounded else X
    return X, np.column_stack([np.sin(X[:, 0]), X[:, 1] ** 2]) + rng.normal(0, 0.2, (n_rows, 2))


def plain_means(model, table, Y):
    if isinstance(model, KNNRegressor):
        return plain.shares(table, model.k, model.weights) @ Y
    terms = plain.kernel_terms(np.minimum(table, 1e9) / model.bandwidth, model.kernel)
    terms = np.where(terms.any(axis=1, keepdims=True), terms, np.isfinite(table))
    return terms @ Y / terms.sum(axis=1, keepdims=True)


MODELS = [
    KNNRegressor(6),
    KNNRegressor(6, weights="distance"),
    KNNRegressor(6, weights="epanechnikov"),
    KernelRegressor(0.4),
    KernelRegressor(0.2, kernel="biweight"),
]


@pytest.mark.parametrize("model", MODELS, ids=repr)
@pytest.mark.parametrize("rounded", [False, True])
def test_predictions_and_leave_one_out_are_plain_means(model, rounded):
    X, Y = curve(2100, rounded=rounded)
    queries, some = 2 * curve(40, 1)[0], np.arange(0, 2100, 7)
    expected = plain_means(model, plain.distances(queries, X, "standardized"), Y)
    np.testing.assert_allclose(model.fit(X, Y).predict(queries), expected, atol=1e-9)
    np.testing.assert_allclose(model.fit(X, Y[:, 0]).predict(queries), expected[:, 0], atol=1e-9)
    for groups in (None, np.arange(2100) % 3):
        units = np.arange(2100) if groups is None else groups
        table = plain.distances(X[some], X, "standardized")
        table[units[some, None] == units] = np.inf
        found = error_rate(model, X, Y, groups=groups).predictions[some]
        np.testing.assert_allclose(found, plain_means(model, table, Y), atol=1e-9)


@pytest.mark.parametrize("model", [*MODELS, KNNRegressor(), KernelRegressor()], ids=repr)
@pytest.mark.parametrize("method", ["loo", "kfold", "split"])
def test_errors_treat_weights_as_copies_in_any_order(model, method):
    X, Y = curve(14)
    X[1], weights = X[0], np.arange(14) % 3 + 1
    copies = np.random.default_rng(0).permutation(np.repeat(np.arange(14), weights))
    weighted = error_rate(model, X, Y, method=method, sample_weight=weights)
    copied = error_rate(model, X[copies], Y[copies], method=method)
    assert (weighted.rmse, weighted.mae) == pytest.approx((copied.rmse, copied.mae))


def test_figures_are_those_of_scikit_learn():
    (X, Y), (new, truth) = curve(200), curve(90, 1)
    model = KNNRegressor().fit(X, Y)
    result, predictions = error_rate(model, new, truth, method="test"), model.predict(new)
    assert result.rmse == pytest.approx(metrics.root_mean_squared_error(truth, predictions))
    assert result.mae == pytest.approx(metrics.mean_absolute_error(truth, predictions))
    assert result.to_dict()["r2"] == pytest.approx(metrics.r2_score(truth, predictions))
    assert "RMSE" in repr(result)


@pytest.mark.parametrize("kind", [KNNRegressor, KernelRegressor])
def test_a_tuned_model_is_tuned_again_without_each_row(kind):
    X, Y = curve(25)
    model, y = kind(metric="euclidean"), Y[:, 0]
    result = error_rate(model, X, y)
    assert (result.nested, result.method) == (True, "loo")
    recipe = model.recipe().for_folds(model.fit(X, y).fitted)
    others = (model.rows(np.delete(X, i, 0), np.delete(y, i)) for i in range(25))
    refits = [recipe.fit(rows).predict(X[[i]])[0, 0] for i, rows in enumerate(others)]
    np.testing.assert_allclose(result.predictions, refits)


@pytest.mark.parametrize("kind", [KNNRegressor, KernelRegressor])
def test_tuning_does_not_depend_on_the_targets_units(kind):
    X, Y = curve(120)
    rescaled = kind().fit(X, Y * [1e6, 1] + 1e7).predict(X)
    np.testing.assert_allclose((rescaled - 1e7) / [1e6, 1], kind().fit(X, Y).predict(X), atol=1e-7)


def test_bad_targets_are_named():
    X, Y = curve(10)
    with pytest.raises(InputError, match="must be numbers"):
        KNNRegressor().fit(X, list("ababababab"))
    with pytest.raises(InputError, match="method"):
        error_rate(KNNRegressor(), X, Y, method="posterior")
    Y[4, 1] = np.nan
    with pytest.raises(InputError, match="row 4, output 1"):
        KNNRegressor().fit(X, Y)
