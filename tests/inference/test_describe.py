"""The description of classes against R, published figures, and its own invariances."""

import json

import numpy as np
import polars as pl
import pytest
from datasets import blobs, real, reference
from numpy.testing import assert_allclose
from scipy import stats
from statistics_data import R_ANSWERS, r_data

from discrim import LDA, InputError, describe


@pytest.fixture(params=["iris", "wine", "fish"])
def case(request):
    return describe(*r_data(request.param)), R_ANSWERS[request.param]


def test_multivariate_tests_match_r(case):
    found, r = case
    for name, expected in r["tests"].items():
        test = getattr(found.tests, name)
        assert_allclose([test.value, test.f, test.df1, test.df2, test.p_value], expected, rtol=1e-8)


def test_each_column_matches_r(case):
    found, r = case
    for name in ("means", "spreads", "pooled_spread"):
        assert_allclose(getattr(found, name), r[name], rtol=1e-10)
    alone = found.one_way
    for j, expected in enumerate(r["one_way"]):
        ours = [alone.r_squared[j], alone.f[j], alone.df2, alone.p_values[j]]
        assert_allclose(ours, list(expected.values()), rtol=1e-8)
    for one, expected in zip(found.contributions, r["contributions"], strict=True):
        ours = [one.test.value, one.test.f, one.test.df2, one.test.p_value]
        assert_allclose(ours, list(expected.values()), rtol=1e-7)
    assert_allclose([one.tolerance for one in found.contributions], r["tolerance"], rtol=1e-8)


def test_canonical_variates_match_r(case):
    found, r = case
    canonical = found.canonical
    assert_allclose(canonical.correlations, r["correlations"], rtol=1e-8)
    signs = np.sign((canonical.raw * r["raw"]).sum(axis=0))
    for name in ("raw", "structure", "total_structure", "between_structure", "class_means"):
        assert_allclose(getattr(canonical, name) * signs, r[name], rtol=1e-6, err_msg=name)
    assert_allclose(canonical.standardized, canonical.raw * found.pooled_spread[:, None])
    assert_allclose(canonical.total_standardized, canonical.raw * found.total_spread[:, None])
    assert_allclose(found.means @ canonical.raw + canonical.constants, canonical.class_means)
    assert_allclose(found.distances.squared, r["distances"], rtol=1e-8)


@pytest.mark.parametrize("name", ["iris", "wine", "fish"])
def test_a_distance_between_two_classes_is_tested_as_hotelling_does(name):
    X, y = r_data(name)
    pair = np.isin(y, np.unique(y)[:2])
    found = describe(X[pair], y[pair]).distances
    ours = [found.f[0, 1], found.df1, found.df2, found.p_values[0, 1]]
    assert_allclose(ours, R_ANSWERS[name]["two_classes"], rtol=1e-8)


def test_published_figures_for_iris():
    found = describe(*real("iris"))
    wilks, box, canonical = found.tests.wilks, found.box_m, found.canonical
    assert_allclose(
        [wilks.value, wilks.f, wilks.df1, wilks.df2], [0.02343863, 199.1453, 8, 288], 1e-6
    )
    assert_allclose(canonical.eigenvalues, [32.19193, 0.285391], rtol=1e-6)
    assert_allclose(canonical.correlations, [0.984821, 0.471197], rtol=1e-6)
    assert_allclose([box.chi_square.value, box.chi_square.df], [140.94305, 20], rtol=1e-7)
    assert_allclose(box.log_determinants, R_ANSWERS["iris"]["log_determinants"], rtol=1e-10)
    squared = found.distances.squared[np.triu_indices(3, 1)]
    assert_allclose(squared, [89.86419, 179.38471, 17.20107], rtol=1e-6)


def test_distance_between_the_salmon():
    found = describe(*reference("salmon", "Origin", ["Freshwater", "Marine"]))
    assert found.distances.squared[0, 1] == pytest.approx(8.29187, rel=1e-6)


def test_in_one_column_box_m_is_bartletts_test():
    X, y = blobs(90, 1)
    expected, box = stats.bartlett(*(X[y == k, 0] for k in range(3))), describe(X, y).box_m
    assert box.chi_square.p_value == pytest.approx(expected.pvalue, abs=0.01)
    assert box.f.p_value == pytest.approx(expected.pvalue, abs=0.005)


def test_p_values_are_uniform_where_nothing_differs():
    """Checks what R has no answer for: Box's approximations, and the tests of a later variate."""
    rng, y = np.random.default_rng(0), np.repeat([0, 1, 2], [12, 16, 20])
    p_values = []
    for _ in range(500):
        found = describe(rng.standard_normal((48, 3)) + 5 * y[:, None], y)
        box, canonical = found.box_m, found.canonical
        tests = box.f, box.chi_square, canonical.tests[1], canonical.chi_square_tests[1]
        p_values.append([test.p_value for test in tests])
    assert stats.kstest(p_values, "uniform").pvalue.min() > 0.01


