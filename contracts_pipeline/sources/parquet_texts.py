"""A Parquet file's text columns as they are stored: a dictionary's few values are not copied out to every row."""

from collections.abc import Iterator, Mapping
from os import PathLike

import pyarrow.parquet as pq

from contracts_pipeline.sources.table import TEXT_BLOCK_ROWS, Texts

_BLOCK_VALUES = 1 << 21
_FEWEST_BLOCK_ROWS = 4096
_PLAIN_BYTES = 4  # the least that a text takes outside a dictionary, for its length


def texts_in(
    path: PathLike[str], metadata: pq.FileMetaData, stored: Mapping[str, str], in_full: Mapping[str, bool]
) -> Iterator[Texts]:
    """`stored` has the file's own name for each column. Raises what pyarrow raises, also for text that is not UTF-8."""
    if not metadata.num_rows:
        return
    group = metadata.row_group(0)
    chunks = map(group.column, range(group.num_columns))
    # Building a dictionary that the file does not have would cost more than it saves.
    coded = {
        chunk.path_in_schema
        for chunk in chunks
        if chunk.has_dictionary_page and chunk.total_uncompressed_size < _PLAIN_BYTES * chunk.num_values
    }
    is_small = metadata.num_rows <= TEXT_BLOCK_ROWS
    read = {column: name for column, name in stored.items() if name in coded or in_full[column] or is_small}
    if not read:
        yield dict.fromkeys(stored)
        return
    names = list(read.values())
    rows = max(min(TEXT_BLOCK_ROWS, _BLOCK_VALUES // len(names)), _FEWEST_BLOCK_ROWS)
    reading = {"read_dictionary": list(coded.intersection(names)), "pre_buffer": False, "buffer_size": 1 << 18}
    with pq.ParquetFile(path, metadata=metadata, **reading) as parquet:
        for batch in parquet.iter_batches(rows, columns=names, use_threads=False):
            batch.validate(full=True)
            yield dict.fromkeys(stored) | {column: batch.column(name) for column, name in read.items()}
