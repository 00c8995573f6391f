"""From citations to a verdict, its reason and its confidence, whichever judge made them."""

import polars as pl

from overread.factcheck.evidence.applicability import CAUSES
from overread.factcheck.evidence.studies import WEAK, strength, weightiest_first
from overread.factcheck.evidence.weighing import PROBABILITIES, verdicts_by_stance

QUOTED_CHARACTERS = 300

_SIDES = {"yes": "supporting_citations", "no": "contradicting_citations"}
_DESIGN_NAMES = {
    "meta_analysis": "meta-analysis",
    "observational": "observational study",
    "laboratory": "laboratory study",
}
_CAUTIONS = {"concern": "under an expression of concern", "superseded": "since replaced"}


def count_stances() -> dict[str, pl.Expr]:
    names = {"supports": "supporting", "contradicts": "contradicting", "neutral": "neutral"}
    return {f"{name}_citations": (pl.col("stance") == stance).sum() for stance, name in names.items()}


def why_unsettled() -> pl.Expr:
    """The `basis` of a maybe, from its citations."""
    takes_a_side, stance = pl.col("stance") != "neutral", pl.col("stance")
    return (
        pl.when(
            (stance == "supports").any() & (stance == "contradicts").any() & (takes_a_side & (strength() > WEAK)).any()
        )
        .then(pl.lit("conflicting"))
        .when(takes_a_side.any() & (strength().filter(takes_a_side).max() <= WEAK))
        .then(pl.lit("weak_evidence"))
        .when(~takes_a_side.any())
        .then(pl.col("set_aside").sort_by("relevance_score", descending=True, maintain_order=True).first())
        .fill_null("inconclusive")
    )


def verdict_by_design(citations: pl.DataFrame) -> pl.DataFrame:
    """For a judge that gives stances and no probabilities."""
    verdicts = verdicts_by_stance(citations)
    return verdicts.join(explain(citations, verdicts), on="key")


def explain(citations: pl.DataFrame, verdicts: pl.DataFrame) -> pl.DataFrame:
    """A `reason` for each verdict, which names the weightiest paper on each side."""
    text, stance = pl.col("citation_text"), pl.col("stance")
    shortened = text.str.head(QUOTED_CHARACTERS).str.replace(r"\s+\S*$", "") + " ..."
    quoted = pl.when(text.str.len_chars() > QUOTED_CHARACTERS).then(shortened).otherwise(text)
    papers = citations.with_columns(says=pl.format('{} says: "{}"', _named(), quoted))
    most_relevant = pl.col("says", "set_aside").sort_by("relevance_score", descending=True, maintain_order=True).first()
    rows = (
        weightiest_first(papers)
        .group_by("key")
        .agg(
            most_relevant,
            pro=pl.col("says").filter(stance == "supports").first(),
            con=pl.col("says").filter(stance == "contradicts").first(),
            cited=pl.len(),
            basis=why_unsettled(),
            **count_stances(),
        )
    )
    verdict, basis, pro, con = pl.col("evaluation"), pl.col("basis"), pl.col("pro"), pl.col("con")
    cited = pl.format("{} quotation{}", "cited", pl.when(cited=1).then(pl.lit("")).otherwise(pl.lit("s")))

    def outweighing(other_side: pl.Expr) -> pl.Expr:
        return pl.format(" That outweighs the other side. Document {}", other_side).fill_null("")

    reason = (
        pl.when(verdict == "yes")
        .then(pl.format("Supported by {} of {}. Document {}{}", _SIDES["yes"], cited, pro, outweighing(con)))
        .when(verdict == "no")
        .then(pl.format("Contradicted by {} of {}. Document {}{}", _SIDES["no"], cited, con, outweighing(pro)))
        .when(basis == "conflicting")
        .then(pl.format("The evidence conflicts. For it, document {} Against it, document {}", pro, con))
        .when(basis == "weak_evidence")
        .then(pl.format("The evidence is too weak to settle it. Document {}", pl.coalesce(pro, con)))
        .when(basis.is_in(CAUSES))
        .then(pl.format("Not settled: the nearest paper {}. Document {}", basis.replace(CAUSES), "says"))
        .otherwise(pl.format("Not settled by {}. Document {}", cited, pl.coalesce(pro, con, "says")))
    )
    return rows.join(verdicts.select("key", "evaluation"), on="key").select("key", reason=reason)


def _named() -> pl.Expr:
    """As in "123 (randomized trial, people, n = 420, 2019)"."""
    details = pl.concat_str(
        pl.col("design").replace(_DESIGN_NAMES).str.replace("_", " "),
        "subjects",
        pl.format("n = {}", "size"),
        "year",
        pl.col("caution").replace(_CAUTIONS),
        separator=", ",
        ignore_nulls=True,
    )
    return pl.col("document_id") + pl.when(details != "").then(pl.format(" ({})", details)).otherwise(pl.lit(""))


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
        .otherwise("why_unsettled")
    )
    exits = {
        "no_documents": "No documents found",
        "no_relevant_documents": "No relevant documents",
        "no_citations": "No citations extracted",
    }
    overruled = pl.format("The judge answered {}, but no citation bears that out.", verdict)
    return rows.with_columns(
        pl.when(~unfounded.fill_null(False)).then(pl.col("probability", *PROBABILITIES)),
        basis=basis,
        evaluation=pl.when(basis == "evidence").then(verdict).otherwise(pl.lit("maybe")),
        reason=pl.coalesce(basis.replace_strict(exits, default=None), pl.when(unfounded).then(overruled), "reason"),
    ).with_columns(probability=probability_of_verdict().fill_null(pl.col("probability")))


def probability_of_verdict() -> pl.Expr:
    return pl.coalesce(pl.when(evaluation=name.removeprefix("p_")).then(name) for name in PROBABILITIES)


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
