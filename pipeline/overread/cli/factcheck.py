"""`overread index` and `overread factcheck`."""

import textwrap
import time
from collections.abc import Callable, Iterator
from dataclasses import asdict
from itertools import islice
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from overread.cli import literature_options as literature
from overread.cli.model_options import print_estimate, with_model_options
from overread.cli.options import (
    ColumnsOption,
    ConfigOption,
    Exit,
    JsonOption,
    MinNewRowsOption,
    NotifyOption,
    RedoOption,
    StoreOption,
    exit_after,
    joined,
)
from overread.cli.show import about_claims
from overread.cli.summary import about_pending, closing_remarks, heading, store_flag
from overread.cli.terminal import plain, print_json, watching
from overread.errors import ConfigError

if TYPE_CHECKING:
    from overread.factcheck.results import Results

SHOWN_STATEMENTS, SHOWN_CLAIMS, SHOWN_CHARACTERS = 20, 10, 300


def index(
    corpus: Annotated[
        list[str],
        typer.Argument(
            metavar="CORPUS...", help="Tables of abstracts, PubMed XML or MEDLINE: files, folders or globs."
        ),
    ],
    folder: Annotated[Path | None, typer.Option("--index", metavar="DIR", help="The index to build or add to.")] = None,
    rebuild: Annotated[bool, typer.Option("--rebuild", help="Replace all that the index holds.")] = False,
    columns: ColumnsOption = None,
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

    section = choose_settings(config, store=store, index=folder, columns=joined(columns)).factcheck
    if section.index is None:
        raise ConfigError("say where the index goes, with --index DIR")
    with watching() as observer:
        report = build_index(corpus, section.index, rebuild=rebuild, columns=section.columns, observer=observer)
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
        list[str] | None,
        typer.Argument(
            metavar="[INPUT...]", help="JSON, JSON Lines, CSV, .xlsx, Parquet or .txt: files, folders or globs."
        ),
    ] = None,
    statement: Annotated[
        list[str] | None, typer.Option(metavar="TEXT", help="Check this in place of a file, and print its evidence.")
    ] = None,
    corpus: literature.Corpus = None,
    index: literature.Index = None,
    against: literature.Against = None,
    pubmed: literature.PubMed = None,
    trials: literature.Trials = None,
    model: literature.Judges = None,
    cascade: literature.Cascade = None,
    calibration: literature.Calibration = None,
    columns: ColumnsOption = None,
    answers: literature.Answers = None,
    redo: RedoOption = None,
    min_new_rows: MinNewRowsOption = None,
    notify: NotifyOption = None,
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
    """Check statements, paragraphs or answered questions against the literature, or against their own sources.

    \b
    overread factcheck data/statements.jsonl --corpus data/abstracts.jsonl
    overread factcheck --statement "Statins lower LDL cholesterol" --pubmed
    overread factcheck summaries.csv --against source --columns statement=Summary
    overread factcheck labels.csv --index pubmed.index --model ollama/gpt-oss:20b -o results.json
    """
    from overread.factcheck.job import run_factcheck
    from overread.factcheck.results import ensure_writable, save_results
    from overread.factcheck.setup import choose_settings

    started = time.monotonic()
    if bool(inputs) == bool(statement):
        raise ConfigError('give files of statements, or else --statement "TEXT"')
    options |= {"corpus": corpus or None, "index": index, "against": against, "pubmed": pubmed, "trials": trials}
    options |= {"cascade": cascade, "calibration": calibration, "columns": joined(columns), "answers": answers}
    options |= {"score_threshold": score_threshold, "max_search_results": max_search_results, "max_year": max_year}
    options |= {"max_citations": max_citations, "leave_out_source": leave_out_source or None, "redo": redo}
    options |= {"min_new_rows": min_new_rows, "notify": notify}
    settings = choose_settings(config, store=store, model=model, **options)
    if output:
        ensure_writable(output, [*(inputs or []), *(corpus or [])])
    heading_of_text = settings.factcheck.columns.get("statement", "statement")
    given: object = inputs or [{heading_of_text: text} for text in statement or ()]
    with watching() as observer:
        outcome = run_factcheck(given, settings, observer)
    if settings.dry_run:
        (print_json if as_json else print_estimate)(outcome.summary)
        return
    summary = {**outcome.summary, "store": str(settings.store), "seconds": round(time.monotonic() - started, 2)}
    if output:
        save_results(output, outcome, summary)
    if as_json:
        print_json(summary | ({"results": outcome.nested().to_dicts()} if statement else {}))
    elif statement:
        print("\n".join(map(plain, _listing(outcome, with_citations=True))).rstrip())
    else:
        few = _listing(outcome, with_citations=False) if len(outcome.verdicts) <= SHOWN_STATEMENTS else []
        print("\n".join(map(plain, [*few, *_report(summary), _next_step(summary, store, output)])))
    is_refused = statement and summary["statuses"]["invalid"]
    raise typer.Exit(Exit.UNUSABLE if is_refused and not summary["pending"] else exit_after(summary))


def _listing(results: Results, with_citations: bool) -> Iterator[str]:
    for row in results.verdicts.to_dicts():
        remarks: list[Any] = [
            row["confidence"] and f"{row['confidence']} confidence",
            row["probability"] and f"probability {row['probability']:.2f}",
            row["matches_expected"] is False and f"but the given answer is {row['expected_answer']}",
        ]
        aside = f"  ({', '.join(filter(None, remarks))})" if any(remarks) else ""
        text = textwrap.shorten(row["statement"] or row["statement_id"], SHOWN_CHARACTERS, placeholder=" ...")
        yield f"{row['evaluation'] or row['status']:<8}{text}{aside}"
        yield f"{'':<8}{row['reason'] or row['pending_reason']}"
        details = {
            name: rows.filter(statement_id=row["statement_id"]).to_dicts() for name, rows in results.details.items()
        }
        yield from islice(about_claims(row | details, with_citations), None if with_citations else SHOWN_CLAIMS)
    yield ""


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
    return [*lines, *_about_judges(summary), *about_pending(summary), *closing_remarks(summary)]


def _about_judges(summary: dict[str, Any]) -> Iterator[str]:
    for judge, counts in summary.get("judges", {}).items():
        yield f"Claims by {judge}: " + ", ".join(f"{name} {count:,}" for name, count in counts.items())
    if summary.get("disagreements"):
        yield f"The judges disagree on {summary['disagreements']:,} claim(s); see the view `votes`."
    if (cascade := summary.get("cascade")) and cascade["claims_with_papers"]:
        yield (
            f"The cascade saved {cascade['calls_saved']:.0%} of the calls: of {cascade['claims_with_papers']:,} claims "
            f"with papers, {cascade['sent_to_model']:,} reached the model."
        )


def _accuracy(part: dict[str, Any]) -> str:
    low, high = part["accuracy_interval"]
    return f"{part['accuracy']:.1%} of {part['compared']:,} (95% interval {low:.0%} to {high:.0%})"


def _next_step(summary: dict[str, Any], store: Path | None, output: Path | None) -> str:
    flag = store_flag(store)
    query = "suspect_labels" if summary["suspect_labels"] else "'from verdicts'"
    return f"Results are in {summary['store']}{f' and {output}' if output else ''}. Next: `overread sql {query}{flag}`"


COMMANDS: tuple[Callable[..., None], ...] = (index, factcheck)
