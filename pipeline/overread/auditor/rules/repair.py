"""Mend what can be computed, on a copy, and keep the mending only where the rules then accept the document."""

import json
from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np
import polars as pl

from overread.auditor.rules.catalogue import RuleSet
from overread.auditor.rules.check import find
from overread.auditor.tables.batch import REPAIR_LOG, AuditStep, BatchTables, renumbering
from overread.auditor.tables.derive import PLACES, derive
from overread.settings import Policy

_TOO_FAR = ". This is a disagreement and not a slip, so it was not repaired"
_DOCUMENT, _SEGMENT, _ENTRY = ["doc"], ["doc", "segment_index"], ["doc", "segment_index", "document_type"]


@dataclass(frozen=True)
class _Repair:
    """Set `column` to `value` in the rows of `table` that are at a finding's `place`."""

    table: str
    place: list[str]
    column: str
    value: Callable[[BatchTables, Policy], pl.Expr]
    goes_too_far: Callable[[Policy], pl.Expr] = lambda _: pl.lit(False)  # of a row whose value would become `new`


def _share(column: str) -> pl.Expr:
    return pl.col(column).round(PLACES).fill_nan(pl.col("share"))  # a sum of 0 cannot be rescaled


def _recomputed(*_: object) -> pl.Expr:
    return pl.when(pl.col("segment").is_null()).then(_share("weighted_share")).otherwise("share")


def _clamped(_: BatchTables, policy: Policy) -> pl.Expr:
    caps = {
        "NO_EVIDENCE": 0.0,
        "MENTION_ONLY": policy.mention_confidence_max,
        "EMBEDDED_RAW": policy.embedded_confidence_max,
    }
    return pl.col("confidence").clip(
        0, pl.col("presence_level").replace_strict(caps, default=1.0, return_dtype=pl.Float64)
    )


def _embedded(batch: BatchTables, _: Policy) -> pl.Expr:
    embedded = batch.entries.filter(presence_level="EMBEDDED_RAW").group_by("segment")
    lists = embedded.agg(pl.col("document_type").to_physical().unique().sort())
    segments = pl.select(segment=pl.int_range(len(batch.segments), dtype=pl.Int32))
    return pl.lit(segments.join(lists, on="segment", how="left", maintain_order="left")["document_type"].fill_null([]))


def _repointed(*_: object) -> pl.Expr:
    return pl.when("found_in_segment").then("found_page").fill_null(pl.col("page"))


def _sorted_position(*_: object) -> pl.Expr:
    return pl.col("start_page").rank("ordinal").over("doc").cast(pl.Int32)


def _hides_share(policy: Policy) -> pl.Expr:
    """A share that is far off, or that only one part of the classification knows of, may be a missed report."""
    old, new = pl.col("share"), pl.col("new")
    is_far = (new - old).abs().round(PLACES) > policy.repair_share_max
    is_erased = (new == 0) & (old > policy.share_sum_tolerance)
    is_of_absent_type = (pl.col("presence_level") == "NO_EVIDENCE") & (old > policy.absent_share_max)
    return is_far | is_erased | is_of_absent_type


def _hides_confidence(policy: Policy) -> pl.Expr:
    return (pl.col("confidence") - pl.col("new")).round(PLACES) > policy.repair_confidence_max


# By the name that a rule's header gives as its `repair`.
_REPAIRS = {
    "recount": _Repair("segments", _SEGMENT, "segment_page_count", lambda *_: pl.col("page_span")),
    "rebuild": _Repair("segments", _SEGMENT, "embedded_types", _embedded),
    "rescale": _Repair("entries", _SEGMENT, "share", lambda *_: _share("rescaled_share"), _hides_share),
    "recompute": _Repair("entries", _DOCUMENT, "share", _recomputed, _hides_share),
    "clamp": _Repair("entries", _ENTRY, "confidence", _clamped, _hides_confidence),
    "repoint": _Repair("evidence", _DOCUMENT, "page", _repointed),
    "sort": _Repair("segments", _DOCUMENT, "segment_position", _sorted_position),  # last, since paths use positions
}


