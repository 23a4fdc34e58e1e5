"""Downloads the files of an object store, since a text file is opened several times."""

import io
import tempfile
from contextlib import suppress
from dataclasses import dataclass
from typing import IO, Literal

from contracts_pipeline.backends.readers.files import DataFile
from contracts_pipeline.backends.readers.text.errors import UnreadableFile
from contracts_pipeline.backends.readers.text.members import File
from contracts_pipeline.backends.storage.buckets import Ranges

_REQUEST = 16 << 20


class Downloads:
    """Holds all copies in one private temporary file without a name, which is gone even if the process is killed."""

    def __init__(self) -> None:
        self._copies = tempfile.SpooledTemporaryFile(1 << 20, prefix="contracts-")  # noqa: SIM115

    def local(self, file: DataFile) -> File:
        """Returns the file itself if it is on a disk, or else a downloaded copy."""
        if file.bucket is None:
            return file
        start = self._copies.seek(0, io.SEEK_END)
        with file.open() as content:
            while block := content.read(_REQUEST):
                self._copies.write(block)
        # Several requests may each have met another content.
        if self._copies.tell() - start != file.size or (file.size > _REQUEST and file.has_changed()):
            raise UnreadableFile("the file changed while it was being checked")
        return _Copy(file.name, self._copies, start, file.size)

    def close(self) -> None:
        with suppress(OSError):  # on a full disk, what is buffered cannot be flushed
            self._copies.close()


@dataclass(frozen=True)
class _Copy:
    name: str
    copies: IO[bytes]
    start: int
    size: int

    def open(self, mode: Literal["rb"], /) -> IO[bytes]:
        return io.BufferedReader(Ranges(self.size, self._fetch), 1 << 16)

    def _fetch(self, start: int, size: int) -> bytes:
        self.copies.seek(self.start + start)
        return self.copies.read(size)
