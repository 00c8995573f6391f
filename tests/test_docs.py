"""The manual's examples run, and those marked `console` print what they show.

Blocks marked `bash` or `py` need a server, a key or an install, and are left out.
"""

import os
import re
import shutil
import subprocess
import sys
import tomllib
from importlib.util import find_spec
from pathlib import Path

import pytest

from overread.settings import Policy, load_settings

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]


@pytest.mark.slow
@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_examples(page):
    if page.name in ("fact-check.md", "claims.md", "sources.md") and not find_spec("transformers"):
        pytest.skip("needs the local extra")
    if page.name == "tutorial.md":
        pytest.importorskip("pypdfium2", reason="needs the pdf extra")
    shutil.copytree(ROOT / "data", "data")
    environment = os.environ | {"PATH": f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"}
    for language, code in re.findall(
        r"^```(sh|console|python|toml)\n(.*?)^```", page.read_text(), re.MULTILINE | re.DOTALL
    ):
        if language == "toml":
            Path("example.toml").write_text(code)
            load_settings("example.toml")
            assert Policy(**tomllib.loads(code).get("policy", {})) == Policy()
            continue
        if language != "console":
            printed_by(["sh", "-ec", code] if language == "sh" else [sys.executable, "-c", code], environment)
            continue
        for line, _, shown in (each.partition("\n") for each in re.split(r"(?m)^\$ ", code)[1:]):
            pattern = "(?:.*\n)*".join(map(re.escape, shown.split("...\n")))  # three dots skip to a later line
            assert re.fullmatch(pattern, printed := printed_by(["sh", "-ec", line], environment)), printed


def printed_by(command, environment):
    done = subprocess.run(command, env=environment, capture_output=True, text=True)
    assert done.returncode == 0, f"{command}\n{done.stdout}{done.stderr}"
    return done.stdout


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links(page):
    targets = re.findall(r"\]\((?!https?:)([^)#]+)", page.read_text())
    assert [target for target in targets if not (page.parent / target).exists()] == []


def test_the_table_of_rules_is_the_catalogues(cli):
    assert cli("rules", "--markdown").stdout in (ROOT / "docs/rules.md").read_text()


def test_ci_runs_the_readmes_test_command():
    command = next(line for line in (ROOT / "README.md").read_text().splitlines() if line.endswith("pytest -q"))
    assert command in (ROOT / ".ci/run").read_text()
