"""An input is read twice: a light survey to plan the work, and then in full for the records that are wanted."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from itertools import islice
from typing import NamedTuple

import numpy as np
import polars as pl
import pyarrow as pa

from overread.core.executors import Executor, local_executor
from overread.core.frames import in_chunks
from overread.core.inputs import columnar, json_decode
from overread.core.inputs.files import File, note_empty
from overread.core.inputs.first_reading import PLACES, Content, list_records, places_of_unconverted
from overread.core.inputs.reader import Reader
from overread.core.inputs.schema import ITEM_ID, RECORD, Converted
from overread.core.inputs.spill_buffer import SpillBuffer, load
from overread.core.store.cache import Cache
from overread.core.threads import map_ahead
from overread.errors import InputError

_PATHS = pl.Schema({"path": pl.String})
_LARGEST_PARQUET_REMEMBERED = 16 << 20  # a large file's ids are read as fast from the file itself


class EmptyInputError(InputError):
    """No source has a record."""


class Piece(NamedTuple):
    """Records that are read together."""

    numbers: np.ndarray
    content: Content


@dataclass(frozen=True)
class _Spans:
    """Consecutive records of each of some sources. It takes far less memory than their numbers."""

    sources: np.ndarray
    skipped: np.ndarray  # how many records of the source come before
    counts: np.ndarray

    @classmethod
    def following(cls, places: pl.DataFrame, counted: np.ndarray) -> _Spans:
        """`counted` has the records of each source so far, and these are added to it."""
        runs = places["source"].rle().struct.unnest()
        sources, counts = runs["value"].to_numpy(), runs["len"].to_numpy().astype(np.int64)
        spans = cls(sources, counted[sources], counts)
        counted[sources] += counts
        return spans

    def numbers(self, starts: np.ndarray) -> np.ndarray:
        """`starts` has the number of each source's first record."""
        rows_before = self.counts.cumsum() - self.counts
        shifts = starts[self.sources] + self.skipped - rows_before
        return np.asarray(np.arange(self.counts.sum()) + np.repeat(shifts, self.counts))

    def hold_any(self, wanted: np.ndarray, starts: np.ndarray) -> bool:
        firsts = starts[self.sources] + self.skipped
        return bool((wanted.searchsorted(firsts) < wanted.searchsorted(firsts + self.counts)).any())


