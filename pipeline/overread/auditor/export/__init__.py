"""Accepted and repaired classifications, written out in the form that they came in.

The store holds only the fields that the audit reads, so each is fetched from its input file again, and used only if it
is still what was audited.
"""

import json
from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path

import polars as pl

from overread.auditor.export.records import FoundRecords, write_files, write_lines
from overread.auditor.export.rows import FoundRows, write_tables
from overread.auditor.read.detect import FORMS, detect_form
from overread.auditor.run_settings import types_in
from overread.auditor.schema import SCHEMA
from overread.core.store.cache import Cache
from overread.core.store.layout import Store
from overread.core.store.views import Views
from overread.errors import InputError
from overread.settings import Settings

NAME = "classifications"

_PASSED = """
select doc_id, has_own_id, content_hash, record_hash, source, sources, source_line, source_row, checked, decision,
    run_id, coalesce(input_form, 'classifications') as form, types, columns, coalesce(id_columns, []) as id_columns
from audits left join (
    select run_id, (settings -> 'id_columns')::varchar[] as id_columns,
        nullif((settings -> 'types')::varchar, '{}') as types, nullif((settings -> 'columns')::varchar, '{}') as columns
    from runs
) using (run_id)
where decision in ('ACCEPT', 'REPAIRED')
"""


class Passed:
    """The classifications that passed, found again in their inputs. Once made, it needs the store no more."""

    def __init__(self, store: Store, views: Views, folder: Path, inputs: Sequence[str] | None, scratch: Path) -> None:
        _ensure_no_input_is_replaced(views, folder)
        self._folder, self._scratch, self._repairs = folder, scratch, views.frame("from repairs")
        self._records: dict[str, list[FoundRecords]] = defaultdict(list)  # by form
        self._rows: list[FoundRows] = []
        passed, cache = views.frame(_PASSED), Cache(store.cache_of(SCHEMA))
        for (form, types, columns), wanted in passed.group_by("form", "types", "columns", maintain_order=True):
            settings = Settings(columns=json.loads(columns or "{}"), store=store.root)
            schema = FORMS[form].schema(declared := types_in(types), settings.columns)
            given = inputs if inputs and detect_form(list(inputs), settings).name == form else None
            if schema.has_parts:
                self._rows.append(FoundRows(store, wanted, schema, declared, given, scratch))
            else:
                self._records[form].append(FoundRecords(views, cache, wanted, schema, given, scratch))
        found = [each.found["doc_id"] for each in self._rows]
        found += [each.found["doc_id"] for same_form in self._records.values() for each in same_form]
        found_ids = pl.concat([pl.Series(dtype=pl.String), *found]).implode()
        self.missing = passed["doc_id", "source"].filter(~pl.col("doc_id").is_in(found_ids))
        self._has_lines = "classifications" in self._records or passed.is_empty()

    def refusal(self) -> InputError:
        doc_id, source = self.missing.row(0)
        return InputError(
            f"{len(self.missing):,} classification(s) are no longer where they were audited, such as "
            f"{doc_id!r} in {source}; give --input PATH, or --skip-missing"
        )

    def write(self) -> list[Path]:
        folder, records = self._folder, self._records
        written = write_tables(self._rows, folder / (f"{NAME}-table" if self._has_lines else NAME), self._scratch)
        if "service" in records:
            written.append(write_files(records["service"], folder / NAME))
        if self._has_lines:
            written.append(write_lines(records["classifications"], folder / f"{NAME}.jsonl", self._repairs))
        return written


def _ensure_no_input_is_replaced(views: Views, folder: Path) -> None:
    starts = [f"{folder.absolute()}/{NAME}{ending}" for ending in (".", "-table.", "/")]
    is_own_file = "list_bool_or([starts_with(source, start) for start in $starts])"
    if audited := views.rows(f"from (select distinct source from audits) where {is_own_file} limit 1", starts=starts):
        raise InputError(f"{audited[0]['source']} is an audited input; export to another folder")
