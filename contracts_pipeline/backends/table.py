"""An open table, as every backend gives it to the rest of the package."""

import hashlib
from abc import ABC, abstractmethod
from collections import Counter
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from datetime import UTC, datetime
from functools import cached_property
from types import MappingProxyType
from typing import Any, ClassVar, Literal, Protocol
from zoneinfo import ZoneInfo

from contracts_pipeline.checks.context import Arrival, Layout
from contracts_pipeline.checks.grants import Grants
from contracts_pipeline.checks.measures import Among, Inside
from contracts_pipeline.contract.columns import ColumnPath
from contracts_pipeline.contract.errors import SourceError
from contracts_pipeline.contract.model import Contract
from contracts_pipeline.contract.types import DataType

TEXT_BLOCK_ROWS = 32_768
# Reading texts apart from the scan costs an import, and opens each file once more.
FEWEST_ROWS_FOR_TEXTS = 500_000
FEWEST_ROWS_PER_FILE = 16_384

Texts = Mapping[str, Any]
"""Arrow arrays by stored column, in any encoding."""
TextReader = Callable[[Mapping[str, bool]], Iterator[Texts]]
"""Takes column -> whether to read it even where it has no dictionary. A column that is not read comes as None."""


class ArrowStream(Protocol):
    @property
    def schema(self) -> Any: ...

    def __arrow_c_stream__(self, requested_schema: object = None) -> object: ...


class Scannable(Protocol):
    label: str

    def scan(self, columns: Sequence[str]) -> ArrowStream: ...


TableName = tuple[str, str, str]
"""The catalog, schema and table, after `settings.catalogs` has mapped the catalog."""
NewData = Literal["rows", "values", "rows or values", "unknown"] | None
"""What a commit brought: new rows, only new values in old rows, one of the two, or nothing."""
FILE_NUMBER = "__contracts_file"
"""A hidden column of `DataFiles.subset`: the position, among the subset's files, of the file that holds the row."""


class BackendUnavailable(SourceError):
    """No other request would fare better, since the connection, the credentials or the rights are at fault."""


class SourceBusy(SourceError):
    """A writer has locked the table. Asking again later will do."""


class VersionTooOld(SourceError):
    """Time travel reaches neither this version of a table nor any before it."""


@dataclass(frozen=True, kw_only=True)
class Metadata:
    """What a catalog or a Delta log says about a table, besides the types of its columns."""

    schema: Mapping[str, Any] | None = None
    """The columns with their comments and nullability, in the JSON of Spark and Delta."""
    comment: str | None = None
    owner: str | None = None
    primary_key: tuple[str, ...] = ()
    """The declared key, which the catalog may not enforce."""
    partitioned_by: tuple[str, ...] = ()
    """The columns that a table on a cluster is stored by. Those of other tables are `derived`."""


@dataclass(frozen=True)
class Write:
    """How a commit says that it wrote."""

    kind: Literal["replace", "overwrite", "merge", "update", "restore", "other"] = "other"
    """`replace` replaces every row. An `overwrite` may replace only some storage partitions, or go by a predicate."""
    predicate: str | None = field(default=None, repr=False)
    """That of an overwrite, in its writer's SQL. It may hold data values."""
    rows: int | None = None
    """The new rows of an overwrite."""
    deleted: int | None = None
    """The rows that a merge deleted."""


@dataclass(frozen=True)
class Commit:
    version: int
    at: datetime
    find_brought: Callable[[], NewData]
    removed: bool = False  # whether it may have taken rows out of the table
    write: Write = Write()
    altered: bool = False  # whether it may have dropped, renamed or retyped a column
    operation: str | None = None  # such as WRITE or MERGE
    writer: str | None = None  # the job or user, where the commit names one

    @property
    def only_adds(self) -> bool:
        """Whether every row is still there afterwards, if perhaps with other values."""
        return not self.removed or self.write.kind == "update" or self.write.deleted == 0

    @cached_property
    def brought(self) -> NewData:
        """The new data in the commit. It is worked out on demand, since that can take a statement or a scan."""
        return self.find_brought()


