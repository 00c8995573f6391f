"""`overread.ask`, as a job."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import duckdb
import polars as pl
from pydantic import BaseModel

from overread.asking.step import Ask
from overread.core import engine
from overread.core.batch import Batch, Records
from overread.core.config import CoreSettings
from overread.core.inputs.reader import Input
from overread.core.items.record_plan import RecordSource
from overread.core.items.rows import as_items, input_columns, open_rows, read_rows
from overread.core.job import Job
from overread.core.models.spec import ModelSpec
from overread.core.progress import Observer
from overread.core.runner import Outcome, run_job
from overread.core.steps import Model
from overread.errors import ConfigError, InputError, first_line
from overread.settings import load_settings

_PLAIN_NUMBER = r"^-?(0|[1-9][0-9]{0,14})(\.[0-9]+)?$"
_INPUT = "@input"  # a column of the items, which holds their rows as they were read


class _AskRows(Ask):
    def ask(self, batch: Batch, model: Model) -> Batch:
        return self.ask_about(batch, batch.items[_INPUT].struct.unnest(), model)


class Question(Job):
    def __init__(self, name: str, key: str, where: str | None, prompt: str, reply: type[BaseModel]) -> None:
        self.step = _AskRows(prompt, reply, key=key)
        self.name, self.key, self.where = name, key, where
        self.tables, self.steps = {name: self.step.types}, [self.step]
        self._columns: set[str] = set()

    def models(self, settings: CoreSettings) -> Sequence[ModelSpec]:
        if not (models := super().models(settings)):
            raise ConfigError("there is no model to ask: give one, such as --model ollama/gpt-oss:20b")
        return models

    def source(self, inputs: Input, settings: CoreSettings) -> RecordSource:
        needed = [*self.step.placeholders, *self.step.quotes.values()]
        source = open_rows(inputs, self.key, settings)
        found = input_columns(source.reader)
        if spelled_otherwise := set(needed) - set(found):
            source = open_rows(inputs, self.key, settings, spelled_otherwise)
            found = input_columns(source.reader)
        if absent := [name for name in needed if found and name not in found]:
            raise InputError(f"{source.reader.names[0]}: no column {absent[0]}; the columns are {', '.join(found)}")
        self._columns = {*found, *needed}
        return source

    def prepare(self, records: Records) -> Batch:
        """A row that cannot be read is wanted, since the filter cannot say that it is not."""
        rows = read_rows(records, self.key)
        items = as_items(records, rows, self.key).drop(self.step.columns, strict=False)
        rows = rows.with_columns(pl.lit(None).alias(name) for name in sorted(self._columns - set(rows.columns)))
        is_wanted = _passes(rows, self.where) | items["pending_reason"].is_not_null() if self.where else pl.lit(True)
        needed = rows[list(dict.fromkeys([*self.step.placeholders, *self.step.quotes.values()]))]
        return Batch(items.with_columns(needed.to_struct(_INPUT), is_wanted=is_wanted))

    def identity(self) -> object:
        return [self.key, self.where, self.step.identity()]


def _passes(rows: pl.DataFrame, where: str) -> pl.Series:
    """A spreadsheet's numbers arrive as text, so if the filter fails, text that is all numbers is tried as numbers."""
    texts = (column for column in rows.select(pl.selectors.string()) if column.count())
    numbers = [column.cast(pl.Float64) for column in texts if column.str.contains(_PLAIN_NUMBER).all()]
    with engine.connect(threads=1, enable_external_access=False) as database:
        for table in (rows, rows.with_columns(numbers)):
            database.register("input", engine.Slot(table.to_arrow()))
            try:
                return pl.Series(
                    engine.fetch(database, f"select coalesce((\n{where}\n)::boolean, false) from input")[0]
                )
            except (duckdb.ParserException, duckdb.BinderException, duckdb.CatalogException) as error:
                problem = first_line(error)
            except (duckdb.Error, OSError) as error:  # the rest of such a message quotes the value
                problem = f"fails when run ({first_line(error).partition(':')[0]})"
    raise ConfigError(f"where: {problem}")


def ask(
    inputs: Input,
    *,
    name: str,
    prompt: str,
    reply: type[BaseModel],
    key: str = "id",
    where: str | None = None,
    config: str | Path | None = None,
    **settings: Any,
) -> Outcome:
    """Ask a model about each row for which `where` is true, and store its replies as the table `name`."""
    return run_job(Question(name, key, where, prompt, reply), inputs, load_settings(config, **settings), Observer())
