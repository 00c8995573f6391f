"""Missing files that the manifest cannot know of, as in a store that has none, but that other files imply."""

from collections import Counter
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import count
from typing import Any

import duckdb

from overread import engine
from overread.store.layout import BASE, PAST, File, Store, base_number, number_of
from overread.store.scan import read_files
from overread.store.schema import FAMILIES, Family

# For a detail table: the head rows that must have rows in it.
_NEEDED_BY = {
    "issues": "blockers + majors + minors > 0",
    "repairs": "decision = 'REPAIRED'",
    "citations": "supporting_citations + contradicting_citations + neutral_citations > 0",
}
# These hold only because shipped rules object to a document without them.
_NEEDED_UNDER_SHIPPED_RULES = {
    **dict.fromkeys(("segments", "composition", "mixture"), "blockers = 0"),
    "evidence": "blockers + majors + minors = 0",
}
_CHANGES_RULES = """regexp_matches(settings, '"enabled":false|"severity"|"rules_dir"')"""


def implied_but_absent(
    store: Store,
    expected: Mapping[str, Sequence[str]],
    unrecorded: Collection[File],
    damaged: Collection[File],
    is_thorough: bool,
) -> list[File]:
    if not any(file.table in ("runs", *(family.head for family in FAMILIES)) for file in unrecorded):
        return []
    with engine.connect() as database:
        contents = _Contents(store, database, expected, unrecorded, damaged, is_thorough)
        return [file for family in FAMILIES for file in contents.absent(family)]


@dataclass(frozen=True)
class _Contents:
    store: Store
    database: duckdb.DuckDBPyConnection
    expected: Mapping[str, Sequence[str]]
    unrecorded: Collection[File]
    damaged: Collection[File]
    is_thorough: bool

    def absent(self, family: Family) -> Iterator[File]:
        heads = self._unrecorded(family.head)
        yield from self._details_of(family, heads)
        yield from self._runs_of(heads)
        yield from self._history_of(family, heads)
        yield from self._heads_of_runs(family)

    def _details_of(self, family: Family, heads: list[str]) -> Iterator[File]:
        for table in family.details:
            if condition := (_NEEDED_BY | _NEEDED_UNDER_SHIPPED_RULES).get(table):
                without = sorted(set(heads) - set(self.expected[table]))
                needing = self._select("parse_filename(filename, true)", family.head, without, condition)
                if needing and (table in _NEEDED_BY or not self._has_changed_rules()):
                    yield from (File(table, commit) for (commit,) in needing)

    def _runs_of(self, heads: list[str]) -> Iterator[File]:
        """A run is recorded before it commits anything."""
        runs = self.expected["runs"]
        merged = base_number(runs)
        unknown = set(map(number_of, heads)) - set(map(number_of, runs))
        return (File("runs", f"{run_id:06d}-end") for run_id in sorted(unknown) if run_id > merged)

    def _history_of(self, family: Family, heads: list[str]) -> Iterator[File]:
        """Compaction writes the superseded rows before the base."""
        for past in (name.replace(BASE, PAST) for name in heads if BASE in name):
            if past not in self.expected[family.head] and past in self._names_on_disk(family):
                yield File(family.head, past)

    def _heads_of_runs(self, family: Family) -> Iterator[File]:
        """A run counts only the rows that it has committed."""
        heads = self.expected[family.head]
        unmerged = f"job = '{family.job}' and processed > 0 and run_id > {base_number(heads)}"
        headless = {name.replace(PAST, BASE) for name in self._names_on_disk(family)} - set(heads)
        passed_over = set() if self.is_thorough else self._runs_that_look_whole() - set(map(number_of, headless))
        runs = [name for name in self._unrecorded("runs") if BASE in name or number_of(name) not in passed_over]
        processed = dict(self._select("run_id, processed", "runs", runs, unmerged))
        readable = [name for name in self._sound(family.head) if number_of(name) in processed]
        stored = dict(self._select("run_id, count(*)", family.head, readable, "fingerprint is not null"))
        explained = {number_of(file.commit) for file in self.damaged if file.table == family.head}
        for run_id, rows in processed.items():
            if stored.get(run_id, 0) < rows and run_id not in explained:
                yield from (File(family.head, name) for name in _likely_names(run_id, headless, heads))

    def _runs_that_look_whole(self) -> set[int]:
        """Those that have a first batch, and no gap after it. Counting their rows too would slow every query."""
        heads = {name for family in FAMILIES for name in self.expected[family.head]}
        batches = Counter(map(number_of, heads))
        return {
            run_id
            for run_id, total in batches.items()
            if all(_batch_name(run_id, batch) in heads for batch in range(1, total + 1))
        }

    def _has_changed_rules(self) -> bool:
        return bool(self._select("run_id", "runs", self._sound("runs"), _CHANGES_RULES))

    def _names_on_disk(self, family: Family) -> set[str]:
        return {name for table in family.tables for name in self.store.on_disk(table) if name[0].isdigit()}

    def _unrecorded(self, table: str) -> list[str]:
        return [file.commit for file in self.unrecorded if file.table == table]

    def _sound(self, table: str) -> list[str]:
        return [name for name in self.expected[table] if (table, name) not in self.damaged]

    def _select(self, columns: str, table: str, commits: Sequence[str], condition: str) -> list[Any]:
        if not commits:
            return []
        files = read_files([f"{self.store.root}/{table}/{name}.parquet" for name in commits])
        return self.database.sql(f"select {columns} {files} where {condition} group by all").fetchall()


def _likely_names(run_id: int, headless: Collection[str], heads: Collection[str]) -> list[str]:
    """Of a run's missing head files: those of the details that are left, or else the run's first unused name."""
    own = sorted(name for name in headless if BASE not in name and number_of(name) == run_id)
    merged = sorted(name for name in headless if BASE in name and number_of(name) >= run_id)
    unused = (name for batch in count(1) if (name := _batch_name(run_id, batch)) not in heads)
    return own or merged[-1:] or [next(unused)]


def _batch_name(run_id: int, batch: int) -> str:
    return f"{run_id:06d}-{batch:06d}"
