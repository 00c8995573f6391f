"""Tables that are more than their Parquet files: Delta, Iceberg, and what BigQuery writes."""

import sys
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from pyarrow import fs

import overread
from overread.errors import ConfigError, InputError
from overread.factcheck.claims.statements import read_statements
from tests.builders import bundle, changed, decisions, document, documents, frame_of, page_rows, write_lines
from tests.inputs.exports import exported

pytestmark = pytest.mark.slow

SITES = ["north", "north", "St Mary/East"]
RECORDS = [doc | {"site": site, "vendor_signals": ["a"]} for doc, site in zip(documents(3), SITES, strict=True)]


@pytest.fixture
def deltalake():
    return pytest.importorskip("deltalake")


@pytest.fixture
def table(deltalake):
    deltalake.write_deltalake("lake/table", pa.Table.from_pylist(RECORDS), partition_by=["site"])
    table = deltalake.DeltaTable("lake/table")
    table.delete("doc_id = 'doc-0'")
    table.create_checkpoint()
    return table


@pytest.mark.parametrize("given", ["lake/table", "lake", "lake/*", "lake/table/*/*.parquet", "lake/**/*.parquet", None])
def test_a_delta_table_is_its_current_rows(table, given):
    run = overread.audit(given or list(Path("lake/table").glob("site=*/*.parquet")))
    assert sorted(run.audits.select("doc_id", "site", "decision", "records").rows()) == [
        ("doc-1", "north", "ACCEPT", 1),
        ("doc-2", "St Mary/East", "ACCEPT", 1),
    ]
    assert run.summary["notes"] == []


def test_one_partition_of_a_delta_table(table):
    assert decisions(overread.audit("lake/table/site=north")) == {"doc-1": "ACCEPT"}


def test_an_updated_delta_table_is_the_same_source(table):
    overread.audit("lake")
    table.update({"number_of_segments": "9"}, predicate="doc_id = 'doc-1'")
    table.vacuum(0, dry_run=False, enforce_retention_duration=False)
    run = overread.audit("lake")
    assert decisions(run) == {"doc-1": "ESCALATE", "doc-2": "ACCEPT"}
    assert (run.summary["processed"], run.summary["replaced_from_other_source"]) == (1, 0)
    assert [(record["doc_id"], record["site"]) for record in exported()] == [("doc-2", "St Mary/East")]


def test_pages_and_statements_in_delta_tables(deltalake):
    deltalake.write_deltalake("pages", pa.Table.from_pylist([{"doc_id": "doc", "page_num": 1, "text": "outdated"}]))
    deltalake.write_deltalake("pages", pa.Table.from_pylist(page_rows([document()])), mode="overwrite")
    run = overread.audit(frame_of([document()]), "pages")
    assert run.audits.select("decision", "checked").rows() == [("ACCEPT", "text")]
    for statement in ("Outdated.", "Current."):
        deltalake.write_deltalake("claims", pa.table({"statement": [statement]}), mode="overwrite")
    assert read_statements("claims", []).rows["statement"].to_list() == ["Current."]


@pytest.mark.parametrize("feature", ["deletionVectors", "columnMapping"])
def test_a_delta_feature_that_is_not_read_is_refused(table, feature):
    protocol = {"minReaderVersion": 3, "minWriterVersion": 7, "readerFeatures": [feature], "writerFeatures": [feature]}
    write_lines(Path(f"lake/table/_delta_log/{table.version() + 1:020d}.json"), [{"protocol": protocol}])
    with pytest.raises(InputError, match="table: this Delta table uses deletion vectors, column mapping"):
        overread.audit("lake")


def test_a_delta_table_that_has_lost_a_file_is_refused(table):
    next(Path("lake/table").glob("site=St*/*.parquet")).unlink()
    with pytest.raises(InputError, match="not a readable Delta table"):
        overread.audit("lake")


def loose_table(marker):
    write_lines(Path("lake/table", marker), ["{}"])
    Path("lake/table/data").mkdir()
    frame_of(documents(1)).write_parquet("lake/table/data/part.parquet")


def test_a_delta_table_needs_the_extra(monkeypatch):
    loose_table("_delta_log/0.json")
    monkeypatch.setitem(sys.modules, "deltalake", None)
    with pytest.raises(ConfigError, match="table: reading a Delta table needs the delta extra"):
        overread.audit("lake")


@pytest.mark.parametrize("given", ["lake", "lake/table/data", "lake/**/*.parquet"])
@pytest.mark.parametrize(
    ("scheme", "marker", "kind"),
    [
        ("", "metadata/v1.metadata.json", "Iceberg"),
        ("s3://", "metadata/v1.metadata.json", "Iceberg"),
        ("s3://", "_delta_log/0.json", "Delta"),
    ],
)
def test_other_tables_are_refused_by_name(monkeypatch, given, scheme, marker, kind):
    storage = fs.SubTreeFileSystem(str(Path.cwd()), fs.LocalFileSystem())
    monkeypatch.setattr(
        "overread.core.inputs.remote.filesystem", lambda address: (storage, address.removeprefix("s3://"))
    )
    loose_table(marker)
    with pytest.raises(InputError, match=f"lake/table/?: an? {kind} table"):
        overread.audit(scheme + given)
    Path("lake/table", marker).unlink()
    assert decisions(overread.audit(scheme + given)) == {"doc-0": "ACCEPT"}


def wrapped(value):
    if isinstance(value, list):
        return {"list": [{"element": wrapped(item)} for item in value]}
    return {name: wrapped(inner) for name, inner in value.items()} if isinstance(value, dict) else value


def test_bigquerys_lists_are_read_repaired_and_exported():
    sound = documents(3)
    faults = [{}, {"segments.0.segment_page_count": 9}, {"segments": None}]
    pq.write_table(pa.Table.from_pylist(list(map(wrapped, map(changed, sound, faults, strict=True)))), "in.parquet")
    pq.write_table(pa.Table.from_pylist([wrapped(bundle(doc)) for doc in sound]), "pages.parquet")
    run = overread.audit("in.parquet", "pages.parquet")
    assert decisions(run) == {"doc-0": "ACCEPT", "doc-1": "REPAIRED", "doc-2": "ESCALATE"}
    assert [changed(record, {"overread": ...}) for record in exported()] == sound[:2]
