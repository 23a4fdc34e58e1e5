"""Proves that a file on a disk is the same as before, without reading it.

A program can put a file's modification time back, but not its change time, which the kernel sets at every write.
The exception is a write through a memory map, which sets it only if the page has been flushed since the last one.
"""

import os
import re
import struct
import time
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path

# Network and FUSE file systems cache or invent the change time, FAT has none, and tmpfs never flushes a page.
_KEEP_CHANGE_TIMES = {"ext2", "ext3", "ext4", "xfs", "btrfs", "zfs", "f2fs", "bcachefs"}
_FS_IOC_FIEMAP = 0xC020660B
_MOUNTS = Path("/proc/self/mounts")
_VOLATILE = re.compile(r"[,=]volatile\b")  # an overlay with this option ignores a flush
_SECOND = 10**9
_TICK = _SECOND // 50  # twice the longest step of the kernel's clock
_WRITTEN_BACK = 300 * _SECOND  # by then the kernel has flushed a file itself, which it does after 30 seconds


def stamps_of(statuses: Mapping[Path, os.stat_result], *, may_wait: bool) -> dict[Path, str]:
    """Returns a text for each file that changes with its content from now on, and leaves out those that have none.

    Two writes within one tick of the clock leave the same time, so a file that is younger than that has no stamp,
    unless this may wait for the tick to end.
    """
    by_device = {status.st_dev: path for path, status in statuses.items()}
    kinds = {device: _file_system_of(path) for device, path in by_device.items()}
    settled = {
        path: _settled_at(status)
        for path, status in statuses.items()
        if (kind := kinds[status.st_dev]) in _KEEP_CHANGE_TIMES or (kind == "overlay" and _is_on_a_disk(path))
    }
    if may_wait:
        soon = time.time_ns() + _TICK
        last = max((at for at in settled.values() if at <= soon), default=0)
        time.sleep(max(last - time.time_ns(), 0) / _SECOND)
        for path, at in settled.items():
            if at > soon - _WRITTEN_BACK:
                _flush(path)
    now = time.time_ns()
    return {
        path: f"{status.st_ino} {status.st_mtime_ns} {status.st_ctime_ns}"
        for path, status in statuses.items()
        if path in settled and settled[path] <= now
    }


def _is_on_a_disk(path: Path) -> bool:
    """Asks where the file's first byte is stored, because a container cannot see whether its overlay is on tmpfs."""
    import fcntl  # Windows has none

    with suppress(OSError), path.open("rb") as file:
        fcntl.ioctl(file, _FS_IOC_FIEMAP, struct.pack("=QQ16x", 0, 1))
        return True
    return False


def _flush(path: Path) -> None:
    with suppress(OSError), path.open("rb") as file:  # a file that cannot be opened fails when it is read
        os.fsync(file)


def _settled_at(status: os.stat_result) -> int:
    """Returns the time after which a write gives the file another change time. Some disks keep only whole seconds."""
    return status.st_ctime_ns + (_TICK if status.st_ctime_ns % _SECOND else 2 * _SECOND)


def _file_system_of(path: Path) -> str | None:
    try:
        mounts = [line.split() for line in os.fsdecode(_MOUNTS.read_bytes()).splitlines()]
    except OSError:  # only Linux has the list
        return None
    kinds = {
        re.sub(r"\\([0-7]{3})", lambda code: chr(int(code[1], 8)), at): None if _VOLATILE.search(options) else kind
        for _, at, kind, options, *_ in mounts
    }
    real = path.resolve()
    return next((kinds[str(each)] for each in (real, *real.parents) if str(each) in kinds), None)
