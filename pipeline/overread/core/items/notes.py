"""What a run has to say about its input."""

from collections.abc import Iterator
from string import Template


class Notes:
    """The same remark about several sections of an input is made once, with their total and their first place."""

    def __init__(self) -> None:
        self._remarks: dict[str, tuple[int, str]] = {}

    def add(self, remark: str, count: int = 0, first: str = "") -> None:
        """The remark may hold $count and $first."""
        earlier_count, first = self._remarks.get(remark, (0, first))
        self._remarks[remark] = earlier_count + count, first

    def __iter__(self) -> Iterator[str]:
        for remark, (count, first) in self._remarks.items():
            yield Template(remark).safe_substitute(count=f"{count:,}", first=first)
