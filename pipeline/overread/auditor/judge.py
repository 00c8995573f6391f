"""Run every rule over a batch, as one DuckDB query."""

import re
import threading
from collections.abc import Sequence
from functools import lru_cache
from importlib.resources import files

import duckdb
import polars as pl
import pyarrow as pa

from overread import engine
from overread.auditor.catalogue import Rule
from overread.auditor.flat import Flat
from overread.auditor.tables import RULE_TABLES, for_rules
from overread.config import Policy
from overread.errors import ConfigError, first_line

# What a rule may return. Only doc_id and message are required.
_COLUMNS = {
    "rule": "varchar",
    "doc_id": "varchar",
    "segment_index": "bigint",
    "document_type": "varchar",
    "field": "varchar",
    "page": "bigint",
    "message": "varchar",
    "suggested_fix": "varchar",
    "suggested_label": "varchar",
    "repair_row": "integer",
}
_SHIPPED_TABLES = ("documents", "segments", "entries", "mixture", "evidence", "faults")


def judge(flat: Flat, rules: tuple[Rule, ...], policy: Policy) -> pl.DataFrame:
    """One finding per rule and place in a derived batch."""
    shipped, own = _courts(rules, policy, threading.get_ident())
    # Shipped rules only pass doc_id along, so they get the row number under that name, which is far cheaper to scan.
    findings = pl.DataFrame(shipped.hear(for_rules(flat, _SHIPPED_TABLES, numbered=True)))
    findings = findings.rename({"doc_id": "doc"}).cast({"doc": pl.Int32})
    if own:
        theirs = pl.DataFrame(own.hear(for_rules(flat, RULE_TABLES)))
        theirs = theirs.join(flat.documents.select("doc_id", "doc"), on="doc_id", how="left")
        if strays := theirs.filter(pl.col("doc").is_null())["rule"].head(1).to_list():
            path = next(rule.path for rule in rules if rule.name in strays)
            raise ConfigError(f"{path}: returned a doc_id that is null or not in its input")
        findings = pl.concat([findings, theirs.select(findings.columns)])
    return _heeded(findings, rules)


def _heeded(findings: pl.DataFrame, rules: Sequence[Rule]) -> pl.DataFrame:
    """Drop what another finding makes meaningless. A rule that is switched off still silences those that name it."""
    if findings.is_empty():
        return findings
    pairs = pl.DataFrame(
        [(rule.name, other) for rule in rules for other in rule.unless], ["silenced", "rule"], orient="row"
    )
    silenced = findings.select("doc", "rule").unique().join(pairs, on="rule").select("doc", rule="silenced")
    findings = findings.join(silenced, on=["doc", "rule"], how="anti")
    return findings.filter(pl.col("rule").is_in([rule.name for rule in rules if rule.enabled]))


@lru_cache(maxsize=32)
def _courts(rules: tuple[Rule, ...], policy: Policy, thread: int) -> tuple["_Court", "_Court | None"]:
    """Planning the shipped rules takes longer than running them, and DuckDB reuses only a plan that it made without
    its optimizer. They are written to need none. Users' rules may need it, so they are planned for each batch.
    """
    silencers = {name for rule in rules if rule.enabled for name in rule.unless}
    heard = [rule for rule in rules if rule.query and (rule.enabled or rule.name in silencers)]
    shipped, own = [rule for rule in heard if not rule.is_own], [rule for rule in heard if rule.is_own]
    return _Court(shipped, policy, plan_once=True), _Court(own, policy, plan_once=False) if own else None


