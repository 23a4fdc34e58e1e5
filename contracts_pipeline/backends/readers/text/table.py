"""Presents text files as one table."""

import errno
import gzip
import lzma
import os
import zipfile
import zlib
from collections import defaultdict
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from contextlib import closing, contextmanager
from functools import partial
from pathlib import PurePath
from typing import TypeVar

import pyarrow as pa

from contracts_pipeline.backends.readers.files import DataFile, short_names, without_values
from contracts_pipeline.backends.readers.folder import FolderTable
from contracts_pipeline.backends.readers.text.cells import Chunk, Key, Reader
from contracts_pipeline.backends.readers.text.columns import Column, FileCells, plan_columns
from contracts_pipeline.backends.readers.text.delimited import DelimitedReader
from contracts_pipeline.backends.readers.text.downloads import Downloads
from contracts_pipeline.backends.readers.text.errors import AmbiguousCell, UnreadableFile
from contracts_pipeline.backends.readers.text.fields import Field
from contracts_pipeline.backends.readers.text.json_rows import JsonReader
from contracts_pipeline.backends.readers.text.members import Member, members_of
from contracts_pipeline.backends.readers.text.parsers import CsvDialect
from contracts_pipeline.backends.readers.text.spool import SavedArray, SavedChunk, Spool
from contracts_pipeline.backends.readers.text.threads import map_in_threads
from contracts_pipeline.backends.readers.text.workbook import WorkbookReader
from contracts_pipeline.backends.table import FILE_NUMBER, ArrowStream, Table, TextReader, Texts, suits_text_readers
from contracts_pipeline.contract.columns import ColumnPath
from contracts_pipeline.contract.errors import SourceError
from contracts_pipeline.contract.model import Contract
from contracts_pipeline.contract.types import DataType

_READERS: dict[str, Callable[[Member, Field], Reader]] = {
    "csv": DelimitedReader,
    "json": JsonReader,
    "excel": WorkbookReader,
}
_FORMAT_NAMES = {"csv": "CSV", "json": "JSON", "excel": "a workbook"}
_APPLIES_TO = {"delimiter": {"csv"}, "encoding": {"csv", "json"}, "header": {"csv", "excel"}, "sheet": {"excel"}}

_Text = TypeVar("_Text", bound="TextTable")


def open_text(files: Sequence[DataFile], contract: Contract, label: str, *, partial: bool = False) -> Table:
    """Returns the files as a table. It reads every row now, so that no scan can fail.

    With `partial`, only the declared columns are read. A file that cannot be read is a `SourceError`.
    """
    return read_into(TextTable(files, contract, label), files, partial=partial)


def read_into(table: _Text, files: Sequence[DataFile], *, partial: bool = False) -> _Text:
    """Reads some or all of a new table's files, and closes it if that fails."""
    try:
        with closing(Downloads()) as downloads:
            table.read(files, downloads, partial=partial)
    except UnreadableFile as error:
        message = str(error)
    except BaseException:
        table.close()
        raise
    else:
        return table
    table.close()
    # Raised out here so that it has no context: libraries' errors quote cells.
    raise SourceError(message)


