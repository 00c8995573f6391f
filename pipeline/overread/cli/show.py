"""One item, readable at a glance."""

from typing import Any

from overread.cli.terminal import plain, print_table


def print_statement(verdict: dict[str, Any]) -> None:
    remarks = [
        f"{name.replace('_', ' ')} {verdict[name]}"
        for name in ("confidence", "probability", "expected_answer")
        if verdict[name]
    ]
    lines = [
        f"{verdict['statement_id']}: {verdict['statement'] or ''}",
        f"{verdict['evaluation'] or verdict['status']} ({', '.join(remarks)})".removesuffix(" ()"),
        verdict["reason"] or verdict["pending_reason"],
    ]
    for cited in sorted(verdict["citations"], key=lambda each: each["position"]):
        lines += [
            "",
            f"{cited['stance']:<12}{cited['document_id']} {cited['title'] or ''}",
            f"{'':<12}{cited['citation_text']}",
        ]
    print("\n".join(map(plain, lines)))


def print_document(document: dict[str, Any]) -> None:
    verdict = (
        document["pending_reason"] or f"score {document['score']:g}, consistency {document['consistency_score']:g}"
    )
    line = document["source_line"]
    place = f"line {line}" if line else f"row {document['source_row']}"
    print(plain(f"{document['doc_id']}: {document['decision']} ({verdict})"))
    if document["segments"]:
        print(f"Labelled {document['dominant_type_overall']}, checked as far as: {document['checked']}")
    print(plain(f"Run {document['run_id']}, from {document['source']} {place}"))
    if document["segments"]:
        print()
        print_table(["segment", "pages", "label", "composition"], map(_segment_row, document["segments"]))
    print("" if document["issues"] else "\nNo issues.")
    for issue in document["issues"]:
        print(plain(f"{issue['severity']:<8}{issue['rule']} ({issue['issue_id']}){', repaired' * issue['repaired']}"))
        details = {"": issue["message"], "Passage: ": issue["passage"], "Fix: ": issue["suggested_fix"]}
        print("\n".join(f"        {label}{plain(text)}" for label, text in details.items() if text))
    if document["repairs"]:
        print()
        print_table(
            ["repaired", "from", "to"], [(r["place"], r["old_value"], r["new_value"]) for r in document["repairs"]]
        )


def _segment_row(segment: dict[str, Any]) -> tuple[object, ...]:
    shown = [entry for entry in segment["composition"] if entry["presence_level"] != "NO_EVIDENCE"]
    parts = [f"{entry['document_type']} {entry['presence_level']} {entry['segment_share']:.0%}" for entry in shown]
    pages = f"{segment['start_page']}-{segment['end_page']}"
    return segment["segment_index"], pages, segment["dominant_type"], ", ".join(parts)
