"""Opening a user's file with the reader that its format needs."""

import shutil
import sys
import tempfile
import weakref
from collections.abc import Collection, Iterator, Sequence
from contextlib import contextmanager, nullcontext
from pathlib import Path
from typing import Any

import polars as pl

from discrim.errors import InputError, listed
from discrim.io.cells import as_text
from discrim.io.delimited import DelimitedTable
from discrim.io.header import SEARCHED_ROWS, locate_header
from discrim.io.table import HEAD_ROWS, Batch, Format, FrameTable, Table, batch_rows, name_key

# Content decides, since standard input has no name and many a ".xls" file is really text.
_SIGNATURES = {
    b"PAR1": "parquet",
    b"PK\x03\x04": "excel",
    b"\xd0\xcf\x11\xe0": "excel",
    b"$FL2": "sav",
    b"$FL3": "sav",
    b"<stata_dta>": "dta",
    b"HEADER RECORD*******LIB": "xport",
    bytes(12) + b"\xc2\xea\x81\x60": "sas7bdat",
}
_UNSIGNED = {".dta": "dta", ".por": "por"}
_PLAIN_NUMBER = r"^-?(0|[1-9]\d{0,14})(\.\d*[1-9])?(e[-+]?\d+)?$"


def open_table(source: str, given: Format | None = None, expected: Sequence[str] = ()) -> Table:
    """The table in a local file, a folder of Parquet files, or standard input ("-").

    `expected` are names of columns, which tell a workbook's sheets apart.
    """
    given, path = given or Format(), Path(source).absolute()
    if source != "-":
        if path.is_dir():
            return ParquetTable(_parquet_files(path, source), source, given, partitioned=True)
        if path.is_file():
            return _open_file(path, source, given, expected)
        if not path.exists():
            raise InputError(
                f"There is no file {source!r}. Give the path of one file on this computer, or - "
                "for standard input."
            )
    # A pipe can be read only once, so it is copied to a folder that lasts as long as the table.
    folder = tempfile.TemporaryDirectory(prefix="discrim-")
    copy = Path(folder.name, "table")
    try:
        stream = nullcontext(sys.stdin.buffer) if source == "-" else path.open("rb")
        with stream as pipe, copy.open("wb") as file:
            shutil.copyfileobj(pipe, file)
        table = _open_file(copy, "standard input" if source == "-" else source, given, expected)
    except BaseException:
        folder.cleanup()
        raise
    weakref.finalize(table, folder.cleanup)
    return table


def _open_file(path: Path, name: str, given: Format, expected: Sequence[str]) -> Table:
    with path.open("rb") as file:
        start = file.read(32)
    signed = (kind for signature, kind in _SIGNATURES.items() if start.startswith(signature))
    kind = next(signed, _UNSIGNED.get(path.suffix.lower()))
    if given.sheet is not None and kind != "excel":
        raise InputError(f"{name} is not a workbook, so it has no sheets. Leave out --sheet.")
    if kind is None:
        return DelimitedTable(path, name, given)
    if kind == "parquet":
        return ParquetTable([path], name, given, partitioned=False)
    if kind == "excel":
        return _read_workbook(path, name, given, expected)
    return _read_statistical(path, name, given, kind)


@contextmanager
def _refusing(name: str, kind: str, *errors: type[BaseException]) -> Iterator[None]:
    try:
        yield
    except errors as error:
        reason = str(error).partition("\n")[0].rstrip(".")
        raise InputError(
            f"{name} cannot be read as {kind} ({reason}). Save it again, or export it as CSV."
        ) from None


def _parquet_files(folder: Path, name: str) -> list[Path]:
    files = sorted(
        path
        for path in folder.rglob("*")
        if path.suffix.lower() in (".parquet", ".pq")
        and path.is_file()
        and not any(part.startswith((".", "_")) for part in path.relative_to(folder).parts)
    )
    if not files:
        raise InputError(f"{name} is a folder with no Parquet files in it. Name a file.")
    return files


class ParquetTable(Table):
    def __init__(self, paths: list[Path], name: str, given: Format, partitioned: bool) -> None:
        super().__init__(name, given)
        with self._reading():
            scan = pl.scan_parquet(paths, glob=False, hive_partitioning=partitioned)
            header = scan.collect_schema().names()
        self.set_columns(header)
        self._scan = scan.rename(dict(zip(header, self.columns, strict=True)))

    def _reading(self) -> Any:
        return _refusing(
            self.name, "Parquet", pl.exceptions.PolarsError, pl.exceptions.PanicException
        )

    def first_rows(self) -> Batch:
        with self._reading():
            return Batch.starting_at(1, self._scan.head(HEAD_ROWS).collect())

    def batches(self, numeric: Collection[str] = ()) -> Iterator[Batch]:
        # Slices, since `collect_batches` reads ahead by several row groups for each core.
        size = batch_rows(len(self.columns))
        with self._reading():
            for start in range(0, self._scan.select(pl.len()).collect().item(), size):
                yield Batch.starting_at(start + 1, self._scan.slice(start, size).collect())