class TextTable(FolderTable):
    is_parsed = True

    def __init__(self, files: Sequence[DataFile], contract: Contract, label: str) -> None:
        self.label = label
        self._files, self._contract = files, contract
        self._folder = PurePath(os.path.commonpath([file.path.parent for file in files]))
        self._rows = {}
        self._spool = Spool()
        self._batches: dict[DataFile, list[SavedChunk[str]]] = {}
        self._flags: dict[ColumnPath, str] = {}
        self._types: dict[str, pa.DataType] = {}
        self._lacking: dict[DataFile, list[tuple[str, str]]] = {}
        """The columns that a file lacks, each with the name of its member within the file."""
        self._shapes: dict[DataFile, list[object]] = {}
        """All that a file adds to the columns, types, flags and hints. It is empty if that cannot be told by file."""

    def read(self, files: Sequence[DataFile], downloads: Downloads, *, partial: bool) -> None:
        contract, members = self._contract, self._members(files, downloads)
        with _naming_file(self.label):
            _refuse_unused_options(contract, {member.format for _, _, member in members})
        row = DataType("struct", fields=tuple((column.name, column.full_type) for column in contract.schema))
        read = [self._read_cells(file.shown + inner, member, row, contract, partial) for file, inner, member in members]
        with _naming_file(self.label):
            root = plan_columns(row, [cells for cells, _ in read])
        if partial:
            root.children = {name: column for name, column in root.children.items() if column.checked_as}
        self._types = {str(name): column.arrow_type for name, column in root.children.items()}
        self.hints = {}
        for index, ((file, inner, member), (cells, reader)) in enumerate(zip(members, read, strict=True)):
            with _naming_file(file.shown + inner):
                batches, hints = self._parse(root, index, cells, reader), root.take_hints()
            self.hints = hints | self.hints
            self._batches.setdefault(file, []).extend(batches)
            self._rows[file] = sum(batch.rows for batch in self._batches[file])
            self._lacking.setdefault(file, []).extend((str(c.path), inner) for c in root.walk() if index in c.absent)
            held = {name for batch in batches for name in batch.arrays}
            flagged = sorted(str(path) for path, name in self._flags.items() if name in held)
            shape = inner, member.format, reader.names_may_be_data, root.shape_of(index), flagged, hints
            self._shapes.setdefault(file, []).append(shape)
        if root.saw_nanoseconds:
            self._shapes.clear()
        self.columns = {str(name): column.type for name, column in root.children.items()}
        # Without any declared column, this may be an object keyed by ids.
        self.names_may_be_data |= self.columns.keys().isdisjoint(contract.types)
        self.unparsed = self._flags
        self._add_up(files)

    def _add_up(self, files: Sequence[DataFile]) -> None:
        self.approximate_rows = sum(self._rows.values())
        absent = defaultdict(list)
        for file in files:
            for column, inner in self._lacking[file]:
                absent[column].append(self._name_of(file) + inner)
        self.absent = dict(absent)

    def single_files(self, contract: Contract) -> Sequence[tuple[str, Callable[[], Table]]]:
        alone = (partial(open_text, [file], contract, self.label) for file in self._files)
        return list(zip(short_names(self._files), alone, strict=True))

    def _name_of(self, file: DataFile) -> str:
        return without_values(file.path.relative_to(self._folder))

    def _members(self, files: Sequence[DataFile], downloads: Downloads) -> list[tuple[DataFile, str, Member]]:
        """Returns each member with its file, and with its name within that file, which is empty for the only one."""
        members = []
        for file in files:
            with _naming_file(file.shown):
                found = members_of(downloads.local(file), self._name_of(file))
            members += [(file, member.name.removeprefix(self._name_of(file)), member) for member in found]
        return members

    def _read_cells(
        self, where: str, member: Member, row: DataType, contract: Contract, partial: bool
    ) -> tuple[FileCells, Reader]:
        dialect = CsvDialect(contract.read_options, contract.sla.timezone, empty_is_missing=member.format != "json")
        root = Field((), row, dialect)

        def wanted(chunk: Chunk) -> Chunk:
            arrays = root.observe(chunk)
            keys = (key for key in arrays if key and (not partial or root.children[key[0]].declared))
            return Chunk(chunk.rows, {key: arrays[key] for key in keys})

        def save(chunk: Chunk) -> SavedChunk[Key]:
            # Compressing takes as long as reading CSV does. Other formats are slower, and their arrays may be all gaps.
            compress = member.format != "csv"
            arrays = {key: self._spool.save(array, compress=compress) for key, array in chunk.arrays.items()}
            return SavedChunk(chunk.rows, arrays)

        with _naming_file(where):
            reader = _READERS[member.format](member, root)
            dialect.delimiter = reader.delimiter
            self.names_may_be_data |= reader.names_may_be_data
            chunks = list(map_in_threads(save, (wanted(chunk) for chunk in reader.chunks() if chunk.rows)))
        root.finish_observing()
        return FileCells(root, chunks), reader

    def _parse(self, root: Column, index: int, cells: FileCells, reader: Reader) -> list[SavedChunk[str]]:
        # The scan fills in the columns that this file lacks, since many files may each have their own.
        columns = {str(name): column for name, column in root.children.items() if column.sources[index]}
        batches = [SavedChunk[str](chunk.rows, {}) for chunk in cells.chunks]
        try:
            parsed = map_in_threads(lambda column: list(self._parse_column(column, index, cells)), columns.values())
            for name, chunks in zip(columns, parsed, strict=True):
                for batch, (values, failures) in zip(batches, chunks, strict=True):
                    batch.arrays[name] = values
                    batch.arrays.update({self._flag(path): failed for path, failed in failures.items()})
        except AmbiguousCell as ambiguous:
            raise UnreadableFile(f"{reader.locate(ambiguous.index)}: {ambiguous.cause}") from None
        return batches

    def _parse_column(
        self, column: Column, index: int, cells: FileCells
    ) -> Iterator[tuple[SavedArray, dict[ColumnPath, SavedArray]]]:
        """Yields the column's values for each chunk, with the flags of the cells that did not parse."""
        rows_before = 0
        for chunk in cells.chunks:
            if saved := column.saved_values(index, chunk):
                yield saved, {}
            else:
                try:
                    values, failures = column.build(index, chunk, chunk.rows)
                except AmbiguousCell as ambiguous:
                    raise AmbiguousCell(ambiguous.cause, rows_before + ambiguous.index) from None
                yield self._spool.save(values), {path: self._spool.save(failed) for path, failed in failures.items()}
            rows_before += chunk.rows

    def _flag(self, path: ColumnPath) -> str:
        """Returns the name of the hidden column that marks this column's unparsed cells."""
        if path not in self._flags:
            name = f"_unparsed_{len(self._flags)}"
            while name in map(str.lower, self._types):
                name = f"_{name}"
            self._flags[path] = name
            self._types[name] = pa.bool_()
        return self._flags[path]

    def scan(self, columns: Sequence[str]) -> ArrowStream:
        schema = pa.schema([(name, pa.int32() if name == FILE_NUMBER else self._types[name]) for name in columns])
        batches = (
            pa.RecordBatch.from_arrays([self._load(batch, name, place) for name in columns], schema=schema)
            for place, file in enumerate(self._files)
            for batch in self._batches[file]
        )
        stream: ArrowStream = pa.RecordBatchReader.from_batches(schema, batches)
        return stream

    def text_readers(self) -> Sequence[TextReader]:
        suits = suits_text_readers(self.approximate_rows, len(self._files))
        are_read = all(file in self._batches for file in self._files)
        return [partial(self._texts, file) for file in self._files] if suits and are_read else []

    def _texts(self, file: DataFile, columns: Mapping[str, bool]) -> Iterator[Texts]:
        for batch in self._batches[file]:
            yield {name: self._load(batch, name, 0) if in_full else None for name, in_full in columns.items()}

    def _load(self, batch: SavedChunk[str], name: str, place: int) -> pa.Array:
        if name == FILE_NUMBER:
            return pa.repeat(pa.scalar(place, pa.int32()), batch.rows)
        if name in batch.arrays:
            return batch.arrays[name].load()
        return pa.nulls(batch.rows, self._types[name]) if name in self.columns else pa.repeat(False, batch.rows)

    def _basis(self) -> object:
        return parsing_of(self._contract), [(name, self._types[name]) for name in sorted(self.columns)]

    def _read_to_open(self) -> Collection[DataFile]:
        return self._batches

    def close(self) -> None:
        self._spool.close()


