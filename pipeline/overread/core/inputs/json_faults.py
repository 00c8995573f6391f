"""What DuckDB's parser lets pass: a trailing comma, a list or a text of the wrong kind, `true` as 1, a repeated key.

Cheap tests over whole columns pick out the few records where that may have happened, and only those are parsed again.
"""

import json
import math
from collections.abc import Iterable, Iterator, Mapping
from functools import lru_cache
from typing import Any

import numpy as np
import polars as pl
import pyarrow as pa
import pyarrow.compute as pc

from overread.core.inputs.json_split import depth
from overread.core.inputs.schema import AFTER_FIELD, NUMBER, InputSchema

MOST_DEPTH = 100

# All that DuckDB takes beyond JSON. Of these, Python's parser allows only NaN and Infinity as Python writes them.
# Searched for one by one, they take a quarter of the time.
_NOT_JSON = (r",[ \t\r\n]*\]", r",[ \t\r\n]*}", r"(?i-u:nan|inf|infinity)[ \t\r\n]*[,\]}]")


class _Ambiguous:
    """Stands for the differing values of a repeated key."""


def hidden_faults(texts: pa.Array, decoded: pa.StructArray, schema: InputSchema) -> pa.Array:
    """For each text, its first such fault."""
    records, (containers, numbers) = pl.Series(texts), _suspicious(schema)
    suspects = records.str.contains(containers)
    for pattern in _NOT_JSON:
        suspects |= records.str.contains(pattern)
    if records.str.contains("true|false").any():
        suspects |= records.str.contains(numbers)
    faults: list[str | None] = [None] * len(texts)

    def examine(rows: Iterable[int], for_repeats_only: bool = False) -> None:
        for row in rows:
            faults[row] = _first_fault(records[int(row)], schema, for_repeats_only)

    # A repeated key gives a record one key more than others with the same lists, so one of each build is examined.
    is_plain = (~suspects).fill_null(False).to_numpy()
    builds = pl.DataFrame([records.str.count_matches('":', literal=True), *_list_sizes(decoded)]).hash_rows().to_numpy()
    kinds, firsts = np.unique(builds[is_plain], return_index=True)
    examples = np.flatnonzero(is_plain)[firsts]
    examine(examples, for_repeats_only=True)
    faulty = kinds[np.array([faults[row] is not None for row in examples], bool)]
    examine(np.flatnonzero(suspects.fill_null(False).to_numpy() | (is_plain & np.isin(builds, faulty))))
    return pa.array(faults, pa.string())


def diagnosis(text: bytes) -> str:
    """Why a text is not a JSON object, in words that quote none of it."""
    try:
        json.loads(text.decode().strip())
    except UnicodeDecodeError:
        return "is not UTF-8 text"
    except json.JSONDecodeError as error:
        return f"is not JSON ({error.msg.removesuffix(' at')} at character {error.pos + 1} of the record)"
    except RecursionError, ValueError:
        return "is not JSON that can be read"
    return "is not valid JSON" if text.lstrip().startswith(b"{") else "is not a JSON object"


def _list_sizes(
    objects: pa.StructArray, owners: np.ndarray | None = None, count: int = 0, path: str = ""
) -> Iterator[pl.Series]:
    """For each list of objects at any depth, how many each record has."""
    owners, count = (np.arange(len(objects)), len(objects)) if owners is None else (owners, count)
    for field, values in zip(objects.type, objects.flatten(), strict=True):
        if pa.types.is_list(field.type) and pa.types.is_struct(field.type.value_type):
            inner = np.repeat(owners, pc.list_value_length(values).fill_null(0).to_numpy())
            yield pl.Series(f"{path}.{field.name}", np.bincount(inner, minlength=count))
            yield from _list_sizes(values.flatten(), inner, count, f"{path}.{field.name}")


@lru_cache(maxsize=16)
def _suspicious(schema: InputSchema) -> tuple[str, str]:
    def key(names: Iterable[str]) -> str:
        return rf'(?-u:\b)(?:{"|".join(names) or "@@@@"})"\s*:\s*'

    lists = key(name for name, shape in schema.fields.items() if isinstance(shape, list))
    numbers = key(name for name, shape in schema.fields.items() if shape == NUMBER)
    return rf'{lists}[^\[n\s]|{key(schema.prose)}[^"n\s]|\[{{8}}', f"{numbers}[tf]"


def _first_fault(text: str, schema: InputSchema, for_repeats_only: bool) -> str | None:
    if text.count("[") + text.count("{") > MOST_DEPTH and depth(text.encode()) > MOST_DEPTH:
        return f"is nested deeper than the limit of {MOST_DEPTH} levels"
    repeats: list[str] = []

    def noting_repeats(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
        record = dict(pairs)
        if len(record) < len(pairs):
            differing = [name for name, value in pairs if value != record[name]]
            record |= dict.fromkeys(differing, _Ambiguous())
            repeats.extend(differing)
        return record

    try:
        # NaN would differ from itself, and any number serves to check a value's kind.
        record = json.loads(text, parse_constant=lambda _: math.inf, object_pairs_hook=noting_repeats)
    except ValueError:
        return diagnosis(text.encode())
    if isinstance(record.get(schema.wrapper), _Ambiguous):
        return f"{schema.wrapper}{AFTER_FIELD}is given twice, with different values"
    return next(_faults(record, schema.shape, "", schema), None) if repeats or not for_repeats_only else None


def _faults(value: Any, shape: Any, path: str, schema: InputSchema) -> Iterator[str]:
    if isinstance(value, _Ambiguous):
        yield f"{path}{AFTER_FIELD}is given twice, with different values"
    elif isinstance(shape, list) and isinstance(value, list):
        for position, item in enumerate(value):
            yield from _faults(item, shape[0], f"{path}[{position}]", schema)
    elif isinstance(shape, Mapping) and isinstance(value, dict):
        for name in shape:
            if value.get(name) is not None:
                yield from _faults(value[name], shape[name], f"{path}.{name}".lstrip("."), schema)
    elif isinstance(shape, list):
        yield f"{path}{AFTER_FIELD}is not a list"
    elif shape == NUMBER and isinstance(value, bool):
        yield f"{path}{AFTER_FIELD}is not a number"
    elif path.rpartition(".")[2] in schema.prose and not isinstance(value, str):
        yield f"{path}{AFTER_FIELD}is not text"
