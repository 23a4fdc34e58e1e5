"""The `contracts` command as a process of its own, where it may tune the interpreter for a quick start and end."""

import gc
import os
import sys
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from contracts_pipeline.settings import Settings

# Python's 700 has the collector walk the modules' objects, which are never garbage, hundreds of times while they load.
_OBJECTS_BETWEEN_COLLECTIONS = 1_000_000

_is_ours = False


def run() -> None:
    global _is_ours
    _is_ours = True
    gc.set_threshold(_OBJECTS_BETWEEN_COLLECTIONS)
    # numpy would start a spinning thread for each core, for linear algebra that nothing here does.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    # Arrow's own allocator holds on to some 50 MB more, and is no faster here.
    os.environ.setdefault("ARROW_DEFAULT_MEMORY_POOL", "system")
    from contracts_pipeline.cli import main

    try:
        main()
    except SystemExit as stop:
        if stop.code:  # a Databricks wheel task takes any SystemExit for a failure, even with code 0
            raise
    finally:
        gc.freeze()  # or the interpreter searches all objects for cycles, several times, as it ends


def prepare_to_check(settings: "Settings") -> None:
    """A cluster's client needs pandas, and no DuckDB."""
    if _is_ours and settings.engine == "embedded":
        sys.meta_path.insert(0, _NoPandas())
        from contracts_pipeline.engines.duckdb_pool import open_ahead

        open_ahead(settings.memory_limit)


class _NoPandas:
    """pyarrow and DuckDB import pandas to ask whether a list is a Series, and work as well when it is absent.

    That import takes longer than checking a small table. None in `sys.modules` would not do: pyarrow's compiled code
    takes that for the module.
    """

    def find_spec(self, name: str, path: object = None, target: object = None) -> None:
        if name == "pandas":
            raise ModuleNotFoundError("this command does without pandas", name=name)
