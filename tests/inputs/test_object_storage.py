"""Inputs on a real S3 server, on loopback."""

import gzip
import io
import json
import os

import pytest
from pyarrow import fs

import overread
from overread.errors import InputError
from tests.builders import changed, decisions, document, documents, frame_of, page_rows

ENDPOINT = os.environ.get("TEST_S3_ENDPOINT")

pytestmark = pytest.mark.skipif(
    not ENDPOINT, reason="set TEST_S3_ENDPOINT to a server with the key test and secret testtest"
)


@pytest.fixture
def bucket(monkeypatch, tmp_path):
    credentials = {"AWS_ACCESS_KEY_ID": "test", "AWS_SECRET_ACCESS_KEY": "testtest", "AWS_REGION": "us-east-1"}
    monkeypatch.setenv("AWS_REQUEST_CHECKSUM_CALCULATION", "when_required")  # not every server takes trailers
    for name, value in (credentials | {"AWS_ENDPOINT_URL": ENDPOINT}).items():
        monkeypatch.setenv(name, value)
    storage = fs.S3FileSystem(
        access_key="test",
        secret_key="testtest",
        region="us-east-1",
        endpoint_override=ENDPOINT,
        allow_bucket_creation=True,
        allow_delayed_open=True,
    )
    name = f"b{os.urandom(6).hex()}"
    storage.create_dir(name)

    def put(key, content):
        with storage.open_output_stream(f"{name}/{key}", compression=None) as out:
            out.write(content)

    return f"s3://{name}", put


def lines(records):
    return "\n".join(map(json.dumps, records)).encode()


def test_folders_globs_partitions_and_changes(bucket, cli):
    address, put = bucket
    table = io.BytesIO()
    frame_of(documents(2)).write_parquet(table)
    put("in/site=north/part.parquet", table.getvalue())
    put("in/site=south/part.jsonl.gz", gzip.compress(lines([document()])))
    put("in/_SUCCESS", b"")
    put("pages.jsonl", lines(page_rows([*documents(2), document()])))

    run = overread.audit(f"{address}/in", f"{address}/pages.jsonl")
    assert run.audits.select("site", "decision", "checked").rows() == [("north", "ACCEPT", "text")] * 2 + [
        ("south", "ACCEPT", "text")
    ]
    put("in/site=south/part.jsonl.gz", gzip.compress(lines([changed(document(), {"number_of_segments": 3})])))
    assert decisions(overread.audit(f"{address}/in/*/*.gz")) == {"doc": "ESCALATE"}
    cli("export", "--only", "classifications")
    assert len(overread.audit("export", store="again").audits) == 2
    with pytest.raises(InputError, match="no file to read"):
        overread.audit(f"{address}/absent")


def test_objects_listed_without_a_time_have_not_changed(bucket):
    address, put = bucket
    for number, record in enumerate(documents(60)):  # rclone lists about one object in ten with no time
        table = io.BytesIO()
        frame_of([record]).write_parquet(table)
        put(f"in/{number}.parquet", table.getvalue())

    assert len(overread.audit(f"{address}/in").audits) == 60
