"""The current state as files for other tools."""

import re
import shutil
from collections.abc import Sequence
from pathlib import Path

from overread.auditor.export import Originals
from overread.errors import InputError
from overread.store import output, writer
from overread.store.disk import disk_errors
from overread.store.layout import Store
from overread.store.query import named_queries
from overread.store.schema import SCHEMAS
from overread.store.spill import spill_folder
from overread.store.user_files import RANDOM_NAME, creating
from overread.store.views import Views, query_errors

_ISSUE_OBJECTS = """
select doc_id, rule, ig_id, issue_id, agent, severity,
    {'segment_index': segment_index, 'document_type': document_type, 'field': field} as location,
    message, suggested_fix, auto_fixable
from issues
"""
_TABLES = [table for table in SCHEMAS if table != "pages"]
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
    queries = {f"{table}.{kind}": f"from {table}" for table in _TABLES} if "tables" in parts else {}
    if "issues" in parts:
        queries["issues.json"] = _ISSUE_OBJECTS
    if "reviewed" in parts:
        queries |= {f"{name}.{kind}": named_queries()[name] for name in ("ground_truth", "cleaned_statements")}
    written, classifications = [folder / name for name in queries], folder / "classifications.jsonl"
    with Views(store) as views, query_errors():
        for path, query in zip(written, queries.values(), strict=True):
            output.save(views.stream(query), path, path.suffix[1:])
        if "classifications" not in parts or not views.has_rows("audits"):
            return written, 0
        return [*written, classifications], _export_classifications(store, views, classifications, inputs, skip_missing)


def _export_classifications(
    store: Store, views: Views, path: Path, inputs: list[str] | None, skip_missing: bool
) -> int:
    if views.rows("from audits where source = $path limit 1", path=str(path.absolute())):
        raise InputError(f"{path} is an audited input; export to another folder")
    with spill_folder(store) as scratch:
        originals = Originals(views, inputs, scratch)
        if not skip_missing:
            originals.ensure_complete()
        with creating(path) as file:
            originals.write(file, views.frame("from repairs"))
    return len(originals.missing)


def _remove_old_scratch(folder: Path) -> None:
    """Earlier versions spilled records into a hidden folder here, and left it if they were killed."""
    for hidden in folder.glob(f".{RANDOM_NAME}"):
        is_folder = hidden.is_dir() and not hidden.is_symlink()
        if is_folder and all(re.fullmatch(r"[0-9a-f]+-[0-9]+\.arrow", file.name) for file in hidden.iterdir()):
            shutil.rmtree(hidden)
