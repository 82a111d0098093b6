"""Titles, legends and rows drawn as points, so that every plot has them alike."""

from __future__ import annotations

import textwrap
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from discrim.arrays import Floats, Ints, Label
from discrim.report.layout import printable
from discrim.report.style import INK, MUTED, PALETTE, colour, literal, marker
from discrim.training.rows import UNLABELED, Rows, Source
from discrim.training.sampling import sample_rows

if TYPE_CHECKING:
    from matplotlib.axes import Axes

MOST_POINTS = 3000
NAME_LENGTH = 24
_MOST_NAMED = 40


def name(label: object) -> str:
    return literal(label, NAME_LENGTH)


def titled(ax: Axes, title: str, note: str = "") -> Axes:
    """A title, and under it what the reader must know to read the plot rightly. Both are plain."""
    inches = ax.get_position().width * ax.figure.bbox.width / ax.figure.dpi
    lines = textwrap.wrap(printable(note), max(30, int(15 * inches)))
    ax.set_title(literal(title), loc="left", size=11, weight="bold", pad=8 + 10 * len(lines))
    text = "\n".join(map(literal, lines))
    place: dict[str, Any] = {"xycoords": "axes fraction", "textcoords": "offset points"}
    ax.annotate(text, (0, 1), (0, 5), va="bottom", size=8, color=MUTED, **place)
    return ax


def legend_beside(ax: Axes) -> None:
    if ax.get_legend_handles_labels()[0]:
        legend = ax.legend(loc="upper left", bbox_to_anchor=(1, 1), frameon=False, fontsize=8)
        for handle in legend.legend_handles:
            if handle is not None and hasattr(handle, "set_sizes"):  # However small the points are.
                handle.set_sizes([28])


def shown_rows(source: Source, most: int = MOST_POINTS) -> tuple[Rows, str]:
    """All rows, or a sample in which even a rare class shows; and a sentence if it is a sample."""
    if isinstance(source, Rows) and len(source) <= most:
        return source, ""
    each = max(5, most // int((source.label_counts > 0).sum()))
    sample = sample_rows(source, each, 0, by_label=True)
    of_each = f", up to {each:,} of each class" if source.classes else ""
    return sample, f"A sample of {len(sample):,} of {source.shape[0]:,} rows is drawn{of_each}."


def scatter_classes(ax: Axes, points: Floats, codes: Ints, classes: Sequence[Label]) -> None:
    """Rows x 2 points by class. Where colours must repeat, names stand on the classes."""
    size = float(np.clip(4000 / len(points), 5, 24))
    look: dict[str, Any] = {"s": size, "linewidths": 0, "rasterized": len(points) > 500}
    few = len(classes) <= len(PALETTE)
    if (unknown := codes == UNLABELED).any():
        ax.scatter(*points[unknown].T, color="#9aa5b1", alpha=0.6, label="(no label)", **look)
    present = np.unique(codes[~unknown]).tolist()
    for k in present:
        own, label = points[codes == k], name(classes[k])
        look["label"] = label if few else None
        ax.scatter(*own.T, color=colour(k), marker=marker(k), alpha=0.8 if few else 0.55, **look)
        if not few and len(present) <= _MOST_NAMED:
            tag(ax, np.median(own, axis=0), k, classes[k])


def tag(ax: Axes, place: Sequence[float] | Floats, code: int, label: Label) -> None:
    box = {"boxstyle": "round,pad=0.2", "fc": "white", "ec": colour(code), "alpha": 0.85}
    look: dict[str, Any] = {"ha": "center", "va": "center", "size": 7, "color": INK, "bbox": box}
    ax.text(place[0], place[1], literal(label, 14), zorder=5, clip_on=True, **look)
