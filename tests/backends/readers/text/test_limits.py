"""A small file that stands for a huge one is refused before it has been unpacked."""

import gzip
import io
import json
import random
import tempfile
import tracemalloc
import zipfile
from pathlib import Path

import openpyxl
import pytest

from contracts_pipeline.backends.readers.text import decoding, json_rows, workbook_file

MB = 1 << 20
PAIR = {"a": "int", "b": "string"}
SHARED_TEXTS = "application/vnd.openxmlformats-officedocument.spreadsheetml.sharedStrings+xml"


def changed(old, new, more=()):
    book, plain, saved = openpyxl.Workbook(), io.BytesIO(), io.BytesIO()
    book.active.append(list(PAIR))
    book.active.append([1, "SECRET"])
    book.save(plain)
    with zipfile.ZipFile(plain) as small, zipfile.ZipFile(saved, "w", zipfile.ZIP_DEFLATED) as archive:
        parts = {name: small.read(name).decode() for name in small.namelist()}
        assert any(old in text for text in parts.values())
        parts = {name: text.replace(old, new) for name, text in parts.items()} | dict(more)
        for name, text in parts.items():
            archive.writestr(name, text)
    return saved.getvalue()


def with_rows(rows, more=()):
    return changed("</sheetData>", f"{rows}</sheetData>", more)


def with_shared_text(text, rows):
    table = f'<sst xmlns="http://schemas.openxmlformats.org/spreadsheetml/2006/main"><si><t>{text}</t></si></sst>'
    types = (
        '<Types xmlns="http://schemas.openxmlformats.org/package/2006/content-types">'
        '<Override PartName="/xl/workbook.xml" '
        'ContentType="application/vnd.openxmlformats-officedocument.spreadsheetml.sheet.main+xml"/>'
        f'<Override PartName="/xl/sharedStrings.xml" ContentType="{SHARED_TEXTS}"/></Types>'
    )
    more = {"xl/sharedStrings.xml": table, "[Content_Types].xml": types}
    sheet = '<worksheet xmlns="http://schemas.openxmlformats.org/spreadsheetml/2006/main"><sheetData>'
    header = "".join(f'<c t="inlineStr"><is><t>{name}</t></is></c>' for name in PAIR)
    return with_rows(
        "", more | {"xl/worksheets/sheet1.xml": f"{sheet}<row>{header}</row>{rows}</sheetData></worksheet>"}
    )


def hard_to_pack(piece, times):
    pick = random.Random(0)
    return "".join(piece.format(pick.getrandbits(32)) for _ in range(times))


SHARED = '<c t="s"><v>0</v></c>'
PAST_A_LIMIT = {
    "an inline text": (lambda: changed("SECRET", "x" * 20 * MB), "200 times its size"),
    "a shared text": (lambda: with_shared_text("x" * 20 * MB, ""), "200 times its size"),
    "styles": (lambda: changed("</cellXfs>", "<xf/>" * MB + "</cellXfs>"), "200 times its size"),
    "the theme": (lambda: changed("</a:theme>", " " * 20 * MB + "</a:theme>"), "200 times its size"),
    "a text that packs badly": (lambda: changed("SECRET", hard_to_pack("x" * 999 + "{}", 35_000)), "limit of 32 MB"),
    "styles that pack badly": (
        lambda: changed("</cellXfs>", hard_to_pack("<xf/>" * 99 + "{}", 3000) + "</cellXfs>"),
        "250,000 XML elements",
    ),
    "a far column": (lambda: with_rows('<row r="3"><c r="ZZZ3"><v>1</v></c></row>'), "16,384 columns"),
    "one text all along a row": (lambda: with_shared_text("x" * MB, f"<row>{SHARED * 99}</row>"), "32 MB of text"),
    "a column for each row": (
        lambda: with_rows(
            "".join(
                f'<row><c r="{a}{b}{c}1"><v>1</v></c></row>'
                for a in "ABCDE"
                for b in "ABCDEFGHIJKLMNOPQRSTUVWXYZ"
                for c in "ABCDEFGHIJKLMNOP"
            )
        ),
        "undeclared columns",
    ),
}


