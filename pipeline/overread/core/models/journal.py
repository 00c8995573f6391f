"""The reply cache, the log of calls, past failures, and the state of batch jobs.

They are in SQLite, which can save each reply as it arrives, so a killed run loses only the calls in flight.
"""

import json
import sqlite3
import threading
import time
from collections import deque
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import closing, contextmanager, nullcontext
from operator import itemgetter
from typing import Any, NamedTuple

import pyarrow as pa

from overread.core.config.models import Price
from overread.core.models.exchange import Usage
from overread.core.store import writer
from overread.core.store.layout import Store, number_of
from overread.core.store.schema import SHARED_TABLES, arrow_schema
from overread.errors import DamageError, StoreError

_CALLS = arrow_schema(SHARED_TABLES["model_calls"])
_SETUP = f"""
pragma journal_mode = wal;
pragma synchronous = normal;
pragma secure_delete = on;
create table if not exists replies (key text primary key, item text, text text, model_version text);
create table if not exists jobs (label text primary key, model text, step text, upload text, name text, at real);
create table if not exists members (id text primary key, key text, item text, label text);
create index if not exists members_by_job on members (label);
create table if not exists failures (kind, key, item, limits, run_id, count, outcome, detail, primary key (kind, key));
create table if not exists calls (number integer primary key autoincrement, {", ".join(_CALLS.names)});
"""


class Call(NamedTuple):
    item: str
    model: str
    outcome: str
    usage: Usage
    seconds: float = 0.0
    cached: bool = False
    in_batch: bool = False


def is_damaged(store: Store) -> bool:
    """A missing or empty file is only an empty cache."""
    if not store.model_cache.exists():
        return False
    try:
        with closing(sqlite3.connect(store.model_cache)) as database:
            deque(database.iterdump(), maxlen=0)  # reads every value, which the integrity check does not
            return database.execute("pragma integrity_check").fetchall() != [("ok",)]
    except sqlite3.Error as error:
        if _means_damage(error):
            return True
        raise StoreError(f"{store.model_cache}: {error}") from error


def _means_damage(error: sqlite3.Error) -> bool:
    """Text that cannot be decoded has no error code, and a message that quotes it."""
    return getattr(error, "sqlite_errorname", "SQLITE_CORRUPT").startswith(("SQLITE_CORRUPT", "SQLITE_NOTADB"))


class Journal:
    """With no store, it lasts as long as the object does."""

    def __init__(
        self, store: Store | None, run_id: int | None = None, prices: Mapping[str, Price] | None = None
    ) -> None:
        self._store, self.run_id, self._prices = store, run_id, prices or {}
        self._depth = 0
        self._lock = threading.RLock()
        self._path = store.model_cache if store else None
        if self._path:
            self._path.touch(mode=0o600)
        self._database = sqlite3.connect(self._path or ":memory:", check_same_thread=False)
        with self.transaction() as database:
            database.executescript(_SETUP)
            # Numbers go on from the published ones, even if the cache file was deleted.
            database.execute("insert or ignore into calls (number) values (?)", [self._last_published()])

    def __enter__(self) -> Journal:
        return self

    def __exit__(self, *_: object) -> None:
        try:
            self.publish()
        finally:
            self._database.close()

    @contextmanager
    def transaction(self) -> Iterator[sqlite3.Connection]:
        """Nested ones commit with the outermost."""
        try:
            with self._lock, nullcontext() if self._depth else self._database:
                self._depth += 1
                try:
                    yield self._database
                finally:
                    self._depth -= 1
        except sqlite3.Error as error:
            if self._store and _means_damage(error):
                raise DamageError(self._store.model_cache, "is damaged", self._store.root) from error
            raise StoreError(f"{self._path}: {error}") from error

    def replies(self, keys: Sequence[str]) -> list[tuple[str, str | None] | None]:
        """The text and model version cached under each key."""
        with self.transaction() as database:
            query = """
                select text, model_version from json_each(?) as wanted
                left join replies on replies.key = wanted.value order by wanted.key"""
            return [None if row[0] is None else row for row in database.execute(query, [json.dumps(keys)])]

    def remember(self, key: str, text: str, call: Call) -> None:
        with self.transaction() as database:
            row = [key, call.item, text, call.usage.model_version]
            database.execute("insert or replace into replies values (?, ?, ?, ?)", row)
            if not call.in_batch:  # a job's reply has yet to be checked
                database.execute("delete from failures where kind = 'request' and key = ?", [key])
            self.log([call])

    def discard(self, keys: Iterable[str]) -> None:
        with self.transaction() as database:
            database.executemany("delete from replies where key = ?", ([key] for key in keys))

    def erase(self, items: Sequence[str]) -> None:
        """Leave no trace of these items, in the file's free pages or its write-ahead log either."""
        with self.transaction() as database:
            for table in ("replies", "members", "failures"):
                database.executemany(f"delete from {table} where item = ?", ([item] for item in items))
        with self.transaction() as database:
            database.executescript("vacuum; pragma wal_checkpoint(truncate)")

    def log(self, calls: Iterable[Call]) -> None:
        with self.transaction() as database:
            insert = f"insert into calls values (null, {', '.join('?' * len(_CALLS))})"
            database.executemany(insert, map(itemgetter(*_CALLS.names), map(self._row, calls)))

    def publish(self) -> None:
        """Move the logged calls, a killed run's too, into the store's `model_calls` table."""
        with self.transaction() as database:
            if self._store:
                unpublished = "select * from calls where number > ? order by number"
                if rows := database.execute(unpublished, [self._last_published()]).fetchall():
                    numbers, *columns = zip(*rows, strict=True)
                    table = pa.table(dict(zip(_CALLS.names, map(list, columns), strict=True)))
                    writer.write(self._store, "model_calls", f"{numbers[-1]:018d}", table)
            database.execute("delete from calls")

    def _last_published(self) -> int:
        return max(map(number_of, self._store.commits("model_calls") if self._store else []), default=0)

    def _row(self, call: Call) -> dict[str, Any]:
        usage, price = call.usage, self._prices.get(call.model)
        prompt_tokens = usage.prompt_tokens or 0
        return {
            **call._asdict(),
            **vars(usage),
            "run_id": self.run_id,
            "called_at": int((time.time() - call.seconds) * 1e6),
            "tokens": usage.tokens,
            "cost": price and price.of(prompt_tokens, usage.tokens - prompt_tokens, call.in_batch),
        }
