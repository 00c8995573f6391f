"""An input's files and frames, and what is known of them before any is opened."""

import hashlib
import os
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property
from importlib.metadata import version
from pathlib import Path
from typing import Any

import polars as pl

from overread.core.inputs import columnar, sheets
from overread.core.inputs.files import File, find_sources
from overread.core.inputs.schema import KEPT, InputSchema

Input = Any  # a path, a folder, a glob, a polars, Arrow or pandas frame, or a list of these

SUFFIXES = {*columnar.SUFFIXES, ".json", ".jsonl", ".ndjson"}


@dataclass
class Reader:
    """A `Survey` reads its records."""

    schema: InputSchema
    sources: list[Any]  # Files and frames
    scratch: Path | None = None  # for what does not fit in memory
    notes: list[str] = field(default_factory=list)
    frame_names: dict[int, str] = field(default_factory=dict)  # by source, for those that need more than a number

    @classmethod
    def open(cls, given: Input, schema: InputSchema, scratch: Path | None = None, avoid: Sequence[Path] = ()) -> Reader:
        sources, notes = find_sources(given, schema.noun, suffixes_of(schema), avoid)
        return cls(schema, sources, scratch, notes)

    def leave_to(self, other: Reader) -> None:
        """Give up the files that were only found here and are also the other input's, unless that leaves none."""
        theirs = set(other.names)
        own = [each for each in self.sources if not isinstance(each, File) or each.named or each.path not in theirs]
        self.sources = own or self.sources

    @property
    def files(self) -> list[File]:
        return [source for source in self.sources if isinstance(source, File)]

    @property
    def names(self) -> list[str]:
        frames = self._numbered_frames | self.frame_names
        return [frames.get(number) or source.path for number, source in enumerate(self.sources)]

    @cached_property
    def stems(self) -> pl.Series:
        frames = self._numbered_frames
        return pl.Series([frames.get(number) or source.stem for number, source in enumerate(self.sources)])

    @property
    def _numbered_frames(self) -> dict[int, str]:
        frames = [number for number, source in enumerate(self.sources) if not isinstance(source, File)]
        return {number: f"frame{nth if nth > 1 else ''}" for nth, number in enumerate(frames, 1)}

    @staticmethod
    def position() -> pl.Expr:
        """Where a surveyed record is in its source."""
        return pl.format("line {}", "line").fill_null(pl.format("row {}", "row"))

    def place(self, records: pl.DataFrame) -> str:
        """Where the first of some surveyed records is."""
        return f"{self.names[records['source'][0]]} {records.head(1).select(self.position()).item()}"

    @cached_property
    def to_convert(self) -> dict[int, File]:
        """The converter's files, by source."""
        suffixes = self.schema.converter.suffixes if self.schema.converter else frozenset()
        files = {number: each for number, each in enumerate(self.sources) if suffixes and isinstance(each, File)}
        return {number: file for number, file in files.items() if file.suffix in suffixes}

    def versions(self, unfinished: set[str]) -> pl.Series:
        """For each source, a number that changes when its content may have. Null if there is no telling."""
        reading = f"{version('overread')} {self.schema.key} {sorted(self.schema.headings.items())}"
        converting = f" {self.schema.converter.identity}" if self.schema.converter else ""
        texts = [
            f"{reading} {source.path} {source.version} {source.partitions}{converting * (number in self.to_convert)}"
            if isinstance(source, File) and source.is_settled and source.path not in unfinished
            else None
            for number, source in enumerate(self.sources)
        ]
        digests = [text and int.from_bytes(hashlib.sha256(os.fsencode(text)).digest()[:8]) for text in texts]
        return pl.Series("version", digests, pl.UInt64)

    @cached_property
    def partitions(self) -> pl.DataFrame:
        """The Hive partition values of each source, as kept columns."""
        values = [source.partitions if isinstance(source, File) else {} for source in self.sources]
        names = sorted({name for partitions in values for name in partitions if self.schema.keeps(name)})
        return pl.DataFrame([pl.Series(KEPT + name, [each.get(name) for each in values], pl.String) for name in names])


def suffixes_of(schema: InputSchema) -> set[str]:
    converted = schema.converter.suffixes if schema.converter else ()
    return {*SUFFIXES, *schema.documents, *converted, *(sheets.SUFFIXES if schema.reads_sheets else ())}
