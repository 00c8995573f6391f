"""The settings that stored results were made with."""

import json

from overread.auditor.types import DocumentTypes
from overread.core.store.views import Views
from overread.settings.audit import TypeSettings


def types_in(declared: str | None) -> DocumentTypes:
    """From the JSON under `types` in a run's settings."""
    return DocumentTypes.of(TypeSettings(types=json.loads(declared or "{}")).types)


def types_of_run(views: Views, run_id: int) -> DocumentTypes:
    declared = views.frame("select (settings -> 'types')::varchar from runs where run_id = $run", run=run_id)
    return types_in(declared.item() if len(declared) else None)
