"""Cut a large input into sections that are planned and done one after another, so that memory does not grow with it.

A section is a stretch of consecutive records, except that whatever bears one id goes where that id first comes.
"""

from collections import defaultdict
from collections.abc import Iterable
from math import ceil
from pathlib import Path

import numpy as np
import polars as pl

from overread.core.inputs.schema import RECORD
from overread.core.inputs.spill_buffer import Held, SpillBuffer, load
from overread.core.inputs.survey import in_order

SECTION_RECORDS = 1_000_000
ATTACHED_FOR_EACH = 3  # so many attached records weigh as much as one of the input's own
MOST_SECTIONS = 32  # each looks through the stored ids, so beyond this they grow instead

_SECTION_BITS = np.uint64(0xFF)


def count_sections(records: int, attached: int) -> int:
    return min(ceil(max(records, attached / ATTACHED_FOR_EACH) / SECTION_RECORDS), MOST_SECTIONS, records)


class SectionIndex:
    """The section of each id, in 8 bytes a record: a sorted array of hashes, whose last bits hold sections."""

    def __init__(self, chunks: Iterable[pl.DataFrame], column: str, records: int, sections: int) -> None:
        self._entries = np.zeros(records, np.uint64)
        for chunk in chunks:
            numbers = chunk[RECORD].to_numpy()
            self._entries[numbers] = _hashes(chunk[column]) | (numbers * sections // records).astype(np.uint64)
        self._entries.sort()

    def sections_of(self, ids: pl.Series) -> np.ndarray:
        """Two ids with one hash only share a section. An unknown id gets any, but always the same."""
        hashes = _hashes(ids)
        order, found = hashes.argsort(), np.empty_like(hashes)  # a search in order is several times quicker
        found[order] = self._entries.take(self._entries.searchsorted(hashes[order]), mode="clip")
        return found & _SECTION_BITS


class Sections:
    """Rows of a survey, sorted into sections that wait on the disk. With no index they are one, which is in memory."""

    def __init__(
        self, chunks: Iterable[pl.DataFrame], column: str, index: SectionIndex | None, scratch: Path | None
    ) -> None:
        buffer = SpillBuffer(scratch, share_of_memory=0)
        self._parts: defaultdict[int, list[pl.DataFrame | Held]] = defaultdict(list)
        for chunk in chunks:
            self._no_rows = chunk.clear()
            if index is None:
                self._parts[0].append(chunk)
                continue
            parts = chunk.with_columns(pl.Series("@section", index.sections_of(chunk[column])))
            for (section,), rows in parts.partition_by("@section", as_dict=True, include_key=False).items():
                self._parts[section].append(buffer.put(rows.to_arrow()))

    @property
    def numbers(self) -> list[int]:
        """Of those that have rows."""
        return sorted(self._parts)

    def pop(self, section: int) -> pl.DataFrame:
        parts = self._parts.pop(section, [self._no_rows])
        return in_order(part if isinstance(part, pl.DataFrame) else pl.DataFrame(load(part)) for part in parts)


def _hashes(ids: pl.Series) -> np.ndarray:
    return ids.hash().to_numpy() & ~_SECTION_BITS
