"""Frames that save time on the next run, and that can be lost at no other cost."""

from pathlib import Path

import polars as pl

from overread.store.disk import atomically, disk_errors


class Cache:
    """With no folder, or when read-only, it remembers nothing."""

    def __init__(self, folder: Path | None = None, is_read_only: bool = False) -> None:
        self._folder, self._is_read_only = folder, is_read_only

    def load(self, name: str, schema: pl.Schema) -> pl.DataFrame:
        try:
            frame = pl.read_ipc((self._folder / f"{name}.arrow").read_bytes()) if self._folder else None
        except (OSError, pl.exceptions.PolarsError):
            frame = None
        return frame if frame is not None and frame.schema == schema else schema.to_frame()

    def save(self, name: str, frame: pl.DataFrame) -> None:
        if self._folder and not self._is_read_only:
            with disk_errors(self._folder):
                self._folder.mkdir(mode=0o700, exist_ok=True)
            with atomically(self._folder / f"{name}.arrow") as file:
                frame.write_ipc(file, compression="lz4", compat_level=pl.CompatLevel.oldest())
