"""What the store says of the documents that a run is about to name or replace."""

from dataclasses import dataclass

import polars as pl

from overread.auditor.text.describe import DOCUMENT_COLUMNS
from overread.auditor.timestamps import seconds_sql
from overread.inputs.fields import as_id
from overread.store.layout import Store
from overread.store.views import Views

STORED = "@stored:"  # prefix of the columns that describe a document's stored result
SITE_COLUMNS = ("site", "facility", "hospital", "clinic")
_COMPARED = (
    *("source", "record_hash", "content_hash", "pages_hash", "total_pages"),
    *("checked", "text_run_id", "model_run_id", *DOCUMENT_COLUMNS),
)


@dataclass(frozen=True)
class StoredResults:
    store: Store

    def nameless(self) -> pl.DataFrame:
        """The rows with stand-in ids, oldest first."""
        columns = "doc_id, source, source_line, source_row"
        with Views(self.store) as views:
            return views.frame(f"select {columns} from audits where not has_own_id order by run_id, doc_id")

    def holders(self, doc_ids: pl.Series) -> pl.DataFrame:
        with Views(self.store) as views:
            views.register("wanted", doc_ids.to_frame("doc_id"))
            return views.frame("select doc_id, source, has_own_id from audits semi join wanted using (doc_id)")

    def added_to(self, documents: pl.DataFrame) -> pl.DataFrame:
        """The documents with what their stored results are compared by. Nothing is added if all are new."""
        if not documents["replaces_run_id"].count():
            return documents
        with Views(self.store) as views:
            present = {name.lower() for name in views.arrow("from audits limit 0").column_names}
            sites = [name for name in SITE_COLUMNS if name in present]
            columns = ["doc_id", *_COMPARED, *(f"{name} as {name}" for name in sites)]
            if "timestamp" in present:
                columns.append(f"{seconds_sql('audits.timestamp')} as seconds")
            views.register("wanted", documents.select("doc_id"))
            query = f"select {', '.join(columns)} from audits semi join wanted using (doc_id)"
            # Paths and sites repeat, and as plain text they would outweigh all else that is held of a document.
            chunks = [_compact(pl.DataFrame(chunk), sites) for chunk in views.stream(query)]
        rows = pl.concat(chunks).rename(lambda name: name if name == "doc_id" else STORED + name)
        return documents.join(rows, on="doc_id", how="left", maintain_order="left")


def stored(name: str) -> pl.Expr:
    return pl.col(STORED + name)


def has_stored(documents: pl.DataFrame) -> bool:
    return f"{STORED}source" in documents.columns


def _compact(rows: pl.DataFrame, sites: list[str]) -> pl.DataFrame:
    texts = rows.with_columns(as_id(rows[name].to_arrow()).alias(name) for name in sites)
    return texts.with_columns(pl.col("source", "checked", *sites).cast(pl.Categorical))
