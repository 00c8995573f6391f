"""The options that govern model calls, declared once for both jobs."""

import inspect
from collections.abc import Callable
from functools import wraps
from typing import Annotated, Any

from typer import Option

from overread.cli.terminal import plain


def _number(text: str) -> Any:
    return Annotated[int | None, Option(metavar="N", help=text)]


def _switch(flag: str, text: str) -> Any:
    return Annotated[bool | None, Option(flag, help=text)]


_OPTIONS = {
    "dry_run": _switch("--dry-run", "Count the rows, requests, tokens and cost. Call nothing and store nothing."),
    "budget_requests": _number("Stop after this many requests, retries included."),
    "budget_tokens": _number("Stop before passing this many tokens, thinking included."),
    "deadline": Annotated[
        str | None, Option(metavar="WHEN", help="Stop after a time such as 90m, or at one such as 06:00.")
    ],
    "concurrency": _number("Requests in flight at once."),
    "requests_per_minute": _number("Send no faster than this."),
    "tokens_per_minute": _number("Use tokens no faster than this."),
    "timeout": Annotated[
        float | None, Option(metavar="SECONDS", help="How long to wait for one reply. [default: 600]")
    ],
    "batch": _switch("--batch", "Use Gemini's Batch API, at half price: submit now, and collect on a later run."),
    "wait": _switch("--wait", "With --batch, wait for the jobs and collect them."),
    "executor": Annotated[str | None, Option(metavar="NAME", help="Where batches are worked: local or ray.")],
}


def with_model_options(command: Callable[..., None]) -> Callable[..., None]:
    """Show typer these options in place of the command's `**settings`, in which it then receives them."""
    own = [each for each in inspect.signature(command).parameters.values() if each.kind is not each.VAR_KEYWORD]
    shared = [
        inspect.Parameter(name, inspect.Parameter.KEYWORD_ONLY, default=None, annotation=annotation)
        for name, annotation in _OPTIONS.items()
    ]

    @wraps(command)
    def extended(**arguments: Any) -> None:
        command(**arguments)

    extended.__signature__ = inspect.Signature([*own, *shared])  # type: ignore[attr-defined]
    extended.__annotations__ = {each.name: each.annotation for each in (*own, *shared)}
    return extended


def print_estimate(summary: dict[str, Any]) -> None:
    lines = [f"Dry run, nothing sent or stored: {summary['processed']:,} of {summary['items']:,} rows are to do"]
    if "model" in summary:
        cost = summary["cost"]
        lines += [
            f"  rows for {summary['model']}: {summary['rows']:,}",
            f"  requests: {summary['requests']:,}, and {summary['cached_requests']:,} more from the cache",
            f"  tokens: about {summary['prompt_tokens']:,} in and {summary['output_tokens']:,} out",
            f"  cost: about {cost:,.{2 if cost >= 1 else 4}f}"
            if cost is not None
            else f'  cost: unknown; give input and output per million tokens under [prices."{summary["model"]}"]',
        ]
    print("\n".join(map(plain, [*lines, *(f"Note: {note}" for note in summary["notes"])])))
