import json
from datetime import date
from pathlib import Path
from typing import Annotated, Literal

import polars as pl
import pydantic
import pytest

import overread
from overread.errors import ConfigError, InputError
from tests.builders import write_lines
from tests.fake_batches import FakeBatches, answered
from tests.fake_models import Raw, Say, gemini_body

REPORTS = [
    {"id": 1, "kind": "pathology", "age": 61, "source": "lab", "text": "Adenoma of 12 mm. Signed by Dr. O\u2019Hara"},
    {"id": 2, "kind": "pathology", "age": 9, "source": "lab", "text": "Draft {text}"},
    {"id": 3, "kind": "note", "age": 70, "source": "ward", "text": "A note"},
]


class Signed(pydantic.BaseModel):
    signed: bool
    signer: str | None


@pytest.fixture(autouse=True)
def answering(server):
    server.answer = lambda seen: Say(json.dumps({"signed": "Signed by" in seen.prompt, "signer": None}))


def ask(reports=REPORTS, **changes):
    given = write_lines(Path("reports.jsonl"), reports) if isinstance(reports, list) else reports
    arguments = {"name": "signed", "where": "kind = 'pathology'", "prompt": "Is it signed? {text}", "reply": Signed}
    return overread.ask(given, **{"model": "ollama/fake"} | arguments | changes)


def test_only_survivors_are_asked_about_and_only_once(server, model):
    run = ask(model=model)
    assert overread.sql("select id, status, signed, signer from signed where not signed").rows() == [
        ("2", "done", False, None)
    ]
    assert sorted(seen.prompt for seen in server.seen) == [f"Is it signed? {each['text']}" for each in REPORTS[:2]]
    assert '"null"' in json.dumps(server.seen[0].body)
    assert (run.complete, run.summary["items"], run.summary["filtered_out"]) == (True, 2, 1)
    assert (ask(model=model).summary["processed"], ask(model=model, redo=True).summary["processed"]) == (0, 2)
    assert len(server.seen) == 2
    assert not any(b"Adenoma" in file.read_bytes() for file in Path(".overread/signed").iterdir())


@pytest.mark.parametrize("suffix", [".csv", ".parquet", ".xlsx", ".ndjson"])
def test_any_table_will_do(suffix):
    table = pl.DataFrame(REPORTS).rename({"id": "Report ID"})
    {
        ".csv": table.write_csv,
        ".parquet": table.write_parquet,
        ".xlsx": table.write_excel,
        ".ndjson": table.write_ndjson,
    }[suffix](f"in{suffix}")
    run = ask(f"in{suffix}", key="report_id", where="age > 18 and source = 'lab'")
    assert run.frame()["report_id", "signed"].rows() == [("1", True)]


def test_a_table_copied_from_a_chat_with_headings_in_capitals(server):
    Path("in.csv").write_text("```csv\nID,KIND,TEXT\n1,pathology,Signed by a doctor\n2,pathology,```\n```\n")
    run = ask("in.csv")
    assert (run.frame()["id", "signed"].rows(), run.summary["items"]) == ([("1", True), ("2", False)], 2)


def test_fields_are_typed_columns(server):
    class Lesion(pydantic.BaseModel):
        mm: float

    class Findings(pydantic.BaseModel):
        order: Literal["first", "second"]
        on: date | None
        count: int
        lesions: list[Lesion]

    server.answer = lambda seen: Say('{"order": "first", "on": "2020-01-02", "count": 1, "lesions": [{"mm": 12}]}')
    ask(pl.DataFrame(REPORTS), name="findings", reply=Findings)
    assert overread.sql('select "order", "on", count, lesions from findings').row(0) == (
        "first",
        date(2020, 1, 2),
        1,
        [{"mm": 12.0}],
    )


@pytest.mark.parametrize(
    ("quote", "status"),
    [
        ("signed  by dr. O'Hara", "done"),
        (None, "done"),
        ("Signed by Dr. Lee", "pending"),
        ("2 mm", "pending"),
        ("", "pending"),
    ],
)
@pytest.mark.parametrize(
    "kind", [Annotated[str | None, overread.Quote("text")], Annotated[str, overread.Quote("text")] | None]
)
def test_a_quote_is_checked(server, kind, quote, status):
    server.answer = lambda seen: Say(json.dumps({"proof": quote}))
    rows = ask(REPORTS[:1], reply=pydantic.create_model("Proof", proof=(kind, ...))).frame()
    assert rows["status", "proof"].row(0) == (status, quote if status == "done" else None)


