"""Everything that is done to a batch without a model. It is a pure function, so it can run anywhere."""

from dataclasses import dataclass, replace

import numpy as np
import polars as pl

from overread.auditor.batch import Batch
from overread.auditor.catalogue import Rule, load_rules
from overread.auditor.derive import derive
from overread.auditor.digest import digest, emptied_digest, faults_digest, images_digest, named_values, pages_digest
from overread.auditor.flat import Flat, flatten
from overread.auditor.judge import judge
from overread.auditor.pages import attach_pages
from overread.auditor.repair import repair
from overread.auditor.replacements import is_older
from overread.auditor.snippets import describe_snippets
from overread.auditor.standing import Standing, compare_with_stored
from overread.auditor.text.describe import describe_text, without_text
from overread.auditor.text.vocabulary import Vocabulary, load_vocabulary
from overread.config import Policy, Settings
from overread.hashing import hash_rows
from overread.inputs.form import KEPT
from overread.store.content import NO_PAGES

_PLACE = ["source", "source_line", "source_row"]


@dataclass(frozen=True)
class Examined:
    flat: Flat  # derived
    findings: pl.DataFrame
    repairs: pl.DataFrame
    standing: Standing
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
        flat = replace(flat, documents=flat.documents.hstack(digest(flat)))
        flat = self._fingerprinted(self.complete(flat, batch))
        documents = flat.documents
        has_changed, older = documents["fingerprint"].ne_missing(documents["done_as"]).to_numpy(), is_older(documents)
        flat, standing = flat.only(has_changed & ~older), Standing(batch.earlier)
        flat = replace(flat, documents=compare_with_stored(flat.documents, self.has_pages))
        flat = standing.describe_text(self.describe(flat))
        earlier = standing.findings(flat, "rule").with_columns(repair_row="doc")
        findings = pl.concat([self.find(flat), earlier], how="diagonal")
        findings, repairs = repair(flat, findings, self.rules, self.policy)
        fingerprints = documents.select("stamp", "fingerprint")
        return Examined(flat, findings, repairs, standing, fingerprints, documents["doc_id"].filter(older))

    @property
    def has_pages(self) -> bool:
        return self.vocabulary is not None

    def complete(self, flat: Flat, batch: Batch) -> Flat:
        """Join the flattened classifications to their plan and pages, and set aside those that cannot be audited."""
        documents = with_plan(flat.documents, batch.plan)
        documents = documents.with_columns(is_sound=pl.col("conflict").is_null() & ~flat.mask(flat.faults["doc"]))
        flat = attach_pages(replace(flat, documents=documents), batch.pages)
        flat = replace(flat, faults=_gravest_faults(flat))
        return flat.emptying(flat.mask(flat.faults["doc"]))

    def describe(self, flat: Flat) -> Flat:
        flat = derive(describe_snippets(flat, self.policy), self.policy)
        return describe_text(flat, self.vocabulary, self.policy) if self.vocabulary else without_text(flat)

    def find(self, flat: Flat) -> pl.DataFrame:
        findings = judge(flat, self.rules, self.policy)
        return findings.with_columns(found_by=pl.lit("rule"), passage=pl.lit(None, pl.String))

    def _fingerprinted(self, flat: Flat) -> Flat:
        """A result stands for as long as its document's fingerprint does."""
        documents = flat.documents.with_columns(
            pages_hash=pages_digest(flat) if self.has_pages else pl.lit(NO_PAGES, pl.Int64)
        )
        if not documents["is_sound"].all():
            content_hash = pl.when("is_sound").then("content_hash").otherwise(emptied_digest(flat))
            documents = documents.with_columns(content_hash=content_hash)
        context = documents.select(pl.selectors.starts_with(KEPT), "records", "conflict", "no_text_because")
        parts = documents.select(
            *("doc_id", "record_hash", "pages_hash", "total_pages", "last_page_given"),
            context=named_values(context, len(flat)) + faults_digest(flat) + images_digest(flat),
        )
        return replace(flat, documents=documents.with_columns(fingerprint=hash_rows(parts, self.salt).view(np.int64)))


def with_plan(documents: pl.DataFrame, plan: pl.DataFrame) -> pl.DataFrame:
    """A record's own column beats the partition of the same name."""
    shared = [name for name in plan.columns if name in documents.columns]
    return documents.hstack(plan.drop(shared)).with_columns(pl.coalesce(name, plan[name]) for name in shared)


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
