"""A batch whose records may still be on the disk, for whichever worker gets it to load."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from itertools import chain
from pathlib import Path

import polars as pl
import pyarrow as pa

from overread.core.batch import Records
from overread.core.inputs.batching import Share


@dataclass(frozen=True)
class PlannedBatch:
    """Its fields are those of `Records`."""

    items: pl.DataFrame
    own: Sequence[Share] = ()
    attached: Mapping[str, Sequence[Share]] = field(default_factory=dict)
    earlier: Mapping[str, Sequence[Share]] = field(default_factory=dict)

    def __len__(self) -> int:
        return len(self.items)

    def load(self) -> Records:
        attached = {name: _loaded(shares) for name, shares in self.attached.items()}
        earlier = {name: _loaded(shares) for name, shares in self.earlier.items()}
        return Records(self.items, _loaded(self.own), attached, earlier)

    @property
    def spent_files(self) -> list[Path]:
        """Those that can go once this batch and all before it are done."""
        shares = chain(self.own, *self.attached.values(), *self.earlier.values())
        return [share.held for share in shares if share.is_last and isinstance(share.held, Path)]


def _loaded(shares: Iterable[Share]) -> list[pa.Table]:
    return [share.load() for share in shares]
