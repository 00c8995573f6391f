"""Load what earlier runs found by checks that this run may not make, and deal it into this run's batches."""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import repeat

import numpy as np
import polars as pl
import pyarrow as pa

from overread import engine
from overread.auditor.catalogue import Rule
from overread.auditor.page_files import MOST_PAGES
from overread.auditor.standing import STANDING_COLUMNS
from overread.auditor.stored import stored
from overread.inputs.deal import deal_at_once
from overread.inputs.form import RECORD
from overread.inputs.shelf import Shelf
from overread.store.layout import Store
from overread.store.views import Views

_PAGE_BYTES = 3000  # the room that a batch leaves for each stored page
_ROWS_AT_ONCE = 1 << 14
_HAD_TEXT = stored("text_run_id").is_not_null()


def rules_left_out(store: Store, rules: tuple[Rule, ...]) -> tuple[Rule, ...]:
    """The other rules that have findings in the store, as far as those describe them. They have no query."""
    latest = ", ".join(f"arg_max({name}, run_id) as {name}" for name in ("severity", "ig_id", "agent"))
    known = engine.literal([rule.name for rule in rules])
    with Views(store) as views:
        headers = views.rows(f"select rule as name, {latest} from issues where rule not in {known} group by rule")
    return tuple(Rule(**header, path="", query="", summary="", is_own=True) for header in headers)


@dataclass(frozen=True)
class EarlierChecks:
    store: Store
    rules: tuple[Rule, ...]
    has_pages: bool

    def added_bytes(self) -> pl.Expr:
        """What the stored pages that go along with a document add to its batch."""
        pages = pl.when(_HAD_TEXT & (not self.has_pages)).then(stored("total_pages"))
        return pages.fill_null(0).clip(0, MOST_PAGES) * _PAGE_BYTES

    def deal(self, documents: pl.DataFrame, batch_of: np.ndarray, batches: int) -> Iterator[dict[str, list[pa.Table]]]:
        """Each batch's stored rows, by table. A table is read once, whatever the number of batches."""
        wanted = documents.filter(stored("content_hash").is_not_null()).select("doc_id", RECORD, had_text=_HAD_TEXT)
        if wanted.is_empty():
            return repeat({}, batches)
        conditions = {"issues": self._may_stand()}
        if not self.has_pages and wanted["had_text"].any():
            conditions |= dict.fromkeys(["segments", "evidence", "pages"], "had_text")
        shelf, dealt = Shelf(self.store.scratch), {}
        with Views(self.store) as views:
            views.register("wanted", wanted)
            for table, condition in conditions.items():
                columns = ", ".join([f'"{RECORD}"', *STANDING_COLUMNS[table]])
                query = f"select {columns} from {table} join wanted using (doc_id) where {condition}"
                chunks = (pa.table(chunk) for chunk in views.stream(query, _ROWS_AT_ONCE))
                dealt[table] = deal_at_once(chunks, batch_of, batches, shelf)
        return ({table: next(rows) for table, rows in dealt.items()} for _ in range(batches))

    def _may_stand(self) -> str:
        """SQL for the issues that this run's rules cannot find again. A rule that was switched off loses its own."""
        enabled = [rule for rule in self.rules if rule.enabled]
        not_run = [rule.name for rule in enabled if not rule.query]
        not_run += [] if self.has_pages else ["unreadable"]  # of a sound record, it is about the pages
        by_model = f"found_by = 'model' and rule in {engine.literal([rule.name for rule in enabled])}"
        return f"{by_model} or rule in {engine.literal(not_run)}::varchar[]"
