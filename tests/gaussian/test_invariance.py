"""Answers do not depend on origin, unit, row order, label names, storage or threads."""

import numpy as np
import pytest
from datasets import blobs, forget
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.base import clone

from discrim import LDA, MDA, QDA, RDA

# Each model, the labels that it keeps in each class, and how near two fits must be. EM stops
# within 1e-8 of its maximum likelihood, which fixes posteriors to about the root of that.
CASES = [
    (LDA(), None, 1e-8),
    (QDA(), None, 1e-8),
    (QDA(shrinkage="auto"), None, 1e-8),
    (LDA(covariance="diagonal"), None, 1e-8),
    (RDA(), None, 1e-8),
    (MDA(), None, 1e-4),
    (MDA(n_components=2, pooled=True, n_init=2), None, 1e-4),
    (LDA(), 6, 1e-4),
    (QDA(n_classes=3, n_init=3), 0, 1e-4),
]
pytestmark = [
    pytest.mark.parametrize(("model", "kept", "tolerance"), CASES, ids=repr),
    pytest.mark.filterwarnings("ignore::discrim.DiscrimWarning"),
]


def seeded(test):
    return settings(max_examples=4)(given(seed=st.integers(0, 10_000))(test))


def sample(seed, kept, n_rows=150):
    X, y = blobs(n_rows, 1 + seed % 3, seed=seed, apart=3)
    return X, y if kept is None else forget(y, kept), np.random.default_rng(seed)


def answers(model, X, y, queries, weights=None):
    fitted = clone(model).fit(X, y, weights)
    return np.c_[fitted.predict_proba(queries), fitted.typicality(queries)]


@seeded
def test_origin_and_unit(model, kept, tolerance, seed):
    X, y, rng = sample(seed, kept)
    moved = (X + rng.uniform(-1e4, 1e4, X.shape[1])) * 10 ** rng.uniform(-20, 20, X.shape[1])
    assert_allclose(answers(model, moved, y, moved), answers(model, X, y, X), atol=tolerance)


@pytest.mark.parametrize("scale", [1e-150, 1e150])
def test_extreme_magnitudes(model, kept, tolerance, scale):
    X, y, _ = sample(2, kept)
    scaled = X * scale
    assert_allclose(answers(model, scaled, y, scaled), answers(model, X, y, X), atol=tolerance)


@seeded
def test_order_of_rows(model, kept, tolerance, seed):
    X, y, rng = sample(seed, kept)
    order = rng.permutation(len(y))
    assert_allclose(answers(model, X[order], y[order], X), answers(model, X, y, X), atol=tolerance)


@seeded
def test_names_of_labels(model, kept, tolerance, seed):
    X, y, _ = sample(seed, kept)
    names = [None if label != label else "cab"[int(label)] for label in y]
    order = [0, 1, 2, 3] if kept == 0 else [2, 0, 1, 3]
    assert_allclose(answers(model, X, names, X)[:, order], answers(model, X, y, X), atol=tolerance)


@seeded
def test_storage(model, kept, tolerance, seed):
    X, y, _ = sample(seed, kept)
    single = np.asfortranarray(X, np.float32)
    single.flags.writeable = False
    double = np.ascontiguousarray(single, float)
    assert_allclose(
        answers(model, single, y, single), answers(model, double, y, double), atol=1e-13
    )


@seeded
def test_a_weight_is_so_many_copies(model, kept, tolerance, seed):
    X, y, rng = sample(seed, kept)
    weights = rng.integers(0, 4, len(y)) + (y == y) * (kept is not None)
    copied = answers(model, X.repeat(weights, axis=0), y.repeat(weights), X)
    assert_allclose(answers(model, X, y, X, weights), copied, atol=tolerance)


def test_number_of_threads(model, kept, tolerance, monkeypatch):
    X, y, _ = sample(1, kept, 35_000)
    together = answers(model, X, y, X)
    monkeypatch.setenv("OMP_NUM_THREADS", "1")
    assert_array_equal(answers(model, X, y, X), together)
