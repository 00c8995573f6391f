"""Cut JSON Lines, one large array or a run of objects into records, without parsing them."""

import codecs
import io
import json
import re
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from functools import partial
from itertools import chain
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from overread.core.inputs.files import File
from overread.errors import InputError

HEAD_BYTES = 24 << 20  # what the layout is judged by
PIECE_BYTES = 1 << 20  # cut at a time, since each line end or bracket in it takes tens of bytes to track
MOST_RECORD_BYTES = 128 << 20

_WHOLE_OBJECT_LINE = re.compile(rb"^\{.*\}[ \t\r]*$", re.MULTILINE)
_OPENS_ARRAY = re.compile(rb"\s*\[")
_OPENS_SPREAD_OBJECT = re.compile(rb"\s*\{[ \t\r]*\n")
_FENCED = re.compile(rb"^[ \t]*```\w*[ \t\r]*\n(.*?)^[ \t]*```", re.MULTILINE | re.DOTALL)

_QUOTE, _OPEN, _CLOSE, _COMMA = 1, 2, 3, 4
_MARKS = {b'"': _QUOTE, b"{": _OPEN, b"[": _OPEN, b"}": _CLOSE, b"]": _CLOSE, b",": _COMMA}
_MARK_OF_BYTE = bytes(_MARKS.get(bytes([byte]), 0) for byte in range(256))


@dataclass(frozen=True)
class Texts:
    records: pa.LargeBinaryArray
    lines: np.ndarray  # where each record starts, from 1


@dataclass
class _Nesting:
    """How far inside strings and brackets the text so far has come."""

    depth: int = 0
    is_in_string: bool = False
    is_escaping: bool = False

    def follow(self, piece: bytes) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """The next piece's brackets and commas outside strings: their places, their kinds, and the depth after each."""
        carried = b"\\" * self.is_escaping
        unescaped = (carried + piece).replace(b"\\\\", b"__").replace(b'\\"', b"__")[len(carried) :]
        every = np.frombuffer(unescaped.translate(_MARK_OF_BYTE), np.uint8)
        places = np.flatnonzero(every != 0)
        marks = every[places]
        quotes = marks == _QUOTE
        in_string = np.logical_xor.accumulate(quotes) ^ self.is_in_string
        outside = np.flatnonzero(~(in_string | quotes))
        places, marks = places[outside], marks[outside]
        depths = self.depth + np.cumsum((marks == _OPEN).astype(np.int8) - (marks == _CLOSE), dtype=np.int64)

        self.is_escaping = unescaped.endswith(b"\\")
        self.is_in_string = bool(in_string[-1]) if len(in_string) else self.is_in_string
        self.depth = int(depths[-1]) if len(depths) else self.depth
        return places, marks, depths


_Cut = Callable[[bytes, _Nesting], tuple[np.ndarray, bytes]]  # where records end in a piece, and the piece to use


def split(file: File) -> Iterator[Texts]:
    with io.BufferedReader(file.open()) as stream:
        head = stream.read(HEAD_BYTES if file.zipped else min(HEAD_BYTES, file.size + 1)).removeprefix(codecs.BOM_UTF8)
        if b"\0" in head[:64]:
            raise InputError(f"{file.path}: not UTF-8 text (UTF-16 or binary); save it as UTF-8")
        if stream.peek(1):
            rest: Iterable[bytes] = iter(partial(stream.read, PIECE_BYTES), b"")
        else:
            head, rest = _unfenced(head), ()
        if b"\n" not in head and b"\r" in head:  # as old Macs ended lines
            head, rest = head.replace(b"\r", b"\n"), (piece.replace(b"\r", b"\n") for piece in rest)
        cut = _layout(head, file.suffix)
        if cut is _cut_array:
            head = head.replace(b"[", b" ", 1)
        yield from _records(chain(_pieces(head), rest), cut, file.path)


