import shutil
import stat
from pathlib import Path

import duckdb
import polars as pl
import pyarrow.parquet as pq
import pytest

import overread
from overread.core.store import manifest
from overread.core.store.layout import File, Store
from overread.core.store.views import Views
from overread.errors import StoreError
from overread.operations.query import named_queries
from tests.builders import STORED_TABLES, changed, document, documents, write_lines

pytestmark = pytest.mark.slow

BAD = changed(document(), {"segments.0.segment_page_count": 9})


def audit(*docs, **settings):
    return overread.audit(write_lines(Path("in.jsonl"), docs), **settings)


def schemas():
    return {
        view: overread.sql(f"from {view}").schema for table in STORED_TABLES for view in (table, f"{table}_history")
    }


def test_every_view_has_the_same_columns_empty_or_full(save, server):
    empty = schemas()
    audit(document())
    assert schemas() == empty
    overread.audit(*save([BAD]), model="ollama/fake")
    assert schemas() == empty


def test_views_show_the_latest_result_and_history_shows_all():
    for doc in (BAD, document(), BAD, document()):
        audit(doc, document(doc_id="steady"))
    assert overread.sql("select doc_id, run_id from audits order by 1").rows() == [("doc", 4), ("steady", 1)]
    assert overread.sql("from issues").is_empty()
    assert overread.sql("select run_id from issues_history order by 1")["run_id"].to_list() == [1, 3]
    assert overread.sql("select count(*) from segments").item() == 4


def test_a_run_reports_its_own_input_alone():
    audit(BAD, document(doc_id="earlier"))
    run = audit(BAD, document(doc_id="new"))
    assert sorted(run.audits["doc_id"]) == ["doc", "new"]
    assert (len(run.issues), run.summary["unchanged"], run.summary["decisions"]["REPAIRED"]) == (1, 1, 1)


def test_named_queries_run_on_empty_and_full_stores():
    assert overread.sql("escalated").is_empty()
    audit(changed(document(), {"number_of_segments": 9}))
    results = {name: overread.sql(name) for name in named_queries()}
    assert results["escalated"].select("doc_id", "rules").rows() == [("doc", "segment_count")]


def test_files_are_plain_private_parquet():
    store = Path("it's [a] store=1")
    audit(*documents(2), store=store)
    assert len(overread.sql("from composition", store=store)) == 20
    store.rename("plain")
    assert pl.read_parquet("plain/composition")["document_type"].dtype == pl.String
    assert duckdb.sql("select count(*) from 'plain/audits/*.parquet'").fetchall() == [(2,)]
    assert not any(stat.S_IMODE(path.stat().st_mode) & 0o077 for path in [Path("plain"), *Path("plain").rglob("*")])


def test_details_without_their_commit_record_are_invisible():
    audit(BAD)
    shutil.copy(".overread/issues/000001-000001.parquet", ".overread/issues/000001-000002.parquet")
    assert len(overread.sql("from issues_history")) == 1


@pytest.mark.parametrize(("table", "column"), [("audits", "draw"), ("segments", "embedded_types")])
def test_a_column_that_older_files_lack_is_null(table, column):
    audit(document(doc_id="old"))
    store, file = Store(Path(".overread")), File(table, "000001-000001")
    with manifest.rewriting(store, [file]):
        pq.write_table(pq.read_table(store.file(*file)).drop_columns(column), store.file(*file))
    assert overread.sql(f"from {table}").columns == list(STORED_TABLES[table])
    with Views(store) as views:
        document_row = views.item("audits", "old", ["segments"])
    assert (document_row | document_row["segments"][0])[column] is None
    audit(document(doc_id="new"))
    for view in (table, f"{table}_history"):
        filled = overread.sql(f"select distinct doc_id, {column} is not null from {view}")
        assert dict(filled.rows()) == {"old": False, "new": True}


def test_a_folder_of_other_files_is_not_taken_for_a_store():
    with pytest.raises(StoreError, match="holds other files"):
        audit(document(), store=".")


def test_a_newer_format_is_refused():
    audit(document())
    Path(".overread/format.json").write_text('{"version": 99}')
    with pytest.raises(StoreError, match="newer Overread"):
        overread.sql("from audits")
