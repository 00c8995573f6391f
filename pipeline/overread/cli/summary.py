"""The lines that every job's printed summary has."""

import shlex
from collections.abc import Iterator
from pathlib import Path
from typing import Any

SHOWN_REASONS = 8


def heading(summary: dict[str, Any], noun: str) -> str:
    total = summary["items"]
    unchanged = f", {summary['unchanged']:,} of them unchanged since an earlier run" if summary["unchanged"] else ""
    return f"Run {summary['run_id']}: {total:,} {noun}{'s' * (total != 1)} in {summary['seconds']:.1f} s{unchanged}"


def about_pending(summary: dict[str, Any]) -> Iterator[str]:
    for reason, count in list(summary["pending_reasons"].items())[:SHOWN_REASONS]:
        ids = summary["pending_examples"][reason]
        yield f"Pending, {count:,}: {reason} ({', '.join(ids)}{' and others' * (count > len(ids))})"
    if summary["pending"]:
        yield "Run the same command again to do the pending ones only."


def about_stored_results(summary: dict[str, Any]) -> Iterator[str]:
    if older := summary["older_than_stored"]:
        yield (
            f"Older than the stored result, which stands: {older:,}, such as {', '.join(summary['older_examples'])}. "
            "To use them all the same, give --redo."
        )
    if replaced := summary["replaced_from_other_source"]:
        item, source, earlier_source = summary["replaced_examples"][0].values()
        yield (
            f"Replaced from another source: {replaced:,}, such as {item} (was in {earlier_source}, now in {source}). "
            "If they only share ids, set id_columns, as in --id-columns site,doc_id."
        )


def closing_remarks(summary: dict[str, Any]) -> Iterator[str]:
    yield from (f"Note: {note}" for note in summary["notes"])
    yield from (f"Failed: {reason}" for reason in summary["over_limit"])


def store_flag(store: Path | None) -> str:
    """For a suggested command, if this one was given a store."""
    return f" --store {shlex.quote(str(store))}" if store else ""
