"""A file is skipped only if the store proves that it is the same, and no other file has changed its meaning."""

import mmap
import os
import tempfile
from datetime import timedelta
from pathlib import Path
from types import SimpleNamespace

import pyarrow as pa
import pyarrow.csv
import pyarrow.parquet as pq
import pytest
from incremental_support import DictStateStore, as_full, skip_without_stamps
from support import NOW, ago, contract, findings

from contracts_pipeline.backends.readers import stamps
from contracts_pipeline.backends.readers.text.table import TextTable
from contracts_pipeline.backends.registry import fingerprint
from contracts_pipeline.contract.settings import load_settings
from contracts_pipeline.validation.options import Options
from contracts_pipeline.validation.runner import try_checks

BODY = """
source: ./feed
schema: [{name: id, type: bigint, primary_key: true}, {name: n, type: bigint, max: 5}, {name: at, type: timestamp}]
sla: {time_column: at, freshness: 2d, volume: {min: 0.5, window: 1d, baseline: 3d}}
"""
FEED = contract(BODY)
FORMATS = pytest.mark.parametrize("ending", ["parquet", "csv"])


@pytest.fixture
def feed(here):
    skip_without_stamps(here)
    (here / "feed").mkdir()
    return here / "feed"


def content(ending, day, n=1, first_id=None):
    rows = pa.table({"id": [first_id or 918_273_000 + 2 * day, 918_273_001 + 2 * day], "n": [n, n]})
    rows, sink = rows.append_column("at", [[ago(days=9 - day, hours=5)] * 2]), pa.BufferOutputStream()
    pq.write_table(rows, sink, compression="none") if ending == "parquet" else pyarrow.csv.write_csv(rows, sink)
    return sink.getvalue().to_pybytes()


def filled(feed, ending, promised=FEED):
    for day in range(6):
        (feed / f"{day}.{ending}").write_bytes(content(ending, day))
    states = DictStateStore()
    as_full(promised, states)
    return states


def mounted(monkeypatch, folder, kind_and_options):
    place = str(folder.resolve()).replace(" ", "\\040")
    Path("mounts").write_text(f"/dev/a / ext4 rw 0 0\nsource {place} {kind_and_options} 0 0\n")
    monkeypatch.setattr(stamps, "_MOUNTS", Path("mounts").absolute())


@FORMATS
def test_only_the_new_file_is_read_and_for_text_one_of_each_shape(feed, ending, monkeypatch):
    states, parsed, read = filled(feed, ending), [], TextTable.read
    monkeypatch.setattr(TextTable, "read", lambda t, files, *a, **k: (parsed.extend(files), read(t, files, *a, **k)))
    (feed / f"6.{ending}").write_bytes(content(ending, 6, n=9))
    report = try_checks(FEED, Options(now=NOW, state_store=states))
    assert [file.name for file in parsed] == (["0.csv", "6.csv"] if ending == "csv" else [])
    assert (report.read.files, report.read.new_files, report.read.of_files) == (2 if ending == "csv" else 1, 1, 7)
    (feed / f"7.{ending}").write_bytes(content(ending, 7, first_id=918_273_006))
    assert findings(as_full(FEED, states)).items() >= {"range:n": 2, "unique:id": 1}.items()
    assert "918273" not in "".join(states.values())
    assert as_full(FEED, states, full=True).read.files == 8
    assert as_full(FEED, states, NOW + timedelta(days=7)).read.files == 8


@FORMATS
def test_a_file_with_its_old_size_and_time_is_read_again(feed, ending):
    states, file = filled(feed, ending), feed / f"3.{ending}"
    before, seen = file.stat(), fingerprint(FEED, load_settings())
    file.write_bytes(content(ending, 3, n=9))
    os.utime(file, ns=(before.st_atime_ns, before.st_mtime_ns))
    assert (file.stat().st_size, file.stat().st_ino) == (before.st_size, before.st_ino)
    assert findings(as_full(FEED, states))["range:n"] == 2
    assert fingerprint(FEED, load_settings()) != seen


def test_a_file_that_is_written_through_a_memory_map_is_read_again(feed):
    if stamps._file_system_of(feed) not in ("ext4", "xfs", "btrfs"):
        pytest.skip("this file system may never flush a page")
    states = filled(feed, "csv")
    with (feed / "3.csv").open("r+b") as file, mmap.mmap(file.fileno(), 0) as mapped:
        mapped[:] = content("csv", 3, n=4)
        assert "range:n" not in findings(as_full(FEED, states))
        mapped[:] = content("csv", 3, n=9)
    assert findings(as_full(FEED, states))["range:n"] == 2


@pytest.mark.parametrize("mounted_as", ["tmpfs", "overlay"])
def test_in_memory_a_write_through_a_map_leaves_no_sign(here, monkeypatch, mounted_as):
    if stamps._file_system_of(Path("/dev/shm")) != "tmpfs":
        pytest.skip("there is no tmpfs")
    with tempfile.TemporaryDirectory(dir="/dev/shm") as folder:
        mounted(monkeypatch, Path(folder), f"{mounted_as} rw")
        promised = contract(BODY.replace("./feed", folder))
        states = filled(Path(folder), "csv", promised)
        with Path(folder, "3.csv").open("r+b") as file, mmap.mmap(file.fileno(), 0) as mapped:
            assert mapped[:] == content("csv", 3)  # a page that was read first is then written without a fault
            mapped[:] = content("csv", 3, n=9)
        assert findings(as_full(promised, states))["range:n"] == 2


