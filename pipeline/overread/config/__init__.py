"""Settings. Arguments beat OVERREAD_* variables, which beat overread.toml."""

import os
import tomllib
from pathlib import Path
from typing import Annotated, Any, Literal

from pydantic import Field, ValidationError, field_validator

from overread.config.audit import Policy, RuleSetting
from overread.config.factcheck import FactCheckSettings
from overread.config.jobs import Job
from overread.config.models import ModelSettings
from overread.config.parts import Fraction, Location, Positive, Rate, Severity
from overread.errors import ConfigError

__all__ = ["Policy", "Settings", "Severity", "config_file", "explain", "load_settings", "read_toml"]

DEFAULT_FILE = Path("overread.toml")


class Settings(ModelSettings):
    store: Location = Field(default=Path(".overread"), validate_default=True)
    fail_over: Rate | None = None
    workers: Positive | None = None
    executor: Literal["local", "ray"] = "local"
    keep_days: float | None = Field(default=None, ge=0, le=100_000)
    keep_runs: Positive | None = None
    keep_pages: Literal["flagged", "all", "none"] = "flagged"
    jobs: dict[Annotated[str, Field(pattern=r"^[A-Za-z0-9_-]+$")], Job] = Field(default_factory=dict)

    redo: bool = False
    id_columns: tuple[Annotated[str, Field(min_length=1)], ...] = ()
    policy: Policy = Policy()
    rules: dict[str, RuleSetting] = Field(default_factory=dict)
    rules_dir: Location | None = None
    vocabulary: Location | None = None
    factcheck: FactCheckSettings = FactCheckSettings()

    triage: bool = False
    triage_sample: Fraction = 0.05
    seed: int = Field(default=0, ge=0, lt=2**63)

    @field_validator("id_columns", mode="before")
    @classmethod
    def _split_at_commas(cls, given: object) -> object:
        return [name.strip() for name in given.split(",")] if isinstance(given, str) else given

    @field_validator("id_columns")
    @classmethod
    def _each_once(cls, names: tuple[str, ...]) -> tuple[str, ...]:
        return tuple(dict.fromkeys(names))


def load_settings(config: str | Path | None = None, **arguments: Any) -> Settings:
    """Settle every setting. An argument of None is one that was not given."""
    file = config_file(config)
    variables = {name: os.environ.get(f"OVERREAD_{name.upper()}") or None for name in Settings.model_fields}
    layers = [
        _checked(read_toml(file), str(file), file.parent) if file is not DEFAULT_FILE or file.exists() else {},
        _checked(variables, "OVERREAD_* variables"),
        _checked(arguments, "arguments"),
    ]
    return Settings.model_validate({name: value for layer in layers for name, value in layer.items()})


def config_file(given: str | Path | None) -> Path:
    named = given or os.environ.get("OVERREAD_CONFIG")
    return Path(named) if named else DEFAULT_FILE


def explain(error: ValidationError) -> str:
    """Pydantic's first complaint as `place: reason`, without the value, which may be patient text."""
    first = error.errors()[0]
    reason = "is not a known name" if first["type"] == "extra_forbidden" else first["msg"].removeprefix("Value error, ")
    return ": ".join(filter(None, [".".join(map(str, first["loc"])), reason]))


def read_toml(file: Path) -> dict[str, Any]:
    try:
        return tomllib.loads(file.read_text(encoding="utf-8-sig"))
    except OSError as error:
        raise ConfigError(f"{file}: {error.strerror}") from error
    except ValueError as error:
        raise ConfigError(f"{file}: not valid TOML: {error}") from error


def _checked(values: dict[str, Any], origin: str, folder: Path | None = None) -> dict[str, Any]:
    given = {name: value for name, value in values.items() if value is not None}
    try:
        settings = Settings.model_validate(given, context=folder)
    except ValidationError as error:
        raise ConfigError(f"{origin}: {explain(error)}") from error
    return {name: getattr(settings, name) for name in given}
