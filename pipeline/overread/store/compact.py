"""Rewrite a store as few files, leaving out old history or whole items. The caller holds the writer's lock."""

import fcntl
import os
import shutil
import time
from collections.abc import Sequence
from contextlib import suppress
from datetime import UTC, datetime, timedelta

from overread import engine
from overread.store import reviews, writer
from overread.store.disk import atomically, disk_errors
from overread.store.layout import BASE, PAST, Store, number_of
from overread.store.schema import FAMILIES, Family
from overread.store.views import Views, query_errors

READER_PATIENCE_SECONDS = 600
MEMORY_LIMIT = "1GB"  # past it, DuckDB spills to the store's scratch folder


def compact(
    store: Store, keep_days: float | None = None, keep_runs: int | None = None, without: Sequence[str] = ()
) -> None:
    """Superseded rows are kept if either retention wants them, or if neither is given. Current rows always are."""
    with Views(store, temp_directory=str(store.scratch), memory_limit=MEMORY_LIMIT) as views, query_errors():
        erased = f"(select unnest({engine.literal(list(without))}::varchar[]))"
        for family in FAMILIES:
            horizon = max(store.horizon(family.head), _horizon(views, family, keep_days, keep_runs))
            if base := _next_base(store, family.head, horizon):
                _rewrite_family(views, store, family, base, horizon, erased)
        kept = {
            "runs": "from runs",
            "model_calls": f"select * replace (if(item in {erased}, null, item) as item) from model_calls",
        }
        for table, query in kept.items():
            if base := _next_base(store, table, 0):
                _copy(views, store, table, base, query)
    with disk_errors(store.root):
        merged = reviews.merge(store)
        _await_readers(store)
        writer.remove_dead_files(store)
        for name in merged:
            store.file(reviews.TABLE, name).unlink()
        if without:
            shutil.rmtree(store.cache, ignore_errors=True)


def _horizon(views: Views, family: Family, keep_days: float | None, keep_runs: int | None) -> int:
    if keep_days is None and keep_runs is None:
        return 0
    runs = views.rows("select run_id, started_at from runs where job = $job order by run_id desc", job=family.job)
    since = datetime.now(UTC) - timedelta(days=keep_days or 0)
    kept = [run["run_id"] for age, run in enumerate(runs) if age < (keep_runs or 1) or run["started_at"] >= since]
    return min(kept, default=0)


def _next_base(store: Store, table: str, horizon: int) -> str | None:
    if not (commits := store.commits(table)):
        return None
    generation = 1 + max((int(name.split("-")[2]) for name in commits if BASE in name), default=0)
    return f"{max(commits, key=number_of).partition('-')[0]}{BASE}{generation:06d}-{horizon:06d}"


def _rewrite_family(views: Views, store: Store, family: Family, base: str, horizon: int, erased: str) -> None:
    key, wanted = family.key, f"{family.key} not in {erased}"
    recent = f"from {family.head}_history where run_id > {horizon}"
    superseded = f"select {key}, replaces_run_id as run_id {recent}"
    past = f"{superseded} union all select {key}, run_id {recent} and fingerprint is null"  # and the withdrawals
    for table in family.tables:
        if views.has_rows(table) and table != "pages":  # page text is kept only for review, which is of the present
            query = f"from {table}_history semi join ({past}) using ({key}, run_id) where {wanted}"
            _copy(views, store, table, base.replace(BASE, PAST), query)
    for table in family.tables:  # the head's base comes last, and switches readers over
        if views.has_rows(table):
            _copy(views, store, table, base, f"from {table} where {wanted}")


def _copy(views: Views, store: Store, table: str, name: str, query: str) -> None:
    views.define_for(query)
    rows = f", row_group_size {writer.PAGES_PER_GROUP}" if table == "pages" else ""
    with atomically(store.file(table, name)) as file:
        views.database.execute(
            f"copy ({query}) to {engine.literal(str(file))} (format parquet, use_tmp_file false{rows})"
        )


def _await_readers(store: Store) -> None:
    """Wait for those who listed the old files. New readers get a new lock, so they neither wait nor are waited for."""
    lock = os.open(store.readers_lock, os.O_RDWR)
    try:
        with atomically(store.readers_lock):
            pass
        give_up_at = time.monotonic() + READER_PATIENCE_SECONDS
        while time.monotonic() < give_up_at:
            with suppress(BlockingIOError):
                return fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
            time.sleep(0.05)
    finally:
        os.close(lock)
