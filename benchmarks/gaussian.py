"""LDA, QDA, leave-one-out and EM."""

import numpy as np
from harness import Case, gaussian_classes, in_r, shape_name
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis, QuadraticDiscriminantAnalysis
from sklearn.mixture import GaussianMixture

from discrim import LDA, QDA, error_rate

PEERS = {
    LDA: (LinearDiscriminantAnalysis, ("lsqr", "eigen", "svd")),
    QDA: (QuadraticDiscriminantAnalysis, ("eigen", "svd")),
}


def fit_and_predict(name, rule, X, y, target=1.0, solvers=None, **options):
    """scikit-learn divides by n, so discrim is asked to as well."""
    peer, all_solvers = PEERS[rule]
    tolerance = 1e-3 if getattr(X, "itemsize", 8) == 4 else 1e-6  # It sums float32 in float32.
    return Case(
        f"{rule.__name__} fit + predict_proba, {name}",
        lambda: rule(divisor="ml", **options).fit(X, y).predict_proba(X),
        {
            f"scikit-learn {solver}": lambda solver=solver: (
                peer(solver=solver, **options).fit(X, y).predict_proba(X)
            )
            for solver in solvers or all_solvers
        },
        lambda ours, theirs: np.abs(ours - theirs).max() < tolerance,
        target,
    )


def leave_one_out(rule, X, y):
    call = f"t({rule.__name__.lower()}(X, y, CV = TRUE)$posterior)"
    return Case(
        f"{rule.__name__} leave-one-out, {shape_name(X, y)}",
        lambda: error_rate(rule(), X, y).posteriors,
        {"MASS": lambda: in_r("MASS", call, X, y)},
        lambda ours, theirs: np.abs(ours.ravel() - theirs).max() < 1e-8,
        10,
    )


def twenty_sweeps(X, y, target):
    k = y.max() + 1

    def peer(start):
        return GaussianMixture(k, max_iter=20, tol=0, init_params=start, random_state=0).fit(X)

    return Case(
        f"EM, 20 sweeps, one start, {shape_name(X, y)}",
        lambda: QDA(n_classes=k, n_init=1, max_iter=20, tol=0).fit(X),
        {"scikit-learn": lambda: peer("kmeans")},
        # The starts differ, so the fits need only be as likely, to a thousandth a row.
        lambda ours, theirs: (
            ours.n_iter_ == theirs.n_iter_
            and ours.log_likelihood_ / len(X) > theirs.score(X) - 1e-3
        ),
        target,
    )


def cases():
    for shape, targets in (
        ((1_000_000, 10, 3), (4, 4)),
        ((200_000, 100, 10), (3, 4)),
        ((150, 4, 3), (1, 1)),
    ):
        X, y = gaussian_classes(*shape)
        for rule, target in zip((LDA, QDA), targets, strict=True):
            yield fit_and_predict(shape_name(X, y), rule, X, y, target)
    for rule in (LDA, QDA):
        yield leave_one_out(rule, *gaussian_classes(1_000_000, 10, 3))
    for shape, target in (((200_000, 2, 3), 20), ((200_000, 10, 5), 15), ((50_000, 50, 5), 5)):
        yield twenty_sweeps(*gaussian_classes(*shape), target)
