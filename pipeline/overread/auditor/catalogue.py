"""The rules: one SQL file each, under a short header. Listings, docs and the model's closed list all come from here."""

import re
from collections.abc import Iterator
from functools import cache
from importlib.resources import files
from importlib.resources.abc import Traversable
from pathlib import Path
from typing import Annotated, Literal

from pydantic import BaseModel, BeforeValidator, ConfigDict, Field, ValidationError

from overread.config import Settings, Severity, explain
from overread.errors import ConfigError

_HEADER_LINE = re.compile(r"--\s*(\w+):\s*(.*)")
_CONTINUATION = re.compile(r"\n--\s{2,}")


class Rule(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True)

    name: str = Field(pattern=r"^\w[\w-]*$")
    path: str
    query: str  # empty if only the model can find it, or if this run cannot
    enabled: bool = True
    is_own: bool = False  # the user's, and not shipped

    summary: str
    severity: Annotated[Severity, BeforeValidator(str.upper)]
    ig_id: str = "CUSTOM"
    agent: str = Field(default="V1", pattern=r"^\w+$")
    needs: Literal["structure", "pages", "model"] = "structure"
    unless: Annotated[tuple[str, ...], BeforeValidator(lambda names: re.findall(r"[\w-]+", names))] = ()
    repair: str | None = None
    ends_audit: bool = False
    model: str | None = None  # when the reviewing model should report it
    per_type: bool = False  # whether the model may report it for several types in one segment


def load_rules(settings: Settings, has_pages: bool = True) -> tuple[Rule, ...]:
    rules = {rule.name: rule for rule in _shipped_rules()}
    for rule in _own_rules(settings.rules_dir) if settings.rules_dir else ():
        if rule.name in rules:
            raise ConfigError(f"{rule.path}: there is already a rule named {rule.name}")
        if rule.repair or rule.ends_audit:
            raise ConfigError(f"{rule.path}: only shipped rules can have `repair` or `ends_audit`")
        rules[rule.name] = rule.model_copy(update={"is_own": True})
    for rule in rules.values():
        if unknown := set(rule.unless) - rules.keys():
            raise ConfigError(f"{rule.path}: unless: there is no rule named {min(unknown)}")
    for name, setting in settings.rules.items():
        if name not in rules:
            raise ConfigError(f"[rules.{name}]: there is no such rule; `overread rules` lists them")
        if rules[name].ends_audit and (not setting.enabled or setting.severity not in (None, "BLOCKER")):
            raise ConfigError(f"[rules.{name}]: must stay a BLOCKER, since the document it reports was not audited")
        severity = setting.severity or rules[name].severity
        rules[name] = rules[name].model_copy(update={"enabled": setting.enabled, "severity": severity})
    if not has_pages:  # they cannot run, but their earlier findings may stand
        rules |= {name: rule.model_copy(update={"query": ""}) for name, rule in rules.items() if rule.needs == "pages"}
    return tuple(sorted(rules.values(), key=lambda rule: (rule.agent, rule.name)))


@cache
def _shipped_rules() -> list[Rule]:
    return list(_read_folder(files("overread.sqlfiles") / "rules"))


def _own_rules(folder: Path) -> list[Rule]:
    try:
        rules = list(_read_folder(folder))
    except OSError as error:
        raise ConfigError(f"{error.filename}: {error.strerror}") from error
    if not rules:
        raise ConfigError(f"{folder}: holds no .sql file")
    return rules


def _read_folder(folder: Traversable) -> Iterator[Rule]:
    for file in folder.iterdir():
        if file.name.lower().endswith(".sql") and not file.name.startswith("."):
            yield _parse(file)


def _parse(file: Traversable) -> Rule:
    lines = _CONTINUATION.sub(" ", file.read_bytes().decode("utf-8-sig", "replace").strip()).splitlines()
    header = {}
    while lines and (entry := _HEADER_LINE.fullmatch(lines[0].strip())):
        header[entry[1].lower()] = entry[2]
        del lines[0]
    try:
        rule = Rule.model_validate(
            header | {"name": file.name[:-4], "path": str(file), "query": "\n".join(lines).strip()}
        )
    except ValidationError as error:
        raise ConfigError(f"{file}: in its header, {explain(error)}") from error
    if not (rule.model if rule.needs == "model" else rule.query):
        raise ConfigError(f"{file}: has no {'`model:` line' if rule.needs == 'model' else 'query'}")
    return rule
