"""The part of a run's summary that every job has."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import polars as pl

from overread.core import engine
from overread.core.run import Tally
from overread.core.store.schema import JobSchema
from overread.core.store.views import Views

EXAMPLES = 5


@dataclass(frozen=True)
class Scope:
    """SQL for the current rows about one run's items, whichever run last had to do them."""

    job: JobSchema
    run_id: int
    tally: Tally
    ids: pl.DataFrame  # in the input's order
    is_whole_store: bool

    def of(self, views: Views, table: str) -> str:
        table = engine.identifier(table)
        if self.is_whole_store:
            return table
        if self.tally.processed == self.tally.items:
            return f"(from {table} where run_id = {self.run_id})"
        views.register("@input", self.ids)
        return f'(from {table} semi join "@input" using ({engine.identifier(self.job.key)}))'


def count(
    views: Views, scope: Scope, checks: Sequence[str], older: pl.Series, since_run: int
) -> tuple[dict[str, Any], dict[str, Any]]:
    """The counts, and apart from them the first few ids behind each."""
    job = scope.job
    earlier = [f"count(*) filter ({check}_run_id <> run_id) as {engine.identifier(check)}" for check in checks]
    first_ids = f"min({engine.identifier(job.key)}, {EXAMPLES}) filter (pending_reason is not null)"
    groups = views.frame(
        f"""select pending_reason as "@reason", {", ".join(['count(*) as "@n"', f'{first_ids} as "@ids"', *earlier])}
        from {scope.of(views, job.head)} group by 1 order by 2 desc, 1"""
    )
    pending = groups.drop_nulls("@reason")
    counts: dict[str, Any] = {"pending_reasons": dict(pending["@reason", "@n"].rows())}
    examples: dict[str, Any] = {"pending_examples": dict(pending["@reason", "@ids"].rows())}
    if checks:
        counts["from_earlier_runs"] = {check: groups[check].sum() for check in checks}
    if "replaced_source" in job.tables[job.head]:
        replaced = replacements(job, f"run_id >= {since_run}")
        counts["replaced_from_other_source"] = views.frame(f"select count(*) from {replaced}").item()
        counts["older_than_stored"] = len(older)
        examples["older_examples"] = older.sort().head(EXAMPLES).to_list()
        has_any = counts["replaced_from_other_source"]
        examples["replaced_examples"] = views.rows(f"from {replaced} order by 1 limit {EXAMPLES}") if has_any else []
    return counts, examples


def replacements(job: JobSchema, runs: str) -> str:
    """SQL for the items that took the place of one from another source, in the runs that a condition selects."""
    latest = ", ".join(f"arg_max({name}, run_id) as {name}" for name in ("source", "replaced_source"))
    return (
        f"(select {engine.identifier(job.key)}, {latest} from {job.head}_history"
        f" where {runs} and replaced_source is not null group by 1)"
    )
