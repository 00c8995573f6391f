"""What the store says of the items that a run is about to name or replace."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass

import duckdb
import polars as pl

from overread.core import engine
from overread.core.batch import STORED
from overread.core.inputs.fields import as_id
from overread.core.inputs.schema import ITEM_ID
from overread.core.items.timestamps import seconds_sql
from overread.core.store.layout import Store
from overread.core.store.schema import JobSchema
from overread.core.store.views import Views

SITE_COLUMNS = ("site", "facility", "hospital", "clinic")


@dataclass(frozen=True)
class StoredResults:
    store: Store
    job: JobSchema
    connect: Callable[[], duckdb.DuckDBPyConnection] = engine.connect_shared

    def views(self) -> Views:
        return Views(self.store, self.job, self.connect)

    def count(self) -> int:
        return int(self.select("count(*)").item()) if self.store.commits(self.job.head) else 0

    def latest(self, ids: pl.Series) -> pl.DataFrame:
        """For each that is stored: the run that holds its result, and its fingerprint if that result is finished."""
        done_as = "if(pending_reason is null, fingerprint, null)"
        return self.select(f"{self._key}, run_id as replaces_run_id, {done_as} as done_as", among=ids)

    def nameless(self) -> pl.DataFrame:
        """The rows with stand-in ids, oldest first."""
        columns = f"{self._key} as {ITEM_ID}, source, source_line, source_row, run_id"
        return self.select(columns, "where not has_own_id order by run_id, 1")

    def holders(self, ids: pl.Series) -> pl.DataFrame:
        return self.select(f"{self._key} as {ITEM_ID}, source, has_own_id", among=ids)

    def select(self, columns: str, clauses: str = "", among: pl.Series | None = None) -> pl.DataFrame:
        with self.views() as views:
            return views.frame(f"select {columns} from {self._head(views, among)} {clauses}")

    def added_to(self, items: pl.DataFrame, columns: Iterable[str]) -> pl.DataFrame:
        """The items with these columns of their stored results, and those that say where and when each is from."""
        if not items["replaces_run_id"].count():
            return items
        with self.views() as views:
            kept = {name.lower() for name in views.kept_columns(self.job.head)}
            sites = [name for name in SITE_COLUMNS if name in kept]
            chosen = [f"{engine.identifier(name)} as {engine.identifier(STORED + name)}" for name in (*columns, *sites)]
            if "timestamp" in kept:
                chosen.append(f"""{seconds_sql('"timestamp"')} as "{STORED}seconds" """)
            query = f"select {self._key}, {', '.join(chosen)} from {self._head(views, items[self.job.key])}"
            chunks = [_compact(pl.DataFrame(chunk), [STORED + name for name in sites]) for chunk in views.stream(query)]
        return items.join(pl.concat(chunks), on=self.job.key, how="left", maintain_order="left")

    @property
    def _key(self) -> str:
        return engine.identifier(self.job.key)

    def _head(self, views: Views, among: pl.Series | None) -> str:
        if among is None:
            return engine.identifier(self.job.head)
        views.register("@wanted", among.to_frame(self.job.key))
        return f'{engine.identifier(self.job.head)} semi join "@wanted" using ({self._key})'


def _compact(rows: pl.DataFrame, sites: list[str]) -> pl.DataFrame:
    """Paths and sites repeat, and as plain text they would outweigh all else that is held of an item."""
    texts = rows.with_columns(as_id(rows[name].to_arrow()).alias(name) for name in sites)
    return texts.with_columns(pl.col(f"{STORED}source", *sites).cast(pl.Categorical))
