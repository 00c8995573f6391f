"""`overread index` and `overread factcheck`."""

import shlex
import time
from collections.abc import Callable
from dataclasses import asdict
from pathlib import Path
from typing import Annotated, Any

import typer

from overread.cli.model_options import print_estimate, with_model_options
from overread.cli.options import ConfigOption, Exit, JsonOption, StoreOption
from overread.cli.summary import about_pending, heading
from overread.cli.terminal import plain, print_json, watching
from overread.errors import ConfigError

SHOWN_STATEMENTS = 20


def index(
    corpus: Annotated[
        list[str],
        typer.Argument(
            metavar="CORPUS...", help="Tables of abstracts, PubMed XML or MEDLINE: files, folders or globs."
        ),
    ],
    folder: Annotated[Path | None, typer.Option("--index", metavar="DIR", help="The index to build or add to.")] = None,
    rebuild: Annotated[bool, typer.Option("--rebuild", help="Replace all that the index holds.")] = False,
    store: StoreOption = None,
    config: ConfigOption = None,
    as_json: JsonOption = False,
) -> None:
    """Build a search index of abstracts, or add to one.

    \b
    overread index data/abstracts.jsonl --index sample.index
    overread index pubmed/baseline/ pubmed/updatefiles/ --index pubmed.index
    """
    from overread.factcheck.corpus.build import build_index
    from overread.factcheck.setup import choose_settings

    folder = choose_settings(config, store=store, index=folder).factcheck.index
    if folder is None:
        raise ConfigError("say where the index goes, with --index DIR")
    with watching() as observer:
        report = build_index(corpus, folder, rebuild=rebuild, observer=observer)
    if as_json:
        print_json(asdict(report))
        return
    lines = [
        f"{report.index} holds {report.documents:,} abstracts",
        f"Files: {report.files_read:,} read, {report.files_unchanged:,} unchanged",
        f"Records: {report.indexed:,} indexed, {report.deleted:,} deletions, {report.retracted:,} retractions, "
        f"{report.without_abstract:,} without an abstract, {report.damaged:,} damaged",
        *(f"Note: {note}" for note in report.notes),
    ]
    print("\n".join(map(plain, lines)))


@with_model_options
def factcheck(
    inputs: Annotated[
        list[str],
        typer.Argument(
            metavar="INPUT...", help="JSON, JSON Lines, CSV, .xlsx, Parquet or .txt: files, folders or globs."
        ),
    ],
    corpus: Annotated[
        list[str] | None, typer.Option(metavar="PATH", help="Abstracts, indexed on first use. May be repeated.")
    ] = None,
    folder: Annotated[Path | None, typer.Option("--index", metavar="DIR", help="Made by `overread index`.")] = None,
    model: Annotated[
        str | None,
        typer.Option(metavar="SPEC", help="local, ollama/NAME, gemini/NAME or vertex/NAME. [default: local]"),
    ] = None,
    output: Annotated[
        Path | None, typer.Option("-o", "--output", metavar="FILE", help="Also write .json, .jsonl, .csv or .parquet.")
    ] = None,
    score_threshold: Annotated[
        float | None, typer.Option(metavar="SCORE", help="The least relevance, of 5, to count. [default: 2.5]")
    ] = None,
    max_search_results: Annotated[int | None, typer.Option(metavar="N", help="[default: 50]")] = None,
    max_citations: Annotated[int | None, typer.Option(metavar="N", help="[default: 10]")] = None,
    max_year: Annotated[int | None, typer.Option(metavar="YEAR", help="Leave out papers published later.")] = None,
    leave_out_source: Annotated[
        bool, typer.Option("--leave-out-source", help="Never cite the paper that a row's pmid, doc_id or id names.")
    ] = False,
    store: StoreOption = None,
    config: ConfigOption = None,
    as_json: JsonOption = False,
    **options: Any,
) -> None:
    """Check statements or yes/no questions against the literature.

    \b
    overread factcheck data/statements.jsonl --corpus data/abstracts.jsonl
    overread factcheck labels.csv --index pubmed.index --model ollama/gpt-oss:20b -o results.json
    """
    from overread.factcheck.job import run_factcheck
    from overread.factcheck.results import ensure_writable, save_results
    from overread.factcheck.setup import choose_settings

    started = time.monotonic()
    settings = choose_settings(
        config,
        store=store,
        model=model,
        corpus=corpus or None,
        index=folder,
        score_threshold=score_threshold,
        max_search_results=max_search_results,
        max_citations=max_citations,
        max_year=max_year,
        leave_out_source=leave_out_source or None,
        **options,
    )
    if output:
        ensure_writable(output, [*inputs, *(corpus or [])])
    with watching() as observer:
        outcome = run_factcheck(inputs, settings, observer)
    if settings.dry_run:
        (print_json if as_json else print_estimate)(outcome.summary)
        return
    summary = {**outcome.summary, "store": str(settings.store), "seconds": round(time.monotonic() - started, 2)}
    if output:
        save_results(output, outcome.verdicts, outcome.citations, summary)
    if as_json:
        print_json(summary)
    else:
        few = outcome.verdicts.to_dicts() if len(outcome.verdicts) <= SHOWN_STATEMENTS else []
        print("\n".join(map(plain, [*_listing(few), *_report(summary), _next_step(summary, store, output)])))
    raise typer.Exit(Exit.PENDING if summary["pending"] else Exit.COMPLETE)


