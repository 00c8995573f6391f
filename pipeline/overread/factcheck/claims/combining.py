"""A statement's verdict, from those of its claims: no if any is refuted, yes if all are supported, and else maybe."""

import polars as pl

from overread.factcheck.claims.parts import Part, split
from overread.factcheck.funnel import COUNTS, FAILED, Checked
from overread.factcheck.stages import BANDS
from overread.factcheck.verdict import probability_of_verdict


def claims_of(statements: pl.DataFrame, splits: bool) -> pl.DataFrame:
    """A row for each claim, whose `key` and `statement` are its own. `statement_key` is its statement's."""
    parts = [split(text) if splits else [Part(text, 0, len(text))] for text in statements["statement"]]
    claims = statements.with_columns(
        statement=pl.Series([[part.text for part in each] for each in parts], dtype=pl.List(pl.String))
    )
    claims = claims.explode("statement").rename({"key": "statement_key"})
    return claims.with_columns(key=pl.int_range(pl.len(), dtype=pl.Int64))


def combine(claims: pl.DataFrame, checked: Checked) -> Checked:
    owners = claims.select("key", "statement_key", claim="statement", is_part=pl.col("statement_key").is_duplicated())
    outcomes = owners.join(checked.outcomes, on="key", maintain_order="left")
    # The claim that decides comes first: one that is pending, refuted or unsettled, or else the least sure.
    decides = pl.col("evaluation").replace_strict({None: 0, "no": 1, "maybe": 2, "yes": 3})
    band = pl.col("confidence").replace_strict(BANDS, range(len(BANDS)), default=None)
    outcomes = outcomes.sort(decides, -pl.col("p_no").fill_null(0), -band, maintain_order=True)
    is_done = pl.col(FAILED).is_null().all()
    has_probabilities = is_done & pl.col("p_yes").is_not_null().all()
    supported = (pl.col("evaluation") == "yes").sum()
    preface = pl.format('{} of {} claims supported. On "{}": ', supported, pl.len(), pl.first("claim"))
    combined = outcomes.group_by(key="statement_key").agg(
        pl.first("evaluation", "confidence", "basis", FAILED),
        *(pl.when(is_done).then(pl.sum(name)) for name in COUNTS),
        reason=pl.when(pl.len() > 1).then(preface).otherwise(pl.lit("")) + pl.first("reason"),
        probability=pl.when(pl.len() == 1).then(pl.first("probability")),
        p_yes=pl.when(has_probabilities).then(pl.col("p_yes").product().round(3)),
        p_no=pl.when(has_probabilities).then((1 - (1 - pl.col("p_no")).product()).round(3)),
    )
    combined = combined.with_columns(p_maybe=(1 - pl.col("p_yes") - pl.col("p_no")).round(3).clip(0))
    combined = combined.with_columns(probability=probability_of_verdict().fill_null(pl.col("probability")))

    done = combined.filter(pl.col(FAILED).is_null()).select(statement_key="key")
    citations = owners.join(done, on="statement_key", maintain_order="left").join(
        checked.citations, on="key", maintain_order="left_right"
    )
    citations = citations.with_columns(
        key="statement_key",
        claim=pl.when("is_part").then("claim"),
        position=pl.int_range(1, pl.len() + 1).over("statement_key"),
    )
    return Checked(combined, citations.drop("statement_key", "is_part"))
