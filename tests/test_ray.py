"""A real Ray cluster. Ray probes cloud metadata addresses, so it runs only where loopback is the only network."""

import importlib.util
import os
import signal
import socket
import subprocess
import sys
from contextlib import suppress
from pathlib import Path

import polars as pl
import pydantic
import pytest

import overread
from overread.core.inputs import columnar
from overread.core.store import writer
from tests.builders import changed, documents, frame_of, page_rows
from tests.fake_models import Say
from tests.store.test_nightly import FAULTS, state

ISOLATE = ["unshare", "--map-root-user", "--net", "sh", "-c", 'ip link set lo up && exec "$@"', "sh"]
IS_ISOLATED = [name for _, name in socket.if_nameindex()] == ["lo"]

pytestmark = [pytest.mark.slow, pytest.mark.skipif(not importlib.util.find_spec("ray"), reason="needs the ray extra")]
inside = pytest.mark.skipif(not IS_ISOLATED, reason="run by test_in_a_network_namespace")


@pytest.mark.skipif(IS_ISOLATED or sys.platform != "linux", reason="needs a Linux network namespace to enter")
def test_in_a_network_namespace():
    if subprocess.run(["sh", "-c", '"$@"', "sh", *ISOLATE, "true"], capture_output=True).returncode:
        pytest.skip("cannot make a network namespace here")
    done = subprocess.run(
        [*ISOLATE, sys.executable, "-m", "pytest", "-q", "-n0", "-m", "slow", __file__], capture_output=True, text=True
    )
    assert done.returncode == 0, done.stdout
    assert "7 passed" in done.stdout


@pytest.fixture(scope="module")
def cluster(tmp_path_factory):
    home = tmp_path_factory.mktemp("home")
    (home / "ray_bootstrap_config.yaml").write_text("{}")
    with pytest.MonkeyPatch.context() as patch:
        quiet = {
            "RAY_USAGE_STATS_ENABLED": "0",
            "RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0",
            "RAY_ENABLE_UV_RUN_RUNTIME_ENV": "0",
        }
        for name, value in (quiet | {"HOME": str(home)}).items():
            patch.setenv(name, value)
        import ray

        ray.init(
            address="local", num_cpus=2, include_dashboard=False, resources={"TPU": 0}, object_store_memory=200 << 20
        )
        yield ray
        ray.shutdown()


def kill_workers():
    listed = subprocess.run(["pgrep", "-f", "^ray::(_apply|IDLE)"], capture_output=True, text=True).stdout.split()
    killed = 0
    for pid in listed:
        with suppress(FileNotFoundError, ProcessLookupError):  # it has exited since
            if Path(f"/proc/{pid}/ns/net").readlink() == Path("/proc/self/ns/net").readlink():
                os.kill(int(pid), signal.SIGKILL)
                killed += 1
    return killed


@inside
def test_results_equal_the_local_executors_though_workers_are_killed(cluster, save, monkeypatch):
    monkeypatch.setattr("overread.core.job.Job.batch_size", 20)
    files = save([changed(doc, FAULTS[number % 4]) for number, doc in enumerate(documents(200))])
    overread.audit(*files, store="local")
    killed, commit = [], overread.core.store.writer.commit
    monkeypatch.setattr(
        "overread.core.store.writer.commit", lambda *given: (killed or killed.append(kill_workers()), commit(*given))
    )
    overread.audit(*files, executor="ray")
    assert sum(killed) > 0
    assert state() == state("local")


@inside
@pytest.mark.parametrize("unseen", ["nothing", "the input", "the store"])
def test_workers_read_and_write_what_they_can_see(cluster, monkeypatch, unseen):
    docs = [changed(doc, FAULTS[number % 3]) for number, doc in enumerate(documents(60))]
    frame_of(docs).write_parquet("in.parquet", row_group_size=25)
    frame_of(page_rows(docs)).sample(fraction=1, shuffle=True, seed=1).write_parquet("pages.parquet")
    overread.audit("in.parquet", "pages.parquet", store="local")

    monkeypatch.setattr("overread.core.job.Job.batch_size", 20)
    if unseen == "the store":
        monkeypatch.setattr("overread.core.executors._every_node_shares", lambda folder: False)
    # This path leads to another place in each process.
    folder = Path("/proc/self/cwd" if unseen == "the input" else ".")
    here, read, write = set(), columnar.RowGroups.read, writer._write_parquet
    monkeypatch.setattr(columnar.RowGroups, "read", lambda piece: here.add("read") or read(piece))
    monkeypatch.setattr(writer, "_write_parquet", lambda *given: here.add(given[1]) or write(*given))
    overread.audit(folder / "in.parquet", folder / "pages.parquet", executor="ray")

    done_here = {"nothing": set(), "the input": {"read"}, "the store": {"read", "audits"}}
    assert here & {"read", "audits"} == done_here[unseen]
    assert state() | {"audits": None} == state("local") | {"audits": None}
    decisions = "select doc_id, decision, score, checked from audits order by 1"
    assert overread.sql(decisions).equals(overread.sql(decisions, store="local"))


@inside
def test_a_budget_holds_across_workers(cluster, save, server, monkeypatch):
    monkeypatch.setattr("overread.core.job.Job.model_batch_size", 5)
    run = overread.audit(*save(documents(30)), executor="ray", model="ollama/fake", budget_requests=12)
    assert (len(server.seen), run.summary["pending"]) == (12, 18)


@inside
def test_a_question_runs_there_too(cluster, server):
    server.answer = lambda seen: Say('{"signed": true}')
    rows, reply = pl.DataFrame({"id": [1, 2, 3], "text": "Signed"}), pydantic.create_model("Reply", signed=bool)
    run = overread.ask(
        rows, name="signed", where="id <> '2'", prompt="{text}", reply=reply, model="ollama/fake", executor="ray"
    )
    assert run.frame()["id", "signed"].rows() == [("1", True), ("3", True)]


@inside
def test_the_fact_check_runs_there_too(cluster, server):
    data = Path(__file__).parents[1] / "data"
    results = {}
    for executor in ("local", "ray"):
        checker = overread.FactChecker(
            data / "abstracts.jsonl", "ollama/fake", executor=executor, store=executor, attempts=1
        )
        server.seen.clear()
        results[executor] = (
            checker.run(data / "statements.jsonl").summary["statuses"],
            sorted(seen.prompt for seen in server.seen),
        )
    assert results["ray"] == results["local"]
    assert results["ray"][1]
