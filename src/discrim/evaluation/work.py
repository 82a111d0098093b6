"""A rough measure of what a fit costs, which decides how many refits are affordable.

It depends on the data's size and the kind of rule, never on a clock, so the same input always
gets the same method. The unit is one arithmetic step; a core does about 5e9 of them a second.
"""

from typing import NamedTuple

import numpy as np

from discrim.training.recipe import Recipe
from discrim.training.rows import Rows, Source

REFIT_BUDGET = 3e10
# Searches that choose k or a bandwidth judge no more than about this many rows.
_TUNING_QUERIES = 4000


class _Effort(NamedTuple):
    fixed: float
    passes: float


# Each kind of fit with its parameters given, then with some of them to choose.
_ONE_PASS = _Effort(2e6, 1), _Effort(2e7, 10)
_EM = _Effort(1e8, 300), _Effort(4e8, 2000)
_SEARCH = {
    "knn": (_Effort(4e6, 0.1), _Effort(2e7, 1)),
    "kda": (_Effort(4e6, 0.3), _Effort(2e7, 4)),
}
_UNKNOWN = _Effort(6e7, 100)


def fit_work(recipe: Recipe, rows: Source, *, tuned: bool) -> float:
    """The work of one fit. A weight counts as so many rows, and a constant column as none."""
    while hasattr(recipe, "base"):
        recipe = recipe.base
    n_rows = float(np.ceil(rows.frequencies).sum()) if isinstance(rows, Rows) else rows.shape[0]
    n_columns = int(rows.survey.varies.sum())
    if recipe.method in _SEARCH:
        effort = _SEARCH[recipe.method][tuned]
        queries = max(min(n_rows, _TUNING_QUERIES), n_rows / 100)
        return effort.fixed + effort.passes * n_rows * queries * (n_columns + 20)
    if recipe.method == "mda" or (recipe.uses_unlabeled and rows.unlabeled_count):
        effort = _EM[tuned]
    else:
        effort = _ONE_PASS[tuned] if recipe.method in ("lda", "qda", "rda") else _UNKNOWN
    one_pass = (n_rows + max(len(rows.classes), 1) * n_columns / 3) * n_columns * (n_columns + 10)
    return effort.fixed + effort.passes * one_pass