@pytest.mark.parametrize(("options", "stamped"), [("rw", 1), ("rw,volatile", 0), ("rw,fsync=volatile", 0)])
def test_an_overlay_on_a_disk_has_stamps_unless_it_ignores_a_flush(feed, monkeypatch, options, stamped):
    if stamps._file_system_of(feed) not in ("ext4", "xfs", "btrfs"):
        pytest.skip("an overlay on this file system may have none")
    mounted(monkeypatch, feed, f"overlay {options}")
    (file := feed / "0.csv").write_text("id")
    assert len(stamps.stamps_of({file: file.stat()}, may_wait=True)) == stamped


def test_a_file_has_no_stamp_while_another_write_could_leave_the_same_time(feed, monkeypatch):
    clock = SimpleNamespace(now=5 * 10**9 + 1000)
    clock.time_ns = lambda: clock.now
    clock.sleep = lambda seconds: setattr(clock, "now", clock.now + round(seconds * 10**9))
    monkeypatch.setattr(stamps, "time", clock)
    mounted(monkeypatch, feed, "ext4 rw")
    changed = {"old": 10**9 + 1, "this tick": clock.now, "whole seconds": 4 * 10**9, "ahead": 9 * 10**9 + 1}
    statuses = {feed / n: SimpleNamespace(st_dev=1, st_ino=1, st_mtime_ns=0, st_ctime_ns=t) for n, t in changed.items()}
    assert [path.name for path in stamps.stamps_of(statuses, may_wait=False)] == ["old"]
    assert [path.name for path in stamps.stamps_of(statuses, may_wait=True)] == ["old", "this tick"]


@FORMATS
def test_every_file_of_a_network_share_is_read(feed, ending, monkeypatch):
    mounted(monkeypatch, feed, "nfs4 rw")
    assert as_full(FEED, filled(feed, ending)).read.files == 6


@FORMATS
def test_objects_go_by_their_etags(s3, here, ending):
    promised, states = contract(BODY.replace("./feed", f"{s3.uri}/feed")), DictStateStore()
    for day in range(4):
        s3.put(f"feed/{day}.{ending}", content(ending, day))
    as_full(promised, states)
    s3.put(f"feed/2.{ending}", content(ending, 2, n=9))
    report = as_full(promised, states)
    assert (findings(report)["range:n"], report.read.new_files, report.read.files < 4) == (2, 1, True)


@pytest.mark.parametrize(
    "other",
    [
        "n,day\n0.00000000000000000001,2026-01-01\n",
        "n,day\n1e300,2026-01-01\n",
        "n,day\n1,2026-01-01 10:00:00.000000001\n",
        "n,day\nmany,25/12/2026\n",
        "day,more\n2026-01-01,x\n",
        "n,day\n1,01/02/2026\n",
        "",
    ],
    ids=["decimals", "doubles", "nanoseconds", "unparsed", "columns", "ambiguous", "empty"],
)
@pytest.mark.parametrize("name", ["0.csv", "9.csv"])
def test_a_text_file_that_changes_how_the_others_are_read(feed, name, other):
    promised = contract("""
    source: ./feed
    schema: [{name: n, type: number, unique: true, max: 9007199254740993}, {name: day, type: timestamp}]
    """)
    for number in range(3):  # as doubles, two of these numbers are equal
        (feed / f"{number + 1}.csv").write_text(f"n,day\n{9007199254740992 + number},13/02/2026\n")
    states = DictStateStore()
    before = as_full(promised, states)
    for copy in (name, f"{name}.csv"):
        (feed / copy).write_text(other)
        as_full(promised, states)
        as_full(promised, states)
    for copy in (name, f"{name}.csv"):
        (feed / copy).unlink()
        after = as_full(promised, states)
    assert after == before


def test_a_time_that_does_not_parse_is_in_no_window(feed):
    promised = contract(BODY.replace("baseline: 3d", "baseline: 7d").replace("min: 0.5", "min: 1.2"))
    (feed / "new.csv").write_text(f"id,n,at\n1,1,{ago(hours=1).isoformat()}\n2,1,soon\n")
    assert findings(as_full(promised, filled(feed, "csv", promised))).keys() >= {"volume", "type:at"}


def test_a_file_that_changes_before_it_is_needed_gives_no_verdict(feed):
    states = filled(feed, "csv")
    (feed / "7.csv").write_bytes(content("csv", 7, first_id=918_273_006))

    def change(step):
        if not step.startswith("opening"):
            (feed / "3.csv").write_text("id,n,at\n")

    report = try_checks(FEED, Options(now=NOW, state_store=states, progress=change))
    assert report.rows is None and "changed while it was being checked" in report.results[0].message
    assert as_full(FEED, states).rows == 12