@dataclass(frozen=True)
class Bounds:
    """The least and greatest value of a column in a data file, as the file's writer claims them.

    Times and dates are microseconds, and `greatest` may be only the start of a text.
    """

    least: Any
    greatest: Any
    checksum: int
    """A number above 0 that changes with the claim. Without the file's path it reveals neither value."""

    @classmethod
    def claimed(cls, path: str, least: Any, greatest: Any) -> "Bounds":
        return cls(
            least, greatest, int.from_bytes(hashlib.sha256(repr((path, least, greatest)).encode()).digest()[:5]) + 1
        )

    def hold(self, least: Any, greatest: Any) -> bool:
        return bool(self.least <= least) and not self.end_before(greatest)

    def end_before(self, value: Any) -> bool:
        return bool((value[: len(self.greatest)] if isinstance(value, str) else value) > self.greatest)

    def overlap(self, other: "Bounds") -> bool:
        return not self.end_before(other.least) and not other.end_before(self.least)


class DataFiles(Protocol):
    """The files of one version of a table. A file's id stays the same only while the file gives the same rows."""

    rows: Mapping[str, int]
    """The approximate number of rows of each file, by its id."""

    def can_be_read_alone(self) -> bool:
        """Returns whether `subset` gives the rows that a scan of the whole table gives for those files."""

    def subset(self, ids: Collection[str]) -> "Table":
        """Returns these files, in this order, as a table with the hidden column FILE_NUMBER."""

    def bounds(self, names: Sequence[str]) -> Mapping[str, Bounds]:
        """Returns the claimed bounds of a column, or of a field within structs, for the files that have them."""

    def read_to_open(self) -> Collection[str]:
        """Returns the files whose rows had to be read to learn the table's columns."""
        return ()

    def file_count(self, ids: Collection[str]) -> int:
        """Returns how many files these are. Files that can only be read together share one id."""
        return len(ids)


class FileNotes(Protocol):
    """Keeps a note on each file from one check to the next, so that only those who know its secret can read it."""

    def recall(self, secrets: Iterable[str]) -> Mapping[str, Any]:
        """Returns the notes that there are, as JSON gives them, by their secrets."""

    def keep(self, notes: Mapping[str, Any]) -> None:
        """Replaces all the notes."""


class Table(ABC):
    """One fixed state of some rows: every scan gives the same ones. Failures are `SourceError`s without data values."""

    backend: ClassVar[str] = "embedded"
    """The name of the backend whose engine measures it. The embedded engine measures any table that can stream."""
    can_stream: ClassVar[bool] = True
    """Whether `scan` can bring its rows into this process."""
    is_parsed: ClassVar[bool] = False
    """Whether its values are texts, which the contract's types and zone gave their meaning."""

    label: str
    """The name that messages give it, without credentials."""
    columns: Mapping[str, DataType]
    """The stored columns, in order."""
    approximate_rows: int
    """An estimate, by which time limits are sized. No verdict depends on it."""
    version: int | None = None
    """The version of a `VersionedTable`."""
    identity: str | None = None
    """A text that is equal only for the same rows, such as a table's id and version. None if there is none."""
    derived: frozenset[str] = frozenset()
    """Columns that come from folder names, so that scanning them proves nothing about the files."""
    withheld: frozenset[str] = frozenset()
    """Columns that the reader has no right to read."""
    absent: Mapping[str, Sequence[str]] = MappingProxyType({})
    """Stored column (`address.zip` if nested) -> the files that lack it, where others have it."""
    unparsed: Mapping[ColumnPath, str] = MappingProxyType({})
    """For text, which the contract's types parse: declared column -> the hidden boolean column (scannable, never null,
    not in `columns`) that is true where the row has a cell that did not parse. Such a cell itself reads as null.
    A cell that is an array's item is flagged under the array's path."""
    hints: Mapping[ColumnPath, str] = MappingProxyType({})
    """Declared column -> advice to add when its `type` check fails."""
    pinned: Sequence[str] = ()
    """The columns that `pin` has copied, if it copies. Any other costs a second read."""
    names_may_be_data: bool = False
    """True where the header could be a row of data, so that messages must not print the stored names."""

    @property
    def version_id(self) -> int | None:
        """The number by which reports and records know its version."""
        return self.version

    def secret_of(self, part: str) -> str | None:
        """Returns a text that only the table's readers know, and that lasts as long as a file's or a version's id."""
        return self.identity

    @abstractmethod
    def scan(self, columns: Sequence[str]) -> ArrowStream:
        """Returns a single-use stream of one or more columns, in the order asked for."""

    @abstractmethod
    def arrivals(self) -> Iterator[Arrival] | None:
        """Returns the times when data arrived, newest first, or None for a frame, which has no past.

        Checks that go by arrivals are skipped for None, so a stored table without a history raises SourceError.
        """

    @abstractmethod
    def size_in_bytes(self) -> int | None:
        """Returns the size of the files or of a frame in memory, or None if it is not known."""

    def pin(self, columns: Collection[str]) -> None:  # noqa: B027 - most tables are pinned when they are opened
        """Says which stored columns will be scanned. A table that must copy its rows to keep them fixed does so now."""

    def files_within(self, after: datetime, until: datetime) -> "Table":
        """Returns the rows of the files that arrived in this time, for a table whose arrivals are its files."""
        raise SourceError(f"{self.label}: nothing shows which of its rows arrived when")

    def file_count(self) -> int | None:
        """Returns the number of data files of a table that has `data_files`."""
        return None

    def data_files(self) -> DataFiles | None:
        """Returns the files by which incremental checks can count, or None if there are none to be trusted."""
        return None

    def pruned(self, rows: Inside | Among, layout: Layout, zone: ZoneInfo) -> "Table":
        """Returns a table that has at least these rows, and as few others as it can tell apart without reading."""
        return self

    def single_files(self, contract: Contract) -> "Sequence[tuple[str, Callable[[], Table]]]":
        """For a table that is plain files, returns each file's name without data values, and how to open it alone."""
        return ()

    def metadata(self) -> Metadata:
        return Metadata()

    def grants(self, columns: Sequence[str]) -> Grants | None:
        """Returns who can now read these stored columns or write the table, or None for data without grants.

        It raises SourceError unless it sees all of them.
        """
        return None

    def text_readers(self) -> Sequence[TextReader]:
        """Returns readers that together give every row, and maybe deleted ones, or none if a scan would be as quick."""
        return ()

    def close(self) -> None:  # noqa: B027 - most tables hold nothing
        """Releases temporary files."""