def test_what_did_not_finish_is_pending_and_has_no_answer(server):
    ask()
    server.answer = lambda seen: Raw(500)
    long, blank = (REPORTS[0] | {"id": name, "text": text} for name, text in (("long", "x " * 40_000), ("blank", " ")))
    run = ask([*REPORTS, long, blank, "{broken"], prompt="Another question: {text}")
    assert run.frame()["status", "signed"].rows() == [("pending", None)] * 5
    assert len(run.summary["pending_reasons"]) == 4
    assert not any("x x" in seen.prompt for seen in server.seen)


def test_an_answer_outlasts_a_narrower_filter_but_not_a_change():
    ask()
    assert ask(where="id = '1'").summary["items"] == 1
    assert overread.sql("select id from signed order by id").rows() == [("1",), ("2",)]
    ask([REPORTS[0], REPORTS[1] | {"kind": "note"}])
    assert overread.sql("select id from signed").rows() == [("1",)]


def test_a_dry_run_and_a_budget(server):
    run = ask(dry_run=True)
    assert (run.summary["requests"], run.complete, server.seen) == (2, False, [])
    assert "signed" not in overread.sql("show tables")["name"]
    assert ask(budget_requests=1).summary["pending"] == 1
    assert (ask().complete, len(server.seen)) == (True, 2)


@pytest.mark.parametrize(
    ("changes", "complaint"),
    [
        ({"model": "gemini/fake"}, "patient text"),
        ({"model": "none"}, "no model to ask"),
        ({"prompt": "Is {txt} signed?"}, "no column txt; the columns are id, kind"),
        ({"prompt": "Is it signed?"}, "a column goes in braces"),
        ({"prompt": 'Say {"signed": true} of {text}'}, "written twice"),
        ({"key": "report"}, "no column report"),
        ({"where": "knid = 'note'"}, "where: .*knid"),
        ({"where": "text::int = 1"}, r"where: fails when run \(Conversion Error\)$"),
        ({"where": "(from read_text('reports.jsonl') select size) > 0"}, "where: "),
        ({"name": "issues"}, "already uses the name"),
        ({"reply": pydantic.create_model("Reply", status=(str, ...))}, "status is taken"),
        ({"reply": pydantic.create_model("Reply", anything=(dict, ...))}, "anything fits no column"),
    ],
)
def test_a_wrong_call_is_refused(server, monkeypatch, changes, complaint):
    monkeypatch.delenv("OVERREAD_ALLOW_GEMINI_PATIENT_TEXT")
    with pytest.raises((ConfigError, InputError), match=complaint):
        ask(**changes)
    assert not server.seen


def test_the_command(cli, server):
    command = ["ask", write_lines(Path("in.jsonl"), REPORTS), "--name", "signed", "--prompt", "Signed? {text}"]
    command += ["--where", "kind = 'pathology'", "--model", "ollama/fake", "--field", "signed:bool", "--field"]
    assert "NAME:TYPE" in cli(*command, "signer:text", expect=2).stderr
    assert "Pending, 1" in cli(*command, "signer:str?", "--budget-requests", 1, expect=3).stdout
    assert json.loads(cli(*command, "signer:str?", "--json").stdout)["filtered_out"] == 1
    assert cli("sql", "select signed from signed order by id", "--format", "csv").stdout.split() == [
        "signed",
        "true",
        "false",
    ]


def test_a_batch_job_is_collected_by_a_later_run(server):
    def result(line):
        echo = json.loads(answered(line)["response"]["candidates"][0]["content"]["parts"][0]["text"])["request_id"]
        text = json.dumps({"request_id": echo, "signed": True, "signer": None})
        return {"key": line["key"], "response": gemini_body(Say(text))}

    service = FakeBatches(server)
    service.produce = lambda lines: list(map(result, lines))
    assert ask(model="gemini/fake", batch=True).summary["pending"] == 2
    service.state = "SUCCEEDED"
    assert ask(model="gemini/fake", batch=True).frame()["signed"].to_list() == [True, True]
    assert (len(service.created), server.seen) == (1, [])
