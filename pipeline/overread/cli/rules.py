"""`overread rules`, and `overread rules try`."""

import sys
from pathlib import Path
from typing import Annotated, Any

import typer

from overread.cli.options import ColumnsOption, ConfigOption, JsonOption, RulesOption, StoreOption, joined
from overread.cli.terminal import print_json, print_table

app = typer.Typer(rich_markup_mode=None)


@app.callback(invoke_without_command=True)
def rules(
    context: typer.Context,
    markdown: Annotated[bool, typer.Option("--markdown", help="Print a Markdown table.")] = False,
    rules_dir: RulesOption = None,
    store: StoreOption = None,
    config: ConfigOption = None,
    as_json: JsonOption = False,
) -> None:
    """List the rules, as the policy sets them, or try a draft of one."""
    if context.invoked_subcommand:
        return
    from overread.auditor.rules.catalogue import RuleSet
    from overread.settings import load_settings

    catalogue = RuleSet.of(load_settings(config, store=store, rules_dir=rules_dir))
    catalogue.ensure_names_are_used()
    reasons = {rule: catalogue.why_not_applying(rule) for rule in catalogue.rules}
    if as_json:
        fields = {"ig_id", "agent", "severity", "enabled", "needs", "reads", "repair", "summary"}
        print_json(
            [
                {"rule": rule.name, **rule.model_dump(include=fields), "applies": not reason, "why_not": reason}
                for rule, reason in reasons.items()
            ]
        )
        return
    headers = ["rule", "code", "severity", "needs", "repair", "summary"]
    rows = [
        [
            rule.name,
            f"{rule.agent} {rule.ig_id}",
            "n/a" if reason else rule.severity if rule.enabled else "off",
            ", ".join([rule.needs, *rule.reads]),
            rule.repair or "",
            f"Does not apply: {reason}." if reason else rule.summary,
        ]
        for rule, reason in reasons.items()
    ]
    if markdown:
        print("\n".join(f"| {' | '.join(row)} |" for row in [headers, ["---"] * len(headers), *rows]))
    else:
        print_table(headers, rows)


@app.command("try")
def try_out(
    file: Annotated[Path, typer.Argument(metavar="FILE", help="A rule, or just its query.")],
    inputs: Annotated[list[str], typer.Argument(metavar="INPUT...")],
    pages: Annotated[list[str] | None, typer.Option(metavar="PATH", help="The page text.")] = None,
    limit: Annotated[int, typer.Option(metavar="N", min=0, help="How many rows to show.")] = 50,
    columns: ColumnsOption = None,
    store: StoreOption = None,
    config: ConfigOption = None,
    as_json: JsonOption = False,
) -> None:
    """Show what a draft rule returns on some input. Nothing is stored, and no model is asked."""
    from overread.auditor.rules.trial import try_rule
    from overread.settings import load_settings

    settings = load_settings(config, store=store, columns=joined(columns))
    shown: list[dict[str, Any]] = []
    documents = rows = flagged = 0
    for size, found in try_rule(file, inputs, pages or None, settings):
        shown += found.head(limit - len(shown)).to_dicts()
        documents, rows, flagged = (
            documents + size,
            rows + len(found),
            flagged + found.select(r"^(?i)doc_id$").n_unique(),
        )
    if as_json:
        print_json(shown)
    elif shown:
        print_table(list(shown[0]), [list(row.values()) for row in shown])
    more = f"; the first {limit:,} are shown" * (rows > limit)
    print(
        f"{rows:,} row(s), about {flagged:,} of {documents:,} document(s){more}.",
        file=sys.stderr if as_json else sys.stdout,
    )
