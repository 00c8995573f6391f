"""How a run tells its caller what it is doing. Nothing said here holds document text."""

import logging
from collections.abc import Callable, Iterator
from contextlib import contextmanager

log = logging.getLogger("overread")


class Observer:
    """Logs notices and ignores progress. The command line draws both."""

    def stage(self, name: str, total: int | None = None) -> None:
        """A new stage begins, of `total` items if that is known."""

    def advance(self, items: int) -> None:
        """This many more items of the stage are done. Called from any thread."""

    def notice(self, message: str) -> None:
        log.warning(message)

    @contextmanager
    def share(self, items: int) -> Iterator[Callable[[int], None]]:
        """Advance by exactly `items` over a block, of which it may report a part as it goes."""

        def advance(done: int) -> None:
            nonlocal items
            done = min(done, items)
            items -= done
            self.advance(done)

        yield advance
        advance(items)
