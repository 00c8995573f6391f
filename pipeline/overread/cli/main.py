"""The `overread` command."""

import gc
import os
import signal
import sys
from collections.abc import Callable

import typer

from overread.cli import audit, factcheck, inspect, nightly, serve
from overread.cli.options import Exit
from overread.errors import OverreadError

app = typer.Typer(
    help="A second reading for what language models say about medicine.",
    epilog="Exit codes: 0 complete, 1 over a fail-over rate, 2 wrong call or input, 3 rows pending, 130 interrupted.",
    no_args_is_help=True,
    add_completion=False,
    rich_markup_mode=None,
    pretty_exceptions_enable=False,  # they would print local variables, which hold patient text
)
COMMANDS: list[Callable[..., None]] = [
    audit.audit,
    audit.demo,
    *factcheck.COMMANDS,
    inspect.sql,
    inspect.show,
    inspect.rules,
    inspect.runs,
    *nightly.COMMANDS,
    serve.serve,
]
for command in COMMANDS:
    app.command()(command)


def main() -> None:
    signal.signal(signal.SIGTERM, signal.default_int_handler)  # a scheduler's stop is as gentle as Ctrl-C
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")  # its idle threads spin while numpy is imported
    os.environ.setdefault("ARROW_DEFAULT_MEMORY_POOL", "system")  # it can reuse what numpy and DuckDB free
    gc.set_threshold(50_000)  # imports make many objects and no garbage
    try:
        app(prog_name="overread")
    except OverreadError as error:
        print(f"overread: {error}", file=sys.stderr)
        sys.exit(Exit.UNUSABLE)
    except SystemExit as exit:
        if exit.code == Exit.INTERRUPTED:
            print("overread: interrupted; finished work is kept, and the next run goes on from it", file=sys.stderr)
        raise
