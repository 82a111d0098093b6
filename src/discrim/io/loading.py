"""A whole table as `Rows` in memory, with an account of what was left out."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from discrim.arrays import Bools, Floats, Ints, Label
from discrim.errors import InputError, listed
from discrim.io.identifiers import all_whole, identifier_evidence
from discrim.io.names import lookalikes, natural_order, refuse_lookalikes
from discrim.io.reading import Reader, Reading
from discrim.io.suspicions import Repeats, is_total_row, order_cautions
from discrim.io.table import Table
from discrim.training.labels import recode
from discrim.training.rows import UNLABELED, Rows


@dataclass(frozen=True, eq=False)
class Loaded:
    """`numbers` are the rows' own in the file. `omissions` and `notes` are sentences.

    `left_out` gives the reason for each column that was left out unasked.
    """

    rows: Rows
    numbers: Ints
    reading: Reading
    left_out: dict[str, str]
    n_incomplete: int
    omissions: tuple[str, ...]
    notes: tuple[str, ...]


class Vocabulary:
    """Codes for a column of names, which grow batch by batch and are put in order at the end."""

    def __init__(self) -> None:
        self._codes: dict[str | None, int] = {None: 0}
        self._parts: list[Ints] = []

    def add(self, codes: Ints, values: Sequence[str | None]) -> None:
        known = [self._codes.setdefault(value, len(self._codes)) for value in values]
        self._parts.append(np.array(known, np.int32).take(codes))

    def finish(self, kept: Bools, column: str, similar: str) -> tuple[Ints, tuple[str, ...]]:
        """The kept rows' indices into the names that they hold, or UNLABELED, and those names."""
        codes = np.concatenate(self._parts)[kept]
        counts = np.bincount(codes, minlength=len(self._codes))
        spelling = {name: name for name, code in self._codes.items() if name and counts[code]}
        if similar == "refuse":
            refuse_lookalikes(sorted(spelling), column, "--similar-labels merge or keep")
        for alike in lookalikes(sorted(spelling)) if similar == "merge" else ():
            spelling |= dict.fromkeys(alike, max(alike, key=lambda n: counts[self._codes[n]]))
        names = natural_order(set(spelling.values()))
        position = {name: k for k, name in enumerate(names)}
        final = [
            position[spelling[name]] if name in spelling else UNLABELED for name in self._codes
        ]
        return np.array(final, np.int32).take(codes), tuple(names)


def load_rows(
    table: Table, reading: Reading, left_out: dict[str, str] | None = None, similar: str = "refuse"
) -> Loaded:
    """The rows that have every measurement and a positive weight.

    `left_out` is what was judged from the first rows, or None if the user chose the features; it is
    checked against the whole. `similar` says what becomes of labels that are spelled nearly alike.
    """
    reader = Reader(reading, table)
    named = {name: Vocabulary() for name in (reading.label, reading.group) if name is not None}
    numeric: dict[str, list[Floats]] = {
        n: [] for n in filter(None, [reading.weight, *reading.targets])
    }
    repeats, parts, numbering = Repeats(reader, left_out or {}), [], []
    for batch in filter(len, reader.batches()):
        parts.append(reader.measurements(batch))
        numbering.append(batch.numbers)
        for name, vocabulary in named.items():
            vocabulary.add(*reader.categories(batch, name))
        for name, values in numeric.items():
            values.append(reader.numbers(batch, name))
        repeats.add(batch)
        last = batch
    if not parts:
        raise InputError(f"{table.name} has column names but no rows. Give a table with data.")
    X, numbers = np.concatenate(parts), np.concatenate(numbering)
    del parts
    others = {name: np.concatenate(values) for name, values in numeric.items()}

    kept, omissions = np.ones(len(X), bool), []
    if is_total_row(last, X):
        kept[-1] = False
        omissions.append(f"Row {numbers[-1]} of {table.name} was left out as a row of totals.")
    body = X[: len(X) - len(omissions)]
    if left_out is not None and (late := _late_identifiers(body, reading)):
        X = np.delete(X, [reading.spans[name].start for name in late], axis=1)
        reading = replace(reading, features=[n for n in reading.features if n not in late])
        left_out, body = left_out | late, X[: len(body)]
    cautions = order_cautions(body, reading, chosen=left_out is None) + repeats.cautions()

    first = {name: X[:, span.start] for name, span in reading.spans.items()}
    n_incomplete, said = _drop_incomplete(kept, first | others, table)
    omissions += said
    weights = None
    if reading.weight is not None:
        weights = _checked_weights(others[reading.weight], kept, numbers, reader)
        if n_zero := int((kept & (weights == 0)).sum()):
            omissions.append(f"Rows with a weight of 0 were left out ({n_zero:,}).")
        kept &= weights > 0
    if not kept.all():
        X, numbers = X[kept], numbers[kept]

    coded = {name: vocabulary.finish(kept, name, similar) for name, vocabulary in named.items()}
    labels, classes = coded.get(
        reading.label or "", (np.full(len(X), 0 if reading.targets else UNLABELED, np.int32), ())
    )
    groups = None if reading.group is None else coded[reading.group][0]
    for index in np.flatnonzero(groups == UNLABELED)[:1]:
        raise InputError(
            f"{table.place(numbers[index], str(reading.group))}: the group is missing. Give every "
            "row one."
        )
    targets = [others[name][kept] for name in reading.targets]
    rows = Rows(
        X,
        labels,
        classes,
        None if weights is None else weights[kept],
        groups,
        reading.columns,
        np.column_stack(targets) if targets else None,
    )
    notes = (*table.notes, *cautions)
    omissions = [*_column_omissions(table, reader, left_out or {}), *omissions]
    return Loaded(rows, numbers, reading, left_out or {}, n_incomplete, tuple(omissions), notes)


