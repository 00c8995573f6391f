"""How a run's input stands, and whether that is within the user's limits."""

from typing import Any

import polars as pl

from overread.config import Settings
from overread.runner import Tally
from overread.statistics import wilson_interval
from overread.store.views import Views

DECISIONS = ("ACCEPT", "REPAIRED", "ESCALATE", "PENDING")
EXAMPLES = 5


class Scope:
    """SQL for the current rows about one run's documents, whichever run last had to do them."""

    def __init__(self, run_id: int, tally: Tally, doc_ids: pl.DataFrame, is_whole_store: bool) -> None:
        self._run_id, self._tally, self._doc_ids, self._is_whole_store = run_id, tally, doc_ids, is_whole_store

    def of(self, views: Views, table: str) -> str:
        if self._is_whole_store:
            return table
        if self._tally.processed == self._tally.items:
            return f"(from {table} where run_id = {self._run_id})"
        views.register("input", self._doc_ids)
        return f"(from {table} semi join input using (doc_id))"


def count(views: Views, scope: Scope, settings: Settings, items: int, left_out: set[str]) -> dict[str, Any]:
    """`left_out` names the user's rules that this run was not given."""
    audits, issues = scope.of(views, "audits"), scope.of(views, "issues")
    states = views.frame(
        "select decision, checked, pending_reason, count(*) as n,"
        " count(*) filter (checked <> 'structure' and not text_recognised) as unrecognised,"
        " count(*) filter (text_run_id <> run_id) as earlier_text,"
        f" count(*) filter (model_run_id <> run_id) as earlier_model from {audits} group by all"
    )
    rules = views.rows(
        f"select rule, severity, count(*) as issues, count(distinct doc_id) as documents from {issues} "
        "group by all order by documents desc, rule"
    )

    def by(column: str) -> dict[str, int]:
        totals = states.drop_nulls(column).group_by(column).agg(pl.sum("n"))
        return dict(totals.sort(-pl.col("n"), column).rows())

    decisions = dict.fromkeys(DECISIONS, 0) | by("decision")
    limits = [("escalated", decisions["ESCALATE"], settings.fail_over)]
    limits += [
        (f"with {r['rule']}", r["documents"], settings.rules[r["rule"]].fail_over)
        for r in rules
        if r["rule"] in settings.rules
    ]
    return {
        "decisions": decisions,
        "checked": by("checked"),
        "pending_reasons": by("pending_reason"),
        "unrecognised": states["unrecognised"].sum(),
        "from_earlier_runs": {
            "text": states["earlier_text"].sum(),
            "model": states["earlier_model"].sum(),
            "rules": sorted(left_out & {rule["rule"] for rule in rules}),
        },
        "rules": rules,
        "triage": _triage(views, audits, issues) if settings.triage else None,
        "over_limit": [
            f"{hits / items:.2%} of documents {what}, over the limit of {limit:.2%}"
            for what, hits, limit in limits
            if limit is not None and hits / items > limit
        ],
    }


def first_pending(views: Views, scope: Scope) -> dict[str, list[str]]:
    """For each reason, the first few documents that it left unfinished."""
    first = f"min(doc_id, {EXAMPLES}) from {scope.of(views, 'audits')} where pending_reason is not null"
    return dict(views.frame(f"select pending_reason, {first} group by 1").rows())


def count_against_store(views: Views, older: list[pl.Series], since_run: int) -> tuple[dict[str, int], dict[str, Any]]:
    """How many documents were older than their stored results or replaced another's, and the first few of each."""
    older_ids = pl.concat([pl.Series(dtype=pl.String), *older]).unique()
    replaced = replacements(f"run_id >= {since_run}")
    counts = views.rows(f"select count(*) as replaced_from_other_source from {replaced}")[0]
    return counts | {"older_than_stored": len(older_ids)}, {
        "older_examples": older_ids.sort().head(EXAMPLES).to_list(),
        "replaced_examples": views.rows(f"from {replaced} order by doc_id limit {EXAMPLES}"),
    }


def replacements(runs: str) -> str:
    """SQL for the documents that took the place of one from another source, in the runs that a condition selects."""
    return (
        "(select doc_id, arg_max(source, run_id) as source, arg_max(replaced_source, run_id) as replaced_source"
        f" from audits_history where {runs} and replaced_source is not null group by doc_id)"
    )


def _triage(views: Views, audits: str, issues: str) -> dict[str, Any]:
    """How often the model faults a document that the text rules confirmed, judged by the sample."""
    counts = views.rows(
        "select count(*) filter (review_reason = 'unconfirmed') as unconfirmed,"
        " count(*) filter (review_reason is null and blockers = 0 and checked <> 'structure') as skipped,"
        " count(*) filter (review_reason = 'sample' and pending_reason is null) as sampled,"
        " count(*) filter (review_reason = 'sample' and pending_reason is null and doc_id in"
        f" (select doc_id from {issues} where found_by = 'model' and severity <> 'MINOR')) as missed from {audits}"
    )[0]
    missed, sampled = counts["missed"], counts["sampled"]
    return counts | {"miss_rate": missed / sampled if sampled else None, "interval": wilson_interval(missed, sampled)}