def test_classification_functions_give_the_posteriors_of_lda():
    X, y = real("wine")
    priors = [0.2, 0.1, 0.7]
    functions = describe(X, y, priors=priors).functions
    scores = X @ functions.coefficients + functions.constants
    odds = np.exp(scores - scores.max(axis=1, keepdims=True))
    expected = LDA(priors=priors).fit(X, y).predict_proba(X)
    assert_allclose(odds / odds.sum(axis=1, keepdims=True), expected, atol=1e-9)
    assert_allclose(functions.constants - functions.plain_constants, np.log(priors))


def unit_free(found):
    tests, canonical = found.tests, found.canonical
    return np.concatenate(
        [
            [tests.wilks.f, tests.pillai.f, tests.hotelling_lawley.f, found.box_m.f.f],
            found.one_way.f[list(found.used)],
            [one.test.f for one in found.contributions],
            found.distances.f.ravel(),
            canonical.standardized.ravel(),
            canonical.class_means.ravel(),
        ]
    )


@pytest.mark.parametrize("scales", [[1e-6, 1, 1e6], [1e-140, 1e140, 1]])
def test_units_origin_and_order_do_not_matter(scales):
    X, y = blobs()
    order = np.random.default_rng(0).permutation(len(X))
    moved = describe(((X + 1e5) * scales)[order], y[order])
    assert_allclose(unit_free(moved), unit_free(describe(X, y)), rtol=1e-6)


def test_weights_are_copies_also_across_chunks():
    X, y = blobs()
    weights = np.random.default_rng(0).integers(0, 900, len(X))
    copies = describe(X.repeat(weights, axis=0), y.repeat(weights))
    weighted = describe(X, y, weights)
    assert_allclose(unit_free(weighted), unit_free(copies), rtol=1e-8)
    assert_allclose(weighted.spreads, copies.spreads, rtol=1e-10)


def test_rows_with_no_label_are_left_out():
    X, y = blobs()
    found = describe(X, np.where(np.arange(len(y)) < 30, np.nan, y))
    assert_allclose(unit_free(found), unit_free(describe(X[30:], y[30:])), rtol=1e-9)
    assert "30 rows with no label" in found.notes[0]


def test_classes_far_apart_keep_all_their_columns():
    X, y = blobs()
    found = describe(X + 1e6 * y[:, None], y)
    assert found.used == (0, 1, 2)
    assert found.box_m.m == pytest.approx(describe(X, y).box_m.m, rel=1e-6)


def test_constant_and_dependent_columns_are_named_and_change_nothing():
    X, y = real("iris")
    columns = np.column_stack([np.full(150, 0.1), X, X[:, 0] + X[:, 1]])
    found = describe(pl.DataFrame(columns, schema=["flat", "a", "b", "c", "d", "sum"]), y)
    assert_allclose(unit_free(found), unit_free(describe(X, y)), rtol=1e-9)
    assert np.isnan(found.one_way.f[0])
    assert "Constant, and so not tested: 'flat'" in str(found)
    assert "set aside: 'sum'" in str(found)


def test_a_perfect_separator_is_pointed_out():
    X, y = blobs()
    found = describe(np.column_stack([X, 0.1 * y]), y)
    assert found.one_way.f[3] == np.inf
    assert found.used == (0, 1, 2)
    assert "separate some classes perfectly" in found.notes[0]
    assert describe([[2], [2], [5], [5]], [0, 0, 1, 1]).tests is None


@pytest.mark.parametrize("n_columns", [9, 20, 6000])
def test_with_too_few_rows_only_single_columns_are_tested(n_columns):
    X, y = np.random.default_rng(0).standard_normal((10, n_columns)), np.arange(10) % 2
    found = describe(X, y)
    assert found.tests is found.canonical is found.distances is found.functions is None
    assert "columns together" in found.notes[0]
    assert_allclose(found.one_way.p_values, stats.f_oneway(X[y == 0], X[y == 1]).pvalue)
    with pytest.raises(InputError, match="no canonical variates"):
        found.plot()


def test_a_class_of_one_row():
    X, y = (part[:101] for part in real("iris"))
    found = describe(X, y)
    assert np.isnan(found.spreads[2]).all()
    assert found.tests.wilks.df2 == 190
    assert found.box_m.classes == (0, 1)
    assert found.box_m.m == pytest.approx(describe(X[:100], y[:100]).box_m.m)
    assert "Box's M leaves out 2" in str(found)


@pytest.mark.parametrize(
    ("X", "y", "weights"),
    [
        ([[1.0], [2.0]], [0, 1], None),
        ([[1.0, 5]] * 4, [0, 0, 1, 1], None),
        ([[-1.0], [1], [-2], [2]], [0, 0, 1, 1], None),
        (*blobs(6, 3), None),
        (*blobs(), np.full(120, 1 / 120)),
    ],
    ids=["one row each", "all constant", "equal means", "just enough rows", "weights sum to 1"],
)
@pytest.mark.filterwarnings("error")
def test_degenerate_rows_print_no_nonsense(X, y, weights):
    found = describe(X, y, weights)
    assert "nan" not in str(found).replace("determinant", "")
    json.dumps(found.to_dict(), allow_nan=False)


@pytest.mark.parametrize(
    ("y", "message"), [([None] * 3, "No row has a label"), ([1] * 3, "one class")]
)
def test_labels_of_two_classes_are_needed(y, message):
    with pytest.raises(InputError, match=message):
        describe([[1], [2], [3]], y)