class Survey:
    """The records of one input, numbered from 0 in the order of their sources.

    A file that the cache knows is not opened until one of its records is wanted, unless the survey is made `afresh`.
    """

    def __init__(
        self, reader: Reader, executor: Executor | None = None, cache: Cache | None = None, afresh: bool = False
    ) -> None:
        self.reader, self.executor = reader, executor or local_executor()
        self._cache, self._afresh = cache or Cache(), afresh
        self._unfinished_name = f"{reader.schema.noun}-unfinished"  # the paths that the converter is to try again
        self._unfinished: set[str] = set()
        if reader.schema.converter:
            reader.schema.converter.prepare(list(reader.to_convert.values()))
            self._unfinished = set(self._cache.load(self._unfinished_name, _PATHS)["path"])
        self.versions = reader.versions(self._unfinished)
        self._columns = pl.Schema({**dict.fromkeys([ITEM_ID, *reader.schema.surveyed], pl.String()), **PLACES})

        self.counts = np.zeros(len(reader.sources), np.int64)  # of each source's records
        self._is_recognised, self._is_unopened = np.zeros((2, len(reader.sources)), bool)
        self._pieces: list[tuple[_Spans, Content]] = []
        self._contents, places = SpillBuffer(reader.scratch), SpillBuffer(reader.scratch, share_of_memory=0.5)
        self._chunks = [
            places.put(chunk.to_arrow(compat_level=pl.CompatLevel.newest())) for chunk in in_chunks(self._places())
        ]
        self._starts = np.cumulative_sum(self.counts, include_initial=True)
        self._ensure_kind()
        self.notes = reader.notes + note_empty(pl.Series(reader.names).filter(self.counts == 0).to_list())
        self._remember()

    def __len__(self) -> int:
        return int(self._starts[-1])

    def chunks(self) -> Iterator[pl.DataFrame]:
        """A row for each record: its RECORD, source, row, line and size, and as text its ITEM_ID and surveyed columns.

        The rows of one source are in order. A surveyed column that a record lacks comes from its file's partitions.
        """
        partitions = [values for values in self.reader.partitions if values.name in self._columns]
        for chunk in (pl.DataFrame(load(held)).drop("recognised") for held in self._chunks):
            numbers = self._starts[chunk["source"].to_numpy()] + chunk["row"].to_numpy() - 1
            filled = (pl.col(values.name).fill_null(values.gather(chunk["source"])) for values in partitions)
            yield chunk.with_columns(*filled, pl.Series(RECORD, numbers))

    def frame(self) -> pl.DataFrame:
        return in_order(self.chunks())

    def numbers_of(self, source: int) -> np.ndarray:
        return np.arange(self._starts[source], self._starts[source + 1])

    def pieces(self, wanted: np.ndarray) -> Iterator[Piece]:
        """Those that hold any of these records, whose numbers must be in order."""
        is_wanted = np.diff(wanted.searchsorted(self._starts)) > 0
        self._open(np.flatnonzero(is_wanted & self._is_unopened).tolist())
        for spans, content in sorted(self._pieces, key=lambda piece: piece[0].sources[0]):
            if spans.hold_any(wanted, self._starts):
                yield Piece(spans.numbers(self._starts), content)
        yield from self._convert([number for number in self.reader.to_convert if is_wanted[number]])

    def stream(self, wanted: np.ndarray | None = None) -> Iterator[pa.Table]:
        """These records in full, or all of them, with RECORD."""
        wanted = np.arange(len(self)) if wanted is None else wanted
        for numbers, content in self.pieces(wanted):
            for table in tables_of(content):
                own, numbers = np.split(numbers, [len(table)])
                is_wanted = wanted.take(wanted.searchsorted(own), mode="clip") == own
                if is_wanted.any():
                    numbered = table.append_column(RECORD, pa.array(own))
                    yield numbered if is_wanted.all() else numbered.filter(is_wanted)

    def _places(self) -> Iterator[pl.DataFrame]:
        """Of the sources that the cache knows, of those for the converter, and then of the rest."""
        for places in self._recalled():
            self._is_unopened[places["source"].to_numpy()] = True
            yield self._counted(places)
        if self.reader.to_convert:
            yield self._counted(places_of_unconverted(self.reader))
        for listed in list_records(self.reader, np.flatnonzero(self.counts == 0).tolist(), self.executor):
            yield self._counted(listed.places, listed.content)

    def _counted(self, places: pl.DataFrame, content: Content | None = None) -> pl.DataFrame:
        """Take note of more records, and give each its `row` in its source, from 1."""
        spans = _Spans.following(places, self.counts)
        self._is_recognised[places["source"].filter(places["recognised"]).to_numpy()] = True
        if content is not None:
            self._keep(spans, content)
        return places.with_columns(row=spans.numbers(starts=np.ones_like(self.counts)))

    def _keep(self, spans: _Spans, content: Content) -> None:
        if len(spans.sources):
            self._pieces.append((spans, self._contents.put(content) if isinstance(content, pa.Table) else content))

    def _open(self, sources: list[int]) -> None:
        """Read sources that were surveyed from the cache."""
        counted = np.zeros_like(self.counts)
        for listed in list_records(self.reader, sources, self.executor):
            self._keep(_Spans.following(listed.places, counted), listed.content)
        for number in sources:
            self.reader.sources[number].ensure_unchanged()
        self._is_unopened[sources] = False

    def _convert(self, sources: list[int]) -> Iterator[Piece]:
        schema, files = self.reader.schema, self.reader.to_convert
        if not sources or not schema.converter:
            return

        def decode(group: list[Converted]) -> tuple[list[Converted], pa.Table]:
            return group, json_decode.decode(pa.array([each.record for each in group], pa.large_binary()), schema)

        groups = schema.converter.convert([files[number] for number in sources], self._afresh)
        following = iter(sources)
        for group, table in map_ahead(decode, groups, 1):
            numbers = list(islice(following, len(group)))
            is_finished = {files[n].path: each.is_finished for n, each in zip(numbers, group, strict=True)}
            unfinished = {path for path in (*self._unfinished, *is_finished) if not is_finished.get(path)}
            if unfinished != self._unfinished:
                self._unfinished = unfinished
                self._cache.save(self._unfinished_name, _PATHS, [pl.DataFrame({"path": sorted(unfinished)}, _PATHS)])
            yield Piece(self._starts[numbers], table)

    @property
    def _cached_columns(self) -> pl.Schema:
        return pl.Schema(
            {name: kind for name, kind in self._columns.items() if name != "source"} | {"version": pl.UInt64()}
        )

    def _recalled(self) -> Iterator[pl.DataFrame]:
        numbered = self.versions.to_frame().with_columns(source=pl.int_range(pl.len(), dtype=pl.Int32))
        for known in () if self._afresh else self._cache.chunks(self.reader.schema.noun, self._cached_columns):
            yield known.join(numbered, on="version", maintain_order="left")[self._columns.names()]

    def _remember(self) -> None:
        is_worthwhile = self.versions.is_not_null().to_numpy() & np.array(
            [
                number not in self.reader.to_convert
                and isinstance(source, File)
                and (source.suffix not in columnar.SUFFIXES or source.size < _LARGEST_PARQUET_REMEMBERED)
                for number, source in enumerate(self.reader.sources)
            ]
        )
        if (is_worthwhile & ~self._is_unopened).any():
            chunks = (pl.DataFrame(load(held)) for held in self._chunks)
            worthwhile = (chunk.filter(is_worthwhile[chunk["source"].to_numpy()]) for chunk in chunks)
            versioned = (chunk.with_columns(self.versions.gather(chunk["source"])) for chunk in worthwhile)
            self._cache.save(self.reader.schema.noun, self._cached_columns, versioned)

    def _ensure_kind(self) -> None:
        """Refuse a file of something else that was given by name. A stray one in a folder becomes unreadable rows."""
        reader, noun = self.reader, self.reader.schema.noun
        if not len(self):
            others = f" and {len(reader.sources) - 1:,} more" if len(reader.sources) > 1 else ""
            raise EmptyInputError(f"{reader.names[0]}{others}: no {noun} in it, the input is empty")
        for number in np.flatnonzero(~self._is_recognised & (self.counts > 0)):
            if not self._is_recognised.any() or (reader.sources[number].named and self.counts[number] > 1):
                expected = " or ".join(sorted(reader.schema.markers))
                raise InputError(f"{reader.names[number]}: does not hold {noun} (no record has {expected})")


def in_order(chunks: Iterable[pl.DataFrame]) -> pl.DataFrame:
    rows = pl.concat(chunks, rechunk=True)
    return rows if rows[RECORD].is_sorted() else rows.sort(RECORD)


def tables_of(content: Content) -> Iterator[pa.Table]:
    return content.read() if isinstance(content, columnar.RowGroups) else iter([load(content)])
