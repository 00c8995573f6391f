"""Where things are in a store, and which files a reader may use."""

import json
import os
from dataclasses import dataclass
from pathlib import Path

from overread.errors import StoreError
from overread.store.schema import FAMILIES, FORMAT_VERSION, SCHEMAS


@dataclass(frozen=True)
class Store:
    root: Path

    @property
    def marker(self) -> Path:
        return self.root / "format.json"

    @property
    def scratch(self) -> Path:
        """Private to the writer, and emptied when it starts and ends."""
        return self.root / "scratch"

    def file(self, table: str, commit: str) -> Path:
        return self.root / table / f"{commit}.parquet"

    def commits(self, table: str) -> list[str]:
        try:
            names = os.listdir(self.root / table)  # noqa: PTH208 (thousands of Path objects would show in each query)
        except FileNotFoundError:
            return []
        except OSError as error:
            raise StoreError(f"{self.root / table}: {error.strerror}") from error
        return sorted(name.removesuffix(".parquet") for name in names if name.endswith(".parquet"))

    def snapshot(self) -> dict[str, list[str]]:
        """Each table's committed files.

        A head file is written after its details, and listed here before them. So a reader gets all of a document or
        none of it, with no lock, whatever a writer is doing.
        """
        self.ensure_readable()
        commits: dict[str, list[str]] = {}
        for family in FAMILIES:
            commits[family.head] = self.commits(family.head)
            committed = set(commits[family.head])
            commits |= {table: [name for name in self.commits(table) if name in committed] for table in family.details}
        commits |= {table: self.commits(table) for table in SCHEMAS if table not in commits}
        return {table: [f"{self.root}/{table}/{name}.parquet" for name in names] for table, names in commits.items()}

    def ensure_readable(self) -> None:
        try:
            version = json.loads(self.marker.read_bytes())["version"]
        except FileNotFoundError:
            return
        except (OSError, ValueError, KeyError) as error:
            raise StoreError(f"{self.root}: not a readable Overread store") from error
        if version > FORMAT_VERSION:
            raise StoreError(f"{self.root}: written in format {version} by a newer Overread; upgrade to open it")
