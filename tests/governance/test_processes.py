"""Real processes, racing each other and being killed."""

import signal
import subprocess
import sys
from collections import Counter
from pathlib import Path

from support import write_contract

from contracts_pipeline.governance import history, registry_tables
from contracts_pipeline.governance.audit import AUDIT_LOG
from contracts_pipeline.governance.history import SLA_METRICS, VALIDATION_LOG
from contracts_pipeline.governance.registry_tables import COLUMNS, REGISTRY, SLAS

WORKER = [sys.executable, str(Path(__file__).with_name("workers.py"))]
TABLES = (*registry_tables.TABLES, *history.TABLES)
CHECKS = ("column:id", "type:id", "extra_columns")


def write_shared(folder):
    write_contract(folder, "status: draft\nschema: [{name: id, type: int}]", "shared")


def counted(store, spec, *columns):
    return Counter(tuple(row.values()) for row in store.rows(spec, columns))


def test_eight_processes_lose_and_double_nothing(here, store):
    write_shared(here)
    for number in range(8):
        write_contract(here, "schema: [{name: id, type: int}]", f"own{number}")
        write_contract(here / f"rival{number}", f"schema: [{{name: c{number}, type: int}}]", "rival")
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
    workers = [subprocess.Popen([*WORKER, "race", str(number)], **pipes) for number in range(8)]
    try:
        assert [worker.stdout.readline() for worker in workers] == ["ready\n"] * 8
        for worker in workers:
            print("go", file=worker.stdin, flush=True)
        said = [worker.communicate(timeout=300)[0] for worker in workers]
    finally:
        for worker in workers:
            worker.kill()
    assert [worker.returncode for worker in workers] == [0] * 8
    assert sorted(said) == [""] * 7 + ["won\n"]

    won = "c" + str(said.index("won\n"))
    names = ["shared", "rival", *(f"own{number}" for number in range(8))]
    runs = ["retried", *(f"run {number}" for number in range(8))]
    assert counted(store, REGISTRY, "contract_id", "status") == Counter((name, "active") for name in names)
    assert counted(store, COLUMNS, "contract_id", "column_name") == Counter(
        (name, won if name == "rival" else "id") for name in names
    )
    assert counted(store, SLAS, "contract_id") == {(name,): len(CHECKS) for name in names}
    assert counted(store, AUDIT_LOG, "contract_id", "action") == Counter(
        (name, action) for name in names for action in ("registered", "activated")
    )
    assert counted(store, SLA_METRICS, "run_id", "check_id") == Counter((r, c) for r in runs for c in CHECKS)
    assert counted(store, VALIDATION_LOG, "run_id") == Counter((run,) for run in runs)


def test_a_kill_in_each_tables_write_leaves_tables_that_open_and_a_rerun_that_completes(here, store):
    write_shared(here)
    for _ in TABLES:
        assert subprocess.run([*WORKER, "die_in_write", "0"], timeout=300).returncode == -signal.SIGKILL
        for spec in TABLES:
            assert set(counted(store, spec, *spec.key).values()) <= {1}
    assert {mark.name for mark in here.glob("died in *")} == {f"died in {spec.name}" for spec in TABLES}

    subprocess.run([*WORKER, "whole_job", "0"], timeout=300, check=True)
    assert counted(store, REGISTRY, "status") == {("active",): 1}
    assert counted(store, AUDIT_LOG, "action") == {("registered",): 1, ("activated",): 1}
    assert counted(store, COLUMNS, "column_name") == {("id",): 1}
    assert counted(store, SLAS, "check_id") == counted(store, SLA_METRICS, "check_id") == {(c,): 1 for c in CHECKS}
    assert counted(store, VALIDATION_LOG, "run_id", "passed") == {("retried", True): 1}
