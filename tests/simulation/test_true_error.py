"""True errors through the public interface, each against a slow and obvious computation."""

import numpy as np
import polars as pl
import pytest
from datasets import real
from scipy import integrate, stats
from scipy.special import ndtr
from sklearn import discriminant_analysis, ensemble, linear_model, naive_bayes, neighbors, svm, tree
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from discrim import LDA, MDA, QDA, InputError, Population

TWO = Population.normal([0, 1], 1, [0.5, 0.5])
UNEQUAL = Population.normal(
    [[0, 0, 0], [1.5, 0.5, 0]], [np.eye(3), [[2, 0.8, 0], [0.8, 1, 0], [0, 0, 0.4]]], [0.7, 0.3]
)
SKEWED = Population([stats.lognorm(0.5), stats.gamma(3)], [0.4, 0.6])


def scattered_classes(n_classes, n_columns):
    means = np.random.default_rng(n_classes).normal(size=(n_classes, n_columns))
    return Population.normal(means, (np.eye(n_columns) + 0.5) / 2)


def assert_matches_a_count(population, model, n=200_000):
    """Hold every figure to plain counting on a fresh sample, within five standard errors."""
    found, (X, y) = population.actual_error(model), population.sample(n, 99)
    decided = model.decide(X) if hasattr(model, "decide") else model.predict(X)
    for k, name in enumerate(population.classes):
        own = decided[y == name]
        counted = np.array([np.mean(own == other) for other in (*population.classes, None)])
        claimed = np.append(found.confusion[k], found.abstentions[k])
        noise = 5 * np.sqrt((claimed * abs(1 - claimed) + 1 / len(own)) / len(own))
        assert (abs(counted - claimed) <= noise + found.tolerance).all()
        assert claimed.sum() == pytest.approx(1, abs=2 * found.tolerance)
    return found


def test_the_optimal_error_of_two_normals():
    found = TWO.optimal_error()
    assert abs(found.rate - ndtr(-0.5)) <= found.tolerance < 1e-10
    assert 1 - found.rate == pytest.approx(0.691462, abs=1e-6)
    assert "0.308538" in repr(found)
    assert found.to_dict()["confusion"][0] == pytest.approx([ndtr(0.5), ndtr(-0.5)])


def test_costs_move_the_threshold_the_right_way():
    population = Population.normal({"well": 0, "ill": 2}, 1, {"ill": 0.1, "well": 0.9})
    found = population.optimal_error({("ill", "well"): 20})
    cut = 1 + np.log(0.9 / (0.1 * 20)) / 2
    assert found.cost == pytest.approx(0.9 * ndtr(-cut) + 20 * 0.1 * ndtr(cut - 2), abs=1e-12)
    rule = population.bayes_rule({("ill", "well"): 20})
    assert rule.predict([[cut - 1e-6], [cut + 1e-6]]).tolist() == ["well", "ill"]
    assert population.actual_error(rule).cost == found.cost
    assert np.mean(rule.typicality(population.sample(5000, 1)[0]) < 0.05) == pytest.approx(
        0.05, abs=0.02
    )


@pytest.mark.parametrize(("origin", "unit"), [(0, 1), (1e6, 1), (0, 1e-100), (0, 1e100)])
def test_a_linear_rule_in_closed_form_at_any_origin_and_unit(origin, unit):
    means, covariance = np.array([[0, 0], [1, 2.0]]), np.array([[1, 0.5], [0.5, 2]])
    X, y = Population.normal(means, covariance, [0.3, 0.7]).sample(60)
    plain = LDA().fit(X, y)
    w, b = plain.coef_[-1], plain.intercept_[-1]
    if len(plain.coef_) == 2:
        w, b = w - plain.coef_[0], b - plain.intercept_[0]
    second = ndtr((means @ w + b) / np.sqrt(w @ covariance @ w))
    moved = Population.normal(means * unit + origin, covariance * unit**2, [0.3, 0.7])
    found = moved.actual_error(LDA().fit(X * unit + origin, y))
    assert found.confusion[:, 1] == pytest.approx(second, abs=1e-9)
    assert found.method == "closed form"


