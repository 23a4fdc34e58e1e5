"""From bytes to text: which encoding a file has, judged on all of it."""

import codecs
import io
import re
from collections.abc import Iterator
from contextlib import contextmanager
from typing import TextIO

from contracts_pipeline.sources.text.faults import Unreadable
from contracts_pipeline.sources.text.members import Member

BLOCK = 2 << 20
"""Characters read at a time."""
LONGEST_ROW = 32 << 20
"""Bounds the memory that a file without line ends, or with an unclosed quote, can take."""

# UTF-32's mark starts with UTF-16's, so it comes first.
_MARKS = {
    codecs.BOM_UTF32_LE: "utf-32",
    codecs.BOM_UTF32_BE: "utf-32",
    codecs.BOM_UTF8: "utf-8",
    codecs.BOM_UTF16_LE: "utf-16",
    codecs.BOM_UTF16_BE: "utf-16",
}
_CONTROLS = re.compile("[\x02-\x08\x0e-\x19]")


def find_encoding(member: Member, stated: str | None) -> str:
    with member.open() as stream:
        start = stream.read(4096)
    marked = next((encoding for mark, encoding in _MARKS.items() if start.startswith(mark)), None)
    known = marked or stated or _unmarked_utf16(start)
    encoding = known or "utf-8"
    line = _first_bad_line(member, encoding)
    if line is None:
        return encoding
    # Windows-1252 decodes nearly anything, and would garble a UTF-8 file that has one damaged byte.
    if not known and not _is_mostly_utf8(member) and _first_bad_line(member, "cp1252") is None:
        return "cp1252"
    advice = "" if marked else "; if it has another encoding, set read_options.encoding"
    raise Unreadable(f"line {line} is not valid {encoding}{advice}")


@contextmanager
def open_decoded(member: Member, encoding: str) -> Iterator[TextIO]:
    """Line ends stay as they are."""
    if codecs.lookup(encoding).name == "utf-8":
        encoding = "utf-8-sig"
    with member.open() as stream, io.TextIOWrapper(stream, encoding, newline="") as text:
        yield text


def read_line(text: TextIO) -> str:
    line = text.readline(LONGEST_ROW)
    if len(line) == LONGEST_ROW:
        raise Unreadable(f"a line is longer than {LONGEST_ROW >> 20} MB")
    return line


def read_block(text: TextIO) -> str:
    """Whole lines."""
    return text.read(BLOCK) + read_line(text)


def count_line_ends(text: str) -> int:
    return text.count("\n") + (text.count("\r") - text.count("\r\n") if "\r" in text else 0)


def _unmarked_utf16(start: bytes) -> str | None:
    even, odd = start[0::2].count(0), start[1::2].count(0)
    if max(even, odd) > len(start) / 4 and min(even, odd) < len(start) / 50:
        return "utf-16-be" if even > odd else "utf-16-le"
    return None


def _first_bad_line(member: Member, encoding: str) -> int | None:
    decoder = codecs.getincrementaldecoder(encoding)()
    line = 1
    with member.open() as stream:
        while True:
            data = stream.read(BLOCK)
            try:
                text = decoder.decode(data, final=not data)
            except UnicodeError as error:
                _refuse_binary(data.decode(encoding, "replace") if hasattr(error, "start") else "", line)
                return line + data.count(b"\n", 0, getattr(error, "start", 0))
            _refuse_binary(text, line)
            if not data:
                return None
            line += text.count("\n")


def _refuse_binary(text: str, line: int) -> None:
    if "\0" in text:
        line += text.count("\n", 0, text.index("\0"))
        raise Unreadable(f"it is binary data or damaged text: line {line} holds a zero byte")
    start = text[:4096]
    if len(_CONTROLS.findall(start)) > 2 + len(start) / 25:
        raise Unreadable("it is binary data, not text")


def _is_mostly_utf8(member: Member) -> bool:
    """Whether what reads as UTF-8 beyond ASCII is more than the rare accident of two Windows-1252 letters."""
    sound = broken = 0
    with member.open() as stream, io.TextIOWrapper(stream, "utf-8", errors="replace") as text:
        while block := text.read(BLOCK):
            replaced = block.count("\ufffd")
            broken += replaced
            sound += len(block) - len(block.encode("ascii", "ignore")) - replaced
    return sound * 20 > broken
