"""Which model, and what to assume about it when the settings are silent."""

import os
from dataclasses import dataclass

from overread.config import Settings
from overread.errors import ConfigError

# Clinical text, with its numbers and abbreviations, runs near 3.5. Erring low keeps a prompt inside its window.
CHARACTERS_PER_TOKEN = 3


@dataclass(frozen=True)
class ModelSpec:
    provider: str
    name: str
    concurrency: int
    context_tokens: int
    max_tokens: int

    def __str__(self) -> str:
        return f"{self.provider}/{self.name}"

    @property
    def prompt_characters(self) -> int:
        """The longest prompt that leaves room for a reply."""
        return (self.context_tokens - min(self.max_tokens, self.context_tokens // 4)) * CHARACTERS_PER_TOKEN


# Concurrency, context and reply tokens. Thinking spends the reply's tokens, so their caps are generous.
_DEFAULTS = {"ollama": (4, 16_384, 4_096), "gemini": (16, 131_072, 16_384), "vertex": (16, 131_072, 16_384)}


def parse_model(settings: Settings) -> ModelSpec:
    provider, _, name = (settings.model or "").partition("/")
    if provider not in _DEFAULTS or not name:
        raise ConfigError(f"model {settings.model!r}: expected ollama/NAME, gemini/NAME or vertex/NAME")
    chosen = (settings.concurrency, settings.context_tokens, settings.max_tokens)
    return ModelSpec(provider, name, *(own or usual for own, usual in zip(chosen, _DEFAULTS[provider], strict=True)))


def ensure_credentials(model: ModelSpec) -> None:
    """Fail before any work, and before Google's library goes looking for a cloud machine's identity."""
    needed = {"gemini": ("GEMINI_API_KEY", "GOOGLE_API_KEY"), "vertex": ("GOOGLE_CLOUD_PROJECT", "GOOGLE_API_KEY")}
    if (variables := needed.get(model.provider)) and not any(map(os.environ.get, variables)):
        raise ConfigError(f"{model} needs {variables[0]} in the environment")
