"""Defines the parser of a column's cells, and the parsers of text and booleans."""

from collections import Counter
from dataclasses import dataclass, field

import pyarrow as pa
import pyarrow.compute as pc

from contracts_pipeline.backends.readers.text.cell_bytes import empty_as_null, may_be_marked, may_be_padded
from contracts_pipeline.backends.readers.text.cells import INVALID, NATIVE, count_true, null_unless, strip_native
from contracts_pipeline.backends.readers.text.density import Density
from contracts_pipeline.contract.read_options import ReadOptions
from contracts_pipeline.contract.types import DataType

_NULL_MARKERS = (
    *("NA", "N/A", "n/a", "na", "#N/A", "<NA>", "NULL", "null", "Null", "None", "none", "nil"),
    *("NaN", "nan", "NaT", "\\N", "-", "--", "?", ".", ""),
)
_BOOLEANS = (
    *(("true", "false"), ("1", "0"), ("yes", "no"), ("t", "f"), ("y", "n"), ("1.0", "0.0")),
    *(("wahr", "falsch"), ("vrai", "faux"), ("verdadero", "falso")),  # as Excel saves them in those languages
)


@dataclass
class CsvDialect:
    """How one file, of any format, spells its values: what the contract states, and what all its columns show."""

    options: ReadOptions
    timezone: str
    empty_is_missing: bool
    delimiter: str | None = None
    decimal_marks: Counter[str] = field(default_factory=Counter)
    """For each mark, how many numbers can only be read with it as their decimal mark."""
    at_risk: Counter[str] = field(default_factory=Counter)
    """For each mark, how many fractions would grow a thousandfold if it were the decimal mark."""
    numbers: int = 0
    date_orders: Counter[tuple[str, str]] = field(default_factory=Counter)
    """For each style and order, the most dates that show it in one column that settles its own order."""
    density: Density = field(default_factory=Density)


class Parser:
    """Reads one column of one file: `observe` sees every cell before `parse` sees any."""

    def __init__(self, declared: DataType, dialect: CsvDialect) -> None:
        self.declared = declared
        self.dialect = dialect

    def clean(self, cells: pa.Array) -> pa.Array:
        """Returns the cells without padding, and null where they are missing."""
        return self._without_markers(pc.utf8_trim_whitespace(cells) if may_be_padded(cells) else cells)

    def _without_markers(self, cells: pa.Array) -> pa.Array:
        if markers := self.dialect.options.null_values:
            bare = cells if self.dialect.delimiter else _strip_prefix(cells)
            cells = null_unless(pc.invert(pc.is_in(bare, pa.array(markers))), cells)
        return empty_as_null(cells) if self.dialect.empty_is_missing else cells

    def observe(self, cells: pa.Array) -> pa.Array | None:
        """Notes how the cells are spelled.

        Where they are plain it may return their values, to be kept in their place. Cast back to text, those must parse
        as the cells do, whatever the rest of the file holds.
        """
        return None

    def changes_nothing(self, kept: pa.DataType) -> bool:
        """Returns whether cells or values that were kept in this type are known to need no parsing."""
        return bool(kept != pa.string())

    def parse(self, cells: pa.Array, target: pa.DataType) -> pa.Array:
        """Returns the values, with null where a cell does not parse."""
        raise NotImplementedError

    def hint(self, failed: pa.Array) -> str | None:
        """Returns advice on what might make these cells parse. It quotes no cell but a well-known null marker."""
        known = pa.array(_NULL_MARKERS)
        if found := known.filter(pc.is_in(known, _strip_prefix(failed))).to_pylist():
            listed = ", ".join(f"'{marker}'" for marker in found)
            return f"if {listed} means a missing value, set read_options.null_values: [{listed}]"
        return None


def _strip_prefix(cells: pa.Array) -> pa.Array:
    return pc.utf8_ltrim(cells, NATIVE + INVALID)


class TextParser(Parser):
    def __init__(self, declared: DataType, dialect: CsvDialect) -> None:
        super().__init__(declared, dialect)
        self._observed = self._saw_invalid = False

    def changes_nothing(self, kept: pa.DataType) -> bool:
        return self._observed and not self._saw_invalid

    def observe(self, cells: pa.Array) -> None:
        self._observed = True
        self._saw_invalid |= may_be_marked(cells) and bool(count_true(pc.starts_with(cells, INVALID)))

    def clean(self, cells: pa.Array) -> pa.Array:
        return self._without_markers(cells if self.dialect.delimiter else strip_native(cells))

    def parse(self, cells: pa.Array, target: pa.DataType) -> pa.Array:
        return null_unless(pc.invert(pc.starts_with(cells, INVALID)), cells).cast(target)


class BooleanParser(Parser):
    """Parses booleans. A column has one pair of words, that of most of its cells."""

    def __init__(self, declared: DataType, dialect: CsvDialect) -> None:
        super().__init__(declared, dialect)
        self._votes = dict.fromkeys(_BOOLEANS, 0)

    def observe(self, cells: pa.Array) -> None:
        words = pc.utf8_lower(strip_native(cells))
        for pair in _BOOLEANS:
            self._votes[pair] += count_true(pc.is_in(words, pa.array(pair)))

    def parse(self, cells: pa.Array, target: pa.DataType) -> pa.Array:
        pair = max(self._votes, key=self._votes.__getitem__)
        return pc.equal(pc.index_in(pc.utf8_lower(strip_native(cells)), pa.array(pair)), 0)