@pytest.mark.parametrize("case", PAST_A_LIMIT)
def test_a_workbook_past_a_limit_is_refused_in_little_memory(refusal, case):
    make, words = PAST_A_LIMIT[case]
    content = make()
    tracemalloc.start()
    try:
        assert words in refusal(content, PAIR, "data.xlsx")
        assert tracemalloc.get_traced_memory()[1] < 16 * MB
    finally:
        tracemalloc.stop()


def test_one_text_in_every_row_is_refused(refusal):
    content = with_shared_text("x" * (MB // 2), f"<row><c/>{SHARED}</row>" * 5000)
    assert "1,000 times its size in text" in refusal(content, PAIR, "data.xlsx", header=1)


def test_the_limits_are_not_on_the_whole_sheet(read, monkeypatch):
    monkeypatch.setattr(workbook_file, "_SCANNED", 1000)
    monkeypatch.setattr(workbook_file, "MAX_SHEET_ELEMENTS", 500)
    assert read(with_rows("<row><c><v>2</v></c></row>" * 999), PAIR, "data.xlsx").values["a"] == [1] + [2] * 999


def test_a_part_that_is_not_read_may_have_any_size(read):
    assert read(with_rows("", {"xl/media/white.bmp": "x" * 20 * MB}), PAIR, "data.xlsx").values["a"] == [1]


def test_cells_at_the_far_ends_of_a_sheet_are_read(read):
    last = '<row r="1048576"><c r="A1048576"><v>2</v></c><c r="XFD1048576"><v>3</v></c></row>'
    found = read(with_rows(last), PAIR, "data.xlsx")
    assert found.values == {"a": [1, 2], "b": ["SECRET", None], "(unnamed column 16384)": [None, "3"]}


@pytest.mark.parametrize(
    ("name", "start", "words"),
    [
        ("a.csv.gz", b"", "longer than 32 MB"),
        ("a.csv.gz", b"a,b\n1,2\n", "longer than 32 MB"),
        ("a.jsonl.gz", b'{"b": "', "longer than 32 MB"),
        ("a.json.gz", b'[{"b": "', "a row of over 32 MB"),
    ],
)
def test_a_huge_line_is_refused_without_unpacking_the_rest(refusal, name, start, words):
    damaged_further_on = gzip.compress(start + b"x" * (decoding.MAX_ROW_SIZE + 8 * MB), 1)[:-100]
    assert words in refusal(damaged_further_on, PAIR, name)


@pytest.mark.parametrize(
    ("start", "piece", "line"),
    [(b'a,b\n1,"', b"\n", 2), (b"a,b\n1,", b'"\n",', 2), (b'a,"', b"\n", 1), (b'a,b\n1,"', b"x" * 999 + b"\n", 2)],
    ids=["one cell", "many cells", "the header", "long lines"],
)
def test_a_row_of_endless_quoted_line_breaks_is_refused_without_unpacking_the_rest(refusal, start, piece, line):
    damaged_further_on = gzip.compress(start + piece * (40 * MB // len(piece)), 1)[:-100]
    assert f"row in line {line} has a quote that is not closed, or is past the limit" in refusal(
        damaged_further_on, PAIR, "a.csv.gz"
    )


def test_a_row_past_the_limit_is_refused_though_its_quote_is_closed(refusal):
    content = "a,b\n" + "1,2\n" * 200 + '1,"' + "x\n" * (2 * MB - 9) + '"\n'
    assert "row in line 202 has a quote that is not closed, or is past the limit" in refusal(content, PAIR)


def test_a_row_of_millions_of_cells_is_refused_before_it_is_split(refusal):
    content = b"a,b\n" + b"1,2\n" * 200 + b"1" + b",ab" * (2 * MB)
    tracemalloc.start()
    try:
        assert "line 202 has a quote that is not closed, or is past the limit" in refusal(content, PAIR)
        assert tracemalloc.get_traced_memory()[1] < 10 * len(content)
    finally:
        tracemalloc.stop()


@pytest.mark.parametrize(("name", "form"), [("a.jsonl", '{{}}\n{{"c": [{}1]}}'), ("a.json", '[{{}},\n{{"c": [{}1]}}]')])
@pytest.mark.parametrize("arrays", [600, 100_000])
def test_a_json_row_of_too_many_values_is_refused(read, refusal, monkeypatch, name, form, arrays):
    monkeypatch.setattr(decoding, "BLOCK_SIZE", 100)
    monkeypatch.setattr(json_rows, "MAX_VALUES", 1000)
    assert read(form.format("[]," * 400), PAIR, name).table.approximate_rows == 2
    message = refusal(form.format("[]," * arrays), PAIR, name)
    assert "at line 2" in message
    assert "commas and opening brackets" in message


@pytest.mark.parametrize(("name", "start"), [("a.csv.gz", b"a,b\n"), ("a.jsonl.gz", b""), ("a.json.gz", b"[]")])
def test_endless_bad_rows_are_not_all_counted(refusal, name, start):
    damaged_further_on = gzip.compress(start + b"1\n" * 8 * MB, 1)[:-100]
    assert "at least 100,000 rows with" in refusal(damaged_further_on, PAIR, name)


@pytest.mark.parametrize(("name", "form"), [("a.csv", "a,b\n1,{}\n2,y\n"), ("a.json", '[{{"b": "{}"}}, {{"b": "y"}}]')])
def test_a_row_longer_than_a_block_is_read(read, name, form):
    assert read(form.format("x" * 5 * MB), PAIR, name).values["b"] == ["x" * 5 * MB, "y"]


@pytest.mark.parametrize(
    ("content", "words"),
    [("a,b" + "," * 30_000, "more than 20,000 columns"), ("a,b\n1,2" + "," * 30_000, "more cells")],
    ids=["the header", "a row"],
)
def test_a_line_of_delimiters_makes_no_columns(refusal, content, words):
    assert words in refusal(content, PAIR)


@pytest.mark.parametrize("row", ['{{"a": 1, "SECRET{}": 1}}\n', '{{"s": {{"SECRET{}": 1}}}}\n'])
def test_a_new_key_in_every_row_is_refused(refusal, row):
    content = "".join(map(row.format, range(3000)))
    assert "3,000 undeclared columns or keys" in refusal(content, {"a": "int", "s": "struct"}, "a.jsonl")


def test_a_map_may_have_any_keys(read):
    content = "".join(f'{{"s": {{"k{number}": 1}}}}\n' for number in range(30_000))
    assert read(content, {"s": "map<string,int>"}, "a.jsonl").values["s"][-1] == [("k29999", 1)]


def test_declared_keys_may_be_rare(read):
    content = "".join(f'{{"k{number % 500}": 1}}\n' for number in range(7000))
    assert read(content, {f"k{number}": "int" for number in range(500)}, "a.jsonl").table.approximate_rows == 7000


def test_the_limit_on_columns_is_on_all_files_together(refusal):
    files = {f"{file}.json": json.dumps([{f"k{file}_{key}": 1 for key in range(7000)}]) for file in range(3)}
    assert "together its files have more than 20,000" in refusal(files, PAIR)


def test_a_row_past_the_end_of_a_sheet_is_refused(refusal):
    assert "1,048,576 rows" in refusal(with_rows('<row r="2000000000"><c><v>1</v></c></row>'), PAIR, "data.xlsx")


@pytest.mark.skipif(not Path("/dev/full").exists(), reason="only Linux has this device")
@pytest.mark.parametrize("rows", [1, 10_000])
def test_a_full_temporary_folder_is_named_as_the_cause(refusal, monkeypatch, rows):
    monkeypatch.setattr(tempfile, "SpooledTemporaryFile", lambda *_, **__: Path("/dev/full").open("r+b"))  # noqa: SIM115
    assert "TMPDIR is full" in refusal("a,b\n" + "1,SECRET\n" * rows, {"a": "int"})
