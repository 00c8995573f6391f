"""Hold a table of papers, or of quotations from them, to the claims that they were found for."""

import polars as pl

from overread.factcheck.evidence.applicability import Pair
from overread.factcheck.text.synonyms import Synonyms

_PAIR = list(Pair.__dataclass_fields__)


def in_papers_words(hits: pl.DataFrame, synonyms: Synonyms) -> pl.DataFrame:
    """With `claim`: the statement, calling things what each paper calls them."""
    rows = hits["statement", "title", "abstract"].iter_rows()
    claims = [synonyms.in_words_of(f"{title} {abstract}", statement) for statement, title, abstract in rows]
    return hits.with_columns(claim=pl.Series(claims, dtype=pl.String))


def screen_papers(papers: pl.DataFrame) -> pl.DataFrame:
    """With `set_aside`, the cause for which a paper cannot settle its claim. Else that is null."""
    return papers.with_columns(
        set_aside=pl.Series([Pair(*row).mismatch() for row in papers[_PAIR].iter_rows()], dtype=pl.String)
    )


def screen_quotations(citations: pl.DataFrame) -> pl.DataFrame:
    """A citation that is set aside is still shown, but takes no side."""
    objections = [
        None if stance == "neutral" else Pair(*pair).objection(start, end, stance)
        for *pair, start, end, stance in citations[[*_PAIR, "start", "end", "stance"]].iter_rows()
    ]
    counts = pl.col("set_aside").is_null()
    return citations.with_columns(pl.col("set_aside").fill_null(pl.Series(objections, dtype=pl.String))).with_columns(
        pl.when(counts).then("stance").otherwise(pl.lit("neutral")),
        pl.selectors.by_name("p_supports", "p_contradicts", require_all=False) * counts,
    )