class VersionedTable(Table):
    """One version of a table that has a history of commits, and time travel.

    Versions are consecutive numbers, from 0 unless the history has been cut short. They may be counted anew each time
    that the table is opened, so whatever is shown or stored is a version's id.
    """

    version: int
    has_statistics: ClassVar[bool] = False
    """Whether its log keeps each file's statistics, so that looking at an earlier version costs no scan."""

    @abstractmethod
    def commits(self) -> Iterator[Commit]:
        """Returns the commits from this version backwards, as far as the history has been kept."""

    @abstractmethod
    def at(self, version: int) -> "VersionedTable":
        """Returns an earlier version, with the columns that it had. Raises VersionTooOld if it is out of reach."""

    @abstractmethod
    def rows_at(self, version: int) -> int:
        """Returns the approximate number of rows that a version had."""

    @property
    def version_id(self) -> int | None:
        return self.id_of(self.version)

    def id_of(self, version: int) -> int | None:
        """Returns the lasting number of a version, such as a snapshot's id, or None if it has none or is gone."""
        return version

    def version_with(self, id_: int) -> int | None:
        """Returns the first version that has an id, or None if the table's history has no such version."""
        return id_

    def named(self, version: int) -> str:
        """Returns a version as messages call it."""
        return "an earlier version" if (id_ := self.id_of(version)) is None else f"version {id_}"

    def rows_written_by(self, version: int) -> Table | None:
        """Returns the new rows of a commit, if it kept them apart from any that it copied."""
        return None

    def restore_statement(self, version: int, comment: str) -> str | None:
        """Returns what a person can run to take the table back to a version, if there is such a statement."""
        return None

    def logged_minimums(self, names: Sequence[str]) -> list[Any] | None:
        """Returns each file's least value of a column by the statistics, or None if the table has no statistics.

        A file without statistics for the column gives None. The files themselves may be gone.
        """
        return None

    def arrivals(self) -> Iterator[Arrival]:
        return arrivals_of(self.commits())


def arrivals_of(commits: Iterable[Commit]) -> Iterator[Arrival]:
    """Yields the commits that brought data, and a last arrival of unknown kind if the history has been cut short."""
    commit = None
    for commit in commits:
        if commit.brought:
            yield Arrival(commit.at, commit.brought)
    if commit is None or commit.version > 0:
        yield Arrival(commit.at if commit else datetime.max.replace(tzinfo=UTC), "unknown")


def suits_text_readers(rows: int, files: int) -> bool:
    return rows >= max(FEWEST_ROWS_FOR_TEXTS, files * FEWEST_ROWS_PER_FILE)


def refuse_repeated_names(names: Sequence[str], label: str) -> None:
    for name, times in Counter(names).items():
        if times > 1:
            raise SourceError(f"{label}: {times} columns are named '{name}'")
