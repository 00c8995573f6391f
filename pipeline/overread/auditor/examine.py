"""Everything that is done to a batch without a model. It is a pure function, so it can run anywhere."""

from dataclasses import dataclass, replace

import numpy as np
import polars as pl
import pyarrow as pa

from overread.auditor.catalogue import Rule, load_rules
from overread.auditor.derive import derive
from overread.auditor.digest import digest, named_values, pages_digest
from overread.auditor.flat import Flat, flatten
from overread.auditor.judge import judge
from overread.auditor.pages import attach_pages
from overread.auditor.repair import repair
from overread.auditor.replacements import is_older
from overread.auditor.snippets import describe_snippets
from overread.auditor.text.describe import describe_text, without_text
from overread.auditor.text.vocabulary import Vocabulary, load_vocabulary
from overread.config import Policy, Settings
from overread.inputs.form import KEPT

_PLACE = ["source", "source_line", "source_row"]


@dataclass(frozen=True)
class Batch:
    plan: pl.DataFrame  # one row per classification, in the same order: its id, source and stored state
    classifications: list[pa.Table]
    pages: list[pa.Table]

    def __len__(self) -> int:
        return len(self.plan)


@dataclass(frozen=True)
class Examined:
    flat: Flat  # derived
    findings: pl.DataFrame
    repairs: pl.DataFrame
    fingerprints: pl.DataFrame  # by stamp, of the unchanged documents too
    older: pl.Series  # the ids of those left out because their stored results are newer


@dataclass(frozen=True)
class Examiner:
    rules: tuple[Rule, ...]
    policy: Policy
    vocabulary: Vocabulary | None  # None when there are no pages
    salt: int = 0  # stands for every setting that could change a result

    @classmethod
    def of(cls, settings: Settings, has_pages: bool) -> "Examiner":
        vocabulary = load_vocabulary(settings.vocabulary) if has_pages else None
        return cls(load_rules(settings, has_pages), settings.policy, vocabulary)

    def __call__(self, batch: Batch) -> Examined:
        flat = flatten(batch.classifications)
        flat = replace(flat, documents=flat.documents.with_columns(content_hash=digest(flat).view(np.int64)))
        flat = self._fingerprinted(self.complete(flat, batch))
        documents = flat.documents
        has_changed, older = documents["fingerprint"].ne_missing(documents["done_as"]).to_numpy(), is_older(documents)
        flat, findings = self.inspect(flat.only(has_changed & ~older))
        findings, repairs = repair(flat, findings, self.rules, self.policy)
        return Examined(
            flat, findings, repairs, documents.select("stamp", "fingerprint"), documents["doc_id"].filter(older)
        )

    def complete(self, flat: Flat, batch: Batch) -> Flat:
        """Join the flattened classifications to their plan and pages, and set aside those that cannot be audited."""
        # A record's own column beats the partition of the same name.
        shared = [name for name in batch.plan.columns if name in flat.documents.columns]
        documents = flat.documents.hstack(batch.plan.drop(shared))
        documents = documents.with_columns(pl.coalesce(name, batch.plan[name]) for name in shared)
        flat = attach_pages(replace(flat, documents=documents), batch.pages)
        flat = replace(flat, faults=_gravest_faults(flat))
        return flat.emptying(flat.mask(flat.faults["doc"]))

    def inspect(self, flat: Flat) -> tuple[Flat, pl.DataFrame]:
        flat = derive(describe_snippets(flat, self.policy), self.policy)
        flat = describe_text(flat, self.vocabulary, self.policy) if self.vocabulary else without_text(flat)
        findings = judge(flat, self.rules, self.policy)
        return flat, findings.with_columns(found_by=pl.lit("rule"), passage=pl.lit(None, pl.String))

    def _fingerprinted(self, flat: Flat) -> Flat:
        """A result stands for as long as its document's fingerprint does."""
        context = named_values(flat.documents.select(pl.selectors.starts_with(KEPT), "records", "conflict"), len(flat))
        documents = flat.documents.with_columns(pages_hash=pages_digest(flat).view(np.int64))
        parts = documents.select("doc_id", "content_hash", "pages_hash", context=context)
        return replace(
            flat, documents=documents.with_columns(fingerprint=parts.hash_rows(self.salt).to_numpy().view(np.int64))
        )


def _gravest_faults(flat: Flat) -> pl.DataFrame:
    """Each fault under the rule that reports it. Every one of those ends the audit, so only the first rule speaks."""
    conflicts = flat.documents.select(doc=pl.int_range(pl.len(), dtype=pl.Int32), problem="conflict").drop_nulls()
    rule = pl.Enum(["duplicate_id", "unreadable", "unknown_label"])
    kind = pl.when(pl.col("label").is_null()).then(pl.lit("unreadable")).otherwise(pl.lit("unknown_label"))
    no_places = flat.documents.select(_PLACE).clear()
    parts = [flat.faults.with_columns(kind=kind), conflicts.with_columns(kind=pl.lit("duplicate_id")), no_places]
    faults = pl.concat(parts, how="diagonal").cast({"kind": rule})
    faults = faults.filter(pl.col("kind") == pl.col("kind").min().over("doc"))
    own = flat.documents.select(_PLACE)[faults["doc"]]
    in_pages = pl.col("source").is_not_null()
    faults = faults.with_columns(pl.when(in_pages).then(name).otherwise(own[name]).alias(name) for name in _PLACE)
    return faults.select("doc", "kind", "field", "problem", "label", *_PLACE)
