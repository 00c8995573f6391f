"""Digests of the ids that `forget` was given, so that it accepts them again when nothing else is left of them."""

import hashlib
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager

from overread.core.store.disk import atomically
from overread.core.store.layout import Store

_UNDER_WAY, _DONE = "forgetting.txt", "forgotten.txt"


def among(store: Store, ids: Sequence[str]) -> set[str]:
    digests = _read(store, _UNDER_WAY) | _read(store, _DONE)
    return {each for each in ids if _digest(each) in digests}


@contextmanager
def erasing(store: Store, ids: Iterable[str]) -> Iterator[None]:
    with atomically(store.root / _UNDER_WAY) as file:
        file.write_text("\n".join(_read(store, _UNDER_WAY) | set(map(_digest, ids))))
    yield
    (store.root / _UNDER_WAY).replace(store.root / _DONE)  # not deleted: the command may yet be killed as it exits


def clear(store: Store) -> None:
    """Drop a finished erasure's digests, against which a guessed id could be tested."""
    (store.root / _DONE).unlink(missing_ok=True)


def _read(store: Store, name: str) -> set[str]:
    file = store.root / name
    return set(file.read_text(errors="replace").split()) if file.exists() else set()


def _digest(item_id: str) -> str:
    return hashlib.sha256(item_id.encode(errors="replace")).hexdigest()
