"""`overread ask`."""

import time
from typing import Annotated, Any

import typer

from overread.cli.model_options import print_estimate, with_model_options
from overread.cli.options import (
    ColumnsOption,
    ConfigOption,
    IdColumnsOption,
    JsonOption,
    MinNewRowsOption,
    NotifyOption,
    RedoOption,
    StoreOption,
    exit_after,
    joined,
    only_model,
)
from overread.cli.summary import about_pending, about_stored_results, closing_remarks, heading, store_flag
from overread.cli.terminal import plain, print_json, watching


@with_model_options
def ask(
    inputs: Annotated[
        list[str], typer.Argument(metavar="INPUT...", help="Tables of any kind: files, folders or globs.")
    ],
    name: Annotated[str, typer.Option(metavar="TABLE", help="What to store the replies as.")],
    prompt: Annotated[str, typer.Option(metavar="TEXT", help="The question, with columns in braces.")],
    fields: Annotated[
        list[str],
        typer.Option(
            "--field",
            metavar="NAME:TYPE",
            help="A field of the reply: str, int, float, bool, date, list, choices such as left|right, or "
            "quote(COLUMN). Add ? if it may be null. May be repeated.",
        ),
    ],
    key: Annotated[str, typer.Option(metavar="COLUMN", help="The column of ids.")] = "id",
    where: Annotated[
        str | None, typer.Option(metavar="SQL", help="Ask only about the rows for which this is true.")
    ] = None,
    model: Annotated[
        list[str] | None, typer.Option(metavar="SPEC", help="ollama/NAME, openai/NAME, vertex/NAME or gemini/NAME.")
    ] = None,
    id_columns: IdColumnsOption = None,
    columns: ColumnsOption = None,
    redo: RedoOption = None,
    min_new_rows: MinNewRowsOption = None,
    notify: NotifyOption = None,
    store: StoreOption = None,
    config: ConfigOption = None,
    as_json: JsonOption = False,
    **options: Any,
) -> None:
    """Ask a model about each row that survives a filter, and store its replies as a table.

    \b
    overread ask reports.csv --name signed --where "kind = 'pathology'" --model ollama/gpt-oss:20b \\
        --prompt "Is this report signed? {text}" --field signed:bool --field 'signer:str?'
    """
    from overread.asking.job import Question
    from overread.asking.reply import reply_from_fields
    from overread.core.runner import run_job
    from overread.settings import load_settings

    started = time.monotonic()
    options |= {"id_columns": id_columns, "columns": joined(columns), "redo": redo}
    options |= {"min_new_rows": min_new_rows, "notify": notify}
    settings = load_settings(config, store=store, model=only_model(model), **options)
    with watching() as observer:
        outcome = run_job(Question(name, key, where, prompt, reply_from_fields(fields)), inputs, settings, observer)
    if settings.dry_run:
        (print_json if as_json else print_estimate)(outcome.tally.summary())
        return
    summary = {"run_id": outcome.run_id, "store": str(settings.store), **outcome.summary}
    summary["seconds"] = round(time.monotonic() - started, 2)
    if as_json:
        print_json(summary)
    else:
        counts = {"done": summary["items"] - summary["pending"], "pending": summary["pending"]}
        counts["filtered out"] = summary.get("filtered_out", 0)
        flag = store_flag(store)
        lines = [heading(summary, "row"), "", *(f"  {state:<13}{count:>11,}" for state, count in counts.items()), ""]
        lines += [
            *about_pending(summary),
            *about_stored_results(summary),
            *closing_remarks(summary),
        ]
        lines.append(f"Results are in {settings.store}. Next: `overread sql 'from {name}'{flag}`")
        print("\n".join(map(plain, lines)))
    raise typer.Exit(exit_after(summary))
