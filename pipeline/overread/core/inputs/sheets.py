"""Tables that people make by hand: CSV as spreadsheets save it, and .xlsx."""

import csv
import io
from collections.abc import Callable, Collection, Iterable, Iterator
from contextlib import contextmanager
from itertools import chain, islice

import polars as pl
import pyarrow as pa

from overread.core.inputs.files import File
from overread.core.inputs.json_split import MOST_RECORD_BYTES
from overread.core.inputs.schema import PROBLEM
from overread.errors import InputError, first_line

SUFFIXES = {".csv", ".tsv", ".xlsx"}
ROW = "@row"  # as the spreadsheet numbers it
HEADER_WITHIN_ROWS = 30
CHUNK_ROWS = 50_000

csv.field_size_limit(MOST_RECORD_BYTES)  # a cell may hold a whole document
_CELLS = pl.Schema({"cells": pl.List(pl.String)})


def plain_name(heading: str) -> str:
    return "_".join(heading.lower().split())


def is_filled(line: pl.Expr) -> pl.Expr:
    """Neither blank nor a Markdown fence, which comes along when text is copied from a chat."""
    return ~line.str.contains(r"^\s*(?:```\w*\s*)?$")


def read(
    file: File, markers: Collection[str], name_of: Callable[[str], str] = plain_name, keeps_headings: bool = False
) -> Iterator[pl.DataFrame]:
    """The filled rows, as text, under the first row that has one of `markers` for a heading."""

    def is_marker(cell: str) -> bool:
        return name_of(cell.strip()) in markers

    chunks = _workbook(file, is_marker) if file.suffix == ".xlsx" else _delimited(file, is_marker)
    first = next(chunks, _CELLS.to_frame())
    header = _header(first["cells"].head(HEADER_WITHIN_ROWS).to_list(), is_marker)
    if header is None:
        raise InputError(f"{file.path}: no column is headed {' or '.join(sorted(markers))}")
    headings = first["cells"][header].to_list()
    names = [(heading or "").strip() for heading in headings]
    names = names if keeps_headings else [name and name_of(name) for name in names]
    places = {name: names.index(name) for name in names if name}
    cells = pl.col("cells")
    overflows = cells.list.slice(len(headings)).list.join("").str.strip_chars() != ""
    columns = [cells.list.get(places[name], null_on_oob=True).alias(name) for name in places]
    problem = pl.when(overflows).then(pl.lit("has more cells than the header; text with a separator needs quotes"))
    row = header + 2
    for chunk in chain([first.slice(header + 1)], chunks):
        filled = chunk.with_row_index(ROW, row).filter(is_filled(cells.list.join("")))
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


def _delimited(file: File, is_marker: Callable[[str], bool]) -> Iterator[pl.DataFrame]:
    with open_text(file, newline="") as text:
        head = list(islice(text, HEADER_WITHIN_ROWS))
        if not (separator := _separator(head, is_marker)):
            return
        try:
            rows = csv.reader(chain(head, text), delimiter=separator, strict=True)
            while chunk := list(islice(rows, CHUNK_ROWS)):
                yield pl.DataFrame({"cells": pa.array(chunk, pa.list_(pa.large_string()))})
        except csv.Error as error:
            raise InputError(f"{file.path} line {rows.line_num}: not valid CSV ({error})") from error


def _separator(head: list[str], is_marker: Callable[[str], bool]) -> str | None:
    """The one that splits the header, if there is a header. Under a lone heading, each line is one cell."""
    for line in head:
        for separator in ",;\t":
            if separator in line and _header([line.replace('"', "").split(separator)], is_marker) is not None:
                return separator
    return "\x1f" if any(is_marker(line.replace('"', "")) for line in head) else None


def _workbook(file: File, is_marker: Callable[[str], bool]) -> Iterator[pl.DataFrame]:
    """The one sheet that has such a header."""
    import fastexcel

    found = {}
    try:
        with file.open() as stream:
            book = fastexcel.read_excel(stream.read())
        for name in book.sheet_names:
            grid = book.load_sheet(name, header_row=None, skip_rows=0, dtypes="string").to_polars()
            if _header(grid.head(HEADER_WITHIN_ROWS).rows(), is_marker) is not None:
                found[name] = grid.select(cells=pl.concat_list(pl.all()))
    except (fastexcel.FastExcelError, OSError) as error:
        raise InputError(f"{file.path}: not a readable workbook ({first_line(error)})") from error
    if len(found) > 1:
        raise InputError(f"{file.path}: sheets {', '.join(found)} could each be meant; save each as its own file")
    yield from found.values()


def _header(rows: Iterable[Iterable[str | None]], is_marker: Callable[[str], bool]) -> int | None:
    return next((at for at, row in enumerate(rows) if any(cell and is_marker(cell) for cell in row)), None)
