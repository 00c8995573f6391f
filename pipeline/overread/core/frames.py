"""Streams of frames, for data that need not fit in memory."""

from collections.abc import Iterable, Iterator

import polars as pl

CHUNK_ROWS = 1 << 18


def in_chunks(frames: Iterable[pl.DataFrame]) -> Iterator[pl.DataFrame]:
    """Join small frames together, since handling one has a fixed cost."""
    waiting: list[pl.DataFrame] = []
    rows = 0
    for frame in frames:
        waiting.append(frame)
        rows += len(frame)
        if rows >= CHUNK_ROWS:
            yield pl.concat(waiting, rechunk=True)
            waiting, rows = [], 0
    if rows:
        yield pl.concat(waiting, rechunk=True)
