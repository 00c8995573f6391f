"""BigQuery's lists. Having loaded Parquet, it holds and writes `[x]` as `{list: [{element: x}]}`."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc


def with_plain_lists(table: pa.Table) -> pa.Table:
    for position, field in enumerate(table.schema):
        if _holds_wrapped_list(field.type) and len(table):
            chunks = [_plain(chunk) for chunk in table.column(position).chunks]
            table = table.set_column(position, field.name, pa.chunked_array(chunks))
    return table


def _plain(values: pa.Array) -> pa.Array:
    kind = values.type
    if not _holds_wrapped_list(kind):
        return values
    if _is_wrapped_list(kind):
        lists = values.flatten()[0]
        items = lists.flatten()
        is_boxed = _only_field(items.type) in ("element", "item")
        return _refilled(lists, _plain(items.flatten()[0] if is_boxed else items))
    if _is_list(kind):
        return _refilled(values, _plain(values.flatten()))
    return pa.StructArray.from_arrays(list(map(_plain, values.flatten())), kind.names, mask=values.is_null())


def _refilled(lists: pa.Array, items: pa.Array) -> pa.Array:
    lengths = pc.list_value_length(lists).fill_null(0).to_numpy()
    offsets = np.cumulative_sum(lengths, dtype=np.int64, include_initial=True)
    return pa.LargeListArray.from_arrays(offsets, items, mask=lists.is_null())


def _holds_wrapped_list(kind: pa.DataType) -> bool:
    if pa.types.is_struct(kind):
        return _is_wrapped_list(kind) or any(_holds_wrapped_list(field.type) for field in kind)
    return _is_list(kind) and _holds_wrapped_list(kind.value_type)


def _is_wrapped_list(kind: pa.DataType) -> bool:
    return _only_field(kind) == "list" and _is_list(kind.field(0).type)


def _is_list(kind: pa.DataType) -> bool:
    return isinstance(kind, pa.ListType | pa.LargeListType) and not pa.types.is_map(kind)


def _only_field(kind: pa.DataType) -> str | None:
    return kind.field(0).name if pa.types.is_struct(kind) and kind.num_fields == 1 else None
