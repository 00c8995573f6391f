"""The current state as files for other tools."""

import operator
import re
import shutil
from collections.abc import Sequence
from pathlib import Path

from overread.auditor.export import Passed
from overread.core import engine
from overread.core.store import output, writer
from overread.core.store.disk import disk_errors
from overread.core.store.layout import Store
from overread.core.store.spill import spill_folder
from overread.core.store.user_files import RANDOM_NAME
from overread.core.store.views import Views, query_errors
from overread.core.threads import map_ahead
from overread.operations.query import named_queries

_ISSUE_OBJECTS = """
select doc_id, rule, ig_id, issue_id, agent, severity,
    {'segment_index': segment_index, 'document_type': document_type, 'field': field} as location,
    message, suggested_fix, auto_fixable
from issues
"""
PARTS = ("tables", "issues", "classifications", "reviewed")


def export(
    store: Store,
    folder: Path,
    kind: str,
    parts: Sequence[str] = PARTS,
    inputs: list[str] | None = None,
    skip_missing: bool = False,
) -> tuple[list[Path], int]:
    """The files written, and how many classifications had to be left out."""
    store.ensure_exists()
    if "classifications" in parts:  # they are found again by their hashes
        writer.ensure_upgraded(store, "export")
    with disk_errors(folder):
        folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        _remove_old_scratch(folder)
    bulky = {table for job in store.jobs().values() for table in job.bulky}
    tables = [table for table in store.tables() if table not in bulky and "tables" in parts]
    queries = {f"{table}.{kind}": f"from {engine.identifier(table)}" for table in tables}
    if "issues" in parts:
        queries["issues.json"] = _ISSUE_OBJECTS
    if "reviewed" in parts:
        queries |= {f"{name}.{kind}": named_queries()[name] for name in ("ground_truth", "cleaned_statements")}
    with Views(store) as views, query_errors():

        def write_queries() -> list[Path]:
            for name, query in queries.items():
                output.save(views.stream(query), folder / name, name.rpartition(".")[2])
            return [folder / name for name in queries]

        if "classifications" not in parts or not views.has_rows("audits"):
            return write_queries(), 0
        with spill_folder(store) as scratch:
            passed = Passed(store, views, folder, inputs, scratch)
            if len(passed.missing) and not skip_missing:
                write_queries()
                raise passed.refusal()
            # Side by side, since the classifications spend much of their time waiting for the disk.
            written = map_ahead(operator.call, [write_queries, passed.write], workers=2)
            return [path for paths in written for path in paths], len(passed.missing)


def _remove_old_scratch(folder: Path) -> None:
    """Earlier versions spilled records into a hidden folder here, and left it if they were killed."""
    for hidden in folder.glob(f".{RANDOM_NAME}"):
        is_folder = hidden.is_dir() and not hidden.is_symlink()
        if is_folder and all(re.fullmatch(r"[0-9a-f]+-[0-9]+\.arrow", file.name) for file in hidden.iterdir()):
            shutil.rmtree(hidden)
