"""Sort records into batches, in whatever order they arrive."""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from contextlib import suppress
from functools import partial
from itertools import chain
from math import ceil
from pathlib import Path
from typing import NamedTuple

import numpy as np
import polars as pl
import pyarrow as pa

from overread.core.inputs.columnar import RowGroups
from overread.core.inputs.first_reading import Content
from overread.core.inputs.schema import RECORD
from overread.core.inputs.spill_buffer import Held, SpillBuffer, load
from overread.core.inputs.survey import Piece, Survey, tables_of
from overread.core.threads import map_ahead
from overread.errors import InputError

NO_BATCH = -1


class Share(NamedTuple):
    """A batch's part of a table."""

    held: Held
    start: int
    labels: pl.DataFrame  # a row for each record: columns to add to it
    is_last: bool  # whether nothing needs the table after this batch

    def load(self) -> pa.Table:
        table = load(self.held).slice(self.start, len(self.labels))
        for column in self.labels:
            table = table.append_column(column.name, column.to_arrow())
        return table


class _Sorted(NamedTuple):
    """Some of a piece's records, in the order of their batches."""

    held: Held
    start: int
    rows: np.ndarray  # where each was in the piece
    is_copy: bool


def into_batches(survey: Survey, labels: pl.DataFrame, batch_of: np.ndarray, batches: int) -> Iterator[list[Share]]:
    """Each batch's records, in batch order. `labels` has the wanted RECORDs in order, and `batch_of` their batches.

    Reading stops as soon as the next batch is complete. Input in batch order therefore streams straight through, and
    input in any other order waits on the buffer.
    """
    wanted, executor = labels[RECORD].to_numpy(), survey.executor
    buffer = SpillBuffer(survey.reader.scratch, share_of_memory=0 if executor.shares_store else 1)

    def shares_of(piece: Piece) -> Iterator[tuple[int, Share]]:
        places = wanted.searchsorted(piece.numbers).clip(max=len(wanted) - 1)
        owners = np.where(wanted[places] == piece.numbers, batch_of[places], NO_BATCH)
        for each in _sorted_anywhere(survey, piece.content, owners, buffer):
            yield from _shares(each, owners[each.rows], labels[places[each.rows]])

    pieces = survey.pieces(wanted)
    if executor.shares_store:
        arriving = chain.from_iterable(map_ahead(lambda piece: list(shares_of(piece)), pieces, executor.workers))
    else:
        arriving = chain.from_iterable(map(shares_of, pieces))

    missing = np.bincount(batch_of, minlength=batches)
    waiting: defaultdict[int, list[Share]] = defaultdict(list)
    for batch in range(batches):
        while missing[batch]:
            owner, share = next(arriving)
            waiting[owner].append(share)
            missing[owner] -= len(share.labels)
        yield [_handed_over(share, buffer) for share in waiting.pop(batch, [])]


def into_batches_at_once(
    tables: Iterable[pa.Table], batches: int, buffer: SpillBuffer, batch_column: str
) -> Iterator[list[Share]]:
    """The same for tables that name each row's batch. They are all read before this returns."""
    waiting: defaultdict[int, list[Share]] = defaultdict(list)
    for table in tables:
        owners = table[batch_column].to_numpy()
        for each in _sorted([table.drop_columns(batch_column)], owners, buffer):
            for owner, share in _shares(each, owners[each.rows], pl.DataFrame(height=len(each.rows))):
                waiting[owner].append(share)
    return ([_handed_over(share, buffer) for share in waiting.pop(batch, [])] for batch in range(batches))


def _sorted_anywhere(survey: Survey, content: Content, owners: np.ndarray, buffer: SpillBuffer) -> Iterable[_Sorted]:
    if isinstance(content, Path) and _are_consecutive(rows := _in_batch_order(owners)):
        return [_Sorted(content, int(rows[0]), rows, is_copy=False)]
    if isinstance(content, RowGroups) and survey.executor.shares_store:
        with suppress(InputError):  # the workers may see the store and not the input
            return list(survey.executor.call(partial(_sorted_by_worker, content, owners, buffer)))
    return _sorted(tables_of(content), owners, buffer)


def _sorted_by_worker(content: RowGroups, owners: np.ndarray, buffer: SpillBuffer) -> list[_Sorted]:
    return list(_sorted(content.read(), owners, buffer))


def _sorted(tables: Iterable[pa.Table], owners: np.ndarray, buffer: SpillBuffer) -> Iterator[_Sorted]:
    """`owners` has the batch of each row of the tables."""
    first = 0
    for table in tables:
        if len(rows := _in_batch_order(owners[first : first + len(table)])):
            chosen = table.slice(rows[0], len(rows)) if _are_consecutive(rows) else table.take(rows)
            yield _Sorted(buffer.put(chosen), 0, first + rows, is_copy=True)
        first += len(table)


def _in_batch_order(owners: np.ndarray) -> np.ndarray:
    return np.argsort(owners, kind="stable")[np.count_nonzero(owners == NO_BATCH) :]


def _are_consecutive(rows: np.ndarray) -> bool:
    return bool((np.diff(rows) == 1).all())


def _shares(records: _Sorted, owners: np.ndarray, labels: pl.DataFrame) -> Iterator[tuple[int, Share]]:
    for owner, start, length in np.transpose(np.unique(owners, return_index=True, return_counts=True)).tolist():
        is_last = records.is_copy and owner == owners[-1]
        yield owner, Share(records.held, records.start + start, labels.slice(start, length), bool(is_last))


def _handed_over(share: Share, buffer: SpillBuffer) -> Share:
    """A table in memory is cut to the batch's part, so that no more than that is sent to a worker."""
    if isinstance(share.held, Path):
        return share
    if share.is_last:
        buffer.release(share.held)
    return share._replace(held=share.held.slice(share.start, len(share.labels)), start=0)


def cut_into_batches(sizes: np.ndarray, most_bytes: int, most_records: int) -> np.ndarray:
    """Batch numbers for consecutive records. A record larger than a batch gets one to itself."""
    ends = np.cumsum(np.maximum(sizes, most_bytes // most_records), dtype=np.int64)
    total = int(ends[-1])
    batches = ceil(total / most_bytes)
    batches += batches % 2 if batches > 1 else 0  # equal ones in pairs, so that no core idles through the last
    last_bytes = ends - 1
    shares = last_bytes // ceil(total / batches)
    starts_batch = np.diff(shares, prepend=shares[:1]) > 0  # a large record skips shares, which must not leave a gap
    return np.cumsum(starts_batch)
