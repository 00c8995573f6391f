"""From citations to a verdict and its confidence, whichever judge made them."""

import polars as pl

MAJORITY = 0.7  # of the citations that take a side
QUOTED_CHARACTERS = 300

_SIDES = {"yes": "supporting_citations", "no": "contradicting_citations"}


def count_stances() -> dict[str, pl.Expr]:
    names = {"supports": "supporting", "contradicts": "contradicting", "neutral": "neutral"}
    return {f"{name}_citations": (pl.col("stance") == stance).sum() for stance, name in names.items()}


def vote(citations: pl.DataFrame) -> pl.DataFrame:
    """The side that holds most of the evidence, by relevance, with its first citation quoted."""

    def weight(stance: str) -> pl.Expr:
        return pl.col("relevance_score").filter(pl.col("stance") == stance).sum()

    share = (weight("supports") / (weight("supports") + weight("contradicts"))).over("key").fill_nan(None)
    evaluation = (
        pl.when(share >= MAJORITY).then(pl.lit("yes")).when(1 - share >= MAJORITY).then(pl.lit("no"))
    ).otherwise(pl.lit("maybe"))
    return explain(citations.with_columns(evaluation=evaluation))


def explain(citations: pl.DataFrame) -> pl.DataFrame:
    """One row per statement, with a reason for the `evaluation` that its citations carry."""
    verdict, quote = pl.col("evaluation"), pl.col("citation_text")
    agrees = pl.col("stance") == verdict.replace({"yes": "supports", "no": "contradicts"})
    leading = citations.sort(agrees, descending=True, maintain_order=True)
    rows = leading.group_by("key", maintain_order=True).agg(
        pl.col("evaluation", "document_id", "citation_text").first(), cited=pl.len(), **count_stances()
    )
    pro, con = pl.col(_SIDES["yes"]), pl.col(_SIDES["no"])
    finding = (
        pl.when(verdict == "yes")
        .then(pl.format("Supported by {} of {} cited", pro, "cited"))
        .when(verdict == "no")
        .then(pl.format("Contradicted by {} of {} cited", con, "cited"))
        .when((pro > 0) & (con > 0))
        .then(pl.format("The evidence conflicts, with {} for and {} against among {} cited", pro, con, "cited"))
        .otherwise(pl.format("Not settled by {} cited", "cited"))
    )
    noun = pl.when(pl.col("cited") == 1).then(pl.lit("abstract")).otherwise(pl.lit("abstracts"))
    shortened = quote.str.head(QUOTED_CHARACTERS).str.replace(r"\s+\S*$", "") + " ..."
    quoted = pl.when(quote.str.len_chars() > QUOTED_CHARACTERS).then(shortened).otherwise(quote)
    reason = pl.format('{} {}. Document {} says: "{}"', finding, noun, "document_id", quoted)
    return rows.select("key", "evaluation", reason=reason)


def settle(rows: pl.DataFrame) -> pl.DataFrame:
    """Hold every judge to the citations, and say why a statement is `maybe`."""
    verdict, pro, con = pl.col("evaluation"), pl.col(_SIDES["yes"]), pl.col(_SIDES["no"])
    unfounded = ((verdict == "yes") & (pro == 0)) | ((verdict == "no") & (con == 0))
    basis = (
        pl.when(pl.col("documents_found") == 0)
        .then(pl.lit("no_documents"))
        .when(pl.col("documents_reviewed") == 0)
        .then(pl.lit("no_relevant_documents"))
        .when(pro + con + pl.col("neutral_citations") == 0)
        .then(pl.lit("no_citations"))
        .when((verdict != "maybe") & ~unfounded)
        .then(pl.lit("evidence"))
        .when((pro > 0) & (con > 0))
        .then(pl.lit("conflicting"))
        .otherwise(pl.lit("inconclusive"))
    )
    exits = {
        "no_documents": "No documents found",
        "no_relevant_documents": "No relevant documents",
        "no_citations": "No citations extracted",
    }
    overruled = pl.format("The judge answered {}, but no citation bears that out.", verdict)
    return rows.with_columns(
        basis=basis,
        evaluation=pl.when(basis == "evidence").then(verdict).otherwise(pl.lit("maybe")),
        reason=pl.coalesce(basis.replace_strict(exits, default=None), pl.when(unfounded).then(overruled), "reason"),
        probability=pl.when(~unfounded).then("probability"),
    )


def confidence(verdicts: pl.DataFrame) -> pl.DataFrame:
    verdict, relevant = pl.col("evaluation"), pl.col("documents_reviewed")
    cited = pl.sum_horizontal(*_SIDES.values(), "neutral_citations")
    agreeing = pl.when(verdict == "yes").then(_SIDES["yes"]).when(verdict == "no").then(_SIDES["no"])
    band = (
        pl.when((cited == 0) | (relevant < 3))
        .then(pl.lit("low"))
        .when((agreeing >= 3) & (10 * agreeing >= 7 * cited) & (relevant >= 5))
        .then(pl.lit("high"))
        .when((agreeing >= 2) & (10 * agreeing >= 6 * cited))
        .then(pl.lit("medium"))
        .when((verdict == "maybe") & (cited >= 4) & (relevant >= 5))
        .then(pl.lit("medium"))
        .otherwise(pl.lit("low"))
    )
    return verdicts.with_columns(confidence=band)
