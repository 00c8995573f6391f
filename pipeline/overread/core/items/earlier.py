"""Load the stored rows that a job's steps ask for, and sort them into the run's batches."""

from collections.abc import Iterator, Mapping

import numpy as np
import polars as pl
import pyarrow as pa

from overread.core import engine
from overread.core.inputs.batching import NO_BATCH, into_batches_at_once
from overread.core.inputs.schema import RECORD
from overread.core.inputs.spill_buffer import SpillBuffer
from overread.core.steps import StoredRows
from overread.core.store.layout import Store
from overread.core.store.schema import JobSchema
from overread.core.store.views import Views

_BULKY_ROW_BYTES = 3000
_ROWS_AT_ONCE = 1 << 14


def earlier_bytes(store: Store, job: JobSchema, wanted: Mapping[str, StoredRows], items: pl.DataFrame) -> np.ndarray:
    """About how much each item's stored long texts add to its batch."""
    key, sizes = engine.identifier(job.key), np.zeros(len(items), np.int64)
    for table in wanted.keys() & job.bulky:
        with Views(store, job) as views:
            counts = views.frame(f"select {key}, count(*) as n from {engine.identifier(table)} group by 1")
        rows = items.select(job.key).join(counts, on=job.key, how="left", maintain_order="left").to_series(1)
        sizes += rows.fill_null(0).to_numpy() * _BULKY_ROW_BYTES
    return sizes


def load_earlier(
    store: Store, job: JobSchema, wanted: Mapping[str, StoredRows], items: pl.DataFrame, cuts: np.ndarray
) -> Iterator[dict[str, list[pa.Table]]]:
    """Each batch's stored rows, by table. `cuts` has each item's batch. A table is read once, for all batches."""
    batches, loaded, numbers = int(cuts.max()) + 1, {}, items[RECORD].to_numpy()
    if wanted:
        batch_of = np.full(numbers.max() + 1, NO_BATCH, np.int32)
        batch_of[numbers] = cuts
        buffer, key = SpillBuffer(store.scratch), engine.identifier(job.key)
        with Views(store, job) as views:
            views.register("@wanted", items.select(job.key, RECORD))
            for table, (columns, condition) in wanted.items():
                names = ", ".join(map(engine.identifier, [RECORD, *(columns or ())]))
                query = f'select {names} from {engine.identifier(table)} join "@wanted" using ({key}) where {condition}'
                chunks = (pa.table(chunk) for chunk in views.stream(query, _ROWS_AT_ONCE))
                loaded[table] = into_batches_at_once(chunks, batch_of, batches, buffer)
    return ({table: next(rows) for table, rows in loaded.items()} for _ in range(batches))
