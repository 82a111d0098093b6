"""Priors, costs and the reject option."""

import numpy as np
import pandas as pd
import polars as pl
import pytest
from datasets import real
from numpy.testing import assert_allclose, assert_array_equal
from scipy.special import softmax

from discrim import LDA
from discrim.decision import make_decision

X, CODES = real("iris")
NAMES = ["setosa", "versicolor", "virginica"]
Y = np.array(NAMES)[CODES]
MATRIX = np.array([[0, 1, 1], [1, 0, 1], [1, 10, 0]])


def test_the_rule_minimises_expected_cost_for_any_number_of_classes():
    rng = np.random.default_rng(0)
    for n in (2, 3, 11):
        scores, costs = 5 * rng.standard_normal((333, n)) - 2000, rng.random((n, n))
        priors = rng.dirichlet(np.ones(n))
        decision = make_decision(range(n), np.ones(n), priors, costs)
        posteriors = softmax(scores + np.log(priors), axis=1)
        assert_allclose(decision.posteriors(scores), posteriors, rtol=1e-12)
        assert_allclose(np.exp(decision.log_posteriors(scores)), posteriors, rtol=1e-12)
        assert_array_equal(decision.choose(posteriors), (posteriors @ costs).argmin(axis=1))


def test_ties_go_to_the_first_class_and_no_density_to_the_priors():
    decision = make_decision("abc", np.array([1.0, 2, 2]))
    posteriors = decision.posteriors(np.full((1, 3), -np.inf))
    assert_allclose(posteriors, [[0.2, 0.4, 0.4]])
    assert decision.choose(posteriors).tolist() == [1]


@pytest.mark.parametrize(
    "costs",
    [
        MATRIX,
        {("virginica", "versicolor"): 10},
        pd.DataFrame(MATRIX, NAMES, NAMES).iloc[::-1, [1, 2, 0]],
        pl.DataFrame({"true": NAMES, **dict(zip(NAMES, MATRIX.T, strict=True))}).reverse(),
    ],
)
def test_costs_move_decisions_and_never_posteriors(costs):
    plain, costly = LDA().fit(X, Y), LDA(costs=costs).fit(X, Y)
    assert_array_equal(costly.costs_, MATRIX)
    assert_array_equal(costly.predict_proba(X), plain.predict_proba(X))
    assert_allclose(costly.expected_costs(X), plain.predict_proba(X) @ MATRIX)
    mistakes = [(m.predict(X)[CODES == 2] == "versicolor").sum() for m in (plain, costly)]
    assert mistakes == [1, 0]


def test_decide_abstains_where_the_least_cost_exceeds_reject():
    model = LDA(reject=0.1).fit(X, Y)
    unsure = model.predict_proba(X).max(axis=1) < 0.9
    assert unsure.any()
    assert model.decide(X).tolist() == np.where(unsure, None, model.predict(X)).tolist()


def test_with_decision_is_a_copy_with_the_same_densities():
    model = LDA(reject=0.1).fit(X, Y)
    priors = {"virginica": 0.7, "setosa": 0.1, "versicolor": 0.2}
    other = model.with_decision(priors=priors)
    assert_array_equal(other.predict_proba(X), LDA(priors=priors).fit(X, Y).predict_proba(X))
    assert (other.get_params()["priors"], other.reject) == (priors, 0.1)
    assert_allclose(model.priors_, 1 / 3)
    assert None not in model.with_decision(reject=None).decide(X)