def _listing(verdicts: list[dict[str, Any]]) -> list[str]:
    lines = []
    for row in verdicts:
        remarks: list[Any] = [
            row["confidence"] and f"{row['confidence']} confidence",
            row["probability"] and f"probability {row['probability']:.2f}",
            row["matches_expected"] is False and f"but the given answer is {row['expected_answer']}",
        ]
        aside = f"  ({', '.join(filter(None, remarks))})" if any(remarks) else ""
        lines.append(f"{row['evaluation'] or row['status']:<8}{row['statement'] or row['statement_id']}{aside}")
        lines.append(f"{'':<8}{row['reason'] or row['pending_reason']}")
    return [*lines, ""] if lines else []


def _report(summary: dict[str, Any]) -> list[str]:
    total = summary["items"]
    counts = summary["verdicts"] | {name: n for name, n in summary["statuses"].items() if n and name != "done"}
    lines = [
        heading(summary, "statement"),
        "",
        *(f"  {name:<9}{count:>9,}  {count / total:6.1%}" for name, count in counts.items()),
        "",
        "Confidence: " + ", ".join(f"{band} {count:,}" for band, count in summary["confidence"].items()),
    ]
    if summary["compared"]:
        lines += ["", f"Accuracy: {_accuracy(summary)}; macro-F1 {summary['macro_f1']:.2f}"]
        parts = {f"{band} confidence": part for band, part in summary["accuracy_by_confidence"].items()}
        parts["yes or no"] = summary["definite"]
        lines += [f"  {name:<19}{_accuracy(part)}" for name, part in parts.items() if part["compared"]]
        lines += ["", f"  {'given / verdict':<16}" + "".join(f"{name:>8}" for name in summary["confusion"])]
        lines += [
            f"  {given:<16}" + "".join(f"{count:>8,}" for count in row.values())
            for given, row in summary["confusion"].items()
        ]
        lines.append("")
    lines += about_pending(summary)
    return lines + [f"Note: {note}" for note in summary["notes"]]


def _accuracy(part: dict[str, Any]) -> str:
    low, high = part["accuracy_interval"]
    return f"{part['accuracy']:.1%} of {part['compared']:,} (95% interval {low:.0%} to {high:.0%})"


def _next_step(summary: dict[str, Any], store: Path | None, output: Path | None) -> str:
    flag = f" --store {shlex.quote(str(store))}" if store else ""
    query = "suspect_labels" if summary["suspect_labels"] else "'from verdicts'"
    return f"Results are in {summary['store']}{f' and {output}' if output else ''}. Next: `overread sql {query}{flag}`"


COMMANDS: tuple[Callable[..., None], ...] = (index, factcheck)
