"""Settle a check's settings, its judge and its index, before any work."""

import hashlib
import json
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from overread.core.config import VARIABLES, from_environment, validated
from overread.core.inputs.reader import Input
from overread.core.models.spec import ModelSpec, ensure_credentials, parse_model
from overread.core.progress import Observer
from overread.core.steps import Model
from overread.core.store import writer
from overread.core.store.layout import Store
from overread.errors import ConfigError
from overread.factcheck.corpus import build
from overread.factcheck.corpus.index import is_index
from overread.factcheck.funnel import Callback, Funnel
from overread.factcheck.judges import llm
from overread.factcheck.judges.local import judge as local
from overread.factcheck.judges.local import model_files
from overread.factcheck.judges.local.calibration import shipped_calibration
from overread.factcheck.stages import IndexSearch, Stages
from overread.factcheck.verdict import confidence
from overread.settings import Settings, load_settings
from overread.settings.factcheck import FactCheckSettings

LOCAL = "local"
METHOD = 2  # raise it with any change to how papers are read or weighed, so that stored verdicts are made again
# Gemini is sent none of these unless asked: its newer models refuse them, ignore them or loop.
OLLAMA_SAMPLING = {"temperature": 0.1, "top_p": 0.9, "max_tokens": 2000}

_LOCAL_ONLY = {"relevance_model", "statement_model", "statement_probability", "question_probability"}


def choose_settings(config: str | Path | None = None, **arguments: Any) -> Settings:
    """Like `load_settings`, with the [factcheck] section's settings given by their own names too."""
    names = FactCheckSettings.model_fields
    settings = load_settings(config, **{name: value for name, value in arguments.items() if name not in names})
    settings = changed(settings, VARIABLES, **from_environment(names))
    return changed(settings, "arguments", **{name: arguments.get(name) for name in names})


def changed(settings: Settings, origin: str, **values: Any) -> Settings:
    """With other values in the [factcheck] section. A corpus and an index count as one choice."""
    given = {name: value for name, value in values.items() if value is not None}
    superseded = {"corpus", "index"} if given.keys() & {"corpus", "index"} else set()
    section = validated(FactCheckSettings, settings.factcheck.model_dump(exclude=superseded) | given, origin)
    return settings.model_copy(update={"factcheck": section})


@dataclass(frozen=True)
class Setup:
    """All that a worker needs to know, and nothing that it has to load."""

    settings: Settings
    model: ModelSpec | None  # None for the local judge
    own: Stages

    @classmethod
    def of(cls, settings: Settings, own: Stages | None = None) -> "Setup":
        own = own or Stages()
        if settings.model in (None, LOCAL):
            if settings.batch:
                raise ConfigError("--batch needs a gemini/ or vertex/ model")
            if not (own.score and own.cite):
                model_files.ensure_installed()
            return cls(settings.model_copy(update={"model": LOCAL}), None, own)
        if str(settings.model).startswith("ollama/"):
            unset = {name: value for name, value in OLLAMA_SAMPLING.items() if getattr(settings, name) is None}
            settings = settings.model_copy(update=unset)
        try:
            model = parse_model(settings)
        except ConfigError as error:
            raise ConfigError(f"{error}, or local") from None
        if not settings.dry_run:
            ensure_credentials(model)
        return cls(settings, model, own)

    def indexed(self, observer: Observer, corpus: Input | None = None) -> "Setup":
        """With an index in its settings, built or brought up to date if there is a corpus."""
        section, store = self.settings.factcheck, self.settings.store
        corpus, index = section.corpus if corpus is None else corpus, section.index
        if isinstance(corpus, tuple) and len(corpus) == 1:
            corpus = corpus[0]
        if index is None and isinstance(corpus, Path) and is_index(corpus):
            corpus, index = None, corpus
        if corpus is not None:
            sources, notes = build.find_sources(corpus, [store, *filter(None, [index])])
            if index is None:
                writer.create(Store(store))
                names = [source.name for source in sources] if section.corpus is None else str(corpus)
                index = store / "indexes" / hashlib.sha256(json.dumps(names).encode()).hexdigest()[:16]
            report = build.update(sources, index, observer, mirror=section.index is None)
            skipped = [f"{report.damaged:,} damaged record(s) in all"] if report.damaged > len(report.notes) else []
            for note in [*notes, *report.notes, *skipped]:
                observer.notice(note)
        if index is not None:
            build.upgrade(index, observer)
        elif not self.own.search:
            raise ConfigError("no literature to check against: give --corpus PATH or --index DIR")
        section = section.model_copy(update={"index": index})
        return Setup(self.settings.model_copy(update={"factcheck": section}), self.model, self.own)

    def funnel(self, model: Model | None, callback: Callback | None) -> Funnel:
        section = self.settings.factcheck
        search = IndexSearch(section.index, section) if section.index else None
        common = Stages(search=search, confidence=confidence)
        judge = llm.model_stages(model, self.own) if model else local.local_stages(section, self.own)
        has_probabilities = not (model or self.own.cite or self.own.evaluate)
        without_citations = shipped_calibration().without_evidence() if has_probabilities else {}
        return Funnel(self.own.over(judge.over(common)), section, callback, bool(self.own.score), without_citations)

    def announcements(self) -> list[str]:
        """Downloads and other work that the first use of a model takes."""
        return [] if self.model else local.announcements(self.settings.factcheck, self.own)

    def identity(self) -> object:
        """Everything that a verdict depends on, besides its row, its model and the abstracts that the search finds."""
        section = self.settings.factcheck
        chosen = section.model_dump(exclude={"corpus", "index", *(_LOCAL_ONLY if self.model else ())})
        return [METHOD, llm.instructions() if self.model else local.identity(section), chosen, self.own.identity()]
