"""What the runner needs of an input: its items, a section at a time, and their records in batches."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from typing import Protocol

import numpy as np
import polars as pl

from overread.core.executors import Executor, local_executor
from overread.core.inputs.files import File
from overread.core.items.planned_batch import PlannedBatch
from overread.core.items.stored import StoredResults
from overread.core.store.cache import Cache


@dataclass(frozen=True)
class Planning:
    results: StoredResults
    cache: Cache = field(default_factory=Cache)
    executor: Executor = field(default_factory=local_executor)
    is_divisible: bool = True  # false if all the items must be in one section


class Section(Protocol):
    @property
    def items(self) -> pl.DataFrame:
        """The job's key, RECORD, `records`, `conflict`, `stamp`, and whatever `batches` needs."""

    def cut(self, items: pl.DataFrame, most_items: int, added_bytes: np.ndarray | int = 0) -> np.ndarray:
        """A batch number for each of some items, counted from 0."""

    def batches(self, items: pl.DataFrame, cuts: np.ndarray) -> Iterator[PlannedBatch]: ...


class Plan(Protocol):
    @property
    def record_count(self) -> int: ...

    @property
    def section_count(self) -> int: ...

    @property
    def files(self) -> Sequence[File]:
        """Those whose rows are items. A stored row that is named after a line that one has lost is withdrawn."""

    @property
    def notes(self) -> Sequence[str]:
        """They are complete when every section has been made."""

    def section(self, number: int) -> Section:
        """Each is made once."""


class Source(Protocol):
    def plan(self, planning: Planning) -> Plan: ...


def every_batch(plan: Plan, most_items: int) -> Iterator[PlannedBatch]:
    for section in map(plan.section, range(plan.section_count)):
        yield from section.batches(section.items, section.cut(section.items, most_items))
