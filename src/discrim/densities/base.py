"""What a model of the class densities must give."""

from abc import ABC, abstractmethod
from typing import ClassVar

import numpy as np

from discrim.arrays import Floats
from discrim.compute.threads import chunk_rows

# A spread this small beside the values themselves is rounding, as in 0.1 + 0.2 against 0.3.
ROUNDING = 4 * np.finfo(float).eps


def one_copy(weights: Floats) -> Floats:
    """The weight that is held out of each row: 1 of a whole number, and all of any other.

    A weight of 2.5 counts no copies. Were part of it left in, the row would help to judge itself.
    """
    return np.where(weights == np.floor(weights), 1.0, weights)


class Density(ABC):
    """An immutable model of all classes' densities: a frozen dataclass of arrays and numbers.

    X is rows x columns, float64, of any strides. A class that had no training rows has density 0.
    What can be derived from the fields (factors, trees) is a cached property, so is not saved.
    """

    handles_missing: ClassVar[bool] = False
    holds_rows: ClassVar[bool] = False

    @abstractmethod
    def log_densities(self, X: Floats) -> Floats:
        """log f_k(x), rows x classes."""

    def scores(self, X: Floats) -> Floats:
        """The log densities up to a number in each row, which is all that a decision needs."""
        return self.log_densities(X)

    @abstractmethod
    def strangeness(self, X: Floats) -> Floats:
        """A distance (not squared) from each row to the nearest class, for `typicality`."""

    @abstractmethod
    def check(self, n_columns: int, n_classes: int) -> None:
        """Raise ValueError unless the fields fit together, since kernels check no bounds."""

    def batch_rows(self, n_columns: int, n_classes: int) -> int:
        """Rows to pass in one call. Batches run on all cores; a lone one may use them itself."""
        return chunk_rows(max(n_columns, n_classes))
