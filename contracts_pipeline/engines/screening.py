"""Which checks of text columns no row breaks, found beside the queries so that the shared scan can leave them out."""

import os
import threading
from collections.abc import Collection, Iterator, Mapping
from functools import partial
from typing import TYPE_CHECKING

from contracts_pipeline.checks import measures as m
from contracts_pipeline.checks.facts import Layout
from contracts_pipeline.sources.prefetch import prefetched
from contracts_pipeline.sources.table import Table, TextReader, Texts

if TYPE_CHECKING:
    from contracts_pipeline.engines.proofs import Proof, TextTest

_MOST_THREADS = 8


def text_tests(table: Table, layout: Layout, measures: Collection[object]) -> "dict[TextTest, str]":
    """With their stored columns. Nulls alone are no reason to read a column apart."""
    tests: dict[TextTest, str] = {}
    for measure in measures:
        test = measure.where if isinstance(measure, m.Count) else None
        if isinstance(test, m.Missing | m.Mismatch | m.NotAmong | m.LengthOutside) and test.column == test.column.top:
            stored = layout.found[test.column]
            if stored.name and stored.type.kind == "string" and stored.name not in table.derived:
                tests[test] = stored.name
    costly = {name for test, name in tests.items() if not isinstance(test, m.Missing)}
    return {test: name for test, name in tests.items() if name in costly}


class Screening:
    """It starts at once, on other threads, and gives up on a test at the first block in doubt."""

    def __init__(self, table: Table, tests: "Mapping[TextTest, str]") -> None:
        self._columns = tests
        self._standing: dict[TextTest, Proof] = {}
        self._stopped = False
        self._turn = threading.Lock()
        self._thread = None
        if tests and (readers := table.text_readers()):
            self._thread = threading.Thread(target=self._run, args=(readers,))
            self._thread.start()

    def cleared(self) -> list[m.Count]:
        """Waits for the end, and gives the counts that are 0."""
        if self._thread:
            self._thread.join()
        return [] if self._stopped else list(map(m.Count, self._standing))

    def close(self) -> None:
        self._stopped = True
        self.cleared()

    def _run(self, readers: Collection[TextReader]) -> None:
        try:
            from contracts_pipeline.engines.proofs import proof_for

            self._standing = {test: proof for test in self._columns if (proof := proof_for(test))}
            blocks = prefetched([partial(self._read, reader) for reader in readers])
            count = min(os.cpu_count() or 1, _MOST_THREADS)
            others = [threading.Thread(target=self._prove, args=(blocks,)) for _ in range(count - 1)]
            for thread in others:
                thread.start()
            self._prove(blocks)
            for thread in others:
                thread.join()
        except BaseException:
            self._stopped = True

    def _read(self, reader: TextReader) -> Iterator[Texts]:
        tests = list(self._standing.copy())
        patterned = {self._columns[test] for test in tests if isinstance(test, m.Mismatch)}
        wanted = {self._columns[test] for test in tests if not isinstance(test, m.Missing)}
        for test in tests:
            if self._columns[test] not in wanted:  # the scan reads the column anyway
                self._standing.pop(test, None)
        return reader({name: name in patterned for name in sorted(wanted)}) if wanted else iter(())

    def _prove(self, blocks: Iterator[Texts]) -> None:
        try:
            while self._standing and not self._stopped:
                with self._turn:
                    block = next(blocks, None)
                if block is None:
                    return
                for test, proof in self._standing.copy().items():
                    if (texts := block[self._columns[test]]) is None or not proof(texts):
                        self._standing.pop(test, None)
        except BaseException:  # the scan then reads these columns, and names the cause if there is one
            self._stopped = True