def _read_workbook(path: Path, name: str, given: Format, expected: Sequence[str]) -> Table:
    import fastexcel

    with _refusing(name, "a workbook", fastexcel.FastExcelError):
        book = fastexcel.read_excel(path.read_bytes())

        def load(sheet: str, kind: str, n_rows: int | None = None) -> pl.DataFrame:
            cells = book.load_sheet(sheet, header_row=None, skip_rows=0, n_rows=n_rows, dtypes=kind)
            return pl.DataFrame(cells.to_polars())

        sheets = book.sheet_names
        if given.sheet is None and len(sheets) > 1:
            tops = {sheet: load(sheet, "string").head(SEARCHED_ROWS) for sheet in sheets}
            sheets = _likely_sheets(tops, expected)
        elif given.sheet in sheets:
            sheets = [given.sheet]
        if len(sheets) > 1 or given.sheet not in (None, *sheets):
            raise InputError(
                f"{name} has the sheets {listed(book.sheet_names)}. Name one of them with --sheet."
            )
        text, floats = load(sheets[0], "string"), load(sheets[0], "float")

    table = FrameTable(name, given)
    if given.sheet is None and len(book.sheet_names) > 1:
        table.note(f"The sheet {sheets[0]!r} of {name} was read. --sheet names another.")
    top = text.head((given.header_row or 0) + SEARCHED_ROWS).fill_null("").rows()
    number = locate_header(top, table)
    header = top[number - 1] if number else [f"column_{j + 1}" for j in range(text.width)]
    columns = [_sheet_column(*pair) for pair in zip(text[number:], floats[number:], strict=True)]
    used = [j for j, column in enumerate(columns) if header[j].strip() or column.count()]
    table.hold(pl.DataFrame([columns[j] for j in used]), [header[j] for j in used], number + 1)
    return table


def _likely_sheets(tops: dict[str, pl.DataFrame], expected: Sequence[str]) -> list[str]:
    """The sheets that hold a table of numbers; of those, the ones with the expected columns."""

    def merit(top: pl.DataFrame) -> tuple[bool, int]:
        cells = {name_key(cell) for column in top for cell in column.drop_nulls()}
        numbers = any(column.cast(pl.Float64, strict=False).count() > 1 for column in top)
        return numbers, sum(name_key(name) in cells for name in expected)

    merits = {sheet: merit(top) for sheet, top in tops.items()}
    return [sheet for sheet in tops if merits[sheet] == max(merits.values())]


def _sheet_column(text: pl.Series, floats: pl.Series) -> pl.Series:
    """Floats if every cell is a number; otherwise text, with "01" as typed."""
    # The reader rounds a number that it gives as text, and parses text that it gives as a number.
    shown = text.cast(pl.Float64, strict=False)
    text = as_text(floats).zip_with((shown != floats).fill_null(False), text)
    return (
        floats
        if text.str.contains(_PLAIN_NUMBER).all() and floats.count() == text.count()
        else text
    )


def _read_statistical(path: Path, name: str, given: Format, kind: str) -> Table:
    import pyreadstat

    options: dict[str, Any] = {"output_format": "polars"}
    if given.encoding and kind != "por":
        options["encoding"] = given.encoding
    errors = (pyreadstat.ReadstatError, pyreadstat.PyreadstatError, UnicodeError, OverflowError)
    table = FrameTable(name, given)
    with _refusing(name, "a SAS, SPSS or Stata file", *errors):
        frame, about = getattr(pyreadstat, f"read_{kind}")(path, **options)
        label_sets = about.value_labels
        if kind in ("sas7bdat", "xport"):  # SAS keeps its formats in a catalog beside the data.
            catalogs = [path.with_suffix(".sas7bcat"), path.with_name("formats.sas7bcat")]
            for catalog in [catalog for catalog in catalogs if catalog.is_file()][:1]:
                label_sets = pyreadstat.read_sas7bcat(catalog, **options)[1].value_labels
                table.note(f"The value labels of {name} were read from {catalog.name}.")
    table.hold(frame, frame.columns)
    table.value_labels = {
        column: {_code_text(code): label for code, label in labels.items()}
        for original, column in zip(frame.columns, table.columns, strict=True)
        if (labels := label_sets.get(about.variable_to_label.get(original)))
    }
    return table


def _code_text(code: object) -> str:
    return str(as_text(pl.Series([code]))[0])
