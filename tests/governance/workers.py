"""What the processes of the concurrency and crash tests do. Run as `workers.py JOB NUMBER`, in the project's folder."""

import os
import signal
import sys
import threading
import time
from datetime import UTC, datetime
from pathlib import Path

import contracts_pipeline as cp
from contracts_pipeline.checks.compiler import compile_checks
from contracts_pipeline.governance import history
from contracts_pipeline.governance import store as store_module
from contracts_pipeline.governance.registry import ContractRegistry
from contracts_pipeline.report import Result
from contracts_pipeline.settings import load_settings

store_module.COMPACT_EVERY = 8


def record(name, run_id):
    contract = cp.load(f"{name}.yaml")
    results = tuple(
        Result(id=check.id, category=check.category, outcome="passed", severity="high", promised="", message="")
        for check in compile_checks(contract)
    )
    report = cp.Report(contract=name, version="1.0.0", source=None, checked_at=datetime.now(UTC), results=results)
    history.record(store_module.Store(load_settings()), contract, report, run_id=run_id, role="monitor")


def race(number):
    print("ready", flush=True)
    sys.stdin.readline()
    registry = ContractRegistry()
    registry.initialize()
    registry.register("shared.yaml", f"worker {number}")
    registry.register(f"own{number}.yaml")
    record("shared", "retried")
    record("shared", f"run {number}")
    try:
        registry.register(f"rival{number}/rival.yaml")
        print("won")
    except cp.ContractError as error:
        assert "registered already with other content" in str(error)
    registry.activate("shared", "1.0.0")


def whole_job(_):
    registry = ContractRegistry()
    registry.register("shared.yaml")
    registry.activate("shared", "1.0.0")
    record("shared", "retried")


def die_in_write(number):
    """Kills itself in the first write to a table that it has not died in yet, while a data file is being made."""
    store = store_module.Store(load_settings())
    commit = store_module.Store._commit

    def watch(folder, known):
        while set(os.listdir(folder)) <= known:  # noqa: PTH208
            time.sleep(0.0002)
        os.kill(os.getpid(), signal.SIGKILL)

    def watched(self, spec, attempt):
        mark = Path(f"died in {spec.name}")
        if mark.exists():
            return commit(self, spec, attempt)
        mark.touch()
        store.create(spec)
        folder = Path(store.location(spec))
        watcher = threading.Thread(target=watch, args=(folder, {file.name for file in folder.iterdir()}))
        watcher.start()
        commit(self, spec, attempt)
        return watcher.join()

    store_module.Store._commit = watched
    whole_job(number)


class NoPandas:
    """pyarrow imports pandas where it can, which would double the cost of each worker."""

    @staticmethod
    def find_spec(name, *_):
        if name == "pandas":
            raise ImportError(name)


if __name__ == "__main__":
    sys.meta_path.insert(0, NoPandas)
    globals()[sys.argv[1]](sys.argv[2])
