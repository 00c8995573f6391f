"""The part of a run's summary that every job has."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import polars as pl
import pyarrow as pa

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
    first_run_id: int  # of the same command, which makes several runs when it waits for batch jobs
    tally: Tally
    ids: pa.Table  # in the input's order
    is_whole_store: bool

    @property
    def is_new(self) -> str:
        """SQL for whether a row was new or changed, and so done by this command."""
        return f"run_id >= {self.first_run_id}"

    def of(self, views: Views, table: str) -> str:
        table = engine.identifier(table)
        if self.is_whole_store:
            return table
        if self.tally.processed == self.tally.items:
            return f"(from {table} where run_id = {self.run_id})"
        views.register("@input", self.ids)
        return f'(from {table} semi join "@input" using ({engine.identifier(self.job.key)}))'


def count(views: Views, scope: Scope, checks: Sequence[str], older: pl.Series) -> tuple[dict[str, Any], dict[str, Any]]:
    """The counts, and apart from them the first few ids behind each."""
    job = scope.job
    earlier = [f"count(*) filter ({check}_run_id <> run_id) as {engine.identifier(check)}" for check in checks]
    first_ids = f"min({engine.identifier(job.key)}, {EXAMPLES}) filter (pending_reason is not null)"
    totals = ['count(*) as "@n"', f'count(*) filter ({scope.is_new}) as "@new"', f'{first_ids} as "@ids"', *earlier]
    groups = views.frame(
        f"""select pending_reason as "@reason", {", ".join(totals)}
        from {scope.of(views, job.head)} group by 1 order by 2 desc, 1"""
    )
    pending = groups.drop_nulls("@reason")
    counts: dict[str, Any] = {"pending_reasons": dict(pending["@reason", "@n"].rows())}
    counts |= {"new_rows": groups["@new"].sum(), "first_run_id": scope.first_run_id}
    examples: dict[str, Any] = {"pending_examples": dict(pending["@reason", "@ids"].rows())}
    if checks:
        counts["from_earlier_runs"] = {check: groups[check].sum() for check in checks}
    if "replaced_source" in job.tables[job.head]:
        replaced = replacements(job, scope.is_new)
        counts["replaced_from_other_source"] = views.frame(f"select count(*) from {replaced}").item()
        counts["older_than_stored"] = len(older)
        examples["older_examples"] = older.sort().head(EXAMPLES).to_list()
        has_any = counts["replaced_from_other_source"]
        examples["replaced_examples"] = views.rows(f"from {replaced} order by 1 limit {EXAMPLES}") if has_any else []
    return counts, examples


def too_few_new_rows(new_rows: int, least: int) -> list[str]:
    return [f"{new_rows:,} row(s) were new or changed, fewer than the least of {least:,}"] if new_rows < least else []


def replacements(job: JobSchema, runs: str) -> str:
    """SQL for the items that took the place of one from another source, in the runs that a condition selects."""
    latest = ", ".join(f"arg_max({name}, run_id) as {name}" for name in ("source", "replaced_source"))
    return (
        f"(select {engine.identifier(job.key)}, {latest} from {job.head}_history"
        f" where {runs} and replaced_source is not null group by 1)"
    )
