"""A splitter's table, with a row for each segment or for each page. A document's rows may be anywhere in it."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass

import polars as pl
import pyarrow as pa
import pyarrow.compute as pc

from overread.auditor.read.form import InputForm, from_segments, headings
from overread.auditor.read.pages import origins_of
from overread.auditor.tables.batch import BatchTables
from overread.auditor.types import DocumentTypes
from overread.core.batch import Records, kept_columns
from overread.core.inputs.fields import Rows
from overread.core.inputs.schema import ID, RECORD, TEXT, InputSchema
from overread.core.items.record_plan import PARTS
from overread.core.items.timestamps import TIMESTAMP, seconds
from overread.errors import InputError

# Each field, with the other headings that it is found by.
ALIASES = {
    "doc_id": "document_id",
    "start_page": "first_page page_start",
    "end_page": "last_page page_end",
    "page_num": "page page_number",
    "document_type": "doc_type dominant_type",
    "confidence": "",
    "quote": "snippet evidence",
    "segment_index": "segment",
    "total_pages": "",
    "text": "",
}
_VALUES = ["doc", "start_page", "end_page", "dominant_type", "confidence", "snippet"]


@dataclass(frozen=True)
class FlatTable(InputForm):
    carries_text: bool = False

    name = "table"
    lacks = ("composition",)

    @classmethod
    def with_fields(cls, fields: Collection[str], place: str) -> FlatTable:
        is_by_page = "page_num" in fields and "start_page" not in fields
        needed = ["doc_id", "document_type", *(() if is_by_page else ("start_page", "end_page"))]
        if missing := [name for name in needed if name not in fields]:
            raise InputError(
                f"{place}: no column for {' or '.join(missing)}. If it has another heading, "
                f"give --columns {','.join(f'{name}=HEADING' for name in missing)}"
            )
        return cls(carries_text=is_by_page and "text" in fields)

    def schema(self, types: DocumentTypes | None, columns: Mapping[str, str]) -> InputSchema:
        return InputSchema(
            noun="classifications",
            key="doc_id",
            shape=dict.fromkeys(ALIASES, TEXT) | {"doc_id": ID},
            markers=frozenset({"document_type", "start_page"}),
            headings=headings(ALIASES, columns),
            labels=frozenset({"document_type"}),
            keeps_scalars=True,
            reads_sheets=True,
            has_parts=True,
        )

    def tables(self, records: Records, types: DocumentTypes) -> BatchTables:
        rows, faults = _read_rows(records, types)
        rows, kept = rows.with_row_index("row"), kept_columns(records.attached[PARTS])
        rows, conflicts = _one_version(rows, kept)
        rows = rows.sort("doc", "start_page", "end_page", "row")
        documents = _documents(rows, kept[rows["row"]] if kept.width else kept, conflicts, len(records))

        continues = (
            (pl.col("is_page") & pl.col("is_page").shift())
            & (pl.col("start_page") == pl.col("end_page").shift() + 1)
            & pl.all_horizontal(
                pl.col(name).eq_missing(pl.col(name).shift()) for name in ("doc", "dominant_type", "segment_index")
            )
        )
        rows = rows.with_columns(segment=(~continues.fill_null(False)).cum_sum().cast(pl.Int32) - 1)
        quotes = rows.filter(pl.col("snippet").str.strip_chars() != "").select("segment", "snippet", page="quote_page")
        return from_segments(documents, _segments(rows), quotes, faults, types)

    def own_pages(self, records: Records) -> list[pa.Table]:
        with_text = (table for table in records.attached[PARTS] if {"text", "page_num"} <= set(table.column_names))
        return list(with_text) if self.carries_text else []


def rows_in_use(records: Records, types: DocumentTypes) -> pl.DataFrame:
    """The `doc`, and the place in the input, of each row that `FlatTable.tables` uses."""
    rows, _ = _read_rows(records, types)
    used, _ = _one_version(rows.with_row_index("row"), kept_columns(records.attached[PARTS]))
    return used.select("doc", "source", "source_row")


def _read_rows(records: Records, types: DocumentTypes) -> tuple[pl.DataFrame, pl.DataFrame]:
    """A row for a page is read as a segment of that one page."""
    tables = records.attached[PARTS]
    fields, origins = (
        Rows.of([_with_plain_confidence(table) for table in tables]),
        origins_of(tables, records.items[RECORD]),
    )
    start, end, page = (fields.whole(name) for name in ("start_page", "end_page", "page_num"))
    is_page = start.is_null() & end.is_null() & page.is_not_null()
    fields.note(~records.items["has_own_id"].gather(origins["doc"]), "doc_id", "is missing")
    fields.note(start.is_null() & ~is_page, "start_page", "is missing")
    fields.note(end.is_null() & ~is_page, "end_page", "is missing")
    rows = origins.with_columns(
        is_page=is_page,
        start_page=start.fill_null(page),
        end_page=end.fill_null(page),
        quote_page=page.fill_null(start),
        segment_index=fields.whole("segment_index"),
        dominant_type=fields.label("document_type", types.enum, types.spellings),
        confidence=fields.number("confidence").fill_nan(None),
        snippet=fields.text("quote"),
        total_pages=fields.whole("total_pages"),
    )
    faults = fields.faults().unique(["record", "field"], keep="first", maintain_order=True)
    return rows, faults.drop("record").hstack(origins[faults["record"]])


def _with_plain_confidence(table: pa.Table) -> pa.Table:
    """Spreadsheets write 0.9 as 0,9 or as 90%."""
    if "confidence" not in table.column_names or table["confidence"].type not in (pa.string(), pa.large_string()):
        return table
    plain = pc.replace_substring_regex(pc.replace_substring(table["confidence"], ",", "."), r"\s*%$", "e-2")
    return table.set_column(table.column_names.index("confidence"), "confidence", plain)


def _one_version(rows: pl.DataFrame, kept: pl.DataFrame) -> tuple[pl.DataFrame, pl.DataFrame]:
    """Files that each start a segment on the same page hold versions of a document, and not parts of it.

    The one with the latest timestamp is used. Identical rows count once. Also the documents that this does not settle.
    """
    has_versions = (pl.col("source").n_unique().over("doc", "start_page") > 1).any().over("doc")
    has_many_files = rows["source"].n_unique() > 1
    if has_many_files and TIMESTAMP in kept:
        moment = pl.col("moment")
        is_dated, is_latest = (
            moment.is_not_null().all().over("doc"),
            moment.max().over("doc", "source") == moment.max().over("doc"),
        )
        rows = rows.with_columns(moment=seconds(kept)).filter(~(has_versions & is_dated) | is_latest)
    if rows["doc", "start_page"].is_duplicated().any():
        rows = rows.unique(_VALUES, keep="first", maintain_order=True)
    unsettled = rows.filter(has_versions) if has_many_files else rows.clear()
    files = pl.col("source").unique(maintain_order=True).str.join("; ")
    return rows, unsettled.group_by("doc").agg(
        conflict="differing rows, with no later timestamp to choose by: " + files
    )


def _documents(rows: pl.DataFrame, kept: pl.DataFrame, conflicts: pl.DataFrame, count: int) -> pl.DataFrame:
    """A column is kept where all of a document's rows that fill it agree."""
    values = [pl.col(name).drop_nulls() for name in kept.columns if name != TIMESTAMP]
    agreed: list[pl.Expr] = [pl.when(each.n_unique() == 1).then(each.first()) for each in values]
    agreed += [pl.max(TIMESTAMP)] * (TIMESTAMP in kept)
    if rows["source"].n_unique() > 1:
        agreed.append(
            pl.when(pl.col("source").n_unique() > 1).then(pl.col("source").unique().sort().implode()).alias("sources")
        )
    documents = (
        rows["doc", "source", "total_pages"]
        .hstack(kept.get_columns())
        .group_by("doc")
        .agg(pl.max("total_pages"), *agreed)
    )
    docs = pl.select(doc=pl.int_range(count, dtype=pl.Int32))
    for table in (documents, conflicts):
        docs = docs.join(table, on="doc", how="left", maintain_order="left")
    return docs.drop("doc")


def _segments(rows: pl.DataFrame) -> pl.DataFrame:
    """A segment of several rows has their mean confidence, unless that would hide one that is out of range."""
    if rows["is_page"].any():
        confidence = pl.col("confidence")
        rows = rows.group_by("segment", maintain_order=True).agg(
            pl.col("doc", "segment_index", "start_page", "dominant_type").first(),
            pl.last("end_page"),
            confidence=confidence.filter(~confidence.is_between(0, 1)).first().fill_null(confidence.mean().round(6)),
        )
    return rows["doc", "segment_index", "start_page", "end_page", "dominant_type", "confidence"]
