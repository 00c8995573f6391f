"""How `overread diff` is printed."""

from typing import Any

from overread.cli.terminal import print_table


def print_diff(result: dict[str, Any]) -> None:
    sizes = f"{result['items_before']:,} -> {result['items_after']:,} rows, {result['items_added']:,} added"
    print(f"Run {result['before']} -> run {result['after']} ({result['job']}): {sizes}")
    if issues := result.get("issues"):
        counts = [f"{issues[kind]:,} {kind}" for kind in ("new", "fixed", "persisting")]
        apart = {"unchecked": "not checked again", "replaced": "gone with a replaced document"}
        counts += [f"{issues[kind]:,} {words}" for kind, words in apart.items() if issues[kind]]
        print(f"Issues: {', '.join(counts)}")
    if replaced := result.get("replaced_from_other_source"):
        print(f"Replaced from another source: {replaced:,} document(s). If they only share ids, set id_columns.")
    if rules := result.get("rules"):
        print()
        print_table(
            ["rule", "new", "fixed", "persisting", "rate before", "after", "in new rows", ""],
            [
                [rule[name] for name in ("rule", "new", "fixed", "persisting")]
                + [
                    None if (rate := rule[f"rate_{name}"]) is None else f"{rate:.1%}"
                    for name in ("before", "after", "fresh")
                ]
                + ["JUMPED" * rule["jumped"]]
                for rule in rules
            ],
        )
    if not result["changed_decisions"]:
        print("\nNo decision changed.")
    titles = {
        "changed_decisions": "Changed decisions",
        "changed_examples": "The first of them",
        "issue_examples": "The first new and fixed issues",
        "replaced_examples": "The first documents replaced from another source",
    }
    for name, title in titles.items():
        if rows := result.get(name):
            print(f"\n{title}")
            print_table(list(rows[0]), [list(row.values()) for row in rows])
