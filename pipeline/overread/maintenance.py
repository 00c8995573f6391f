"""Looking after a store: compacting it, erasing items from it, and recovering it from damage."""

import shutil
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import polars as pl

from overread.config import Settings
from overread.errors import InputError
from overread.models.journal import Journal, is_damaged
from overread.progress import Observer
from overread.runner import close_abandoned
from overread.store import forgotten, reviews, writer
from overread.store.compact import compact
from overread.store.damage import CORRUPT
from overread.store.layout import Store
from overread.store.recover import Recovery, recover_tables
from overread.store.schema import AUDIT, FACTCHECK, FAMILIES
from overread.store.stand_ins import REASON
from overread.store.views import Views

_REPEAT = "#([2-9]|[1-9][0-9]+)"
# A document named ID#2 is another document, so only statements count as repeats.
_MENTIONS = """
select distinct id, may_be_statement from (
    select doc_id as id, false as may_be_statement from audits_history
    union all select statement_id, true from verdicts_history
    union all select item_id, job = 'factcheck' from reviews_history
    union all select item, item not in (select doc_id from audits_history) from model_calls
)
where id in $ids or may_be_statement and contains(id, '#')
"""


@dataclass(frozen=True)
class Size:
    files: int
    bytes: int

    @classmethod
    def of(cls, store: Store) -> "Size":
        files = [
            store.file(table, name) for table, names in store.live().items() for name in names if table != reviews.TABLE
        ]
        return cls(len(files), sum(file.stat().st_size for file in files))


def compact_store(settings: Settings, observer: Observer | None = None) -> tuple[Size, Size]:
    """The store's size before and after."""
    store = Store(settings.store)
    store.ensure_exists()
    with writer.writing(store, "compact"):
        close_abandoned(store)
        forgotten.clear(store)
        before = Size.of(store)
        compact(store, observer or Observer(), settings.keep_days, settings.keep_runs)
        return before, Size.of(store)


def forget(ids: Sequence[str], settings: Settings, observer: Observer | None = None) -> None:
    """Erase documents or statements from every table, every run, the reviews and the caches."""
    store = Store(settings.store)
    store.ensure_exists()
    with writer.writing(store, "forget"):
        close_abandoned(store)
        with Journal(store) as journal:
            journal.publish()
            known, repeats = _look_for(store, ids)
            known |= forgotten.among(store, ids)
            if unknown := [each for each in ids if each not in known]:
                raise InputError(f"{store.root} has nothing under the id {unknown[0]!r}; nothing was erased")
            with forgotten.erasing(store, ids):
                journal.erase([*ids, *repeats])
                for folder in (store.cache, store.set_aside):  # one id cannot be picked out of a damaged file
                    if folder.exists():
                        shutil.rmtree(folder)
                compact(store, observer or Observer(), without={AUDIT.job: ids, FACTCHECK.job: [*ids, *repeats]})


def recover(settings: Settings) -> Recovery:
    """Set aside whatever is damaged, so that the store opens again and the next run redoes what was lost."""
    store = Store(settings.store)
    store.ensure_exists()
    with writer.holding_lock(store, "recover"):
        recovery = Recovery.begin(store)
        recover_tables(store, recovery)
        if is_damaged(store):
            for suffix in ("-wal", "-shm", ""):
                recovery.take_out(store, Path(f"{store.model_cache}{suffix}"))
            recovery.damaged[store.model_cache.name] = CORRUPT
            recovery.warnings.append("Cached replies and open batch jobs are lost, and may have to be paid for again.")
        with Views(store) as views:
            waiting = " union all ".join(f"select pending_reason from {family.head}" for family in FAMILIES)
            recovery.pending = views.frame(
                f"select count(*) from ({waiting}) where pending_reason = $why", why=REASON
            ).item()
        return recovery


def _look_for(store: Store, ids: Sequence[str]) -> tuple[set[str], list[str]]:
    """Those of the ids that the store knows, and the names that the fact check gave their repeats, such as ID#2."""
    with Views(store) as views:
        found = views.frame(_MENTIONS, ids=list(ids))
    is_repeat = pl.col("id").str.contains(f"^({'|'.join(map(pl.escape_regex, ids))})({_REPEAT})+$")
    repeats = found.filter("may_be_statement", is_repeat)["id"]
    return set(found["id"]), repeats.to_list()
