"""Cut JSON Lines, one large array or a run of objects into records, without parsing them."""

import codecs
import io
import json
import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from overread.errors import InputError
from overread.inputs.files import File

BLOCK_BYTES = 24 << 20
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


def split(file: File) -> Iterator[Texts]:
    with io.BufferedReader(file.open()) as stream:
        block_bytes = BLOCK_BYTES if file.zipped else min(BLOCK_BYTES, file.size + 1)
        data = stream.read(block_bytes).removeprefix(codecs.BOM_UTF8)
        if b"\0" in data[:64]:
            raise InputError(f"{file.path}: not UTF-8 text (UTF-16 or binary); save it as UTF-8")
        if not stream.peek(1):
            data = _unfenced(data)
        ends_lines_with_return = b"\n" not in data and b"\r" in data  # as old Macs did
        data = data.replace(b"\r", b"\n") if ends_lines_with_return else data
        cut = _layout(data, file.suffix)
        if cut is _cut_array:
            data = data.replace(b"[", b" ", 1)
        line = 1
        while data:
            ends, cleaned = cut(data)
            newlines = ends - 1 if cut is _cut_lines else _newlines(data)
            if not stream.peek(1):
                ends = np.append(ends, len(data))
            if np.diff(ends, prepend=0, append=len(data)).max() > MOST_RECORD_BYTES:
                raise InputError(f"{file.path}: a record at or after line {line} is over {MOST_RECORD_BYTES >> 20} MB")
            if len((texts := _texts(cleaned, ends, newlines, line)).lines):
                yield texts
            used = int(ends[-1]) if len(ends) else 0
            line += int(np.searchsorted(newlines, used))
            data = data[used:] + stream.read(block_bytes)
            data = data.replace(b"\r", b"\n") if ends_lines_with_return else data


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


def _layout(head: bytes, suffix: str) -> Callable[[bytes], tuple[np.ndarray, bytes]]:
    """Judged by content first, since arrays get named .jsonl and lines get named .json."""
    has_object_lines = _WHOLE_OBJECT_LINE.search(head) is not None
    if has_object_lines and suffix != ".json" and not head.lstrip().startswith((b"[\n", b"[\r")):
        return _cut_lines
    if _OPENS_ARRAY.match(head):
        return _cut_array
    if _OPENS_SPREAD_OBJECT.match(head):
        return _cut_objects
    return _cut_lines if has_object_lines or suffix != ".json" else _cut_objects


def _cut_lines(data: bytes) -> tuple[np.ndarray, bytes]:
    return _newlines(data) + 1, data


def _cut_objects(data: bytes) -> tuple[np.ndarray, bytes]:
    places, marks, depths = _structure(data)
    return places[(marks == _CLOSE) & (depths == 0)] + 1, data


def _cut_array(data: bytes) -> tuple[np.ndarray, bytes]:
    """`data` starts inside the array. Its separators are blanked, which leaves each element as JSON of its own."""
    places, marks, depths = _structure(data)
    separators = places[((marks == _COMMA) & (depths == 0)) | ((marks == _CLOSE) & (depths == -1))]
    cleaned = np.frombuffer(data, np.uint8).copy()
    cleaned[separators] = ord(" ")
    return separators + 1, cleaned.tobytes()


def depth(data: bytes) -> int:
    return int(_structure(data)[2].max(initial=0))


def _structure(data: bytes) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The brackets and commas outside strings: their places, their kinds, and the depth after each."""
    unescaped = data.replace(b"\\\\", b"__").replace(b'\\"', b"__")
    every = np.frombuffer(unescaped.translate(_MARK_OF_BYTE), np.uint8)
    places = np.flatnonzero(every != 0)
    marks = every[places]
    quotes = marks == _QUOTE
    outside = np.flatnonzero(~(np.logical_xor.accumulate(quotes) | quotes))
    places, marks = places[outside], marks[outside]
    return places, marks, np.cumsum((marks == _OPEN).astype(np.int8) - (marks == _CLOSE), dtype=np.int32)


def _newlines(data: bytes) -> np.ndarray:
    codes, step = np.frombuffer(data, np.uint8), 1 << 18  # in steps that stay in the CPU's cache
    return np.concatenate(
        [np.flatnonzero(codes[at : at + step] == ord("\n")) + at for at in range(0, len(codes), step)]
    )


def _texts(data: bytes, ends: np.ndarray, newlines: np.ndarray, first_line: int) -> Texts:
    offsets = np.concatenate([[0], ends]).astype(np.int64)
    records = pa.Array.from_buffers(pa.large_binary(), len(ends), [None, pa.py_buffer(offsets), pa.py_buffer(data)])
    indents = pc.find_substring_regex(records, r"\S").to_numpy()
    filled = indents >= 0
    lines = first_line + np.searchsorted(newlines, offsets[:-1] + indents)[filled]
    count = len(lines)
    return Texts(records[:count] if filled[:count].all() else records.filter(filled), lines)
