"""Object storage, through pyarrow's filesystems. Credentials and endpoints come from each vendor's usual variables."""

import os
from datetime import timedelta
from functools import cache
from urllib.parse import urlsplit

from pyarrow import fs

SCHEMES = ("s3://", "gs://")


def filesystem(address: str) -> tuple[fs.FileSystem, str]:
    """The filesystem of an address, and the path within it."""
    scheme, _, path = address.partition("://")
    if scheme == "gs":
        return _gcs(os.environ.get("STORAGE_EMULATOR_HOST")), path
    endpoint = os.environ.get("AWS_ENDPOINT_URL_S3") or os.environ.get("AWS_ENDPOINT_URL")
    region = os.environ.get("AWS_REGION") or os.environ.get("AWS_DEFAULT_REGION")
    return _s3(endpoint, region, path.partition("/")[0]), path


@cache
def _gcs(emulator: str | None) -> fs.FileSystem:
    patience = timedelta(seconds=30)  # the default is to retry for 15 minutes
    if not emulator:
        return fs.GcsFileSystem(retry_time_limit=patience)
    parts = urlsplit(emulator if "://" in emulator else f"http://{emulator}")
    return fs.GcsFileSystem(
        anonymous=True, scheme=parts.scheme, endpoint_override=parts.netloc, retry_time_limit=patience
    )


@cache
def _s3(endpoint: str | None, region: str | None, bucket: str) -> fs.FileSystem:
    # Only AWS itself is asked for a bucket's region.
    region = region or ("us-east-1" if endpoint else fs.resolve_s3_region(bucket))
    return fs.S3FileSystem(endpoint_override=endpoint, region=region, request_timeout=60)