def test_a_quadratic_rule_against_quadrature_over_its_region():
    covariances = np.array([[[1, 0.3], [0.3, 1]], [[3, -1], [-1, 0.7]]])
    population = Population.normal([[0, 0], [1, 1]], covariances)
    model = QDA().fit(*population.sample(80))

    def second_given(x):  # The log odds is a parabola in the other column.
        odds = np.diff(model.predict_log_proba([[x, -1], [x, 0], [x, 1]]))[:, 0]
        parabola = np.polyfit([-1, 0, 1], odds, 2)
        roots = np.roots(parabola)
        inside = 0.0 if roots.imag.any() else abs(np.diff(ndtr((roots - 0.3 * x) / 0.91**0.5))[0])
        return (1 - inside if parabola[0] > 0 else inside) * np.exp(-x * x / 2) / np.sqrt(2 * np.pi)

    exact, _ = integrate.quad(second_given, -8, 8, epsabs=1e-10, epsrel=0, limit=200)
    found = population.actual_error(model)
    assert found.confusion[0, 1] == pytest.approx(exact, abs=1e-9)
    assert found.tolerance < 1e-10


@pytest.mark.parametrize(
    ("population", "model", "method"),
    [
        (UNEQUAL, LDA(costs={(1, 0): 4}, reject=0.3), "closed form"),
        (UNEQUAL, LDA(covariance="diagonal", priors="equal"), "closed form"),
        (UNEQUAL, LDA(priors=[1, 0]), "closed form"),
        (UNEQUAL, QDA(costs=[[0.5, 1], [3, 0]], reject=0.7), "quadratic form"),
        (UNEQUAL, QDA(covariance="diagonal"), "quadratic form"),
        (UNEQUAL, MDA(n_components=2, pooled=False), "quasi"),
        (scattered_classes(3, 4), LDA(costs=[[0, 3, 3], [1, 0, 1], [1, 1, 0]]), "multivariate"),
        (scattered_classes(6, 2), LDA(), "multivariate"),
        (scattered_classes(5, 3), LDA(), "multivariate"),
        (scattered_classes(3, 2), LDA(costs={(0, 1): 5}, reject=0.4), "quasi"),
        (scattered_classes(4, 1), QDA(reject=0.55), "exact boundaries"),
        (SKEWED, MDA(n_components=2, pooled=False), "exact boundaries"),
        (UNEQUAL, linear_model.LogisticRegression(), "closed form"),
        (UNEQUAL, linear_model.RidgeClassifier(), "closed form"),
        (UNEQUAL, svm.SVC(kernel="linear"), "closed form"),
        (UNEQUAL, naive_bayes.GaussianNB(), "quadratic form"),
        (UNEQUAL, discriminant_analysis.QuadraticDiscriminantAnalysis(), "quadratic form"),
        (scattered_classes(3, 2), linear_model.LogisticRegression(), "multivariate"),
        (UNEQUAL, make_pipeline(StandardScaler(), QDA(costs={(1, 0): 3})), "quasi"),
        (SKEWED, ensemble.RandomForestClassifier(3, random_state=0), "exact boundaries"),
        (Population([stats.poisson(2), stats.nbinom(3, 0.4)]), QDA(), "sum"),
        (Population([[stats.expon(), stats.t(3)], [stats.gamma(2), stats.norm()]]), LDA(), "quasi"),
        (Population([stats.multivariate_t([0, m], df=4) for m in (0, 2)]), LDA(), "quasi"),
    ],
)
def test_every_method_agrees_with_counting(population, model, method):
    found = assert_matches_a_count(population, model.fit(*population.sample(150)))
    assert method in found.method
    assert found.tolerance < (1e-8 if found.exact else 5e-3)


def test_the_tolerance_of_sampling_is_true():
    X, y = UNEQUAL.sample(100)
    exact = UNEQUAL.actual_error(QDA(costs={(1, 0): 9}).fit(X, y))
    hidden = make_pipeline(StandardScaler(), QDA(costs={(1, 0): 9})).fit(X, y)
    found = UNEQUAL.actual_error(hidden)
    assert 0 < abs(found.confusion - exact.confusion).max() <= found.tolerance
    assert abs(found.cost - exact.cost) <= found.tolerance < 0.005


@pytest.mark.parametrize(
    "laws",
    [
        [stats.lognorm(0.5), stats.gamma(3)],
        [stats.cauchy(), stats.cauchy(2)],
        [stats.uniform(0, 2), stats.uniform(1, 3), stats.beta(0.5, 0.5)],
        [stats.Normal(mu=0, sigma=1), stats.Uniform(a=0, b=3)],
        [stats.laplace(), stats.norm(0.7, 1e-6)],
    ],
)
def test_the_optimal_error_in_one_column_against_the_densities_crossings(laws):
    shares = np.linspace(0, 1, 2001)
    x = np.concatenate([(law.ppf if hasattr(law, "ppf") else law.icdf)(shares) for law in laws])
    x = np.unique(np.append(x[np.isfinite(x)], [-1e18, 1e18]))

    def best(points):
        return np.argmax([law.pdf(points) for law in laws], axis=0)

    for _ in range(70):
        changes = np.flatnonzero(np.diff(best(x)))
        x = np.union1d(x, (x[changes] + x[changes + 1]) / 2)
    right = np.choose(best((x[1:] + x[:-1]) / 2), [np.diff(law.cdf(x)) for law in laws]).sum()
    found = Population(laws).optimal_error()
    assert abs(found.rate - (1 - right / len(laws))) <= found.tolerance < 1e-8


