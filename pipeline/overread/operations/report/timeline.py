"""A small chart of the evidence on a claim by year and design, for the report and the desk."""

import math
from collections.abc import Mapping, Sequence
from typing import Any

from markupsafe import Markup

from overread.factcheck.evidence.studies import STRENGTHS, UNKNOWN_STRENGTH
from overread.operations.report.templates import TEMPLATES

MOST_YEARS_NAMED = 8


def timeline(rows: Sequence[Mapping[str, Any]]) -> Markup:
    """`rows` are as in `evidence_by_year`. Only the years that have evidence get a place."""
    years = sorted({row["year"] for row in rows}, key=lambda year: year or 0)
    designs = sorted(
        {row["design"] for row in rows}, key=lambda name: (-STRENGTHS.get(name, UNKNOWN_STRENGTH), name or "")
    )
    turns = {row["year"]: row["verdict"] for row in rows if row["turned"]}
    named_every = math.ceil(len(years) / MOST_YEARS_NAMED)
    drawing = TEMPLATES.get_template("timeline.html")
    return Markup(drawing.render(rows=rows, years=years, designs=designs, turns=turns, named_every=named_every))
