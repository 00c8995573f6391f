"""`overread index` and `overread factcheck`."""

from collections.abc import Callable

COMMANDS: tuple[Callable[..., None], ...] = ()
