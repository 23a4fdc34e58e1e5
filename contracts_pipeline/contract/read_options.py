"""The `read_options` section of a contract."""

from dataclasses import dataclass

from pydantic import with_config

from contracts_pipeline.contract.columns import SECTION
from contracts_pipeline.contract.scalars import Count, Label, Marker, Text


@with_config(SECTION)
@dataclass(frozen=True, kw_only=True)
class ReadOptions:
    """How to read a text file or workbook. Other data ignores them."""

    null_values: tuple[Marker, ...] = ()
    """Texts that mean a missing value, such as NA."""
    delimiter: Text | None = None
    """The character between cells."""
    decimal: Text | None = None
    """The decimal mark."""
    thousands: Text | None = None
    """The character that groups digits."""
    date_format: Label | None = None
    """As %d/%m/%Y, or as Spark's dd/MM/yyyy."""
    encoding: Label | None = None
    """Such as utf-8 or windows-1252."""
    header: Count | None = None
    """The line that holds the column names, counted from 1."""
    sheet: Label | None = None
    """The workbook's sheet."""
