"""The estimator that goes with a method's name, or with a fitted model."""

from importlib import import_module
from typing import Any

from discrim.errors import check_choice
from discrim.training.recipe import METHODS


def estimator_type(method: str) -> Any:
    check_choice("A model's name", method, METHODS)
    home = "neighbours" if method in ("knn", "kda") else "gaussian"
    return getattr(import_module(f"discrim.api.{home}"), method.upper())


def estimator_of(fitted: Any, unlabeled: Any = None) -> Any:
    """The fitted estimator of a classifier or regressor, with its recipe's parameters."""
    recipe = fitted.recipe
    if recipe.method == "stepwise":
        from discrim.api.inference import Stepwise

        return Stepwise.around(_unfitted(recipe.inner, unlabeled), fitted)
    return _unfitted(recipe, unlabeled).adopt(fitted)


def _unfitted(recipe: Any, unlabeled: Any) -> Any:
    estimator = estimator_type(recipe.method)()
    given = vars(recipe) | {"unlabeled": unlabeled}
    return estimator.set_params(**{name: given[name] for name in estimator.get_params()})
