"""Looks at the bytes of text cells directly, which can show that a far slower Arrow function has nothing to do."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

_Bytes = NDArray[np.uint8]


def may_be_marked(cells: pa.Array) -> bool:
    """Returns False only if all is ASCII, so that no cell has the prefix `NATIVE` or `INVALID`."""
    return _least_byte(cells) < 0


def bytes_at(cells: pa.Array, place: int) -> _Bytes:
    """Returns each cell's byte at this place, or 0 where it has none. What it gives for a null means nothing."""
    data, bounds = _stored(cells)
    places = bounds[:-1] + place
    return data.take(places, mode="clip") * (places < bounds[1:])


def may_be_padded(cells: pa.Array) -> bool:
    """Returns False only if no cell has white space."""
    return _least_byte(cells) <= ord(" ")


def may_be_blank(cells: pa.Array) -> bool:
    """Returns False only if every cell starts with a visible character."""
    first = bytes_at(cells, 0)
    return bool(np.any((first <= ord(" ")) | (first > 0x7F)))


def empty_as_null(cells: pa.Array) -> pa.Array:
    """Returns the cells with null for the empty ones."""
    _, bounds = _stored(cells)
    filled = bounds[1:] > bounds[:-1]
    if filled.all():
        return cells
    if cells.null_count:
        return pc.if_else(pc.not_equal(cells, ""), cells, None)
    valid = pa.py_buffer(np.packbits(filled, bitorder="little"))
    return pa.Array.from_buffers(pa.string(), len(cells), [valid, pa.py_buffer(bounds), cells.buffers()[2]])


def _least_byte(cells: pa.Array) -> int:
    """The bytes are taken as signed, so those beyond ASCII are negative."""
    data, bounds = _stored(cells)
    return int(data[bounds[0] : bounds[-1]].view(np.int8).min(initial=0x7F))


def _stored(cells: pa.Array) -> tuple[_Bytes, NDArray[np.int32]]:
    """Returns the text that the cells are stored in, and their bounds within it."""
    assert cells.type == pa.string()
    _, offsets, data = cells.buffers()
    bounds = np.frombuffer(offsets, np.int32, len(cells) + 1, cells.offset * 4) if len(cells) else np.zeros(1, np.int32)
    return np.frombuffer(data or b"\0", np.uint8), bounds
