"""What the Postgres driver gives as text, as bytes or wrongly, in the types that a contract can declare."""

from collections.abc import Mapping

import pyarrow as pa

from contracts_pipeline.backends.adbc.database import Database
from contracts_pipeline.backends.adbc.table import AdbcTable, Selected, as_given
from contracts_pipeline.backends.arrow.types import from_arrow
from contracts_pipeline.backends.connections.table import declared_columns
from contracts_pipeline.contract.model import Contract
from contracts_pipeline.contract.types import MAX_PRECISION, DataType, fits

_TIMES = ("date", "timestamp", "timestamptz")


class AdbcPostgresTable(AdbcTable):
    def _describe(self, database: Database, contract: Contract) -> Mapping[str, Selected]:
        fields = self._fields(database)
        declared = {name: each.full_type for name, each in declared_columns(contract, fields.names).items()}
        selected = {}
        for field in fields:
            name, is_array = database.quoted(field.name), pa.types.is_list(field.type)
            leaf = field.type.value_field if is_array else field
            stored, text = _metadata(leaf, "type"), pa.list_(pa.string()) if is_array else pa.string()
            if stored in ("numeric", "money"):
                size = _size(leaf)
                if size is None and (field.name in declared or not declared):
                    size = self._size_of_values(database, name, declared.get(field.name), is_array=is_array)
                selected[field.name] = _number(name, size, is_array=is_array)
            elif stored == "inet":  # a cast would add a mask that the value is never shown with
                selected[field.name] = as_given(_each(name, "abbrev(%s)", is_array=is_array), text)
            elif stored == "bpchar" or isinstance(leaf.type, pa.BaseExtensionType):  # the cast drops the padding
                selected[field.name] = as_given(f"{name}::text{'[]' * is_array}", text)
            elif stored in _TIMES:
                selected[field.name] = as_given(_each(name, _finite("%s", stored), is_array=is_array), field.type)
            else:
                selected[field.name] = as_given(name, field.type)
        return selected

    def _size_of_values(
        self, database: Database, name: str, declared: DataType | None, *, is_array: bool
    ) -> tuple[int, int] | None:
        """Returns a precision and scale for a bare `numeric`: the contract's if all values fit, and None if none do."""
        values = f"SELECT {f'unnest({name})' if is_array else name}::numeric AS n {self._from}"
        ((digits, scale, is_infinite),) = database.rows(
            "SELECT coalesce(max(length(ltrim(trunc(abs(n))::text, '0'))), 0), coalesce(max(min_scale(n)), 0),"
            f" bool_or(abs(n)::text = 'Infinity') FROM ({values}) AS numbers WHERE n <> 'NaN'"
        )
        if is_infinite or digits + scale > MAX_PRECISION:
            return None
        wanted = declared and (declared.element or declared)
        if wanted and wanted.precision and digits + scale == 0:
            return wanted.precision, wanted.scale or 0
        if wanted and wanted.precision and fits(DataType("decimal", precision=digits + scale, scale=scale), wanted):
            return wanted.precision, wanted.scale or 0
        return MAX_PRECISION, scale


def _metadata(field: pa.Field, name: str) -> str:
    return str((field.metadata or {}).get(f"POSTGRESQL:{name}".encode(), b"").decode())


def _size(field: pa.Field) -> tuple[int, int] | None:
    """Returns the precision and scale that a column declares, if a decimal can have them."""
    precision, scale = divmod(int(_metadata(field, "typmod") or -1) - 4, 1 << 16)
    return (precision, scale) if scale <= precision <= MAX_PRECISION else None


def _number(name: str, size: tuple[int, int] | None, *, is_array: bool) -> Selected:
    # As text, since a cast in Postgres would round a value that no longer fits.
    value = "nullif(%s::numeric, 'NaN')::text" if size else "%s::numeric::float8"
    leaf = pa.decimal128(*size) if size else pa.float64()
    target = pa.list_(leaf) if is_array else leaf
    return Selected(_each(name, value, is_array=is_array), from_arrow(target), lambda values: values.cast(target))


def _finite(value: str, stored: str) -> str:
    """The driver's arithmetic overflows on infinity, which would then lie in the past."""
    first, last = f"'0001-01-02'::{stored}", f"'9999-12-30'::{stored}"
    return f"CASE {value} WHEN 'infinity' THEN {last} WHEN '-infinity' THEN {first} ELSE {value} END"


def _each(name: str, template: str, *, is_array: bool) -> str:
    if not is_array:
        return template.replace("%s", name)
    items = f"ARRAY(SELECT {template.replace('%s', '__item')} FROM unnest({name}) AS __item)"
    return f"CASE WHEN {name} IS NOT NULL THEN {items} END"
