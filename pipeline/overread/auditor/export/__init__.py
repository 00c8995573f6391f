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
from overread.core.store.spill import spill_folder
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


def export_classifications(
    store: Store, views: Views, folder: Path, inputs: Sequence[str] | None, skip_missing: bool
) -> tuple[list[Path], int]:
    """What was written, and how many classifications had to be left out."""
    own = f"{folder.absolute()}/{NAME}"
    starts = [own + ending for ending in (".", "-table.", "/")]
    is_own_file = "list_bool_or([starts_with(source, start) for start in $starts])"
    if audited := views.rows(f"select source from audits where {is_own_file} limit 1", starts=starts):
        raise InputError(f"{audited[0]['source']} is an audited input; export to another folder")
    passed = views.frame(_PASSED)
    with spill_folder(store) as scratch:
        records: dict[str, list[FoundRecords]] = defaultdict(list)
        rows: list[FoundRows] = []
        for (form, types, columns), wanted in passed.group_by("form", "types", "columns", maintain_order=True):
            settings = Settings(columns=json.loads(columns or "{}"), store=store.root)
            schema = FORMS[form].schema(declared := types_in(types), settings.columns)
            given = inputs if inputs and detect_form(list(inputs), settings).name == form else None
            if schema.has_parts:
                rows.append(FoundRows(store, wanted, schema, declared, given, scratch))
            else:
                records[form].append(FoundRecords(views, Cache(store.cache_of(SCHEMA)), wanted, schema, given, scratch))
        found = [each.found["doc_id"] for same_form in records.values() for each in same_form]
        found += [each.found["doc_id"] for each in rows]
        missing = passed.filter(~pl.col("doc_id").is_in(pl.concat([pl.Series(dtype=pl.String), *found]).implode()))
        if len(missing) and not skip_missing:
            raise InputError(
                f"{len(missing):,} classification(s) are no longer where they were audited, such as "
                f"{missing['doc_id'][0]!r} in {missing['source'][0]}; give --input PATH, or --skip-missing"
            )

        has_lines = "classifications" in records or passed.is_empty()
        written = write_tables(rows, folder / (f"{NAME}-table" if has_lines else NAME), scratch)
        if "service" in records:
            written.append(write_files(records["service"], folder / NAME))
        if has_lines:
            written.append(
                write_lines(records["classifications"], folder / f"{NAME}.jsonl", views.frame("from repairs"))
            )
    return written, len(missing)
