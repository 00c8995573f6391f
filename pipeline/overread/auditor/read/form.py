"""What each form of input provides."""

from collections.abc import Mapping

import polars as pl
import pyarrow as pa

from overread.auditor.tables.batch import BatchTables
from overread.auditor.types import PRESENCE, DocumentTypes
from overread.core.batch import Records
from overread.core.inputs.schema import InputSchema, squeezed


class InputForm:
    name: str
    lacks: tuple[str, ...] = ()  # the parts of a classification that it never has
    carries_text: bool = False

    def schema(self, types: DocumentTypes, columns: Mapping[str, str]) -> InputSchema:
        raise NotImplementedError

    def tables(self, records: Records, types: DocumentTypes) -> BatchTables:
        """Its `items` have what was read of each document, and not yet the columns of `records.items`."""
        raise NotImplementedError

    def own_pages(self, records: Records) -> list[pa.Table]:
        """The page text that the records carry, as attached records of pages."""
        return []


def headings(aliases: Mapping[str, str], columns: Mapping[str, str]) -> dict[str, str]:
    """Field names by `squeezed` heading. `aliases` has each field's usual headings, and `columns` the user's own."""
    pairs = (pair if pair[0] in aliases else pair[::-1] for pair in columns.items())  # they may be either way round
    own = {name: heading for name, heading in pairs if name in aliases}
    usual = {
        squeezed(heading): f"input_{heading}" if name in own else name
        for name, others in aliases.items()
        for heading in (name, *others.split())
    }
    return usual | {squeezed(heading): name for name, heading in own.items()}


def from_segments(
    documents: pl.DataFrame, segments: pl.DataFrame, quotes: pl.DataFrame, faults: pl.DataFrame, types: DocumentTypes
) -> BatchTables:
    """The tables of a splitter's output, in which each segment is wholly of one type.

    `segments` are in page order, with doc, segment_index, start_page, end_page, dominant_type and confidence. `quotes`
    have segment, page and snippet. A document's own label is the type that has most of its pages.
    """
    pages = (pl.col("end_page") - pl.col("start_page") + 1).sum().alias("pages")
    by_type = segments.group_by("doc", "dominant_type").agg(pages).sort("doc", -pl.col("pages"), "dominant_type")
    labels = by_type.filter(pl.col("doc").is_first_distinct())
    docs = pl.select(doc=pl.int_range(len(documents), dtype=pl.Int32))
    documents = documents.with_columns(
        dominant_type_overall=docs.join(labels, on="doc", how="left", maintain_order="left")["dominant_type"],
        number_of_segments=pl.lit(None, pl.Int64),
        vendor_signals=pl.lit(None, pl.List(pl.String)),
    )
    position = position_within("doc")
    entries = segments.select(
        "doc",
        segment=pl.int_range(pl.len(), dtype=pl.Int32),
        entry_position=pl.lit(1, pl.Int32),
        document_type="dominant_type",
        presence_level=pl.lit("PRIMARY", PRESENCE),
        confidence="confidence",
        share=pl.lit(None, pl.Float64),
    )
    evidence = quotes.select(
        doc=pl.lit(segments["doc"].gather(quotes["segment"])),
        entry="segment",
        evidence_position=position_within("segment"),
        page="page",
        snippet="snippet",
        anchors_found=pl.lit(None, pl.List(pl.String)),
    )
    segments = segments.drop("confidence").with_columns(
        pl.col("segment_index").fill_null(position),
        segment_position=position,
        segment_page_count=pl.lit(None, pl.Int64),
        embedded_types=pl.lit(None, pl.List(pl.Series(dtype=types.enum).to_physical().dtype)),
    )
    return BatchTables(documents, types, segments, entries, evidence, faults)


def position_within(owner: str) -> pl.Expr:
    """From 1, of rows that are in the order of their owners."""
    row = pl.int_range(pl.len(), dtype=pl.Int32)
    first_of_owner = pl.when(pl.col(owner).ne_missing(pl.col(owner).shift())).then(row).forward_fill()
    return row - first_of_owner + 1
