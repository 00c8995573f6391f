"""Looking after a store: compacting it, and erasing items from it."""

from collections.abc import Sequence
from dataclasses import dataclass

from overread.config import Settings
from overread.errors import InputError
from overread.models.journal import Journal
from overread.runner import close_abandoned
from overread.store import reviews, writer
from overread.store.compact import compact
from overread.store.layout import Store
from overread.store.schema import FAMILIES
from overread.store.views import Views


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


def compact_store(settings: Settings) -> tuple[Size, Size]:
    """The store's size before and after."""
    store = Store(settings.store)
    store.ensure_exists()
    with writer.writing(store, "compact"):
        close_abandoned(store)
        before = Size.of(store)
        compact(store, settings.keep_days, settings.keep_runs)
        return before, Size.of(store)


def forget(ids: Sequence[str], settings: Settings) -> None:
    """Erase documents or statements from every table, every run, the reviews and the model cache."""
    store = Store(settings.store)
    store.ensure_exists()
    with writer.writing(store, "forget"):
        close_abandoned(store)
        with Journal(store) as journal:
            journal.publish()
            with Views(store) as views:
                places = [f"select {family.key} as id from {family.head}_history" for family in FAMILIES]
                everywhere = " union all ".join(
                    [*places, "select item from model_calls", "select item_id from reviews_history"]
                )
                known = views.frame(f"select distinct id from ({everywhere}) where id in $ids", ids=list(ids))["id"]
            if unknown := [each for each in ids if each not in known]:
                raise InputError(f"{store.root} has nothing under the id {unknown[0]!r}; nothing was erased")
            journal.erase(ids)
        # The tables come last, so that an erasure that was interrupted still finds its ids when run again.
        reviews.erase(store, ids)
        compact(store, without=ids)
