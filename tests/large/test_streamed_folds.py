"""Folds of rows that are not in memory, where many rows are alike."""

import numpy as np
import pytest

from discrim import LDA, error_rate

da = pytest.importorskip("dask.array")


def answers(n_columns):
    """Yes-or-no columns, each of which agrees with the class four times in five."""
    rng = np.random.default_rng(0)
    y = rng.integers(0, 2, 6000)
    return (y[:, None] ^ (rng.random((6000, n_columns)) < 0.2)).astype(float), y


@pytest.mark.parametrize("n_columns", [1, 3])
@pytest.mark.parametrize("counted", [False, True])
def test_rows_with_the_same_values_are_spread_over_the_folds(n_columns, counted):
    X, y = answers(n_columns)
    expected, weights = error_rate(LDA(), X, y, method="kfold").rate, None
    if counted:
        table, weights = np.unique(np.column_stack([X, y]), axis=0, return_counts=True)
        X, y = table[:, :-1], table[:, -1].astype(int)
    X = da.from_array(X, (2500, -1))
    found = error_rate(LDA(), X, y, method="kfold", sample_weight=weights)
    assert found.confusion.sum() == pytest.approx(6000)
    assert found.rate == pytest.approx(expected, abs=0.002)
