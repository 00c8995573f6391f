"""A path on this machine for a file that may be remote or gzipped."""

import shutil
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from tempfile import NamedTemporaryFile

import pyarrow as pa

from overread.core.inputs import remote
from overread.core.inputs.files import File
from overread.errors import InputError, first_line


@contextmanager
def local_path(file: File, scratch: Path) -> Iterator[str]:
    """Raises afterwards if the file has changed, since what was read is then not of its version."""
    with ExitStack() as stack:
        path = file.path
        try:
            with file.open() as stream:
                if file.zipped or remote.is_remote(path):
                    copy = stack.enter_context(NamedTemporaryFile(dir=scratch))
                    shutil.copyfileobj(stream, copy, 8 << 20)
                    copy.flush()
                    path = copy.name
        except (pa.ArrowException, OSError) as error:
            raise InputError(f"{file.path}: cannot be read ({first_line(error)})") from error
        yield path
    file.ensure_unchanged()
