"""What a job expects of its records, and the columns that reading adds to them."""

import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, NamedTuple, Protocol

import polars as pl
import pyarrow as pa

from overread.core.inputs.files import File

TEXT = "VARCHAR"  # takes a value of any kind, so that a wrong one can be reported and is not lost
ID = "JSON"  # as written, which tells the number 7.0 from the text "7.0"
NUMBER = "DOUBLE"  # quicker, but reads a wrong value as null, so only for required fields

RECORD = "@record"  # position in the whole input, from 0
PROBLEM = "@problem"  # why the record could not be decoded, or null
AFTER_FIELD = "\t"  # in a problem, ends the name of the field that it is about
KEPT = "@kept:"  # prefix of the top-level scalars that the schema does not name
ITEM_ID = "item_id"  # what a survey calls the key
# Added to a record that is attached to an item, or is one part of it.
OWNER = "@owner"  # the item's RECORD
SOURCE, LINE, ROW = "@source", "@line", "@row"


class Converted(NamedTuple):
    record: bytes  # as JSON
    is_finished: bool  # false if the next run should try the file again


class Converter(Protocol):
    """For files that are slow to read. Each is one record, whose id is its stem, so it is opened only when wanted."""

    suffixes: frozenset[str]
    identity: str  # changes when the same file may give another record

    def prepare(self, files: Sequence[File]) -> None:
        """Called with all of them before any work, to refuse what cannot be read."""

    def convert(self, files: Sequence[File], afresh: bool) -> Iterator[list[Converted]]:
        """Their records in order, some at a time."""


def _no_digest(table: pa.Table) -> pl.DataFrame:
    return pl.zeros(len(table), pl.Int64, eager=True).to_frame("record_hash")


@dataclass(frozen=True, eq=False)
class InputSchema:
    noun: str  # for messages, in the plural
    key: str  # the field that holds a record's id
    shape: Mapping[str, Any]  # fields as DuckDB's from_json takes them: TEXT, [element] or {fields}
    markers: frozenset[str]  # a record with none of these top-level fields is of another kind
    surveyed: tuple[str, ...] = ()  # the kept columns that are needed to plan batches
    headings: Mapping[str, str] = field(default_factory=dict)  # the names of top-level fields, by `squeezed` heading
    labels: frozenset[str] = frozenset()  # fields with few distinct values
    prose: frozenset[str] = frozenset()  # fields that only a JSON string can fill
    whole: frozenset[str] = frozenset()  # fields that are read whatever they hold, lists and objects too
    wrapper: str | None = None  # a key under which the record may sit, as an object or as JSON text
    unread: frozenset[str] = frozenset()  # known top-level fields that are neither read nor kept
    keeps_scalars: bool = False
    reads_sheets: bool = False
    has_parts: bool = False  # whether the records with one id make one item, and are not versions of it
    documents: Mapping[str, Callable[[File], dict[str, Any]]] = field(
        default_factory=dict
    )  # by suffix, a file's record
    converter: Converter | None = None
    digest: Callable[[pa.Table], pl.DataFrame] = _no_digest  # its `record_hash` tells identical repeats of an id

    def name_of(self, heading: str) -> str:
        return self.headings.get(squeezed(heading), heading) if self.headings else heading

    @cached_property
    def fields(self) -> dict[str, Any]:
        """Every field at any depth, with its shape."""
        return dict(_walk(self.shape))

    @cached_property
    def unwrapped(self) -> InputSchema:
        return replace(self, wrapper=None, unread=self.unread | {self.wrapper or ""})

    @cached_property
    def portable(self) -> InputSchema:
        """For another process, to which a converter's open files cannot go."""
        return replace(self, converter=None)

    def keeps(self, name: str) -> bool:
        is_wanted = self.keeps_scalars or KEPT + name in self.surveyed
        return is_wanted and name not in self.shape and name not in self.unread and name != self.wrapper


def squeezed(name: str) -> str:
    """A heading or a label without its letter case, spaces and separators."""
    return re.sub(r"[\W_]+", "", name).lower() or name


def _walk(shape: Any) -> Iterator[tuple[str, Any]]:
    if isinstance(shape, list):
        yield from _walk(shape[0])
    elif isinstance(shape, Mapping):
        for name, inner in shape.items():
            yield name, inner
            yield from _walk(inner)