@dataclass
class Repair(AuditStep):
    rules: RuleSet

    def run(self, batch: BatchTables) -> BatchTables:
        findings, severity = batch.findings, pl.col("severity")
        is_serious, is_fixable = severity != "MINOR", pl.col("repair").is_not_null()
        hopeless = findings.filter((severity == "BLOCKER") | (is_serious & ~is_fixable))["doc"]
        chosen = batch.mask(findings.filter(is_fixable)["doc"]) & ~batch.mask(hopeless)
        if not chosen.any():
            return batch

        copy, log = self._mended(batch, chosen)
        in_batch = pl.lit(pl.Series(chosen).arg_true().cast(pl.Int32)).gather(pl.col("doc")).alias("doc")
        questions = [rule.name for rule in self.rules.rules if rule.ask]
        remaining = find(derive(copy, self.rules.policy), self.rules).filter(~pl.col("rule").is_in(questions))
        remaining, log = remaining.with_columns(in_batch), log.with_columns(in_batch)

        refused = log.filter("too_far").select("doc", "rule", "too_far").unique()
        succeeded = chosen & ~batch.mask(remaining.filter(is_serious)["doc"]) & ~batch.mask(refused["doc"])
        is_kept = pl.lit(pl.Series(succeeded)).gather(pl.col("doc"))
        persisting = remaining.select("doc", "rule", "segment_index", persists=True).unique()
        findings = findings.join(persisting, on=["doc", "rule", "segment_index"], how="left", nulls_equal=True)
        findings = findings.join(refused, on=["doc", "rule"], how="left").with_columns(
            repaired=is_kept & is_fixable & pl.col("persists").is_null(),
            message=pl.when("too_far").then(pl.col("message") + _TOO_FAR).otherwise("message"),
        )
        return replace(
            batch, findings=findings.drop("persists", "too_far"), repairs=log.filter(is_kept).drop("too_far")
        )

    def _mended(self, batch: BatchTables, chosen: np.ndarray) -> tuple[BatchTables, pl.DataFrame]:
        """A copy of the chosen documents with the repairs made, and their log. Both have the copy's numbers."""
        findings = batch.findings.filter(chosen[batch.findings["doc"].to_numpy()])
        findings = findings.with_columns(doc=renumbering(chosen).gather(findings["doc"]))
        copy, logs = batch.only(chosen), [REPAIR_LOG.to_frame().with_columns(too_far=pl.lit(False))]
        for name, repair in _REPAIRS.items():
            if len(places := findings.filter(repair=name)):
                copy, log = _apply(copy, repair, places, self.rules.policy)
                logs.append(log)
        return copy, pl.concat(logs)


def _apply(
    batch: BatchTables, repair: _Repair, findings: pl.DataFrame, policy: Policy
) -> tuple[BatchTables, pl.DataFrame]:
    old, new = pl.col(repair.column), pl.col("new")
    places = findings.with_columns(pl.col("document_type").cast(batch.types.enum, strict=False))
    places = places.group_by(repair.place).agg(pl.min("rule"))
    table = getattr(batch, repair.table).join(
        places, on=repair.place, how="left", nulls_equal=True, maintain_order="left"
    )
    table = table.with_columns(
        new=pl.when(pl.col("rule").is_not_null()).then(repair.value(batch, policy)).otherwise(old)
    )
    log = table.filter(old != new).select(
        "doc",
        "rule",
        place=_path(repair),
        old_value=_as_json(batch, repair, old),
        new_value=_as_json(batch, repair, new),
        too_far=repair.goes_too_far(policy),
    )
    return replace(batch, **{repair.table: table.with_columns(new.alias(repair.column)).drop("new", "rule")}), log


def _path(repair: _Repair) -> pl.Expr:
    """Where the value is in the classification as it was given."""
    segment = pl.format("segments[{}]", pl.col("segment_position") - 1)
    if repair.table == "segments":
        return segment + f".{repair.column}"
    listing = (segment + ".segment_composition").fill_null("document_mixture")
    entry = pl.format("{}[{}]", listing, pl.col("entry_position") - 1)
    if repair.table == "evidence":
        return pl.format("{}.top_evidence[{}].page", entry, pl.col("evidence_position") - 1)
    share = pl.when(segment.is_null()).then(pl.lit(".overall_share")).otherwise(pl.lit(".segment_share"))
    return entry + (share if repair.column == "share" else f".{repair.column}")


def _as_json(batch: BatchTables, repair: _Repair, value: pl.Expr) -> pl.Expr:
    if repair.column != "embedded_types":
        return value.cast(pl.String)
    names = pl.element().replace_strict(dict(enumerate(map(json.dumps, batch.types.names))))
    return "[" + value.list.eval(names).list.join(", ") + "]"