def parsing_of(contract: Contract) -> str:
    """Returns all of a contract that decides how a file is parsed."""
    types = [(column.name, column.full_type) for column in contract.schema]
    return repr((types, contract.read_options, contract.sla.timezone))


def _refuse_unused_options(contract: Contract, formats: set[str]) -> None:
    """Refuses an option that fits none of the files, which suggests that these are not the files meant."""
    for key, fitting in _APPLIES_TO.items():
        if getattr(contract.read_options, key) is not None and fitting.isdisjoint(formats):
            found = " or ".join(sorted(_FORMAT_NAMES[name] for name in formats))
            raise UnreadableFile(f"read_options.{key} cannot apply to {found}; remove it, or check the source")


@contextmanager
def _naming_file(file: str) -> Iterator[None]:
    """Puts the file's name before an error's cause, and replaces a library's message, which may quote a cell."""
    try:
        yield
    except UnreadableFile as error:
        raise UnreadableFile(f"{file}: {error}") from None
    except (gzip.BadGzipFile, zipfile.BadZipFile, zlib.error, lzma.LZMAError, EOFError):
        raise UnreadableFile(f"{file}: it is damaged or cut short, or is no gzip or zip file") from None
    except OSError as error:
        if error.errno in (errno.ENOSPC, errno.EDQUOT):
            raise UnreadableFile(f"{file}: TMPDIR is full; set it to a folder with more room") from None
        raise UnreadableFile(f"{file}: cannot be read: {error.strerror or 'it is damaged'}") from None
    except RecursionError:
        raise UnreadableFile(f"{file}: a value is nested too deeply") from None
    except NotImplementedError:
        raise UnreadableFile(f"{file}: its kind of compression cannot be read; unpack it first") from None
    except (pa.ArrowException, UnicodeError) as error:
        raise UnreadableFile(f"{file}: cannot be read ({type(error).__name__})") from None
