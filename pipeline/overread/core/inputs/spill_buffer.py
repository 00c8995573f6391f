"""A place to keep tables for later, in bounded memory."""

from pathlib import Path
from uuid import uuid4

import pyarrow as pa

from overread.core.store.disk import disk_errors

MEMORY_BYTES = 128 << 20

type Held = pa.Table | Path


class SpillBuffer:
    """Keeps the first tables in memory, and the rest as Arrow files in a private folder if there is one."""

    def __init__(self, folder: Path | None, share_of_memory: float = 1) -> None:
        self._folder, self._room = folder, MEMORY_BYTES * share_of_memory

    def put(self, table: pa.Table) -> Held:
        size = table.get_total_buffer_size()
        if self._folder is None or size <= self._room:
            self._room -= size
            return table
        path = self._folder / f"{uuid4().hex}.arrow"
        with disk_errors(self._folder), pa.ipc.new_stream(str(path), table.schema) as writer:
            writer.write_table(table)
        return path

    def release(self, table: pa.Table) -> None:
        """Stop counting a table that was kept in memory."""
        self._room += table.get_total_buffer_size()


def load(held: Held) -> pa.Table:
    """A file is mapped and not read, and the table outlives its deletion."""
    if not isinstance(held, Path):
        return held
    with pa.memory_map(str(held)) as mapped:
        return pa.ipc.open_stream(mapped).read_all()
