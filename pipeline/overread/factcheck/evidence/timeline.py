"""The evidence for and against each claim by year and design, and what it added up to in each year."""

import polars as pl

from overread.factcheck.evidence.weighing import verdicts_by_stance


def by_year(citations: pl.DataFrame, outcomes: pl.DataFrame) -> pl.DataFrame:
    """A row for each key, year and design that has a paper on a side."""
    stance = pl.col("stance")
    papers = citations.filter(stance != "neutral").unique(["key", "document_id", "stance"], keep="first")
    counts = papers.group_by("key", "year", "design").agg(
        supporting=(stance == "supports").sum(), contradicting=(stance == "contradicts").sum()
    )
    rows = counts.join(_verdicts(papers, outcomes), on=["key", "year"], how="left")
    return rows.with_columns(pl.col("turned").fill_null(False)).sort("key", "year", "design")


def _verdicts(papers: pl.DataFrame, outcomes: pl.DataFrame) -> pl.DataFrame:
    """After each year, from the papers known by then. Those with no year always count, as they do with `max_year`."""
    years = papers.select("key", until="year").drop_nulls().unique().with_row_index("moment")
    known = years.join(papers, on="key").filter((pl.col("year") <= pl.col("until")).fill_null(True))
    weighed = verdicts_by_stance(known.with_columns(key="moment")).select(moment="key", verdict="evaluation")
    rows = years.join(weighed, on="moment").join(outcomes["key", "evaluation"], on="key").sort("key", "until")
    verdict = pl.col("verdict")
    # The judge may have been less sure than its papers' stances, and the story must end where the claim stands.
    is_since_last_turn = (verdict.rle_id() == verdict.rle_id().max()).over("key")
    rows = rows.with_columns(verdict=pl.when(is_since_last_turn).then("evaluation").otherwise(verdict))
    return rows.select("key", "verdict", year="until", turned=verdict != verdict.shift().over("key"))