def load_test_rows(
    table: Table, reading: Reading, classes: Sequence[Label], similar: str = "refuse"
) -> Loaded:
    """Rows to judge a fitted model by. Their weights and groups are used if they have them."""
    group, weight = (n if n and table.has(n) else None for n in (reading.group, reading.weight))
    loaded = load_rows(table, replace(reading, group=group, weight=weight), None, similar)
    rows, names = loaded.rows, [str(name) for name in classes]
    if not reading.label:
        return loaded
    spelling: dict[str, str] = {}
    for alike in lookalikes({*names, *map(str, rows.classes)}) if similar == "merge" else ():
        spelling |= {name: known for name in alike for known in alike if known in names}
    labels = recode(rows.labels, [spelling.get(str(c), c) for c in rows.classes], names)
    return replace(loaded, rows=replace(rows, labels=labels, classes=tuple(classes)))


def _late_identifiers(X: Floats, reading: Reading) -> dict[str, str]:
    """Identifiers that only the whole column shows, such as row numbers after a shuffle."""
    found = {}
    for name, span in reading.spans.items():
        top = X[:200, span.start]
        suspect = all_whole(top) and 4 * len(np.unique(top)) > 3 * len(top)
        if suspect and (reason := identifier_evidence(name, X[:, span.start])):
            found[name] = reason
    return found if len(found) < len(reading.features) else {}


def _drop_incomplete(
    kept: Bools, columns: dict[str, Floats], table: Table
) -> tuple[int, list[str]]:
    """Clear `kept` for the rows that lack a value. Returns how many, and a sentence on them."""
    lost, incomplete = Counter[str](), np.zeros(len(kept), bool)
    for name, values in columns.items():
        if (lacking := np.isnan(values)).any():
            lost[name] = int((lacking & kept).sum())
            incomplete |= lacking
    n_lost, n_rows = int((incomplete & kept).sum()), int(kept.sum())
    kept &= ~incomplete
    if not n_lost:
        return 0, []
    worst = ", ".join(f"{name!r} ({count:,})" for name, count in (+lost).most_common(5))
    if n_lost == n_rows:
        raise InputError(
            f"Every row of {table.name} lacks a measurement. Most are missing in {worst}: fill "
            "those columns in, or leave them out with --exclude."
        )
    return n_lost, [
        f"{n_lost:,} of the {n_rows:,} rows of {table.name} {'was' if n_lost == 1 else 'were'} "
        f"left out for missing measurements. The columns that cost the most rows: {worst}."
    ]


def _checked_weights(weights: Floats, kept: Bools, numbers: Ints, reader: Reader) -> Floats:
    column = str(reader.reading.weight)
    for index in np.flatnonzero(kept & (weights < 0))[:1]:
        raise InputError(
            f"{reader.table.place(numbers[index], column)}: the weight is {weights[index]:g}. "
            "Weights are frequencies: give numbers that are not negative."
        )
    if not weights[kept].any():
        raise InputError(f"Every weight in {column!r} is zero. Give some rows a positive weight.")
    return weights


def _column_omissions(table: Table, reader: Reader, left_out: dict[str, str]) -> list[str]:
    said = []
    if left_out:
        shown = "; ".join(f"{name!r} ({why})" for name, why in list(left_out.items())[:30])
        more = f"; and {len(left_out) - 30:,} more" if len(left_out) > 30 else ""
        said.append(
            f"Columns left out: {shown}{more}. To use one, name it in --features or --categorical."
        )
    used = {*reader.found.values(), *left_out}
    if unasked := [column for column in table.columns if column not in used]:
        said.append(f"Columns of {table.name} that were not asked for: {listed(unasked, 30)}.")
    return said


def head_labels(table: Table, reading: Reading) -> list[str]:
    """The labels of the first rows, less the blank ones."""
    codes, values = Reader(reading, table).categories(table.head, str(reading.label))
    return [name for code in codes.tolist() if (name := values[code]) is not None]
