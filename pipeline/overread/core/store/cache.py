"""Frames that save time on the next run, and that can be lost at no other cost."""

from collections.abc import Iterable, Iterator
from pathlib import Path

import polars as pl
import pyarrow as pa

from overread.core.frames import in_chunks
from overread.core.store.disk import atomically, checksum, disk_errors

_SOUND = 0x2144DF1C  # the CRC-32 of any bytes that are followed by their own


class Cache:
    """With no folder, or when read-only, it remembers nothing."""

    def __init__(self, folder: Path | None = None, is_read_only: bool = False) -> None:
        self._folder, self._is_read_only = folder, is_read_only

    def load(self, name: str, schema: pl.Schema) -> pl.DataFrame:
        return pl.concat([schema.to_frame(), *self.chunks(name, schema)])

    def chunks(self, name: str, schema: pl.Schema) -> Iterator[pl.DataFrame]:
        if self._folder and _is_sound(path := self._folder / f"{name}.arrow"):
            with path.open("rb") as file:
                frames = map(pl.DataFrame, pa.ipc.open_stream(file))
                yield from (frame for frame in frames if frame.schema == schema)

    def save(self, name: str, schema: pl.Schema, frames: Iterable[pl.DataFrame]) -> None:
        """The frames may be drawn from the `chunks` that they replace."""
        if not self._folder or self._is_read_only:
            return
        with disk_errors(self._folder):
            for folder in (self._folder.parent, self._folder):
                folder.mkdir(mode=0o700, exist_ok=True)
        compressed = pa.ipc.IpcWriteOptions(compression="lz4")
        with atomically(self._folder / f"{name}.arrow") as path:
            with pa.ipc.new_stream(str(path), schema.to_frame().to_arrow().schema, options=compressed) as writer:
                for frame in in_chunks(frames):
                    writer.write_table(frame[schema.names()].to_arrow())
            with path.open("ab") as file:
                file.write(checksum(path).to_bytes(4, "little"))


def _is_sound(path: Path) -> bool:
    """A spoiled file may still be readable, and would then give wrong ids."""
    try:
        return checksum(path) == _SOUND
    except OSError:
        return False
