"""Exit codes 0 and 1 are never given by accident."""

import os
import subprocess
import sys
from importlib.metadata import version
from pathlib import Path

import pytest

import overread
from tests.builders import document, write_lines

pytestmark = pytest.mark.slow

BROKEN_COMMAND = """
import importlib, threading, polars, typer
from overread.cli.main import main

def fail(*_):
    raise {error}("Chief Complaint")

def fail_aside(*_):
    thread = threading.Thread(target=fail)
    thread.start()
    thread.join()

importlib.import_module("{module}").{target}
main()
"""


def run_broken(module, target, error, *arguments):
    script = BROKEN_COMMAND.format(module=module, target=target, error=error)
    done = subprocess.run([sys.executable, "-c", script, *map(str, arguments)], capture_output=True, text=True)
    assert (done.returncode, "Traceback" in done.stderr, "Chief" in done.stderr) == (4, False, False), done.stderr
    return done.stderr


@pytest.mark.parametrize(
    ("module", "target", "error", "place"),
    [
        ("core.items.record_plan", "settle_repeats", "MemoryError", "core/items/record_plan.py"),
        ("core.store.writer", "commit", "polars.exceptions.PanicException", "core/run.py"),
        ("core.models.ollama", "Ollama._body", "MemoryError", "core/models/ollama.py"),
        ("auditor.summary", "count", "EOFError", "auditor/job.py"),
        ("auditor.summary", "count", "typer.Abort", "auditor/job.py"),
    ],
)
def test_an_unexpected_error_is_placed_but_not_quoted(save, server, module, target, error, place):
    path, pages = save([document(), document(doc_id="other")])
    arguments = ["audit", path, "--pages", pages, "--model", "ollama/fake"]
    said = run_broken(f"overread.{module}", f"{target} = fail", error, *arguments)
    assert f"unexpected {error.rpartition('.')[2]} at overread/{place}:" in said
    assert overread.sql("select state from runs").item() == "failed"


def test_an_error_in_a_thread_that_nobody_awaits():
    assert "unexpected KeyError" in run_broken("overread.cli.inspect", "print_table = fail_aside", "KeyError", "runs")


@pytest.mark.parametrize("arguments", [["--help"], ["sql", "select 1"], ["sql", "from range(99999)", "--format=csv"]])
def test_a_closed_pipe(arguments):
    reading, writing = os.pipe()
    os.close(reading)
    done = subprocess.run([sys.executable, "-m", "overread", *arguments], stdout=writing, stderr=subprocess.PIPE)
    os.close(writing)
    assert (done.returncode, b"Error" in done.stderr) == (141, False)


def test_the_deliberate_codes_get_through(cli):
    write_lines(Path("in.jsonl"), ["{broken", document()])
    assert "over the limit" in cli("audit", "in.jsonl", "--fail-over", "1%", expect=1).stdout
    assert "No such option" in cli("audit", "--wrong", expect=2).stderr
    assert "Usage" in cli(expect=2).stderr


def test_version(cli):
    assert cli("--version").stdout == f"overread {version('overread')}\n"