def test_a_region_that_only_just_exists_is_found():
    # The second class wins only within 1e-4 of 0, where no starting point need lie.
    wide, narrow, reach = stats.t(5, 0.123), stats.t(5, 0.123, 0.5), 1e-4
    odds = wide.pdf(0.123 + reach) / narrow.pdf(0.123 + reach)
    truth = Population([stats.logistic(), stats.logistic(1)])
    rule = Population([wide, narrow], [1 / (1 + odds), odds / (1 + odds)]).bayes_rule()
    inside = np.diff(stats.logistic.cdf([0.123 - reach, 0.123 + reach]))[0]
    assert truth.actual_error(rule).confusion[0, 1] == pytest.approx(inside, abs=1e-10)


@pytest.mark.parametrize(
    "model", [neighbors.KNeighborsClassifier(1), tree.DecisionTreeClassifier(random_state=0)]
)
def test_scikit_learns_narrow_regions_are_all_found(model):
    X, y = TWO.sample(1500)
    X = X.astype(np.float32).astype(float)
    order = np.argsort(X[:, 0])
    cuts = np.concatenate([[-np.inf], (X[order[1:], 0] + X[order[:-1], 0]) / 2, [np.inf]])
    exact = [np.diff(ndtr(cuts - mean))[y[order] == 1].sum() for mean in (0, 1)]
    found = TWO.actual_error(model.fit(X, y))
    # A tree rounds its input to float32, which moves each of its boundaries a little.
    allowed = 1e-6 if hasattr(model, "tree_") else found.tolerance
    assert abs(found.confusion[:, 1] - exact).max() <= allowed
    assert found.tolerance < 1e-8


def test_a_black_box_with_narrow_regions_gets_a_true_tolerance():
    starts = np.linspace(-2, 2, 30) + 1e-3 * np.pi

    class Comb:
        classes_ = np.array([0, 1])

        def predict(self, X):
            return np.sort([*starts, *(starts + 5e-5)]).searchsorted(X[:, 0]) % 2

    found = TWO.actual_error(Comb())
    exact = (ndtr(starts + 5e-5) - ndtr(starts)).sum()
    assert abs(found.confusion[0, 1] - exact) <= found.tolerance < exact / 3


def test_discrete_classes_with_a_boundary_on_a_value():
    found = Population([stats.binom(2, 0.25), stats.binom(2, 0.75)]).optimal_error()
    assert found.rate == pytest.approx(0.25, abs=1e-12)
    listed = [stats.rv_discrete(values=([0.5, 2.5], [p, 1 - p])) for p in (0.9, 0.3)]
    assert Population(listed).optimal_error().rate == pytest.approx(0.2, abs=1e-12)


def test_a_distribution_with_only_draws_and_a_density():
    population = Population([stats.dirichlet([3, 1]), stats.dirichlet([1, 3])])
    found = population.optimal_error()
    assert abs(found.rate - 0.125) <= found.tolerance < 0.005


def test_frozen_normals_are_gaussian_classes():
    found = Population([stats.multivariate_normal([0, m], np.eye(2)) for m in (0, 3)])
    assert found.optimal_error().rate == pytest.approx(ndtr(-1.5), abs=1e-12)
    assert Population([stats.norm(), stats.norm(1)]).asymptotic_constant(
        known_covariance=True
    ) == pytest.approx(0.44008, abs=5e-6)


@pytest.mark.parametrize("means", [[4, 0], [8, 0, 4]])
def test_classes_found_without_labels_take_the_nearest_true_means(means):
    population = Population.normal(means, classes=list("xyz")[: len(means)])
    model = LDA(n_classes=len(means)).fit(population.sample(2000)[0])
    assert 0 < population.actual_error(model).rate - population.optimal_error().rate < 0.002


def test_classes_are_matched_by_name_and_may_be_missing():
    population = Population.normal({"z": 0, "a": 3, "m": 6})
    X, y = population.sample(300)
    found = assert_matches_a_count(population, LDA().fit(X[y != "m"], y[y != "m"]))
    assert found.confusion[2, 1] > 0.99


