import json
import subprocess
import sys
from pathlib import Path

import polars as pl
import pytest

import overread
from tests.builders import changed, document, documents, write_lines

DATA = Path(__file__).parents[2] / "data"
BAD = changed(document(doc_id="=bad\x1b[31m[/b]"), {"number_of_segments": 9})


@pytest.fixture
def audited():
    return overread.audit(write_lines(Path("in.jsonl"), [*documents(3), BAD]))


def test_the_sample_shows_sound_documents_and_faults(cli):
    summary = json.loads(cli("audit", DATA / "classifications.jsonl", "--pages", DATA / "pages.jsonl", "--json").stdout)
    assert summary["decisions"]["ACCEPT"] > summary["items"] / 2
    wrong = "from audits where (planted_fault is null and minors + majors + blockers > 0) or planted_fault not in "
    assert overread.sql(
        wrong + "(select rule from issues where issues.doc_id = audits.doc_id) and planted_fault is not null"
    ).is_empty()


def test_the_demo_writes_the_sample_and_overwrites_nothing_else(cli):
    assert "ESCALATE" in cli("demo").stdout
    Path("overread-demo/pages.jsonl").write_text("mine")
    assert "will not be overwritten" in cli("demo", expect=2).stderr


def test_the_summary(cli, audited):
    out = cli("audit", "in.jsonl").stdout
    assert all(part in out for part in ("4 documents", "ESCALATE", "segment_count", "no --pages", ".overread"))


def test_exit_codes(cli, audited, save, closed_port, monkeypatch):
    cli("audit", "in.jsonl", "--fail-over", 0.25)
    cli("audit", "in.jsonl", "--fail-over", 0.2, expect=1)
    assert cli("audit", "absent.jsonl", expect=2).stderr == "overread: absent.jsonl: no such file or folder\n"
    monkeypatch.setenv("OLLAMA_HOST", closed_port)
    path, pages = save([document(), BAD])
    assert (
        "ollama serve" in cli("audit", path, "--pages", pages, "--model", "ollama/x", "--fail-over", 0, expect=3).stdout
    )


def test_sql_formats(cli, audited):
    query = "select doc_id, [1, 2] as list, sum(blockers) as n from audits where decision = 'ESCALATE' group by all"
    assert json.loads(cli("sql", query, "--format", "json").stdout) == [
        {"doc_id": BAD["doc_id"], "list": [1, 2], "n": 1}
    ]
    assert cli("sql", query, "--format", "csv").stdout == f'doc_id,list,n\n\'{BAD["doc_id"]},"[1,2]",1\n'
    assert "=bad [31m[/b]" in cli("sql", query).stdout
    assert cli("sql", "from repairs", "--json").stdout == "[]\n"
    Path("mine.sql").write_text(query)
    cli("sql", "mine.sql", "-o", "out.parquet")
    assert pl.read_parquet("out.parquet")["doc_id"].item() == BAD["doc_id"]


@pytest.mark.parametrize(
    "arguments",
    [("sql", "select nothing from audits"), ("sql", "no_such"), ("show", "nobody"), ("runs", "--config", "no.toml")],
)
def test_a_wrong_call_is_one_line(cli, audited, arguments):
    assert cli(*arguments, expect=2).stderr.count("\n") == 1


def test_show_rules_and_runs(cli, audited):
    shown = cli("show", BAD["doc_id"]).stdout
    assert all(
        part in shown for part in ("ESCALATE", "4-5", "Radiology Report PRIMARY 100%", "number_of_segments is 9")
    )
    assert "\x1b" not in shown
    assert "segment_share_sum" in cli("rules").stdout
    assert [(run["state"], run["items"]) for run in json.loads(cli("runs", "--json").stdout)] == [("complete", 4)]


def test_help_imports_no_engine():
    code = "import sys, overread.cli.main; print({'polars', 'duckdb', 'pyarrow', 'pydantic'} & set(sys.modules))"
    assert subprocess.run([sys.executable, "-c", code], capture_output=True, text=True).stdout == "set()\n"
