"""A look at the bytes never rules out what Arrow's own function would find."""

import pyarrow as pa
import pyarrow.compute as pc
from hypothesis import given, settings
from hypothesis import strategies as st

from contracts_pipeline.backends.readers.text import cell_bytes
from contracts_pipeline.backends.readers.text.cells import INVALID
from contracts_pipeline.backends.readers.text.decoding import count_line_ends

TEXTS = st.lists(st.none() | st.text(f"ab1 \t\x1c\x1a\0é\u00a0\u3000{INVALID}", max_size=3), max_size=12)


@settings(max_examples=200, deadline=None, derandomize=True)
@given(texts=TEXTS, start=st.integers(0, 9), length=st.integers(0, 12), place=st.integers(0, 3))
def test_any_slice_of_any_cells(texts, start, length, place):
    cells = pa.array(texts, pa.string()).slice(min(start, len(texts)), length)
    values = cells.to_pylist()
    present = [text for text in values if text is not None]

    assert cell_bytes.may_be_marked(cells) != "".join(present).isascii()
    assert cell_bytes.may_be_padded(cells) or pc.utf8_trim_whitespace(cells).equals(cells)
    assert cell_bytes.may_be_blank(cells) or all(text.strip().strip("\x1a") for text in present)
    found = cell_bytes.bytes_at(cells.drop_null(), place).tolist()
    assert found == [data[place] if place < len(data) else 0 for data in map(str.encode, present)]
    nulled = cell_bytes.empty_as_null(cells)
    nulled.validate(full=True)
    assert nulled.to_pylist() == [text or None for text in values]


def test_plain_cells_need_no_second_look():
    cells = pa.array(["12", "a-b"])
    assert not cell_bytes.may_be_padded(cells)
    assert not cell_bytes.may_be_blank(cells)


def test_line_ends_count_alike_in_long_and_short_texts():
    for lines in ("a\nb\r\nc\r", "é\n\n\r\n"):
        assert (count_line_ends(lines), count_line_ends(lines * 5000)) == (3, 15_000)
