"""Load the stored rows that a job's steps ask for, and sort them into the run's batches."""

from collections.abc import Iterator, Mapping

import numpy as np
import polars as pl
import pyarrow as pa

from overread.core import engine
from overread.core.inputs.batching import Share, into_batches_at_once
from overread.core.inputs.schema import RECORD
from overread.core.inputs.spill_buffer import SpillBuffer
from overread.core.items.stored import StoredResults
from overread.core.steps import StoredRows

_BULKY_ROW_BYTES = 3000
_ROWS_AT_ONCE = 1 << 14
_BATCH = "@batch"


def earlier_bytes(results: StoredResults, wanted: Mapping[str, StoredRows], items: pl.DataFrame) -> np.ndarray:
    """About how much each item's stored long texts add to its batch."""
    job, sizes = results.job, np.zeros(len(items), np.int64)
    for table in wanted.keys() & job.bulky:
        with results.views() as views:
            views.register("@wanted", items.select(job.key).with_row_index("@place"))
            rows = f'{engine.identifier(table)} join "@wanted" using ({engine.identifier(job.key)})'
            places, counts = views.frame(f'select "@place", count(*) from {rows} group by 1')
        sizes[places.to_numpy()] += counts.to_numpy() * _BULKY_ROW_BYTES
    return sizes


def load_earlier(
    results: StoredResults, wanted: Mapping[str, StoredRows], items: pl.DataFrame, cuts: np.ndarray
) -> Iterator[dict[str, list[Share]]]:
    """Each batch's stored rows, by table. `cuts` has each item's batch. A table is read once, for all batches."""
    batches, loaded = int(cuts.max()) + 1, {}
    if wanted:
        buffer, key = SpillBuffer(results.store.scratch), engine.identifier(results.job.key)
        with results.views() as views:
            views.register("@wanted", items.select(results.job.key, RECORD, pl.Series(_BATCH, cuts)))
            for table, (columns, condition) in wanted.items():
                names = ", ".join(map(engine.identifier, [_BATCH, RECORD, *(columns or ())]))
                query = f'select {names} from {engine.identifier(table)} join "@wanted" using ({key}) where {condition}'
                chunks = (pa.table(chunk) for chunk in views.stream(query, _ROWS_AT_ONCE))
                loaded[table] = into_batches_at_once(chunks, batches, buffer, _BATCH)
    return ({table: next(rows) for table, rows in loaded.items()} for _ in range(batches))
