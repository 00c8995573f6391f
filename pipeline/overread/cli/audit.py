"""`overread audit`."""

import json
import shlex
import sys
import time
from collections.abc import Iterator
from pathlib import Path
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
    RulesOption,
    StoreOption,
    exit_after,
    joined,
    only_model,
)
from overread.cli.summary import about_pending, about_stored_results, closing_remarks, heading, store_flag
from overread.cli.terminal import plain, print_json, watching
from overread.errors import InputError

TOP_RULES = 8


@with_model_options
def audit(
    inputs: Annotated[
        list[str], typer.Argument(metavar="INPUT...", help="Parquet, JSON, CSV or .xlsx: files, folders or globs.")
    ],
    pages: Annotated[
        list[str] | None, typer.Option(metavar="PATH", help="Page text, as a table or bundles. May be repeated.")
    ] = None,
    model: Annotated[
        list[str] | None,
        typer.Option(metavar="SPEC", help="Review with ollama/NAME, openai/NAME, vertex/NAME or gemini/NAME."),
    ] = None,
    fail_over: Annotated[
        str | None,
        typer.Option(
            metavar="RATE", help="Exit 1 if more than this, such as 5%, of all rows or of the new ones is escalated."
        ),
    ] = None,
    rules: RulesOption = None,
    page_model: Annotated[
        Path | None, typer.Option(metavar="FILE", help="A model from `overread learn`, in place of the shipped one.")
    ] = None,
    triage: Annotated[
        bool | None, typer.Option("--triage", help="Review only unconfirmed labels, and a sample of the rest.")
    ] = None,
    ocr: Annotated[bool | None, typer.Option("--ocr", help="Read scanned pages and TIFFs with Tesseract.")] = None,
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
    """Audit classifications of clinical documents.

    \b
    overread audit data/classifications.jsonl --pages data/pages.jsonl
    overread audit 'night/*.parquet' --pages pages/ --model ollama/gpt-oss:20b
    """
    from overread.auditor.api import run_audit
    from overread.settings import load_settings

    started = time.monotonic()
    options |= {"id_columns": id_columns, "columns": joined(columns), "redo": redo}
    options |= {"page_model": page_model, "triage": triage, "ocr": ocr}
    options |= {"min_new_rows": min_new_rows, "notify": notify}
    settings = load_settings(
        config, store=store, model=only_model(model), fail_over=fail_over, rules_dir=rules, **options
    )
    with watching() as observer:
        outcome = run_audit(inputs, pages or None, settings, observer)
    if settings.dry_run:
        (print_json if as_json else print_estimate)(outcome.tally.summary())
        return
    summary = {"run_id": outcome.run_id, "store": str(settings.store), **outcome.summary}
    summary["seconds"] = round(time.monotonic() - started, 2)
    if as_json:
        print_json(summary)
    else:
        print("\n".join(map(plain, _report(summary, store))))
    raise typer.Exit(exit_after(summary))


def demo(
    folder: Annotated[Path, typer.Argument(metavar="[DIR]")] = Path("overread-demo"),
    store: StoreOption = None,
    as_json: JsonOption = False,
) -> None:
    """Write the bundled synthetic sample to a folder, and audit it."""
    from importlib.resources import files

    from overread.core.store.disk import disk_errors

    samples = {
        folder / each.name: each.read_bytes()
        for each in files("overread.sample").iterdir()
        if each.name.endswith(".jsonl")
    }
    with disk_errors(folder):
        if taken := [path for path, content in samples.items() if path.exists() and path.read_bytes() != content]:
            raise InputError(f"{taken[0]} is not the sample, and will not be overwritten; name another folder")
        folder.mkdir(parents=True, exist_ok=True)
        for path, content in samples.items():
            path.write_bytes(content)
    records, pages = str(folder / "classifications.jsonl"), str(folder / "pages.jsonl")
    print(f"Running: overread audit {shlex.quote(records)} --pages {shlex.quote(pages)}", file=sys.stderr)
    audit(inputs=[records], pages=[pages], model=["none"], store=store, as_json=as_json)


def _from_earlier_runs(summary: dict[str, Any]) -> Iterator[str]:
    checks = {"text": "the check of {:,} against their pages", "model": "the model's review of {:,}"}
    checks["questions"] = "the model's answers about {:,}"
    yield from (
        words.format(count) for check, words in checks.items() if (count := summary["from_earlier_runs"][check])
    )
    if rules := summary["rules_from_earlier_runs"]:
        yield f"the findings of {', '.join(rules)}"


def _about_unknown_labels(labels: dict[str, int]) -> Iterator[str]:
    if labels:
        first = json.dumps(next(iter(labels)), ensure_ascii=False)
        yield "Labels that are no known type: " + ", ".join(f"{label} ({count:,})" for label, count in labels.items())
        yield (
            f"  Declare each of your types in overread.toml, as [types.{first}]. "
            'That replaces the five shipped ones. To give a type another spelling, add aliases = ["..."] to it.'
        )


def _report(summary: dict[str, Any], store: Path | None) -> list[str]:
    total, lines = summary["items"], [heading(summary, "document"), ""]
    lines += [f"  {name:<9}{count:>11,}  {count / total:6.1%}" for name, count in summary["decisions"].items()]
    if rules := summary["rules"][:TOP_RULES]:
        lines += ["", "Top rules, by documents"]
        lines += [f"  {rule['rule']:<25}{rule['severity']:<8}{rule['documents']:>10,}" for rule in rules]
    lines += [
        "",
        "Checked as far as: " + ", ".join(f"{depth} {count:,}" for depth, count in summary["checked"].items()),
    ]
    if summary["not_checked"]:
        lines.append(f"Not checked: {'; '.join(summary['not_checked'])}")
    lines += [f"Skipped, since {reason}: {', '.join(rules)}" for reason, rules in summary["not_applying"].items()]
    if standing := list(_from_earlier_runs(summary)):
        lines.append(f"Still standing from earlier runs: {'; '.join(standing)}. To start afresh, give --redo.")
    if unrecognised := summary["unrecognised"]:
        lines.append(
            f"Nothing recognised in the text of {unrecognised:,}, so their labels were not checked. "
            "They may be in another language."
        )
    if triage := summary["triage"]:
        low, high = triage["interval"]
        lines.append(f"Triage: {triage['unconfirmed']:,} unconfirmed, {triage['skipped']:,} confirmed and not reviewed")
        if triage["sampled"]:
            lines.append(
                f"  The model faulted {triage['missed']:,} of {triage['sampled']:,} sampled confirmed documents: "
                f"a miss rate of {triage['miss_rate']:.1%} (95% interval {low:.1%} to {high:.1%})"
            )
    if escalated := summary["pending"] - summary["decisions"]["PENDING"]:
        lines.append(f"Of the pending documents, {escalated:,} already need a person and are counted as ESCALATE.")
    lines += [
        *about_pending(summary),
        *about_stored_results(summary),
        *_about_unknown_labels(summary["unknown_labels"]),
    ]
    lines += closing_remarks(summary)
    flag = store_flag(store)
    return [
        *lines,
        f"Results are in {summary['store']}. Next: `overread sql escalated{flag}`, `overread show ID{flag}`",
    ]
