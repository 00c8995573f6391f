"""Options and exit codes that commands share."""

from enum import IntEnum
from pathlib import Path
from typing import Annotated

from typer import Option


class Exit(IntEnum):
    COMPLETE = 0
    OVER_LIMIT = 1
    UNUSABLE = 2
    PENDING = 3
    UNEXPECTED = 4
    INTERRUPTED = 130
    OUTPUT_CLOSED = 141  # as if by SIGPIPE


StoreOption = Annotated[
    Path | None, Option("--store", metavar="DIR", help="Where results are kept. [default: .overread]")
]
ConfigOption = Annotated[Path | None, Option("--config", metavar="FILE", help="Settings. [default: ./overread.toml]")]
JsonOption = Annotated[bool, Option("--json", help="Print JSON, for scripts.")]
RulesOption = Annotated[
    Path | None, Option("--rules", "--rules-dir", metavar="DIR", help="A folder of your own SQL rules.")
]
