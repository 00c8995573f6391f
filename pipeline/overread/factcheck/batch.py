"""One batch of statements, from its rows to the tables that are stored."""

import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from datetime import UTC, datetime

import polars as pl

from overread.factcheck.funnel import FAILED, Callback, Checked
from overread.factcheck.setup import Setup
from overread.inputs.form import KEPT
from overread.models.client import ModelClient
from overread.runner import as_stored


@dataclass(frozen=True)
class Worked:
    rows: pl.DataFrame  # those whose stored result is absent, unfinished or out of date
    hits: pl.DataFrame
    checked: Checked | None = None

    @property
    def keys(self) -> pl.DataFrame:
        return self.rows.filter(pl.col("problem").is_null()).select("key").unique(maintain_order=True)


def with_keys(rows: pl.DataFrame, leave_out_source: bool) -> pl.DataFrame:
    """Rows that ask the same thing get one `key`, counted from 0 in order, and so share the work."""
    rows = rows.with_columns(own_paper=pl.when(leave_out_source).then("own_paper"))
    first_row = pl.col("key").min().over("statement", "own_paper", "problem")
    return rows.with_row_index("key").with_columns(key=first_row.rank("dense").cast(pl.Int64) - 1)


def batches(rows: pl.DataFrame, statements: int) -> Iterator[pl.DataFrame]:
    for _, batch in rows.group_by((pl.col("key") // statements).alias("batch"), maintain_order=True):
        yield batch


@dataclass(frozen=True)
class Worker:
    """Searches, and judges too unless that takes a model server."""

    setup: Setup
    salt: int
    callback: Callback | None = None
    stop_at: float | None = None  # by the clock; a model client keeps its own deadline

    def __call__(self, rows: pl.DataFrame) -> Worked:
        funnel = self.setup.funnel(callback=self.callback)
        asked = rows.filter(pl.col("problem").is_null()).unique("key", keep="first", maintain_order=True)
        hits = funnel.search(asked.select("key", "statement_id", "statement", "own_paper"))
        rows = rows.with_columns(fingerprint=self._fingerprints(rows, hits))
        worked = Worked(rows.filter(pl.col("fingerprint").ne_missing(pl.col("done_as"))), hits)
        if self.setup.model:
            return worked
        if self.setup.settings.dry_run:
            return replace(worked, checked=Checked.pending(worked.keys, "this was a dry run"))
        if self.stop_at is not None and time.time() >= self.stop_at:
            return replace(worked, checked=Checked.pending(worked.keys, "the deadline has passed"))
        return replace(worked, checked=funnel.judge(worked.keys, hits))

    def _fingerprints(self, rows: pl.DataFrame, hits: pl.DataFrame) -> pl.Series:
        """They cover what was found, so a change to the corpus touches only the statements that it bears on."""
        article = pl.struct("document_id", "title", "abstract", "pmid", "doi", "year", FAILED).hash()
        found = hits.group_by("key").agg(found=article.sort().cast(pl.String).str.join(" "))
        kept = [pl.format("{}={};", pl.lit(name), name) for name in sorted(rows.columns) if name.startswith(KEPT)]
        parts = rows.join(found, on="key", how="left", maintain_order="left").select(
            "statement", "given_answer", "problem", "found", kept=pl.concat_str(pl.lit(""), *kept, ignore_nulls=True)
        )
        return parts.hash_rows(self.salt).reinterpret(signed=True)


def conclude(
    worker: Worker, worked: Worked, client: ModelClient | None, advance: Callable[[int], None]
) -> tuple[pl.DataFrame, pl.DataFrame]:
    """The batch's verdicts and citations."""
    checked = worked.checked or worker.setup.funnel(client, advance, worker.callback).judge(worked.keys, worked.hits)
    status = (
        pl.when(pl.col("problem").is_not_null())
        .then(pl.lit("invalid"))
        .when(pl.col("evaluation").is_null())
        .then(pl.lit("pending"))
        .otherwise(pl.lit("done"))
    )
    verdicts = worked.rows.join(checked.outcomes, on="key", how="left", maintain_order="left").with_columns(
        status=status,
        reason=pl.coalesce("problem", "reason"),
        matches_expected=pl.col("evaluation") == pl.col("expected_answer"),
        model=pl.lit(worker.setup.settings.model),
        timestamp=pl.lit(datetime.now(UTC)),
    )
    owners = worked.rows.select("key", "statement_id")
    return as_stored("verdicts", verdicts, reserved=["evidence_list"]), owners.join(
        checked.citations, on="key", maintain_order="left_right"
    ).drop("key")
