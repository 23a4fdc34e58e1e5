"""Finding the data files that a path, folder or glob names."""

import glob
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from datetime import UTC, datetime
from pathlib import Path, PurePath

from contracts_pipeline.checks.facts import Arrival
from contracts_pipeline.contract.source import format_of
from contracts_pipeline.errors import SourceError


@dataclass(frozen=True)
class DataFile:
    path: Path
    size: int
    modified: datetime


def find_files(location: str, label: str | None = None) -> list[DataFile]:
    """At least one file, in name order."""
    label = label or location
    try:
        files = [_described(path) for path in sorted(_paths(location))]
    except OSError as error:
        raise SourceError(f"{label}: cannot be read: {error.strerror}") from None
    if not files:
        cause = "holds no Delta table and no data file" if Path(location).is_dir() else f"nothing is at {location}"
        raise SourceError(f"{label}: {'no file matches' if is_glob(location) else cause}")
    return files


def is_glob(location: str) -> bool:
    return not Path(location).exists() and any(mark in location for mark in ("*", "?", "[", "{date}"))


def fixed_part(location: str) -> Path:
    """The folder or file that a location names before any wildcard."""
    path = Path(location)
    return next(folder for folder in (path, *path.parents) if folder.exists())


def file_arrivals(files: Sequence[DataFile]) -> Iterator[Arrival]:
    return (Arrival(moment) for moment in sorted((file.modified for file in files), reverse=True))


def without_values(path: PurePath) -> str:
    """For messages: a partition folder is named after a data value."""
    return re.sub(r"=[^/]*/", "=…/", path.as_posix())


def _paths(location: str) -> set[Path]:
    base = fixed_part(location)
    if not is_glob(location):
        return set(_data_files(base)) if base == Path(location) else set()
    # Only the part below the last real folder is a pattern: a folder may well be called `data [2026]`.
    pattern = str(Path(location).relative_to(base))
    # Windows programs save `.CSV`, and such a file must not go unchecked.
    either = re.sub(r"(\.[A-Za-z]+)+$", lambda ending: _in_any_case(ending[0]), pattern)
    dated = {either.replace("{date}", spelling.replace("9", "[0-9]")) for spelling in ("9999[-_.]99[-_.]99", "9" * 8)}
    # Path.glob would include hidden files.
    matches = {match for one in dated for match in glob.glob(one, root_dir=base, recursive=True)}  # noqa: PTH207
    wanted = (m for m in matches if not any(map(_is_bookkeeping, set(Path(m).parts) - set(Path(pattern).parts))))
    return {path for match in wanted for path in _data_files(base / match)}


def _in_any_case(text: str) -> str:
    return "".join(f"[{mark.lower()}{mark.upper()}]" if mark.isalpha() else mark for mark in text)


def _is_bookkeeping(name: str) -> bool:
    """Writers leave `_SUCCESS`, `_temporary/` and lock files beside their data."""
    return name.startswith((".", "~$")) or (name.startswith("_") and "=" not in name and format_of(name) is None)


def _data_files(path: Path) -> Iterator[Path]:
    if not path.is_dir():
        yield path
        return
    for child in path.iterdir():
        if not _is_bookkeeping(child.name):
            yield from _data_files(child)


def _described(path: Path) -> DataFile:
    status = path.stat()
    return DataFile(path, status.st_size, datetime.fromtimestamp(status.st_mtime, UTC))
