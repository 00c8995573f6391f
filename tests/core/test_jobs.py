"""A user's own job, starting with the one in the manual."""

import json
import re
import subprocess
import sys
from pathlib import Path
from typing import ClassVar

import polars as pl
import pytest

import overread
from overread.core import isolation
from overread.errors import ConfigError
from tests.builders import wait_until, write_lines
from tests.fake_models import Hang, Say

ROOT = Path(__file__).parents[2]
MANUAL = re.search(r"```python\n(.*?)```", (ROOT / "docs/jobs.md").read_text(), re.DOTALL)[1]
YES = Say('{"intended": true}')


def notes(count):
    rows = [{"id": f"note-{number}", "text": f"Give {2000 + number} mg, then 5 mg."} for number in range(count)]
    return write_lines(Path("notes.jsonl"), [*rows, {"id": "low", "text": "Give 5 mg."}])


def start(*arguments):
    Path("job.py").write_text(MANUAL)
    return subprocess.Popen([sys.executable, "job.py", *map(str, arguments)], stdout=subprocess.DEVNULL)


def test_the_manuals_job_is_killed_and_resumed(server, monkeypatch, cli):
    assert len(MANUAL.splitlines()) < 50
    monkeypatch.setenv("OVERREAD_MODEL", "ollama/fake")
    server.answer = lambda seen: Hang() if "2099 mg" in seen.prompt else YES
    job = start(notes(100))
    wait_until(
        lambda: any("2099 mg" in seen.prompt for seen in server.seen) and list(Path(".overread/notes").glob("0*"))
    )
    job.kill()
    job.wait()
    done = overread.sql("select count(*) from notes").item()
    assert 0 < done < 101
    assert (
        overread.sql("select count(*) from doses").item()
        == 2 * done - overread.sql("from notes where id = 'low'").height
    )

    server.answer = lambda seen: YES
    assert start("notes.jsonl").wait() == 0
    assert overread.sql("select count(*), count(intended), count(distinct status) from notes").row(0) == (101, 100, 1)
    assert overread.sql("select state, processed from runs").rows()[1] == ("complete", 101 - done)
    assert len(server.seen) <= 100 + 4  # only those in flight are asked again

    monkeypatch.delenv("OVERREAD_MODEL")
    assert start("notes.jsonl").wait() == 0
    assert overread.sql("select count(intended) from notes where review_run_id < run_id").item() == 100

    cli("compact")
    cli("forget", "note-7")
    assert overread.sql("from doses_history where id = 'note-7'").is_empty()
    assert json.loads(cli("diff", "--json").stdout)["job"] == "dose_check"
    assert len(json.loads(cli("show", "note-1").stdout)["doses"]) == 2
    cli("export", "--only", "tables")
    assert len(pl.read_parquet("export/notes.parquet")) == 100
    cli("report")
    cli("runs")


class Measure(overread.Step):
    name, columns, tables = "measure", ("size",), ("words",)

    def __init__(self, is_skipped=False, unit=1):
        self.is_skipped, self.unit = is_skipped, unit

    def __call__(self, batch):
        words = batch.items.select("id", word=pl.col("text").str.split(" ")).explode("word")
        size = pl.col("text").str.len_chars() * self.unit
        assert "boom" not in batch.items["text"]
        return batch.with_columns(size=size).with_rows("words", words)


class Sizes(overread.Job):
    name, key = "sizes", "id"
    tables: ClassVar = {"texts": {"size": int}, "words": {"word": str}}

    def __init__(self, *steps, **attributes):
        self.steps = steps or [Measure()]
        vars(self).update(attributes)


def rows(**texts):
    return pl.DataFrame({"id": list(texts), "text": list(texts.values())})


def test_only_what_changed_is_done_again():
    assert overread.run(Sizes(), rows(a="one two", b="three")).frame()["id", "status", "size"].rows() == [
        ("a", "done", 7),
        ("b", "done", 5),
    ]
    assert overread.run(Sizes(), rows(a="one two", b="four")).summary["processed"] == 1
    assert overread.run(Sizes(Measure(unit=2)), rows(a="one two", b="four")).summary["processed"] == 2


def test_a_skipped_check_stands_only_for_unchanged_items():
    overread.run(Sizes(), rows(a="one two", b="three"))
    run = overread.run(Sizes(Measure(is_skipped=True)), rows(a="one two", b="changed"))
    assert run.frame()["size", "measure_run_id"].rows() == [(7, 1), (None, None)]
    assert run.frame("words")["word"].to_list() == ["one", "two"]
    assert run.summary["from_earlier_runs"] == {"measure": 1}
    assert overread.run(Sizes(Measure(is_skipped=True)), rows(a="one two"), redo=True).frame("words").is_empty()


def test_every_row_is_accounted_for(monkeypatch):
    monkeypatch.setattr(isolation, "MOST_WITHOUT_SUCCESS", 5)
    same, other = ({"id": name, "text": "x"} for name in ("same", "other"))
    lines = [same, same, other, other | {"text": "y"}, "{broken", {"text": "no id"}, {"id": "bad", "text": "boom"}]
    run = overread.run(Sizes(), write_lines(Path("in.jsonl"), lines))
    assert sorted(run.frame()["id", "status", "records", "size"].rows()) == [
        ("bad", "pending", 1, None),
        ("in:5", "pending", 1, None),
        ("in:6", "done", 1, 5),
        ("other", "pending", 2, None),
        ("same", "done", 2, 1),
    ]
    assert "AssertionError at test_jobs.py:" in run.frame().filter(id="bad")["pending_reason"].item()
    assert (run.complete, run.summary["records"]) == (False, len(lines))


class Dropping(overread.Step):
    def __call__(self, batch):
        return overread.Batch(batch.items[1:])


@pytest.mark.parametrize(
    ("job", "complaint"),
    [
        (Sizes(Dropping()), "Dropping must return the batch with all its items"),
        (Sizes(name="audit"), "Overread's own jobs"),
        (Sizes(name="other"), "already uses the name texts"),
        (Sizes(name="other", tables={"runs": {}, "more": {}}), "already uses the name runs"),
        (Sizes(name="other", tables={"scratch": {}}), "already uses the name scratch"),
        (Sizes(tables={"texts": {"size": str}, "words": {"word": str}}), "texts.size is stored as bigint"),
        (Sizes(tables={"texts": {"Status": str}}), "is taken"),
        (Sizes(tables={"texts": {"size": "int); drop"}}), "the name of a DuckDB type"),
        (Sizes(tables={"../texts": {}}), "should match pattern"),
    ],
)
def test_a_wrong_job_is_refused(job, complaint):
    overread.run(Sizes(), rows(a="one"))
    with pytest.raises(ConfigError, match=complaint):
        overread.run(job, rows(a="two", b="three"))


def test_the_core_knows_no_job_by_name():
    for file in (ROOT / "pipeline/overread/core").rglob("*.py"):
        assert not re.search(r"(?i)audit|fact.?check|doc_id|statement_id|verdict", file.read_text()), file
