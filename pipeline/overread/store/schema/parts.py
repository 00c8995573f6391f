"""What tables are declared with."""

from dataclasses import dataclass

import pyarrow as pa

TEXT, WHOLE, REAL, FLAG = pa.string(), pa.int64(), pa.float64(), pa.bool_()
SMALL, TEXTS, TIME = pa.int32(), pa.list_(pa.string()), pa.timestamp("us", "UTC")


def table(**columns: pa.DataType) -> pa.Schema:
    return pa.schema(columns)


@dataclass(frozen=True)
class Family:
    """One job's tables. `head` has a row per item, and its file is the commit record of the others' files."""

    job: str
    head: str
    key: str
    details: tuple[str, ...]
    unfinished: str  # SQL over the head

    @property
    def tables(self) -> tuple[str, ...]:
        return (*self.details, self.head)


# Every head table has these. `replaces_run_id` is the run whose row this one supersedes.
VERSIONED = {"fingerprint": WHOLE, "replaces_run_id": SMALL, "run_id": SMALL}
SOURCE = {"source": TEXT, "source_line": WHOLE, "source_row": WHOLE}
