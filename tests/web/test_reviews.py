"""Reviews are kept, go stale, and add up."""

import re
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import polars as pl

import overread
from tests.builders import NOTE, OTHER, RADIOLOGY


def review(client, item_id, reviewer="first", **fields):
    response = client.post("/api/reviews", json={"item_id": item_id, "reviewer": reviewer, **fields})
    assert response.status_code == 201, response.text


def queued(client, **filters):
    return re.findall(r"data-row[^>]*>(\w+)", client.get("/", params=filters).text)


def test_the_queue_is_worst_first_and_can_be_filtered(client):
    assert queued(client) == ["count", "wrong"]
    assert queued(client, rule="label_contradicts_text") == queued(client, column="site", value="north") == ["wrong"]
    assert queued(client, decision="ACCEPT") == ["doc"] * 3
    assert sorted(queued(client, sample=2)) == ["count", "doc", "doc", "wrong"]
    review(client, "count")
    assert (queued(client), queued(client, show="not-mine")) == (["wrong"], ["count", "wrong"])


def test_reviews_survive_reruns_and_compaction_and_go_stale_when_the_item_changes(client, cli):
    review(client, "count")
    review(client, "doc-0", label=OTHER)
    review(client, "doc-0", label=RADIOLOGY)
    overread.audit("in.jsonl", "pages.jsonl", policy={"minor_penalty": 0.1})
    cli("compact")
    assert sorted(overread.sql("select item_id, label, stale from reviews").rows()) == [
        ("count", NOTE, False),
        ("doc-0", RADIOLOGY, False),
    ]
    Path("in.jsonl").write_text(
        Path("in.jsonl").read_text().replace('"number_of_segments": 9', '"number_of_segments": 8')
    )
    overread.audit("in.jsonl", "pages.jsonl")
    assert overread.sql("select item_id from reviews where stale").item() == "count"
    assert queued(client) == ["count", "wrong"]
    cli("forget", "doc-0")
    assert overread.sql("select item_id from reviews_history").item() == "count"


def test_export_applies_corrections_and_says_where_each_label_came_from(client, stored, cli):
    review(client, stored)
    review(client, "doc-0")
    review(client, "s1", job="factcheck", label="yes")
    cli("export")
    assert pl.read_parquet("export/ground_truth.parquet").select("label", "origin").rows() == [
        (None, "unsettled"),
        (NOTE, "confirmed by reviewer"),
        *[(NOTE, "classifier, passed the audit")] * 2,
        (RADIOLOGY, "corrected by reviewer"),
    ]
    cleaned = pl.read_parquet("export/cleaned_statements.parquet")
    assert cleaned.select("answer", "given_answer", "origin").row(0) == ("yes", "no", "corrected by reviewer")


def test_show_takes_a_statements_id(stored, cli):
    assert "Zorvat lowered blood pressure." in cli("show", "s1").stdout


def test_precision_misses_and_kappa(client, stored, cli):
    review(client, stored)
    review(client, stored, "second", label=NOTE)
    review(client, "count", rejected_rules=["segment_count"])
    review(client, "doc-0")
    review(client, "doc-1", label=OTHER)
    assert overread.sql("rule_precision").rows() == [
        ("segment_count", 1, 0, 0, 0, 0.793),
        ("label_contradicts_text", 2, 1, 0.5, 0.095, 0.905),
    ]
    assert overread.sql("audit_misses").select("reviewed", "missed").row(0) == (2, 1)
    # They agree on 3 of 5, and by chance would on (3 * 3 + 1 * 2) / 25.
    assert overread.sql("agreement").filter(raters="reviewer and machine")["kappa"].item() == round(
        (0.6 - 0.44) / 0.56, 3
    )
    cli("report")
    assert "0.29" in Path("report.html").read_text()


def test_fifty_reviewers_lose_nothing_while_a_run_writes(client, spawn):
    writer = spawn("audit", "in.jsonl")
    with ThreadPoolExecutor(50) as pool:
        list(pool.map(lambda number: review(client, f"doc-{number % 3}", f"reviewer {number // 3}"), range(150)))
    assert writer.wait() == 0
    assert len(overread.sql("from reviews")) == 150
