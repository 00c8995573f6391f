"""The head rows that take a damaged batch's place.

They are pending, so the next run does their items again, and until then no query takes those for results. They also
keep the chain of `replaces_run_id` whole, so that older rows stay superseded.
"""

from collections.abc import Collection, Mapping, Sequence

import polars as pl

from overread.core.store.layout import File, Store, number_of
from overread.core.store.schema import VERSIONED, JobSchema, arrow_schema

REASON = "its stored result was damaged, and was set aside"


def from_head(store: Store, job: JobSchema, commit: str) -> pl.DataFrame:
    """For a batch whose head file is sound. What says what an item is stays, and what was found goes."""
    return _pending(job, _read(store, File(job.head, commit)).drop(job.result_columns, strict=False))


def from_traces(store: Store, job: JobSchema, commit: str, sound: Mapping[str, Collection[str]]) -> pl.DataFrame:
    """For a batch whose head file is lost: the items that its details name, and those with a gap in their chain."""
    key = job.key
    details = [File(table, commit) for table in job.details if commit in sound[table]]
    heads = [File(job.head, name) for name in sound[job.head]]
    named = _stack(store, job, details, [key, "run_id"]).unique()
    history = _stack(store, job, heads, [key, *VERSIONED])

    earlier = named.join(history.select(key, earlier="run_id"), on=key).filter(pl.col("earlier") < pl.col("run_id"))
    replaced = earlier.group_by(key, "run_id").agg(replaces_run_id=pl.max("earlier"))
    found = named.join(replaced, on=[key, "run_id"], how="left").with_columns(fingerprint=pl.lit(0, pl.Int64))
    withdrawals = _bridges(history.join(named, on=key, how="anti"), key, number_of(commit))
    return _pending(job, pl.concat([found, withdrawals], how="diagonal"))


def _bridges(history: pl.DataFrame, key: str, lost_run: int) -> pl.DataFrame:
    """Withdraw each row from before the lost run that a later row follows, but that nothing replaces any more."""
    superseded = history.select(key, run_id="replaces_run_id")
    current = history.drop_nulls("fingerprint").join(superseded, on=[key, "run_id"], how="anti")
    followed = current.join(history.filter(pl.col("run_id") > lost_run), on=key, how="semi")
    return followed.filter(pl.col("run_id") < lost_run).select(
        key, replaces_run_id="run_id", run_id=pl.lit(lost_run, pl.Int32)
    )


def _pending(job: JobSchema, rows: pl.DataFrame) -> pl.DataFrame:
    values = job.when_pending | {"pending_reason": REASON}
    is_item = pl.col("fingerprint").is_not_null()  # and not a withdrawal
    return rows.with_columns(pl.when(is_item).then(pl.lit(value)).alias(name) for name, value in values.items())


def _stack(store: Store, job: JobSchema, files: Sequence[File], columns: list[str]) -> pl.DataFrame:
    empty = pl.DataFrame(arrow_schema(job.tables[job.head]).empty_table().select(columns))
    return pl.concat([empty, *(_read(store, file, columns).select(columns) for file in files)])


def _read(store: Store, file: File, columns: list[str] | None = None) -> pl.DataFrame:
    return pl.read_parquet(store.file(*file), columns=columns, glob=False)
