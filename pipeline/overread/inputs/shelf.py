"""A place to put tables down for later, in bounded memory."""

from itertools import count
from pathlib import Path

import pyarrow as pa

MEMORY_BYTES = 128 << 20


class Shelf:
    """Keeps the first tables in memory and the rest as Arrow files in a private folder."""

    def __init__(self, folder: Path | None) -> None:
        self._folder = folder
        self._tickets = count()
        self._in_memory: dict[int, tuple[pa.Table, int]] = {}
        self._bytes = 0

    def put(self, table: pa.Table) -> int:
        ticket = next(self._tickets)
        size = table.get_total_buffer_size()
        if self._folder is None or self._bytes + size <= MEMORY_BYTES:
            self._in_memory[ticket] = table, size
            self._bytes += size
        else:
            with pa.ipc.new_stream(str(self._file(ticket)), table.schema) as writer:
                writer.write_table(table)
        return ticket

    def get(self, ticket: int) -> pa.Table:
        if ticket in self._in_memory:
            return self._in_memory[ticket][0]
        with pa.memory_map(str(self._file(ticket))) as mapped:
            return pa.ipc.open_stream(mapped).read_all()

    def drop(self, ticket: int) -> None:
        if ticket in self._in_memory:
            self._bytes -= self._in_memory.pop(ticket)[1]
        else:
            self._file(ticket).unlink()

    def _file(self, ticket: int) -> Path:
        assert self._folder is not None
        return self._folder / f"{id(self):x}-{ticket}.arrow"
