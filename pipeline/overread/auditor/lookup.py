"""Everything that the store holds about one document."""

from typing import Any

from overread.auditor.schema import SCHEMA
from overread.core.store.views import Views

_GRAVEST_FIRST = {"BLOCKER": 0, "MAJOR": 1, "MINOR": 2}


def look_up(views: Views, doc_id: str, with_pages: bool = False) -> dict[str, Any] | None:
    found = views.item("audits", doc_id, [table for table in SCHEMA.details if with_pages or table != "pages"])
    if found is None:
        return None
    composition = found.pop("composition")
    for segment in found["segments"]:
        segment["composition"] = [row for row in composition if row["segment_position"] == segment["segment_position"]]
    found["segments"].sort(key=lambda segment: segment["segment_position"])
    found["issues"].sort(key=lambda issue: (_GRAVEST_FIRST[issue["severity"]], issue["issue_id"]))
    return found
