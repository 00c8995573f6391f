"""From citations to a verdict: by the design of the studies on each side, and never by their number."""

import polars as pl

from overread.factcheck.evidence.studies import STRENGTHS, WEAK, strength

FAR_LARGER = 10  # times the size, at which a study outweighs another of its design
PROBABILITIES = ("p_yes", "p_no", "p_maybe")

_SIDES = {"p_yes": ("p_supports", "p_contradicts"), "p_no": ("p_contradicts", "p_supports")}


def weigh(citations: pl.DataFrame) -> pl.DataFrame:
    """For each key, `p_yes` and `p_no`: that some paper takes that side, and outweighs all that take the other.

    Citations have `p_supports` and `p_contradicts`. Where those are 0 or 1, so are the results.
    """
    papers = citations.select("key", "document_id", "design", "year", "size", *_SIDES["p_yes"], strength=strength())
    papers = papers.with_row_index("citation")
    rivals = papers.join(papers, on="key", suffix="_rival").filter(
        pl.col("citation") != pl.col("citation_rival"), ~_outweighs_rival()
    )
    opposed = rivals.group_by("citation").agg(pl.max("p_supports_rival", "p_contradicts_rival"))
    papers = papers.join(opposed, on="citation", how="left")
    can_settle = pl.col("strength") > WEAK
    return papers.group_by("key").agg(
        (can_settle * pl.col(own) * (1 - pl.col(f"{other}_rival").fill_null(0))).max().alias(name)
        for name, (own, other) in _SIDES.items()
    )


def by_stance(citations: pl.DataFrame) -> pl.DataFrame:
    """With the certainties that a judge without probabilities implies."""
    sides = {f"p_{stance}": (pl.col("stance") == stance).cast(pl.Float64) for stance in ("supports", "contradicts")}
    return citations.with_columns(**sides)


def verdicts_by_stance(citations: pl.DataFrame) -> pl.DataFrame:
    """An `evaluation` for each key, from its citations' stances and designs alone."""
    evaluation = pl.when(p_yes=1).then(pl.lit("yes")).when(p_no=1).then(pl.lit("no")).otherwise(pl.lit("maybe"))
    return weigh(by_stance(citations)).select("key", evaluation=evaluation)


def _outweighs_rival() -> pl.Expr:
    own, rival = pl.col("strength"), pl.col("strength_rival")
    # A review of trials cannot have taken in a later one.
    is_overtaken = (rival == STRENGTHS["randomized_trial"]) & (pl.col("year_rival") > pl.col("year")).fill_null(False)
    is_far_larger = (pl.col("size") >= FAR_LARGER * pl.col("size_rival")).fill_null(False)
    is_same_design = pl.col("design") == pl.col("design_rival")
    return ((own > rival) & ~is_overtaken) | ((own == rival) & is_same_design.fill_null(False) & is_far_larger)
