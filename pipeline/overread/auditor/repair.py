"""Mend what can be computed, on a copy, and keep the mending only where the rules then accept the document."""

import json
from collections.abc import Callable
from dataclasses import dataclass, replace

import polars as pl

from overread.auditor.catalogue import Rule
from overread.auditor.derive import PLACES, derive
from overread.auditor.flat import Flat
from overread.auditor.judge import judge
from overread.auditor.labels import TYPE_SET, TYPE_SETS, TYPES
from overread.config import Policy

LOG = pl.Schema({"doc": pl.Int32, **dict.fromkeys(["rule", "place", "old_value", "new_value"], pl.String)})


@dataclass(frozen=True)
class Repair:
    """Set `column` to `value` in the rows of `table` whose `key` a finding gives as its repair_row."""

    table: str
    key: str
    column: str
    value: Callable[[Policy], pl.Expr]
    among: pl.Expr = pl.lit(True)  # noqa: RUF009 (immutable)
    goes_too_far: Callable[[Policy], pl.Expr] = lambda _: pl.lit(False)  # of a row whose value would become `new`


def _copy(column: str) -> Callable[[Policy], pl.Expr]:
    return lambda _: pl.col(column)


def _share(column: str) -> Callable[[Policy], pl.Expr]:
    return lambda _: pl.col(column).round(PLACES).fill_nan(pl.col("share"))  # a sum of 0 cannot be rescaled


def _cap(policy: Policy) -> pl.Expr:
    caps = {"MENTION_ONLY": policy.mention_confidence_max, "EMBEDDED_RAW": policy.embedded_confidence_max}
    return pl.col("presence_level").replace_strict(caps, default=0.0, return_dtype=pl.Float64)


def _embedded(_: Policy) -> pl.Expr:
    members = pl.Series([[TYPES.index(name) for name in names] for names in TYPE_SETS], dtype=pl.List(pl.UInt8))
    return pl.lit(members).gather(pl.col("embedded_raw_types").cast(TYPE_SET).to_physical())


def _sorted_position(_: Policy) -> pl.Expr:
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


_IN_MIXTURE = pl.col("segment").is_null()
_IS_MISPLACED = pl.col("found_page").is_not_null() & pl.col("found_in_segment")
_TOO_FAR = ". This is a disagreement and not a slip, so it was not repaired"

REPAIRS = {
    "page_count": Repair("segments", "segment", "segment_page_count", _copy("page_span")),
    "embedded_types": Repair("segments", "segment", "embedded_types", _embedded),
    "segment_share_sum": Repair("entries", "segment", "share", _share("rescaled_share"), goes_too_far=_hides_share),
    "mixture_share_sum": Repair("entries", "doc", "share", _share("rescaled_share"), _IN_MIXTURE, _hides_share),
    "overall_share": Repair("entries", "doc", "share", _share("weighted_share"), _IN_MIXTURE, _hides_share),
    "confidence_cap": Repair("entries", "entry", "confidence", _cap, goes_too_far=_hides_confidence),
    "embedded_confidence_cap": Repair("entries", "entry", "confidence", _cap, goes_too_far=_hides_confidence),
    "snippet_wrong_page": Repair("evidence", "doc", "page", _copy("found_page"), _IS_MISPLACED),
    "segment_order": Repair("segments", "doc", "segment_position", _sorted_position),  # last: places use positions
}


