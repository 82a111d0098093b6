"""Timing beside peers. A suite is a module here whose `cases()` yields `Case`s."""

import shutil
import subprocess
import tempfile
import time
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np


@dataclass
class Timed:
    """What a peer returns where it times itself, as an R script does."""

    seconds: float
    answer: Any


@dataclass
class Case:
    """`agree(ours, theirs)` judges each peer's answer. `target` is the speed-up to reach."""

    name: str
    ours: Callable[[], Any]
    peers: dict[str, Callable[[], Any]]
    agree: Callable[[Any, Any], bool]
    target: float = 1.0


class MissingPeerError(Exception):
    """A peer is not installed."""


def gaussian_classes(n_rows, n_columns, n_classes, seed=0):
    """Overlapping classes, about two standard deviations apart."""
    rng = np.random.default_rng(seed)
    y = rng.permutation(np.arange(n_rows) % n_classes)
    means = rng.standard_normal((n_classes, n_columns)) * np.sqrt(2 / n_columns)
    return rng.standard_normal((n_rows, n_columns)) + means[y], y


def best_time(call, seconds=1.0):
    """The least time of a call after one warm-up, and its answer: of five or more, unless slow."""
    call()
    times, deadline = [], time.perf_counter() + seconds
    while time.perf_counter() < deadline + (8 * seconds if len(times) < 5 else 0) or not times:
        start = time.perf_counter()
        answer = call()
        times.append(time.perf_counter() - start)
        if isinstance(answer, Timed):
            times[-1], answer = answer.seconds, answer.answer
    return min(times), answer


def in_r(library, expression, X, y):
    """Time an R expression of X and the factor y, whose value is a vector of numbers."""
    if not shutil.which("Rscript"):
        raise MissingPeerError("R")
    with tempfile.TemporaryDirectory() as folder:
        np.column_stack([X, y]).astype(float).T.tofile(Path(folder, "in"))
        script = f"""
            library({library})
            table <- matrix(readBin("in", "double", {len(X) * (X.shape[1] + 1)}), {len(X)})
            X <- table[, -ncol(table), drop = FALSE]; y <- factor(table[, ncol(table)])
            seconds <- system.time(answer <- {expression})[["elapsed"]]
            writeBin(c(seconds, as.double(answer)), "out")
        """
        subprocess.run(["Rscript", "-e", script], cwd=folder, check=True, capture_output=True)
        out = np.fromfile(Path(folder, "out"))
    return Timed(out[0], out[1:])


def shape_name(X, y):
    rows = f"{len(X) / 1e6:g}M" if len(X) >= 10**6 else f"{len(X) / 1e3:g}k"
    return f"{rows if len(X) >= 1000 else len(X)} x {X.shape[1]}, {len(set(y))} classes"
