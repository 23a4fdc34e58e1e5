"""Every format is read into cells of text. This module defines them, and the Arrow helpers that parsers share."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any, Protocol

import pyarrow as pa
import pyarrow.compute as pc

from contracts_pipeline.backends.readers.text.cell_bytes import may_be_marked

# Unicode keeps these two for a program's own use, so no text holds them.
NATIVE = "\ufdd0"
"""The prefix of a number or time that JSON or a workbook stores as such. No local spelling applies to it."""
INVALID = "\ufdd1"
"""The prefix of a cell that no type reads: a workbook's #REF!, or an object where a single value belongs."""
WRONG_SHAPE = -1
"""The size that marks a value which should be an array, map or struct, and is something else."""

Key = tuple[str | None, ...]
"""The path of a stored column: field names, and None for each step into an array or map."""


@dataclass(frozen=True)
class Chunk:
    """Some rows of a file.

    The array of a plain column holds its cells. That of a nested column holds the size of each value, and its fields or
    items have arrays of their own.
    """

    rows: int
    arrays: dict[Key, pa.Array]


class Reader(Protocol):
    """Reads one file of some format as chunks of cells."""

    delimiter: str | None
    names_may_be_data: bool

    def chunks(self) -> Iterator[Chunk]: ...

    def locate(self, row: int) -> str:
        """Returns the place of a row in the file, such as `line 7`. Rows are counted from 0."""


def matches(cells: pa.Array, pattern: str) -> pa.Array:
    return pc.match_substring_regex(cells, f"^(?:{pattern})$")


def count_true(mask: pa.Array) -> int:
    return int(mask.true_count)


def first_true(mask: pa.Array) -> int:
    return int(pc.indices_nonzero(mask)[0].as_py())


def null_unless(mask: pa.Array, values: pa.Array) -> pa.Array:
    """Returns the values, with null wherever the mask is not true."""
    return values if count_true(mask) == len(mask) else pc.if_else(mask, values, None)


def strip_native(cells: pa.Array) -> pa.Array:
    return pc.utf8_ltrim(cells, NATIVE) if may_be_marked(cells) else cells


def map_distinct(values: pa.Array, convert: Callable[[Any], object], result: pa.DataType) -> pa.Array:
    """Applies a Python function to the values, calling it only once for each distinct one."""
    encoded = values.dictionary_encode()
    return pa.array([convert(value) for value in encoded.dictionary.to_pylist()], result).take(encoded.indices)


def cast_all(cells: pa.Array, target: pa.DataType) -> pa.Array | None:
    """Returns the cells cast to the type, or None if any of them does not cast."""
    try:
        cells[:16].cast(target)  # a cast that fails everywhere is slow
        return cells.cast(target)
    except pa.ArrowInvalid:
        return None
