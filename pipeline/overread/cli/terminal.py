"""Drawing for people. Stored text is shown as text: never as markup or as a terminal's control codes."""

import json
import re
import sys
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any

from overread.core.progress import Observer

_CONTROL = re.compile(r"[\x00-\x1f\x7f-\x9f]+")
_STYLES = {
    "ACCEPT": "green",
    "REPAIRED": "cyan",
    "ESCALATE": "red",
    "PENDING": "yellow",
    "BLOCKER": "bold red",
    "MAJOR": "yellow",
    "MINOR": "dim",
}
_PIPED_WIDTH = 10_000  # nothing wraps in a log or a pipe


def plain(value: object) -> str:
    return (
        ""
        if value is None
        else _CONTROL.sub(" ", f"{value:.6g}" if isinstance(value, float) and abs(value) < 1e5 else str(value))
    )


def print_json(value: object) -> None:
    print(json.dumps(value, default=str))


def print_table(headers: Sequence[str], rows: Iterable[Sequence[Any]]) -> None:
    from rich import box
    from rich.console import Console
    from rich.table import Table
    from rich.text import Text

    rows = list(rows)
    table = Table(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False, collapse_padding=True)
    for position, header in enumerate(headers):
        is_numeric = any(type(row[position]) in (int, float) for row in rows)
        is_short = all(len(plain(row[position])) <= 24 for row in rows)
        table.add_column(
            Text(plain(header)),
            justify="right" if is_numeric else "left",
            overflow="fold",
            no_wrap=is_short and len(headers) < 7,
        )
    for row in rows:
        table.add_row(*(Text(cell, _STYLES.get(cell, "")) for cell in map(plain, row)))
    console = Console(width=None if sys.stdout.isatty() else _PIPED_WIDTH)
    with console.capture() as captured:
        console.print(table)
    print("\n".join(line.rstrip() for line in captured.get().splitlines()))


class _Notices(Observer):
    def notice(self, message: str) -> None:
        print(plain(message), file=sys.stderr)


@contextmanager
def watching() -> Iterator[Observer]:
    """A progress bar on a terminal, and only notices anywhere else."""
    if not sys.stderr.isatty():
        yield _Notices()
        return
    from rich.console import Console
    from rich.progress import MofNCompleteColumn, Progress

    with Progress(
        *Progress.get_default_columns(), MofNCompleteColumn(), console=Console(stderr=True), transient=True
    ) as bar:

        class Bar(_Notices):
            def stage(self, name: str, total: int | None = None) -> None:
                for task in bar.task_ids:
                    bar.remove_task(task)
                self.task = bar.add_task(name, total=total)

            def advance(self, items: int) -> None:
                bar.advance(self.task, items)

        yield Bar()
