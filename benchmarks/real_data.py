"""Public data sets, from scikit-learn and from R's MASS, mclust and mlbench."""

import io
import subprocess

import numpy as np
from sklearn import datasets

# For each set in R: its package, its measurements and its classes.
_IN_R = {
    "banknote": ("mclust", "d[-1]", "d[[1]]"),
    "biopsy": ("MASS", "d[2:10]", "d[[11]]"),
    "crabs": ("MASS", "d[4:8]", "paste(d$sp, d$sex)"),
    "Glass": ("mlbench", "d[-10]", "d[[10]]"),
    "Ionosphere": ("mlbench", "d[3:34]", "d[[35]]"),
    "LetterRecognition": ("mlbench", "d[-1]", "d[[1]]"),
    "PimaIndiansDiabetes": ("mlbench", "d[-9]", "d[[9]]"),
    "Satellite": ("mlbench", "d[-37]", "d[[37]]"),
    "Sonar": ("mlbench", "d[-61]", "d[[61]]"),
    "thyroid": ("mclust", "d[-1]", "d[[1]]"),
    "Vehicle": ("mlbench", "d[-19]", "d[[19]]"),
    "Vowel": ("mlbench", "d[2:10]", "d[[11]]"),
}


def load(name):
    """X and classes 0, 1, ... of the rows that have every measurement."""
    if name not in _IN_R:
        return getattr(datasets, f"load_{name}")(return_X_y=True)
    package, X, y = _IN_R[name]
    script = f"""
        d <- na.omit(get(data({name}, package = "{package}")))
        write.table(cbind(data.matrix({X}), factor({y})), row.names = FALSE, col.names = FALSE)
    """
    text = subprocess.run(["Rscript", "-e", script], check=True, capture_output=True).stdout
    table = np.loadtxt(io.BytesIO(text))
    return np.ascontiguousarray(table[:, :-1]), table[:, -1].astype(int) - 1
