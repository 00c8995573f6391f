"""A place to put tables down for later, in bounded memory."""

from itertools import count
from pathlib import Path

import pyarrow as pa

MEMORY_BYTES = 128 << 20


class SpillBuffer:
    """Keeps the first tables in memory and the rest as Arrow files in a private folder."""

    def __init__(self, folder: Path | None) -> None:
        self._folder = folder
        self._handles = count()
        self._in_memory: dict[int, tuple[pa.Table, int]] = {}
        self._bytes = 0

    def put(self, table: pa.Table) -> int:
        handle = next(self._handles)
        size = table.get_total_buffer_size()
        if self._folder is None or self._bytes + size <= MEMORY_BYTES:
            self._in_memory[handle] = table, size
            self._bytes += size
        else:
            with pa.ipc.new_stream(str(self._file(handle)), table.schema) as writer:
                writer.write_table(table)
        return handle

    def get(self, handle: int) -> pa.Table:
        if handle in self._in_memory:
            return self._in_memory[handle][0]
        with pa.memory_map(str(self._file(handle))) as mapped:
            return pa.ipc.open_stream(mapped).read_all()

    def drop(self, handle: int) -> None:
        if handle in self._in_memory:
            self._bytes -= self._in_memory.pop(handle)[1]
        else:
            self._file(handle).unlink()

    def _file(self, handle: int) -> Path:
        assert self._folder is not None
        return self._folder / f"{id(self):x}-{handle}.arrow"
