"""A memory to look into, a record of what was read, and Delta commits that deltalake cannot make."""

import json
import struct
import tempfile
import uuid
import zlib
from collections import defaultdict
from pathlib import Path
from urllib.parse import unquote

import pytest
from deltalake import DeltaTable
from support import NOW, screening_small_tables

from contracts_pipeline.backends.readers.delta.subset import DeltaPart
from contracts_pipeline.backends.readers.delta.table import DeltaSource
from contracts_pipeline.backends.readers.stamps import stamps_of
from contracts_pipeline.backends.table import FILE_NUMBER
from contracts_pipeline.validation.options import Options
from contracts_pipeline.validation.runner import try_checks

WHOLE = "the whole table"


class DictStateStore(dict):
    load = dict.get
    save = dict.__setitem__


def as_full(promised, state_store, now=NOW, **options):
    """The incremental report, which must say all that a full scan says."""
    with screening_small_tables():
        report = try_checks(promised, Options(now=now, state_store=state_store, **options))
    full = try_checks(promised, Options(now=now, **options))
    assert report.to_dict() | {"read": None} == full.to_dict() | {"read": None}
    return report


@pytest.fixture
def read_by(monkeypatch):
    """Checks with a memory, and gives the report and the columns that were read, by file."""
    seen = defaultdict(set)
    batches, scan = DeltaPart._batches, DeltaSource.scan

    def of_file(part, place, schema):
        seen[part._files[place].path] |= set(schema.names) - {FILE_NUMBER}
        return batches(part, place, schema)

    def of_table(table, columns, predicate=None):
        seen[f"{WHOLE} {Path(table.label).name}"] |= set(columns)
        return scan(table, columns, predicate)

    monkeypatch.setattr(DeltaPart, "_batches", of_file)
    monkeypatch.setattr(DeltaSource, "scan", of_table)

    def check(promised, state_store, now=NOW, **options):
        seen.clear()
        report = try_checks(promised, Options(now=now, state_store=state_store, **options))
        read = {name: set(columns) for name, columns in seen.items()}
        assert report == try_checks(promised, Options(now=now, **options))
        return report, read

    return check


def skip_without_stamps(folder):
    with tempfile.NamedTemporaryFile(dir=folder) as file:
        if not stamps_of({Path(file.name): Path(file.name).stat()}, may_wait=True):
            pytest.skip("this disk cannot prove that a file is unchanged")


def live_files(folder):
    """The add actions of the newest version, oldest first."""
    files = {}
    for commit in sorted(Path(folder).glob("_delta_log/*.json")):
        actions = [json.loads(line) for line in commit.read_text().splitlines() if line]
        for action in actions:
            files.pop(action.get("remove", {}).get("path"), None)
        files |= {action["add"]["path"]: action["add"] for action in actions if "add" in action}
    return list(files.values())


def paths_of(folder):
    return [unquote(file["path"]) for file in live_files(folder)]


def commit(folder, *actions):
    version = DeltaTable(folder).version() + 1
    (Path(folder) / "_delta_log" / f"{version:020}.json").write_text("\n".join(map(json.dumps, actions)))


def add_again(folder, file, **changes):
    gone = {key: file[key] for key in ("path", "deletionVector") if file.get(key)}
    removal = {"remove": gone | {"dataChange": True, "deletionTimestamp": 0}}
    commit(folder, *([removal] if "deletionVector" in changes else []), {"add": file | changes})


def delete_by_vector(folder, file, rows):
    # A portable 64-bit roaring bitmap with one array container.
    header = struct.pack("<IQIIIHHI", 1681511377, 1, 0, 12346, 1, 0, len(rows) - 1, 16)
    bitmap = header + struct.pack(f"<{len(rows)}H", *sorted(rows))
    vector = Path(folder).absolute() / f"deletion_vector_{uuid.uuid4()}.bin"
    vector.write_bytes(struct.pack(">BI", 1, len(bitmap)) + bitmap + struct.pack(">I", zlib.crc32(bitmap)))
    deleted = {"storageType": "p", "pathOrInlineDv": vector.as_uri(), "offset": 1, "sizeInBytes": len(bitmap)}
    add_again(folder, file, deletionVector=deleted | {"cardinality": len(rows)})
