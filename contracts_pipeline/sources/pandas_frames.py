"""pandas to Arrow.

pandas makes every integer 64 bits wide, a float once one is missing, and every date a timestamp. So a column
takes its declared numeric or date type whenever its values cast to it without loss.
"""

from datetime import datetime
from numbers import Number
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

from contracts_pipeline.contract.model import Contract
from contracts_pipeline.contract.types import MAX_PRECISION, DataType, fits, match_name
from contracts_pipeline.sources.arrow_types import from_arrow, readable, to_arrow

_CAST_ERRORS = (pa.ArrowException, OverflowError, TypeError, ValueError)


def pandas_to_arrow(frame: Any, contract: Contract) -> tuple[pa.Table, set[str], dict[str, pa.DataType]]:
    """The table; the columns whose objects have no one type, which hold nulls in it; and the types of those cast."""
    series = [(str(name), column) for name, column in frame.items()]
    named_levels = [name for name in frame.index.names if name is not None and name not in frame.columns]
    series += [(str(name), frame.index.get_level_values(name)) for name in named_levels]
    names = [name for name, _ in series]
    declared = {match_name(name, names): declared for name, declared in contract.types.items()}
    arrays, mixed, cast = [], set(), {}
    for name, column in series:
        values = _converted(column, declared.get(name))
        if values is None:
            values = pa.nulls(len(frame))
            mixed.add(name)
        if name in declared and name not in mixed:
            before, values = values.type, _as_declared(values, declared[name])
            after = to_arrow(declared[name]) if pa.types.is_null(values.type) else values.type
            if after is not None and values.type != before and declared[name].kind != "boolean":
                cast[name] = after
        arrays.append(values)
    return pa.table(arrays, names=names), mixed, cast


def _converted(column: Any, declared: DataType | None) -> pa.Array | None:
    column = column.sparse.to_dense() if hasattr(column, "sparse") else column
    try:
        if column.dtype == object and declared and declared.kind == "map":
            return _as_map(column)
        values = pa.array(column, from_pandas=True)
    except _CAST_ERRORS:
        return None
    # Arrow bends later objects to the type of the first: 5 becomes a date, and a zoned time loses its zone.
    if column.dtype == object and from_arrow(values.type).family in ("number", "date", "timestamp"):
        return values if len(set(map(_sort_of, column.dropna()))) <= 1 else None
    return values


def _sort_of(value: object) -> object:
    if isinstance(value, datetime):
        return "zoned" if value.tzinfo else "zone-less"
    return "number" if isinstance(value, Number) and not isinstance(value, bool) else type(value)


def _as_map(column: Any) -> pa.Array:
    """Arrow takes dictionaries for structs, and its own maps come back as lists of pairs."""
    entries = [entry for row in column.dropna() for entry in dict(row).items()]
    keys, items = (pa.array([entry[part] for entry in entries], from_pandas=True).type for part in (0, 1))
    return pa.array(column, pa.map_(keys if entries else pa.string(), items), from_pandas=True)


def _as_declared(values: pa.Array, declared: DataType) -> pa.Array:
    stored = from_arrow(values.type)
    if fits(stored, declared) and declared.kind not in ("struct", "array"):
        return values
    # A column without a value is float64 or object in pandas, whatever it was meant to be.
    if values.null_count == len(values) and not fits(stored, declared):
        return pa.nulls(len(values))
    return _narrowed(values.combine_chunks() if isinstance(values, pa.ChunkedArray) else values, declared)


def _narrowed(values: pa.Array, declared: DataType) -> pa.Array:
    if pa.types.is_struct(values.type) and declared.fields and values.type.num_fields:
        names = [field.name for field in values.type]
        wanted = {match_name(name, names): field for name, field in declared.fields}
        parts = [_narrowed(p, wanted[n]) if n in wanted else p for n, p in zip(names, values.flatten(), strict=True)]
        return pa.StructArray.from_arrays(parts, names, mask=values.is_null())
    if pa.types.is_list(values.type) and declared.kind == "array" and declared.element and not values.offset:
        items = _narrowed(values.values, declared.element)
        return pa.ListArray.from_arrays(values.offsets, items, mask=values.is_null())
    if pa.types.is_map(values.type) and declared.key and declared.element and not values.offset:
        keys, items = _narrowed(values.keys, declared.key), _narrowed(values.items, declared.element)
        return pa.MapArray.from_arrays(values.offsets, keys, items, mask=values.is_null())
    stored = from_arrow(values.type)
    castable = stored.family == declared.family == "number" or (stored.family, declared.kind) == ("timestamp", "date")
    if fits(stored, declared) or not castable:
        return values
    try:
        return _cast_without_loss(values, declared)
    except _CAST_ERRORS:
        return values


def _cast_without_loss(values: pa.Array, declared: DataType) -> pa.Array:
    values = values.dictionary_decode() if pa.types.is_dictionary(values.type) else values.cast(readable(values.type))
    if declared.kind == "date":
        values = pc.local_timestamp(values) if values.type.tz else values
    if pa.types.is_floating(values.type):
        values = pc.if_else(pc.is_nan(values), None, values)
        if declared.kind == "float" and values.cast(pa.float32()).cast(values.type).equals(values):
            return values.cast(pa.float32())
    target = to_arrow(declared) or pa.decimal128(MAX_PRECISION, 0 if pa.types.is_integer(values.type) else 18)
    # Through text, so that 10.1 is the decimal that was meant, not the binary fraction nearest to it.
    by_text = pa.types.is_decimal(target) or pa.types.is_decimal(values.type) or target == pa.float32()
    cast = (values.cast(pa.string()) if by_text and not pa.types.is_integer(target) else values).cast(target)
    back = (cast.cast(pa.string()) if by_text and not pa.types.is_integer(values.type) else cast).cast(values.type)
    if pc.any(pc.not_equal(back, values)).as_py():
        raise ValueError("the cast loses something")
    return cast
