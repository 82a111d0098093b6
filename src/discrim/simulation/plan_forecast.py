"""Plausible learning curves, and what they say of any number of labelled and unlabelled rows."""

from __future__ import annotations

from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from discrim.arrays import Floats
from discrim.caching import cached_property

LEVEL = 0.9
# No purchase goes beyond so many rows.
MOST_ROWS = 10**12
_CANDIDATES = 4096


@dataclass(frozen=True, eq=False)
class Help:
    """What unlabelled rows do. Unless a gain was `shown`, it only widens the interval.

    Each is `worth` so many labels, but what they lead to is worse than that by a `shortfall`, of
    which there is one for each curve. They gain no more with few labels than with `n_labeled`.
    `harm` is the most that they may add.
    """

    shown: bool = False
    worth: float = 0.0
    n_labeled: float = 1.0
    shortfalls: Floats = field(default_factory=lambda: np.zeros(1))
    harm: float = 0.0


@dataclass(frozen=True, eq=False)
class Outlook:
    """One measure of loss. `curves` (draws x sizes) are for labels alone, at `log_sizes`."""

    log_sizes: Floats
    curves: Floats
    help: Help = field(default_factory=Help)

    def helped(self, help: Help, scale: float) -> Outlook:
        scaled = replace(help, shortfalls=help.shortfalls * scale, harm=help.harm * scale)
        return replace(self, help=scaled)

    @cached_property
    def _median(self) -> Floats:
        """Never rising: where the draws do, it takes the worst that is still to come."""
        return np.maximum.accumulate(np.median(self.curves, axis=0)[::-1])[::-1]

    @cached_property
    def _shortfall(self) -> float:
        return float(self.help.shortfalls.mean())

    def _central(self, n_labeled: Any) -> Floats:
        return np.asarray(np.interp(np.log(n_labeled), self.log_sizes, self._median))

    def _drawn(self, n_labeled: Any) -> Floats:
        place = np.interp(np.log(n_labeled), self.log_sizes, np.arange(len(self.log_sizes)))
        left = min(int(place), len(self.log_sizes) - 2)
        return np.asarray(self.curves[:, left : left + 2] @ [left + 1 - place, place - left])

    def _with_help(self, curve: Any, n_labeled: Any, n_unlabeled: Any, shortfall: Any) -> Floats:
        alone, help = curve(n_labeled), self.help
        untried = np.maximum(alone - curve(help.n_labeled), 0) * (n_labeled < help.n_labeled)
        helped = curve(n_labeled + help.worth * n_unlabeled) + shortfall + untried
        return np.asarray(np.minimum(alone, helped))

    def rates(self, n_labeled: Any, n_unlabeled: Any = 0) -> Floats:
        """The forecast, for numbers or arrays. It never rises with either."""
        if not self.help.shown:
            return self._central(n_labeled)
        return self._with_help(self._central, n_labeled, n_unlabeled, self._shortfall)

    def rate(self, n_labeled: float, n_unlabeled: float = 0) -> float:
        return float(self.rates(n_labeled, n_unlabeled))

    def gains_with(self, n_labeled: float) -> bool:
        """Whether unlabelled rows can take anything worth mention off the forecast."""
        return self.rate(n_labeled, 10**6) < 0.98 * self.rate(n_labeled)

    def draws(self, n_labeled: float, n_unlabeled: float = 0) -> Floats:
        return self._with_help(self._drawn, n_labeled, n_unlabeled, self.help.shortfalls)

    def interval(self, n_labeled: float, n_unlabeled: float = 0) -> tuple[float, float]:
        draws, rate = self.draws(n_labeled, n_unlabeled), self.rate(n_labeled, n_unlabeled)
        unhelped = draws if self.help.shown else self._drawn(n_labeled)
        high = np.quantile(unhelped, (1 + LEVEL) / 2)
        high += self.help.harm * n_unlabeled / (n_labeled + n_unlabeled)
        high = min(high, self.curves.max())
        return min(float(np.quantile(draws, (1 - LEVEL) / 2)), rate), max(float(high), rate)

    def chance(self, target: float, n_labeled: float, n_unlabeled: float = 0) -> float:
        """The share of the curves that reach the target."""
        return float(np.mean(self.draws(n_labeled, n_unlabeled * self.help.shown) <= target))

    def labels_for(self, target: float) -> float:
        """The fewest labels that reach a target by themselves; over MOST_ROWS if none do."""
        return float(_least(lambda n: self._central(n) <= target, np.ones(1, np.int64))[0])

    def cheapest(
        self, target: float, label_cost: float, row_cost: float, n_labeled: int, n_rows: int
    ) -> tuple[int, int] | None:
        """The labelled and unlabelled rows that reach a target at the least cost, or None.

        `n_rows` are in hand, of which `n_labeled` have labels. Each number of labels is given the
        fewest rows that it needs. The cost is convex in the labels, but for rounding, so where
        they are too many to try, the search closes in on the best of an even spread.
        """
        enough = self.labels_for(target)
        if enough > MOST_ROWS:
            return None
        low, high = n_labeled, max(int(enough), n_labeled)
        while True:
            labels = np.unique(np.linspace(low, high, _CANDIDATES).round().astype(np.int64))
            spare = _least(
                lambda n: self.rates(labels, n) <= target,  # noqa: B023
                np.maximum(n_rows - labels, 0),
            )
            costs = label_cost * (labels - n_labeled) + row_cost * (labels + spare - n_rows)
            costs = np.where(spare > MOST_ROWS, np.inf, costs)
            best = int(np.lexsort((labels, labels + spare, costs))[0])
            if len(labels) > high - low:
                return int(labels[best]), int(spare[best])
            low, high = int(labels[max(best - 8, 0)]), int(labels[min(best + 8, len(labels) - 1)])


def _least(reaches: Any, low: Any) -> Any:
    """Elementwise, the least whole number from `low` that `reaches`; over MOST_ROWS if none."""
    high = np.full_like(low, MOST_ROWS + 1)
    while (low < high).any():
        middle = (low + high) // 2
        reached = reaches(middle)
        low, high = (
            np.where(reached, low, np.minimum(middle + 1, high)),
            np.where(reached, middle, high),
        )
    return high
