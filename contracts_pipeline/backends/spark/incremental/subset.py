"""Some parts of a table on a cluster, as a table of their own."""

from collections.abc import Collection, Iterable, Mapping, Sequence
from contextlib import suppress
from datetime import datetime, timedelta
from typing import Any, NamedTuple

from contracts_pipeline.backends.spark.incremental.listing import DIALECT, FILE_NAME, ListedFile
from contracts_pipeline.backends.spark.quoting import quoted, text
from contracts_pipeline.backends.spark.tables import RemoteTable
from contracts_pipeline.backends.table import FILE_NUMBER
from contracts_pipeline.contract.types import DataType

_EPOCH = datetime.fromisoformat("1970-01-01")
_DAY = 86_400_000_000
_MOST_RANGES = 32
_STRING = DataType("string")

Range = tuple[int, int]


class Part(NamedTuple):
    """All the files that have one name, or that are in one storage partition."""

    key: tuple[Any, ...]
    files: Sequence[ListedFile]

    @property
    def rows(self) -> int:
        return sum(file.rows for file in self.files)


class RemoteSubset(RemoteTable):
    """The rows of some parts, with each part's position among them in the hidden column FILE_NUMBER."""

    derived = frozenset([FILE_NUMBER])

    def __init__(
        self,
        whole: RemoteTable,
        parts: Sequence[Part],
        by: Sequence[str] | None,
        times: Mapping[str, Collection[Range]],
    ) -> None:
        """`by` has the partition columns whose values are the parts' keys, or is None if the key is a file's name.

        `times` has, by column, ranges that hold all of the parts' values. Not every server skips a file by its name,
        but all skip by partition values and by statistics, so the statement names those too.
        """
        self.cluster, self.label, self.description = whole.cluster, whole.label, whole.description
        self.columns, self.plain_types = whole.columns, whole.plain_types
        self._whole, self._parts, self._by = whole, parts, by
        self.listed_rows = {place: part.rows for place, part in enumerate(parts) if part.rows}
        """The rows that a scan must find, by FILE_NUMBER."""
        files = [file for part in parts for file in part.files]
        conditions = [
            _among(quoted(name), {file.partition[name] for file in files}, whole.columns[name])
            for name in files[0].partition
        ]
        for name, ranges in times.items():
            with suppress(OverflowError):
                conditions.append(_within(quoted(name), ranges, whole.columns[name]))
        if by is None:
            conditions.append(_among(FILE_NAME, {file.name for file in files}, _STRING))
        keys = {FILE_NAME: _STRING} if by is None else {quoted(name): whole.columns[name] for name in by}
        names = [f"__contracts_key{place}" for place in range(len(keys))]
        with_keys = ", ".join([*map(quoted, whole.columns), *map("{} AS {}".format, keys, names)])
        numbered = ", ".join(
            f"({', '.join(map(_literal, part.key, keys.values()))}, {place})" for place, part in enumerate(parts)
        )
        self.relation = (
            f"(SELECT {', '.join(f'stored.{quoted(name)}' for name in whole.columns)}, parts.{FILE_NUMBER} "
            f"FROM (SELECT {with_keys} FROM {whole.relation} WHERE {' AND '.join(conditions)}) AS stored "
            f"JOIN (SELECT * FROM VALUES {numbered} AS listed({', '.join(names)}, {FILE_NUMBER})) AS parts "
            f"ON {' AND '.join(f'(stored.{name} <=> parts.{name})' for name in names)}) AS subset"
        )

    def without_times(self) -> "RemoteSubset":
        """Returns the same rows by a statement that does not rely on the files' statistics."""
        return RemoteSubset(self._whole, self._parts, self._by, {})


def _among(column: str, values: Collection[Any], stored: DataType) -> str:
    listed = ", ".join(_literal(value, stored) for value in sorted(value for value in values if value is not None))
    return _any_of([*([f"{column} IN ({listed})"] if listed else []), *([f"{column} IS NULL"] * (None in values))])


def _within(column: str, ranges: Collection[Range], stored: DataType) -> str:
    if len(ranges) > _MOST_RANGES:
        ranges = [(min(least for least, _ in ranges), max(greatest for _, greatest in ranges))]
    between = (f"{column} BETWEEN {_literal(a, stored)} AND {_literal(b, stored)}" for a, b in sorted(ranges))
    return _any_of([*between, f"{column} IS NULL"])


def _any_of(conditions: Iterable[str]) -> str:
    return f"({' OR '.join(conditions)})"


def _literal(value: Any, stored: DataType) -> str:
    if value is None or stored.kind not in ("string", "date", "timestamp", "timestamp_ntz"):
        return f"CAST({'NULL' if value is None else value} AS {stored.kind})"
    if stored.kind == "timestamp_ntz":
        return f"CAST('{(_EPOCH + timedelta(microseconds=value)).isoformat(' ')}' AS timestamp_ntz)"
    if stored.kind == "string":
        return DIALECT.sql(text(value))
    return f"date_from_unix_date({value // _DAY})" if stored.kind == "date" else f"timestamp_micros({value})"
