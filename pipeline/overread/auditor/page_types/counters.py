"""What a page's own "Page 2 of 3" says of where its document starts."""

import polars as pl

EDGE_CHARACTERS = 160

_NUMBER = "[0-9lI]{1,3}"  # as OCR may read it
_COUNTER = rf"(?i-u:\b(?:p[ao]g[ec]|pg\.?)) *(?<count>{_NUMBER}) *(?:(?i-u:[o0][ft])|/) *(?<of>{_NUMBER})(?-u:\b)"


def read_counters(pages: pl.DataFrame) -> pl.DataFrame:
    """`count` and `of` for each page, from its foot or else its head. Null if it has no counter."""
    text = pages["text"]
    edges = text.str.tail(EDGE_CHARACTERS) + "\n" + text.str.head(EDGE_CHARACTERS)
    found = edges.str.extract_groups(_COUNTER).struct.unnest()
    numbers = found.select(pl.all().str.replace_many({"l": "1", "I": "1"}).cast(pl.Int64))
    return numbers.select(pl.when(pl.col("count").is_between(1, "of")).then(pl.all()))


def starts_by_counters(is_next_page: pl.Expr) -> pl.Expr:
    """1 where the counters say that a document starts, -1 where they say that one goes on, and else 0."""
    count, total = pl.col("count"), pl.col("of")
    by_own = pl.when(count == 1).then(1).when(count > 1).then(-1)
    by_previous = pl.when(is_next_page & (count.shift() == total.shift())).then(1)
    # A counter that jumps, as where one report interrupts another, does not tie the page to the one before.
    jumps = (count > 1) & is_next_page & ((count.shift() + 1 != count) | (total.shift() != total)).fill_null(False)
    return pl.when(jumps).then(0).otherwise(pl.coalesce(by_own, by_previous, 0))