def _records(pieces: Iterable[bytes], cut: _Cut, path: str) -> Iterator[Texts]:
    nesting, line = _Nesting(), 1
    begun, begun_at = bytearray(), 1  # a record whose end is yet to come, and its line
    for piece in pieces:
        if not begun and piece.isspace():
            line += piece.count(b"\n")
            continue
        ends, piece = cut(piece, nesting)
        if len(begun) + (ends[0] if len(ends) else len(piece)) > MOST_RECORD_BYTES:
            raise InputError(f"{path}: a record at or after line {begun_at} is over {MOST_RECORD_BYTES >> 20} MB")
        newlines = ends - 1 if cut is _cut_lines else _newlines(piece)

        # The spans are those between the ends, and after them one that is still open.
        indents = pc.find_substring_regex(_spans(piece, np.append(ends, [len(piece)])), r"\S").to_numpy()
        is_filled = indents >= 0
        lines = line + np.searchsorted(newlines, np.append([0], ends) + indents)
        if begun:
            is_filled[0], lines[0] = True, begun_at
        if len(ends):
            if (is_record := is_filled[:-1]).any():
                spans = _spans(b"".join([begun, piece]), ends + len(begun))
                yield Texts(spans if is_record.all() else spans.filter(is_record), lines[:-1][is_record])
            begun, piece = bytearray(), piece[ends[-1] :]
        if is_filled[-1]:
            begun += piece
        begun_at, line = int(lines[-1]), line + len(newlines)
    if begun:
        yield Texts(pa.array([bytes(begun)], pa.large_binary()), np.array([begun_at]))


def as_texts(record: dict[str, Any]) -> Texts:
    text = json.dumps(record, ensure_ascii=False).encode(errors="replace")
    return Texts(pa.array([text], pa.large_binary()), np.array([1]))


def _unfenced(data: bytes) -> bytes:
    """A model's raw reply: keep what is inside its code fences, on the same line numbers."""
    if b"```" not in data or data.lstrip()[:1] in (b"{", b"["):
        return data
    pieces = _FENCED.split(data)  # prose, code, prose, ...
    if len(pieces) == 1:
        return data
    return b"".join(piece if at % 2 else b"\n" * (piece.count(b"\n") + 1) for at, piece in enumerate(pieces))


def _layout(head: bytes, suffix: str) -> _Cut:
    """Judged by content first, since arrays get named .jsonl and lines get named .json."""
    has_object_lines = _WHOLE_OBJECT_LINE.search(head) is not None
    if has_object_lines and suffix != ".json" and not head.lstrip().startswith((b"[\n", b"[\r")):
        return _cut_lines
    if _OPENS_ARRAY.match(head):
        return _cut_array
    if _OPENS_SPREAD_OBJECT.match(head):
        return _cut_objects
    return _cut_lines if has_object_lines or suffix != ".json" else _cut_objects


def _cut_lines(piece: bytes, _: _Nesting) -> tuple[np.ndarray, bytes]:
    return _newlines(piece) + 1, piece


def _cut_objects(piece: bytes, nesting: _Nesting) -> tuple[np.ndarray, bytes]:
    places, marks, depths = nesting.follow(piece)
    return places[(marks == _CLOSE) & (depths == 0)] + 1, piece


def _cut_array(piece: bytes, nesting: _Nesting) -> tuple[np.ndarray, bytes]:
    """The text starts inside the array. Its separators are blanked, which leaves each element as JSON of its own."""
    places, marks, depths = nesting.follow(piece)
    separators = places[((marks == _COMMA) & (depths == 0)) | ((marks == _CLOSE) & (depths == -1))]
    cleaned = np.frombuffer(piece, np.uint8).copy()
    cleaned[separators] = ord(" ")
    return separators + 1, cleaned.tobytes()


def depth(data: bytes) -> int:
    nesting = _Nesting()
    return max(int(nesting.follow(piece)[2].max(initial=0)) for piece in _pieces(data))


def _pieces(data: bytes) -> Iterator[bytes]:
    return (data[at : at + PIECE_BYTES] for at in range(0, len(data), PIECE_BYTES))


def _newlines(piece: bytes) -> np.ndarray:
    return np.flatnonzero(np.frombuffer(piece, np.uint8) == ord("\n"))


def _spans(data: bytes, ends: np.ndarray) -> pa.LargeBinaryArray:
    offsets = np.append([0], ends).astype(np.int64)
    return pa.Array.from_buffers(pa.large_binary(), len(ends), [None, pa.py_buffer(offsets), pa.py_buffer(data)])


def read_as_one_record(file: File) -> bytes:
    most = MOST_RECORD_BYTES if file.zipped else min(file.size, MOST_RECORD_BYTES)  # room for that much is reserved
    with file.open() as stream:
        content: bytes = stream.read(most + 1)
    if len(content) > MOST_RECORD_BYTES:
        raise InputError(f"{file.path}: is over the limit of {MOST_RECORD_BYTES >> 20} MB")
    return content
