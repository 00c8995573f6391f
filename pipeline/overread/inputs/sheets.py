"""Tables that people make by hand: CSV as spreadsheets save it, and .xlsx."""

import csv
import io
from collections.abc import Collection, Iterable, Iterator
from contextlib import contextmanager
from itertools import chain, islice

import polars as pl

from overread.errors import InputError, first_line
from overread.inputs.files import File
from overread.inputs.form import PROBLEM

SUFFIXES = {".csv", ".tsv", ".xlsx"}
ROW = "@row"  # as the spreadsheet numbers it
HEADER_WITHIN_ROWS = 30
CHUNK_ROWS = 10_000

_CELLS = pl.Schema({"cells": pl.List(pl.String)})


def read(file: File, telltales: Collection[str]) -> Iterator[pl.DataFrame]:
    """The filled rows, as text, under the first row that has one of `telltales` for a heading."""
    chunks = _workbook(file, telltales) if file.suffix == ".xlsx" else _delimited(file, telltales)
    first = next(chunks, _CELLS.to_frame())
    header = _header(first["cells"].head(HEADER_WITHIN_ROWS).to_list(), telltales)
    if header is None:
        raise InputError(f"{file.path}: no column is headed {' or '.join(sorted(telltales))}")
    headings = first["cells"][header].to_list()
    places = {_name(heading): place for place, heading in reversed(list(enumerate(headings))) if _name(heading)}
    cells = pl.col("cells")
    overflows = cells.list.slice(len(headings)).list.join("").str.strip_chars() != ""
    columns = [cells.list.get(places[name], null_on_oob=True).alias(name) for name in reversed(places)]
    problem = pl.when(overflows).then(pl.lit("has more cells than the header; text with a separator needs quotes"))
    row = header + 2
    for chunk in chain([first.slice(header + 1)], chunks):
        filled = chunk.with_row_index(ROW, row).filter(cells.list.join("").str.strip_chars() != "")
        yield filled.select(*columns, pl.col(ROW).cast(pl.Int64), problem.alias(PROBLEM))
        row += len(chunk)


@contextmanager
def open_text(file: File, newline: str | None = None) -> Iterator[io.TextIOWrapper]:
    try:
        with io.TextIOWrapper(file.open(), encoding="utf-8-sig", newline=newline) as text:
            yield text
    except UnicodeDecodeError:
        raise InputError(f"{file.path}: not UTF-8 text; save it as UTF-8 (in Excel, as CSV UTF-8)") from None
    except OSError as error:
        raise InputError(f"{file.path}: cannot be read ({first_line(error)})") from error


def _delimited(file: File, telltales: Collection[str]) -> Iterator[pl.DataFrame]:
    with open_text(file, newline="") as text:
        head = list(islice(text, HEADER_WITHIN_ROWS))
        try:
            rows = csv.reader(chain(head, text), delimiter=_separator(head, telltales), strict=True)
            while chunk := list(islice(rows, CHUNK_ROWS)):
                yield pl.DataFrame({"cells": chunk}, _CELLS)
        except csv.Error as error:
            raise InputError(f"{file.path} line {rows.line_num}: not valid CSV ({error})") from error


def _separator(head: list[str], telltales: Collection[str]) -> str:
    """The one that splits the header. A lone heading has none, and then each line is one cell."""
    for line in head:
        for separator in ",;\t":
            if separator in line and _header([line.replace('"', "").split(separator)], telltales) is not None:
                return separator
    return "\x1f"


def _workbook(file: File, telltales: Collection[str]) -> Iterator[pl.DataFrame]:
    """The one sheet that has such a header."""
    import fastexcel

    found = {}
    try:
        with file.open() as stream:
            book = fastexcel.read_excel(stream.read())
        for name in book.sheet_names:
            grid = book.load_sheet(name, header_row=None, skip_rows=0, dtypes="string").to_polars()
            if _header(grid.head(HEADER_WITHIN_ROWS).rows(), telltales) is not None:
                found[name] = grid.select(cells=pl.concat_list(pl.all()))
    except (fastexcel.FastExcelError, OSError) as error:
        raise InputError(f"{file.path}: not a readable workbook ({first_line(error)})") from error
    if len(found) > 1:
        raise InputError(f"{file.path}: sheets {', '.join(found)} could each be meant; save each as its own file")
    yield from found.values()


def _header(rows: Iterable[Iterable[str | None]], telltales: Collection[str]) -> int | None:
    return next((at for at, row in enumerate(rows) if any(_name(cell) in telltales for cell in row)), None)


def _name(heading: str | None) -> str:
    return "_".join((heading or "").lower().split())
