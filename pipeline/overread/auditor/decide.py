"""From findings to numbered issues, scores and a decision."""

from collections.abc import Sequence
from functools import lru_cache

import polars as pl

from overread.auditor.catalogue import Rule
from overread.auditor.labels import TYPE
from overread.config import Policy

CONSISTENCY_AGENT = "V2"


def number_issues(findings: pl.DataFrame, rules: tuple[Rule, ...]) -> pl.DataFrame:
    """The rule gives each finding its code and severity. The order depends on nothing but the findings."""
    issues = findings.join(_headers(rules), on="rule")
    by_model = pl.col("found_by") == "model"
    place: list[str | pl.Expr] = ["segment_index", pl.col("document_type").cast(TYPE, strict=False), "field", "message"]
    issues = issues.sort("doc", "agent", by_model, "rule", *place, nulls_last=True)
    row, series = pl.int_range(pl.len()), pl.struct("doc", "agent", "found_by")
    number = row + 1 - pl.when(series.ne_missing(series.shift())).then(row).forward_fill()
    infix = pl.when(by_model).then(pl.lit("-LLM-")).otherwise(pl.lit("-"))
    return issues.with_columns(
        issue_id=pl.col("agent") + infix + number.cast(pl.String).str.zfill(4),
        message=pl.coalesce("message", "summary"),
    ).drop("summary")


def decide(documents: pl.DataFrame, issues: pl.DataFrame, policy: Policy) -> pl.DataFrame:
    """`documents` has a row for each `doc` in order, and a `pending_reason` where a check did not finish."""
    severity = pl.col("severity")
    penalties = {"BLOCKER": policy.blocker_penalty, "MAJOR": policy.major_penalty, "MINOR": policy.minor_penalty}
    penalty = severity.replace_strict(penalties, return_dtype=pl.Float64)
    tallies = issues.select(
        "doc",
        **{f"{name.lower()}s": (severity == name).cast(pl.Int32) for name in penalties},
        penalty=penalty,
        inconsistency=penalty * (pl.col("agent") == CONSISTENCY_AGENT),
        rule_blockers=((severity == "BLOCKER") & (pl.col("found_by") == "rule")).cast(pl.Int32),
        open_majors=((severity == "MAJOR") & ~pl.col("repaired")).cast(pl.Int32),
    )
    totals = documents.select("doc").join(tallies.group_by("doc").sum(), on="doc", how="left", maintain_order="left")
    is_pending = pl.col("pending_reason").is_not_null()

    def score(lost: str) -> pl.Expr:
        earned = (1 - pl.col(lost)).clip(0).round(6)
        return pl.when(is_pending).then(None).when(pl.col("rule_blockers") > 0).then(0.0).otherwise(earned)

    return documents.hstack(totals.drop("doc").fill_null(0)).with_columns(
        score=score("penalty"),
        consistency_score=score("inconsistency"),
        decision=pl.when((pl.col("blockers") > 0) | (pl.col("open_majors") > 0))
        .then(pl.lit("ESCALATE"))  # whatever an unfinished check might add
        .when(is_pending)
        .then(pl.lit("PENDING"))
        .when(pl.col("majors") > 0)
        .then(pl.lit("REPAIRED"))
        .otherwise(pl.lit("ACCEPT")),
    )


@lru_cache(maxsize=8)
def _headers(rules: Sequence[Rule]) -> pl.DataFrame:
    fields = {"ig_id", "agent", "severity", "summary"}
    return pl.DataFrame(
        [{"rule": rule.name, **rule.model_dump(include=fields), "auto_fixable": bool(rule.repair)} for rule in rules]
    )
