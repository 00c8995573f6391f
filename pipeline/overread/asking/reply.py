"""The reply that is asked for: a pydantic model, whose fields become typed columns."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from datetime import date
from typing import Annotated, Any, Literal

from pydantic import BaseModel, create_model

from overread.core import engine
from overread.errors import ConfigError

_SQL_TYPES = {"string": "varchar", "integer": "bigint", "number": "double", "boolean": "boolean"}
_SQL_FORMATS = {"date": "date", "date-time": "timestamptz"}
_FIELD_TYPES: dict[str, Any] = {"str": str, "int": int, "float": float, "bool": bool, "date": date, "list": list[str]}
_FIELD = re.compile(r"(?P<name>[^\W\d_]\w*)\s*:\s*(?P<kind>.+?)(?P<optional>\?)?")
_MOST_DEPTH = 8


@dataclass(frozen=True)
class Quote:
    """Marks a field as words copied from a column of the input: `Annotated[str, Quote("text")]`."""

    column: str


def columns_of(reply: type[BaseModel]) -> dict[str, str]:
    """A DuckDB type for each field."""
    schema = reply.model_json_schema(by_alias=False)

    def sql_type(node: dict[str, Any], path: list[str]) -> str:
        options = [option for option in node.get("anyOf", [node]) if option.get("type") != "null"]
        if len(options) == 1 and len(path) <= _MOST_DEPTH:
            (node,) = options
            if "$ref" in node:
                return sql_type(schema["$defs"][node["$ref"].rpartition("/")[2]], path)
            if node.get("type") in _SQL_TYPES:
                return _SQL_FORMATS.get(node.get("format", ""), _SQL_TYPES[node["type"]])
            if "items" in node:
                return f"{sql_type(node['items'], [*path, '[]'])}[]"
            if fields := node.get("properties"):
                inner = (f"{engine.identifier(name)} {sql_type(each, [*path, name])}" for name, each in fields.items())
                return f"struct({', '.join(inner)})"
        raise ConfigError(
            f"reply: {path[0]} fits no column; use str, int, float, bool, date, a Literal, a list or a model"
        )

    if not schema.get("properties"):
        raise ConfigError("reply: expected a pydantic model with at least one field, and none that holds itself")
    return {name: sql_type(node, [name]) for name, node in schema["properties"].items()}


def quotes_of(reply: type[BaseModel]) -> dict[str, str]:
    """The column that each quoted field is from."""
    return {
        name: mark.column
        for name, field in reply.model_fields.items()
        for mark in _marks(field.metadata, field.annotation)
    }


def _marks(metadata: Sequence[Any], annotation: Any) -> Iterator[Quote]:
    """Also where the mark is inside the type, as in `Annotated[str, Quote("text")] | None`."""
    yield from (mark for mark in metadata if isinstance(mark, Quote))
    for inner in getattr(annotation, "__args__", ()):
        yield from _marks(getattr(inner, "__metadata__", ()), inner)


def reply_from_fields(fields: Sequence[str]) -> type[BaseModel]:
    """From the command line's `signed:bool`, `signer:str?`, `side:left|right` or `proof:quote(text)`."""
    declared: dict[str, Any] = {}
    for field in fields:
        written = _FIELD.fullmatch(field.strip())
        if not written or not (kind := _field_type(written["kind"].strip())):
            raise ConfigError(
                f"--field {field}: expected NAME:TYPE, where TYPE is {', '.join(_FIELD_TYPES)}, choices such as "
                "left|right, or quote(COLUMN). Add ? if it may be null"
            )
        declared[written["name"]] = (kind | None if written["optional"] else kind, ...)
    return create_model("Reply", **declared)


def _field_type(written: str) -> Any:
    if quoted := re.fullmatch(r"quote\((.+)\)", written):
        return Annotated[str, Quote(quoted[1])]
    choices = tuple(choice.strip() for choice in written.split("|"))
    return Literal[choices] if len(choices) > 1 else _FIELD_TYPES.get(written)