class _Court:
    """One thread's database. It can read the batch and nothing else: no file, no network."""

    def __init__(self, rules: Sequence[Rule], policy: Policy, plan_once: bool) -> None:
        self._rules, self._policy, self._plan_once = rules, policy, plan_once
        self._database = engine.connect(threads=1, enable_external_access=False)
        self._slots: dict[tuple[str, tuple[str, ...]], engine.Slot] = {}  # by table and columns
        self._statement = ""

    def hear(self, tables: dict[str, pa.Table]) -> pa.Table:
        try:
            self._statement = self._statement or self._prepare(tables)
            for (name, columns), slot in self._slots.items():
                slot.table = tables[name].select(columns)
            return engine.fetch(self._database, self._statement)
        except (duckdb.Error, pa.ArrowException, OSError):
            self._blame()
            raise
        finally:
            for slot in self._slots.values():
                slot.table = pa.Table.from_batches([], slot.table.schema)

    def _prepare(self, tables: dict[str, pa.Table]) -> str:
        for name, table in tables.items():
            self._offer(name, name, table)
        for name, value in self._policy:
            cast = "::varchar[]" if isinstance(value, tuple) else ""
            self._database.execute(f"create or replace macro {name}() as {engine.literal(value)}{cast}")
        for file in sorted((files("overread.sqlfiles") / "derived").iterdir(), key=lambda file: file.name):
            self._database.execute(file.read_text("utf-8"))
        if not self._plan_once:
            return self._union(self._rules)
        narrowed = [self._narrowed(rule, tables) for rule in self._rules]
        self._database.execute(f"pragma disable_optimizer; prepare all_rules as {self._union(narrowed)}")
        return "execute all_rules"

    def _narrowed(self, rule: Rule, tables: dict[str, pa.Table]) -> Rule:
        """The one optimization that shipped rules do need: each scans only the columns that it names."""
        words = set(re.findall(r"\w+", rule.query))

        def narrow(source: re.Match[str]) -> str:
            name, table = source[1], tables[source[1]]
            columns = [column for column in table.column_names if column in words]
            alias = f"{name} ({', '.join(columns)})"
            self._offer(alias, name, table.select(columns))
            return f'from "{alias}" as {name}'

        return rule.model_copy(update={"query": re.sub(rf"\bfrom ({'|'.join(tables)})\b(?=\s|\))", narrow, rule.query)})

    def _offer(self, alias: str, name: str, table: pa.Table) -> None:
        self._database.register(alias, self._slots.setdefault((name, tuple(table.column_names)), engine.Slot(table)))

    def _union(self, rules: Sequence[Rule]) -> str:
        typed = ", ".join(f"null::{kind} as {name}" for name, kind in _COLUMNS.items())
        branches = [f"select {typed} where false", *map(self._branch, rules)]
        columns = ", ".join(f"{name}::{kind} as {name}" for name, kind in _COLUMNS.items())
        return f"select {columns} from ({' union all by name '.join(branches)})"

    def _branch(self, rule: Rule) -> str:
        query = self._checked(rule) if rule.is_own else rule.query
        return f"select {engine.literal(rule.name)} as rule, * from (\n{query}\n)"

    def _checked(self, rule: Rule) -> str:
        statements = self._database.extract_statements(rule.query)
        if [statement.type for statement in statements] != [duckdb.StatementType.SELECT]:
            raise ConfigError(f"{rule.path}: must hold exactly one SELECT")
        ends = [at for at, _ in duckdb.tokenize(rule.query) if rule.query.encode()[at : at + 1] == b";"]
        query = rule.query.encode()[: ends[0]].decode() if ends else rule.query
        columns = {name.lower() for name in self._database.sql(query).columns}
        if missing := {"doc_id", "message"} - columns:
            raise ConfigError(f"{rule.path}: must return a column named {min(missing)}")
        return f"select {', '.join(columns & _COLUMNS.keys() - {'rule', 'repair_row'})} from (\n{query}\n)"

    def _blame(self) -> None:
        """Run the rules one by one, to name the user's file that fails."""
        for rule in (rule for rule in self._rules if rule.is_own):
            try:
                engine.fetch(self._database, self._union([rule]))
            except (duckdb.ParserException, duckdb.BinderException, duckdb.CatalogException) as error:
                raise ConfigError(f"{rule.path}: {first_line(error)}") from error
            except (duckdb.Error, pa.ArrowException, OSError) as error:
                # The rest of such a message quotes the value, which may be patient text.
                raise ConfigError(f"{rule.path}: fails when run ({first_line(error).partition(':')[0]})") from None