def repair(
    flat: Flat, findings: pl.DataFrame, rules: tuple[Rule, ...], policy: Policy
) -> tuple[pl.DataFrame, pl.DataFrame]:
    """The findings, each with whether it was repaired, and the log of the repairs that were kept."""
    blocking = pl.col("rule").is_in([rule.name for rule in rules if rule.severity == "BLOCKER"])
    serious = pl.col("rule").is_in([rule.name for rule in rules if rule.severity != "MINOR"])
    fixable = pl.col("rule").is_in(list(REPAIRS))
    hopeless = findings.filter(blocking | (serious & ~fixable))["doc"]
    chosen = flat.mask(findings.filter(fixable)["doc"]) & ~flat.mask(hopeless)
    if not chosen.any():
        return findings.with_columns(repaired=False), LOG.to_frame()

    # The copy's rows are renumbered, but its derived columns still hold the numbers that the findings refer to.
    copy = _remembering_rows(flat).only(chosen)
    logs = [LOG.to_frame().with_columns(too_far=pl.lit(False))]
    for rule, mend in REPAIRS.items():
        if len(rows := findings.filter(rule=rule)["repair_row"]):
            copy, log = _apply(copy, mend, rows, policy)
            logs.append(log.with_columns(rule=pl.lit(rule)).select(*LOG.names(), "too_far"))
    copy = derive(_forgetting_rows(copy), policy)

    remaining = judge(copy, rules, policy)
    remaining = remaining.with_columns(doc=pl.Series(chosen).arg_true().cast(pl.Int32).gather(remaining["doc"]))
    log = pl.concat(logs)
    refused = log.filter("too_far").select("doc", "rule", "too_far").unique()
    kept = pl.Series(chosen & ~flat.mask(remaining.filter(serious)["doc"]) & ~flat.mask(refused["doc"]))
    is_kept = pl.lit(kept).gather(pl.col("doc"))
    persists = remaining.select("doc", "rule", "segment_index", persists=True).unique()
    findings = findings.join(persists, on=["doc", "rule", "segment_index"], how="left", nulls_equal=True)
    findings = findings.join(refused, on=["doc", "rule"], how="left").with_columns(
        repaired=is_kept & fixable & pl.col("persists").is_null(),
        message=pl.when("too_far").then(pl.col("message") + _TOO_FAR).otherwise("message"),
    )
    return findings.drop("persists", "too_far"), log.filter(is_kept).drop("too_far")


def _remembering_rows(flat: Flat) -> Flat:
    def remembered(table: pl.DataFrame) -> pl.DataFrame:
        return table.with_columns(pl.selectors.by_name(_KEYS, require_all=False).name.prefix("was_"))

    evidence = flat.evidence.with_columns(entry_position=flat.entries["entry_position"].gather(flat.evidence["entry"]))
    return replace(
        flat, segments=remembered(flat.segments), entries=remembered(flat.entries), evidence=remembered(evidence)
    )


def _forgetting_rows(flat: Flat) -> Flat:
    extra = pl.selectors.starts_with("was_")
    tables = {name: getattr(flat, name).drop(extra) for name in ("segments", "entries", "evidence")}
    return replace(flat, **tables | {"evidence": tables["evidence"].drop("entry_position")})


_KEYS = ("doc", "segment", "entry")


def _apply(flat: Flat, mend: Repair, rows: pl.Series, policy: Policy) -> tuple[Flat, pl.DataFrame]:
    old, new = pl.col(mend.column), pl.col("new")
    is_meant = pl.col(f"was_{mend.key}").is_in(rows.implode()) & mend.among
    table = getattr(flat, mend.table).with_columns(new=pl.when(is_meant).then(mend.value(policy)).otherwise(old))
    changed = table.filter(old != new)
    log = changed.select(
        doc="was_doc",
        place=_place(mend),
        old_value=_json(mend, old),
        new_value=_json(mend, new),
        too_far=mend.goes_too_far(policy),
    )
    return replace(flat, **{mend.table: table.with_columns(new.alias(mend.column)).drop("new")}), log


def _place(mend: Repair) -> pl.Expr:
    """The path in the classification as it was given."""
    segment = pl.format("segments[{}]", pl.col("segment_position") - 1)
    if mend.table == "segments":
        return segment + f".{mend.column}"
    listing = (segment + ".segment_composition").fill_null("document_mixture")
    entry = pl.format("{}[{}]", listing, pl.col("entry_position") - 1)
    if mend.table == "evidence":
        return pl.format("{}.top_evidence[{}].page", entry, pl.col("evidence_position") - 1)
    share = pl.when(segment.is_null()).then(pl.lit(".overall_share")).otherwise(pl.lit(".segment_share"))
    return entry + (share if mend.column == "share" else f".{mend.column}")


def _json(mend: Repair, value: pl.Expr) -> pl.Expr:
    if mend.column != "embedded_types":
        return value.cast(pl.String)
    names = pl.element().replace_strict({code: json.dumps(name) for code, name in enumerate(TYPES)})
    return "[" + value.list.eval(names).list.join(", ") + "]"
