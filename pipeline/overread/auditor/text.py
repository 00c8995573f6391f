"""What the pages show about each segment."""

from dataclasses import replace

import polars as pl

from overread.auditor.flat import Flat


def describe_text(flat: Flat, has_pages: bool) -> Flat:
    filled = flat.pages.filter(pl.col("text").str.contains(r"\S")).select("doc", "page_num")
    spans = flat.segments.select("doc", "start_page", "end_page").with_row_index()
    within = spans.join(filled, on="doc").filter(pl.col("page_num").is_between("start_page", "end_page"))
    has_text = (
        pl.int_range(pl.len(), dtype=pl.UInt32).is_in(within["index"].implode())
        if has_pages
        else pl.lit(None, pl.Boolean)
    )
    return replace(flat, segments=flat.segments.with_columns(has_text=has_text))
