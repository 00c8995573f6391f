"""A report as one HTML file that asks for nothing else."""

from datetime import UTC, datetime
from pathlib import Path
from typing import Any

from overread.core.store.layout import Store
from overread.core.store.user_files import creating
from overread.core.store.views import Views
from overread.operations.query import named_queries
from overread.operations.report.facts import gather
from overread.operations.report.templates import TEMPLATES
from overread.operations.report.timeline import timeline
from overread.settings import Settings

TEMPLATES.filters["timeline"] = timeline


def write_report(settings: Settings, path: Path, by: str | None = None, include_text: bool = False) -> None:
    store = Store(settings.store)
    if not settings.is_scheduled:  # or else its absence is the news
        store.ensure_exists()
    with Views(store, queries=named_queries()) as views:
        facts = gather(views, settings, by, include_text, datetime.now(UTC))
    write_page("report.html", path, facts)


def write_page(template: str, path: Path, facts: dict[str, Any]) -> None:
    html = TEMPLATES.get_template(template).render(**facts, now=datetime.now(UTC))
    with creating(path) as file:
        file.write(html.encode())