@pytest.mark.parametrize("model", [LDA(), QDA(priors=[0.2, 0.3, 0.5]), MDA(n_components=2)])
def test_a_fitted_model_is_the_bayes_rule_of_its_own_population(model):
    X, y = real("iris")
    population = Population.from_model(model.fit(X[:, :2], y))
    assert population.priors == pytest.approx(model.priors_)
    assert assert_matches_a_count(population, model).rate == population.optimal_error().rate
    sample, labels = population.sample(60_000)
    assert sample[labels == 1].mean(axis=0) == pytest.approx(X[y == 1, :2].mean(axis=0), abs=0.02)


@pytest.mark.filterwarnings("ignore::discrim.DiscrimWarning")
def test_columns_that_a_model_set_aside():
    X, y = real("iris")
    constant = Population.from_model(LDA().fit(np.column_stack([np.full(150, 7.0), X]), y))
    assert (constant.sample(5)[0][:, 0] == 7).all()
    plain = Population.from_model(LDA().fit(X, y)).optimal_error().rate
    assert constant.optimal_error().rate == pytest.approx(plain, abs=1e-10)
    with pytest.raises(InputError, match="does not use the column 4"):
        Population.from_model(LDA().fit(np.column_stack([X, X.sum(axis=1)]), y))


def test_columns_in_another_order_are_refused():
    X, y = UNEQUAL.sample(50)
    frame = pl.DataFrame(X, schema=["a", "b", "c"])
    population = Population.from_model(LDA().fit(frame, y))
    named, plain = (tree.DecisionTreeClassifier(random_state=0).fit(rows, y) for rows in (frame, X))
    assert population.actual_error(named).rate == population.actual_error(plain).rate
    for model in (LDA(), linear_model.LogisticRegression()):
        with pytest.raises(InputError, match="in that order"):
            population.actual_error(model.fit(frame["c", "b", "a"], y))


def test_samples_follow_the_population_and_the_seed():
    X, y = UNEQUAL.sample(100_000, 3)
    assert y.mean() == pytest.approx(0.3, abs=0.006)
    assert np.cov(X[y == 1].T)[0] == pytest.approx([2, 0.8, 0], abs=0.06)
    assert (UNEQUAL.sample(100_000, 3)[0] == X).all()
    assert not (UNEQUAL.sample(100_000, 4)[0] == X).any()
    assert SKEWED.sample(1)[0].shape == (1, 1)


@pytest.mark.parametrize(
    ("mistake", "message"),
    [
        (lambda: Population.normal([0]), "from 2 to"),
        (lambda: Population.normal([0, np.nan]), "means must be finite"),
        (lambda: Population.normal([[0, 1], [1]]), "same shape"),
        (lambda: Population.normal([0, 1], [1, -1]), "class 1 must be a positive variance"),
        (lambda: Population.normal([[0, 0], [1, 1]], [[1, 2], [2, 1]]), "positive definite"),
        (lambda: Population.normal([[0, 0], [1, 1]], np.eye(3)), "2 x 2 matrix"),
        (lambda: Population.normal([0, 1], 1, [0.5, 0.6]), "sum to 1.1"),
        (lambda: Population.normal([0, 1], classes=["a", "a"]), "different names"),
        (lambda: Population([stats.gamma, stats.norm()]), "parameters set"),
        (lambda: Population([stats.norm(0, -1), stats.norm()]), "out of range"),
        (lambda: Population([stats.poisson(1), stats.norm()]), "discrete"),
        (lambda: Population([stats.multivariate_normal([0, 0]), stats.norm()]), "same columns"),
        (lambda: Population([stats.vonmises(2), stats.norm()]), "circular"),
        (lambda: Population([stats.norm(), stats.lognorm(200)]).sample(200), "Class 1 gave"),
        (lambda: Population([stats.wishart(3, np.eye(2))] * 2), "matrices"),
        (lambda: Population.from_model(svm.SVC()), "no densities"),
        (lambda: TWO.actual_error(svm.SVC()), "Fit it first"),
        (lambda: TWO.actual_error(LDA().fit(*UNEQUAL.sample(30))), "3 columns"),
        (lambda: TWO.actual_error(LDA().fit([[0], [1], [2], [4]], list("aabb"))), "'a', 'b'"),
        (lambda: TWO.optimal_error({(0, 2): 3}), "class 2"),
        (lambda: UNEQUAL.asymptotic_constant(), "common covariance"),
    ],
)
def test_mistakes_are_named(mistake, message):
    with pytest.raises(InputError, match=message):
        mistake()
