"""Stores Arrow arrays in a temporary file, so that a table of any size needs little memory."""

import tempfile
import threading
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass
from typing import Generic, TypeVar

import pyarrow as pa

Name = TypeVar("Name")

_MAX_IN_MEMORY = 8 << 20
_COMPRESSED = pa.ipc.IpcWriteOptions(compression="lz4", use_threads=False)


class Spool:
    """A private temporary file without a name, which is gone even if the process is killed. Threads may share it."""

    def __init__(self) -> None:
        self._file = tempfile.SpooledTemporaryFile(_MAX_IN_MEMORY, prefix="contracts-")  # noqa: SIM115
        self._lock = threading.Lock()

    def save(self, array: pa.Array, *, compress: bool = True) -> "SavedArray":
        batch = pa.RecordBatch.from_arrays([array], ["values"])
        sink = pa.BufferOutputStream()
        with pa.ipc.new_stream(sink, batch.schema, options=_COMPRESSED if compress else None) as writer:
            writer.write_batch(batch)
        with self._lock:
            return SavedArray(self, self._file.seek(0, 2), self._file.write(sink.getvalue()), array.type)

    def read(self, start: int, size: int) -> bytes:
        with self._lock:
            self._file.seek(start)
            return self._file.read(size)

    def close(self) -> None:
        with self._lock, suppress(OSError):  # on a full disk, what is buffered cannot be flushed
            self._file.close()


@dataclass(frozen=True, slots=True)
class SavedArray:
    spool: Spool
    start: int
    size: int
    type: pa.DataType

    def load(self) -> pa.Array:
        return pa.ipc.open_stream(self.spool.read(self.start, self.size)).read_next_batch().column(0)


@dataclass(frozen=True)
class SavedChunk(Generic[Name]):
    """Some rows in a spool, as one array for each column."""

    rows: int
    arrays: dict[Name, SavedArray]

    def renamed(self, names: Mapping[Name, Name]) -> "SavedChunk[Name]":
        return SavedChunk(self.rows, {names.get(name, name): array for name, array in self.arrays.items()})
