"""People's reviews. Each is a file of its own, so reviewers need no lock and can work while a run writes."""

import uuid
from collections.abc import Mapping, Sequence
from datetime import UTC, datetime
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from overread.store import writer
from overread.store.layout import Store
from overread.store.schema import SCHEMAS

TABLE = "reviews"


def add(store: Store, review: Mapping[str, Any]) -> None:
    row = {**review, "review_id": uuid.uuid4().hex, "reviewed_at": datetime.now(UTC)}
    _write(store, pa.Table.from_pylist([row], SCHEMAS[TABLE]))


def read(store: Store, name: str) -> pa.Table:
    return (
        pq.ParquetFile(pa.BufferReader(store.file(TABLE, name).read_bytes()))
        .read(use_threads=False)
        .cast(SCHEMAS[TABLE])
    )


def erase(store: Store, ids: Sequence[str]) -> None:
    for name in store.on_disk(TABLE):
        rows = read(store, name)
        kept = rows.filter(pc.invert(pc.is_in(rows["item_id"], pa.array(ids))))
        if len(kept) < len(rows):
            # Replaced and not deleted, because a reader may have listed it.
            writer.write(store, TABLE, name, kept)


def merge(store: Store) -> list[str]:
    """Copy all reviews into one file, and name the files that are then redundant. Views ignore the copies meanwhile."""
    names = store.on_disk(TABLE)
    if len(names) < 2:
        return []
    _write(store, pa.concat_tables(read(store, name) for name in names))
    return names


def _write(store: Store, rows: pa.Table) -> None:
    writer.write(store, TABLE, f"{datetime.now(UTC):%Y%m%d%H%M%S}-{uuid.uuid4().hex}", rows)
