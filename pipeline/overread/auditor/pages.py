"""A batch's page text, from table rows or bundles."""

from collections.abc import Sequence
from dataclasses import replace

import polars as pl
import pyarrow as pa

from overread.auditor.flat import Flat
from overread.auditor.page_files import MOST_PAGES
from overread.inputs.fields import Rows
from overread.inputs.form import RECORD

# Added to page records before they are dealt.
OWNER = "@owner"  # the record number of the classification
SOURCE, LINE, ROW = "@source", "@line", "@row"


def attach_pages(flat: Flat, tables: Sequence[pa.Table]) -> Flat:
    """Give each document its pages, and the page count that they show."""
    if not tables:
        return flat
    records = Rows.of(tables)
    origins = pl.DataFrame(pa.concat_tables(table.select([OWNER, SOURCE, LINE, ROW]) for table in tables))
    numbers = flat.documents[RECORD]
    docs = origins[OWNER].replace_strict(numbers, pl.int_range(len(flat), dtype=pl.Int32, eager=True))

    bundled = records.items("pages")
    single, inner = _pages(records, docs), _pages(bundled, docs)
    records.note(single["page_num"].is_null() & ~bundled.listed, "page_num", "is missing")
    bundled.note(inner["page_num"].is_null(), "page_num", "is missing")
    stated = pl.DataFrame({"doc": docs, "page_num": records.whole("total_pages")})
    pages, clashes = _once_each(pl.concat([single, inner]).drop_nulls("page_num"))

    faults = pl.concat([records.faults().unique(["record", "field"], keep="first", maintain_order=True), clashes])
    places = origins[faults["record"]].select(source=pl.col(SOURCE).cast(pl.String), source_line=LINE, source_row=ROW)
    faults = faults.with_columns(doc=docs.gather(faults["record"])).drop("record").hstack(places)

    excuses, because = records.text("unread_because"), flat.documents["no_text_because"]
    if excuses.count():
        because = because.clone().scatter(docs.filter(excuses.is_not_null()), excuses.drop_nulls())
    counts = flat.documents.select(
        claimed="total_pages",
        stated=_largest(stated, "page_num", len(flat)),
        given=_largest(pages, "page_num", len(flat)),
        covered=_largest(flat.segments, "end_page", len(flat)),
    )
    # A classification that counts more pages than were given saw pages that we have not. Where nothing states a count,
    # so did one whose segments run on past the last.
    implied = pl.when(pl.col("claimed").is_null(), pl.col("stated").is_null(), pl.col("given").is_not_null())
    counts = counts.select(
        total_pages=pl.max_horizontal("claimed", "stated", "given", implied.then("covered")),
        last_page_given=pl.max_horizontal("stated", "given"),
    )
    return replace(
        flat,
        documents=flat.documents.with_columns(*counts, no_text_because=because),
        pages=pages.drop("record"),
        faults=pl.concat([flat.faults, faults], how="diagonal"),
    )


def _largest(rows: pl.DataFrame, column: str, documents: int) -> pl.Series:
    largest = rows.group_by("doc").agg(pl.max(column))
    return pl.repeat(None, documents, dtype=pl.Int64, eager=True).scatter(largest["doc"], largest[column])


def _pages(rows: Rows, docs: pl.Series) -> pl.DataFrame:
    numbers = rows.whole("page_num")
    rows.note(numbers < 1, "page_num", "is below 1, but pages are numbered from 1")
    rows.note(numbers > MOST_PAGES, "page_num", f"is over the limit of {MOST_PAGES:,} pages")
    content = {"text": rows.text("text").fill_null(""), "image_share": rows.number("image_share")}
    return pl.DataFrame({"doc": docs.gather(rows.record), "page_num": numbers, **content, "record": rows.record})


def _once_each(pages: pl.DataFrame) -> tuple[pl.DataFrame, pl.DataFrame]:
    """Pages in order with exact repeats dropped, and a fault for each page that was given with two texts."""
    pages = pages.sort("doc", "page_num", maintain_order=True)
    again = pages.select((pl.col("doc").diff() == 0) & (pl.col("page_num").diff() == 0)).to_series().fill_null(False)
    clashes = pages.filter(again & (pages["text"] != pages["text"].shift())) if again.any() else pages.clear()
    problem = pl.format("{} is given more than once, with different text", "page_num")
    faults = clashes.select("record", field=pl.lit("page_num"), problem=problem, label=pl.lit(None, pl.String))
    return pages.filter(~again), faults
