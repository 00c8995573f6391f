"""People's reviews. Each is a file of its own, so reviewers can work while a run writes."""

import fcntl
import uuid
from collections.abc import Mapping
from datetime import UTC, datetime
from typing import Any

import pyarrow as pa
import pyarrow.parquet as pq

from overread.core.store import writer
from overread.core.store.disk import disk_errors, locked
from overread.core.store.layout import Store, base_number
from overread.core.store.schema import SHARED_TABLES, arrow_schema
from overread.core.store.views import Views
from overread.errors import InputError

TABLE = "reviews"
SCHEMA = arrow_schema(SHARED_TABLES[TABLE])


def add(store: Store, review: Mapping[str, Any]) -> None:
    """`forget` erases an item first and its reviews next, under this lock. So it finds this review, or prevents it."""
    head = store.jobs()[review["job"]].head
    with disk_errors(store.root / TABLE), locked(store.root / TABLE, fcntl.LOCK_SH):
        with Views(store) as views:
            if not views.item(head, review["item_id"], []):
                raise InputError("item_id: the store has nothing under this id")
        now, review_id = datetime.now(UTC), uuid.uuid4().hex
        # A base replaces every file up to its own number, which may be this very second.
        number = max(int(f"{now:%Y%m%d%H%M%S}"), base_number(store.commits(TABLE)) + 1)
        row = {**review, "review_id": review_id, "reviewed_at": now}
        writer.write(store, TABLE, f"{number}-{review_id}", pa.Table.from_pylist([row], SCHEMA))


def read(store: Store, name: str) -> pa.Table:
    rows = pq.ParquetFile(pa.BufferReader(store.file(TABLE, name).read_bytes())).read(use_threads=False)
    return writer.as_declared(rows, SCHEMA).cast(SCHEMA)
