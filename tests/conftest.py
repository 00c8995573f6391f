import json
import os
import signal
import socket
import subprocess
import sys
import threading

import pytest
from hypothesis import HealthCheck, settings

os.environ |= {"NO_GCE_CHECK": "true", "AWS_EC2_METADATA_DISABLED": "true", "HF_HUB_DISABLE_TELEMETRY": "1"}
# The hub's HTTP client overflows on a timeout of over 24 days, which is how some mirrors say "no timeout".
os.environ["HF_HUB_ETAG_TIMEOUT"] = str(min(int(os.environ.get("HF_HUB_ETAG_TIMEOUT", 10)), 24 * 3600))

from overread.cli.exits import exit_code_of
from overread.cli.main import app
from tests.builders import page_rows, write_lines
from tests.fake_models import FakeModels

settings.register_profile(
    "seeded", derandomize=True, deadline=None, database=None, suppress_health_check=list(HealthCheck)
)
settings.load_profile("seeded")


@pytest.fixture(autouse=True)
def isolated(tmp_path, monkeypatch):
    """An empty working folder, and none of the developer's own settings, keys or servers."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr("overread.core.isolation.MOST_WITHOUT_SUCCESS", 0)  # a fault of ours fails the test outright
    for name in list(os.environ):
        if (
            name.startswith(("OVERREAD_", "OLLAMA_", "GEMINI_", "GOOGLE_", "AWS_", "OPENAI_", "AZURE_"))
            and name != "AWS_EC2_METADATA_DISABLED"
        ):
            monkeypatch.delenv(name)


@pytest.fixture
def cli(capfd, monkeypatch):
    """Run the command. A process of its own takes a second longer, so it gets one only if that matters."""
    monkeypatch.setattr(threading, "excepthook", threading.excepthook)  # the command replaces it

    def run(*arguments, expect=0, own_process=False):
        words = list(map(str, arguments))
        if own_process:
            done = subprocess.run([sys.executable, "-m", "overread", *words], capture_output=True, text=True)
        else:
            capfd.readouterr()
            code = exit_code_of(lambda: app(words, prog_name="overread"))
            done = subprocess.CompletedProcess(words, code, *capfd.readouterr())
        assert "Traceback" not in done.stderr, done.stderr
        assert done.returncode == expect, done.stdout + done.stderr
        return done

    return run


@pytest.fixture
def spawn():
    """Start the command, to be stopped by the test."""
    started = []

    def start(*arguments):
        command = [sys.executable, "-m", "overread", *map(str, arguments)]
        pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
        # A test runner in the background passes on SIGINT as ignored.
        started.append(
            subprocess.Popen(command, **pipes, preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL))
        )
        return started[-1]

    yield start
    for process in started:
        process.kill()
        process.communicate()


@pytest.fixture
def save(tmp_path):
    """Write classifications and the pages that bear them out."""

    def write(classifications):
        return write_lines(tmp_path / "in.jsonl", classifications), write_lines(
            tmp_path / "pages.jsonl", page_rows(classifications)
        )

    return write


@pytest.fixture
def closed_port():
    with socket.socket() as reserved:
        reserved.bind(("127.0.0.1", 0))
        yield f"http://127.0.0.1:{reserved.getsockname()[1]}"


@pytest.fixture
def server(monkeypatch):
    monkeypatch.setattr("overread.core.models.caller.FIRST_BACKOFF_SECONDS", 0.01)
    monkeypatch.setattr("overread.core.models.batch.LISTING_LAG_SECONDS", 0)
    fake = FakeModels()
    for name in ("OLLAMA_HOST", "GOOGLE_GEMINI_BASE_URL", "GOOGLE_VERTEX_BASE_URL", "OPENAI_BASE_URL"):
        monkeypatch.setenv(name, fake.url)
    monkeypatch.setenv("GEMINI_API_KEY", "dummy")
    monkeypatch.setenv("OVERREAD_ALLOW_GEMINI_PATIENT_TEXT", "1")
    yield fake
    fake.close()


@pytest.fixture(params=["ollama/fake", "gemini/fake", "openai/fake"])
def model(request, server):
    return request.param


@pytest.fixture
def vertex(server, tmp_path, monkeypatch):
    """A service account whose tokens come from the fake, so that Google's library looks nowhere else."""
    from cryptography.hazmat.primitives import serialization as pem
    from cryptography.hazmat.primitives.asymmetric import rsa

    key = rsa.generate_private_key(65537, 2048).private_bytes(
        pem.Encoding.PEM, pem.PrivateFormat.PKCS8, pem.NoEncryption()
    )
    account = {
        "type": "service_account",
        "project_id": "p",
        "client_email": "test@p.example",
        "private_key": key.decode(),
    }
    (tmp_path / ".account.json").write_text(json.dumps(account | {"token_uri": f"{server.url}/token"}))
    monkeypatch.delenv("GEMINI_API_KEY")
    monkeypatch.setenv("GOOGLE_APPLICATION_CREDENTIALS", str(tmp_path / ".account.json"))
    monkeypatch.setenv("GOOGLE_CLOUD_PROJECT", "p")
    monkeypatch.setenv("GOOGLE_CLOUD_LOCATION", "us-central1")
    return "vertex/fake"
