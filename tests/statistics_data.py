"""R's answers for the statistics, and the rows that inference/r_answers.R gave it."""

import json

import numpy as np
import polars as pl
from datasets import ROOT, reference

R_ANSWERS = json.loads((ROOT / "tests" / "inference" / "r_answers.json").read_text())


def r_data(name):
    if name == "fish":
        X, y = reference("fish", "Species")
        X[:, 4:] *= X[:, [3]] / 100
        complete = ~np.isnan(X).any(axis=1)
        return X[complete], y[complete]
    table = pl.read_csv(ROOT / "examples" / f"{name}.csv", infer_schema_length=None)
    return table[:, :-1].to_numpy(), table[:, -1].to_numpy()
