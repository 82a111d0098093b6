"""LDA's error on the unlabelled rows of real data: labels alone, plain EM, and the default."""

import warnings

import numpy as np
from real_data import load

from discrim import LDA

SETS = (
    "iris", "wine", "breast_cancer", "digits", "banknote", "biopsy", "crabs", "Glass", "Ionosphere",
    "PimaIndiansDiabetes", "Sonar", "thyroid", "Vehicle", "Vowel",
)  # fmt: skip
SPLITS = 30


def errors(X, y, per_class, seed):
    rng = np.random.default_rng(seed)
    partial = np.full(len(y), np.nan)
    for k in np.unique(y):
        partial[rng.permutation(np.flatnonzero(y == k))[:per_class]] = k
    hidden = np.isnan(partial)
    models = LDA(unlabeled_weight=0), LDA(unlabeled_weight=1, n_init=1), LDA()
    return [1 - model.fit(X, partial).score(X[hidden], y[hidden]) for model in models]


def main():
    warnings.simplefilter("ignore")
    print("| Data | 5 labels a class | 10 labels a class |\n|---|---|---|")
    for name in SETS:
        X, y, cells = *load(name), []
        for per_class in (5, 10):
            table = [errors(X, y, per_class, 1000 + seed) for seed in range(SPLITS)]
            alone, plain, default = 100 * np.mean(table, axis=0)
            bound = alone + 1.5 if plain >= alone else alone - 2 / 3 * (alone - plain)
            cells.append(f"{alone:.1f} / {plain:.1f} / {default:.1f}{' *' * int(default > bound)}")
        print(f"| {name} | {' | '.join(cells)} |", flush=True)


if __name__ == "__main__":
    main()
