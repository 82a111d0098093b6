"""Signs that a table is not simply one independent case a row."""

from collections.abc import Mapping

import numpy as np
import polars as pl

from discrim.arrays import Floats
from discrim.io.cells import as_text, nameless, tidy
from discrim.io.identifiers import all_whole, identifier_evidence, names_identifier
from discrim.io.reading import Reader, Reading
from discrim.io.table import Batch

_TOTAL = r"(?i)^(grand )?(totals?|sum|mean|average):?$"


class Repeats:
    """Looks, batch by batch, for an identifier that repeats, unless rows have groups already."""

    def __init__(self, reader: Reader, left_out: Mapping[str, str]) -> None:
        table, reading = reader.table, reader.reading
        self._hashes: dict[str, list[pl.Series]] = {}
        roles = {reading.label, reading.weight, *reading.targets}
        judged = reading.group is None and (reading.label or reading.targets)
        for column in table.columns if judged else ():
            reason = left_out.get(column, "")
            if column in reading.spans or column in roles:
                continue
            named = names_identifier(column) and column not in table.unnamed
            subjects = reason.startswith("text") and _like_subjects(table.head.column(column))
            if named or subjects or reason.startswith("an identifier"):
                self._hashes[column] = []

    def add(self, batch: Batch) -> None:
        for column, hashes in self._hashes.items():
            hashes.append(batch.column(column).drop_nulls().hash())

    def cautions(self) -> list[str]:
        said = []
        for column, hashes in self._hashes.items():
            values = pl.concat(hashes)
            if 1 < (distinct := values.n_unique()) < len(values):
                said.append(
                    f"The column {column!r} repeats: {distinct:,} values in {len(values):,} rows. "
                    "If rows that share one come from the same subject, the error rates here are "
                    f"too low; give --group {column if column.isidentifier() else repr(column)}."
                )
        return said


def _like_subjects(cells: pl.Series) -> bool:
    """Many values with a few rows each, as subjects have and categories do not."""
    values = as_text(cells).drop_nulls()
    return values.n_unique() >= 15 and 1.5 <= len(values) / values.n_unique() <= 30


def order_cautions(X: Floats, reading: Reading, *, chosen: bool) -> list[str]:
    """Features that may be identifiers, although the evidence is weak or they were `chosen`."""
    said = []
    for name, span in reading.spans.items():
        values = X[:, span.start]
        if name in reading.levels or len(values) < 20 or not all_whole(values[:200]):
            continue
        doubt = identifier_evidence(name, values[:2000]) if chosen else None
        if not doubt and _in_order(values[:200]) and _in_order(values, changes=10):
            doubt = "an identifier, since the rows are in its order"
        if doubt:
            said.append(
                f"The column {name!r} is used as a measurement, but may be {doubt}. If so it can "
                "give the class away: leave it out with --exclude."
            )
    return said


def _in_order(values: Floats, changes: int = 0) -> bool:
    steps = np.diff(values)
    return bool(((steps >= 0).all() or (steps <= 0).all()) and np.count_nonzero(steps) >= changes)


def is_total_row(last: Batch, X: Floats) -> bool:
    """Whether the last row is called a total, as no row above it is, or sums all the others."""
    for column in map(nameless, last.cells):
        named = column.dtype == pl.String and tidy(column.tail(1)).str.contains(_TOTAL).any()
        if named and (column == column[-1]).sum() == 1:
            return True
    if len(X) < 10 or np.count_nonzero(np.nan_to_num(X[-1])) < min(2, X.shape[1]):
        return False
    return all(
        np.isclose(values[-1], np.nansum(values[:-1]), rtol=1e-9, atol=0)
        and np.count_nonzero(values) > 5
        for values in X.T
    )
