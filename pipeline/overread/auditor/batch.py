"""Some documents' records as they were read, with what is stored about them."""

from dataclasses import dataclass, field

import polars as pl
import pyarrow as pa
import pyarrow.compute as pc

from overread.auditor.pages import OWNER
from overread.inputs.form import RECORD


@dataclass(frozen=True)
class Batch:
    plan: pl.DataFrame  # one row per classification, in the same order: its id, source and stored state
    classifications: list[pa.Table]
    pages: list[pa.Table]
    earlier: dict[str, list[pa.Table]] = field(default_factory=dict)  # stored rows that may still stand, by table

    def __len__(self) -> int:
        return len(self.plan)

    def slice(self, start: int, length: int) -> "Batch":
        plan = self.plan.slice(start, length)
        numbers = plan[RECORD].to_arrow()

        def own(tables: list[pa.Table], key: str) -> list[pa.Table]:
            parts = (table.filter(pc.is_in(table[key], numbers.cast(table[key].type))) for table in tables)
            return [part for part in parts if len(part)]

        earlier = {name: own(tables, RECORD) for name, tables in self.earlier.items()}
        return Batch(plan, own(self.classifications, RECORD), own(self.pages, OWNER), earlier)
