"""Builds the demo's registry and history, by running the checks on the data as it was on each past day."""

import logging
import os
import re
import shutil
import tempfile
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import replace
from datetime import UTC, datetime
from pathlib import Path

from contracts_pipeline.contract.model import Contract
from contracts_pipeline.contract.settings import load_settings
from contracts_pipeline.demo.past import DAYS, Past
from contracts_pipeline.demo.variables import without_user_settings
from contracts_pipeline.governance import history
from contracts_pipeline.governance.registry.client import register_all
from contracts_pipeline.governance.store import Row, Store
from contracts_pipeline.loading.files import load_text
from contracts_pipeline.loading.tree import read_tree
from contracts_pipeline.validation.options import Options
from contracts_pipeline.validation.runner import try_checks

_REVISED = (15, 10)  # days back and the hour at which orders got today's version
_MAX_THREADS = 4


@contextmanager
def alerts_logged_to(file: Path) -> Iterator[None]:
    """Sends alerts to a file. The demo has no channels, and on the terminal they would bury the report."""
    file.unlink(missing_ok=True)
    # Dagster closes every handler when it starts, and only one that appends opens its file again.
    log, handler = logging.getLogger("contracts_pipeline.alerts"), logging.FileHandler(file, "a", encoding="utf-8")
    propagated, log.propagate = log.propagate, False
    log.addHandler(handler)
    try:
        yield
    finally:
        log.removeHandler(handler)
        log.propagate = propagated
        handler.close()


def alert_in(file: Path, contract: str) -> str | None:
    """Returns the logged alert that opened a contract's incident."""
    alerts = re.split(r"^(?=\[[A-Z, ]+\] )", file.read_text(encoding="utf-8"), flags=re.MULTILINE)
    return next((alert.strip() for alert in alerts if alert.startswith(f"[HIGH] {contract} ")), None)


def demo_store(folder: Path) -> Store:
    with without_user_settings():
        return Store(replace(load_settings(folder), lake=str(folder.absolute() / "lake")))


def build_history(folder: Path, now: datetime | None = None, progress: Callable[[str], None] = lambda _: None) -> None:
    """Registers the contracts and records a month of results, replacing those of an earlier demo run."""
    store, past = demo_store(folder), Past(now or datetime.now(UTC))
    for table in Path(store.location(history.SLA_METRICS)).parent.glob("*"):
        if table.name.startswith(("contract_", "dashboard_")):
            shutil.rmtree(table)
    today = {contract.name: contract for contract in read_tree([folder / "contracts"]).contracts}
    original = {name: _first_version(contract) for name, contract in today.items()}
    revised = past.at(*_REVISED)
    register_all(store, list(original.values()), "ci", "First agreed.", lambda: past.at(DAYS + 1, 9))
    register_all(
        store,
        [contract for name, contract in today.items() if contract is not original[name]],
        "checkout",
        "Logistics was hit by the misspelt articles, and is now a named consumer.",
        lambda: revised,
    )

    def run(name: str, moment: datetime) -> tuple[list[Row], Row]:
        contract, run_id = (original if moment < revised else today)[name], f"demo-{moment:%Y%m%d-%H%M}"
        with tempfile.TemporaryDirectory(prefix="contracts-") as scratch:
            data, started = past.data(name, moment, Path(scratch)), time.perf_counter()
            options = Options(settings=store.settings, now=moment, references=past.parents(moment))
            # To show a dropped table, look for the contract's source in an empty lake.
            if data is None:
                options = replace(options, settings=replace(store.settings, lake=scratch))
            report = replace(try_checks(contract, options, data), source=contract.source)
        checks = history.metric_rows(contract, report, run_id, "monitor")
        seconds = time.perf_counter() - started
        progress(f"running the checks as of {moment:%Y-%m-%d}")
        return checks, history.log_row(contract, report, checks, run_id, "monitor", seconds, store.settings)

    runs = [(name, moment) for name, moment in past.runs() if name in today]
    with ThreadPoolExecutor(min(os.cpu_count() or 1, _MAX_THREADS)) as pool:
        done = list(pool.map(lambda planned: run(*planned), runs))
    store.append_once(history.SLA_METRICS, [row for checks, _ in done for row in checks])
    store.append_once(history.VALIDATION_LOG, [row for _, row in done])


def _first_version(contract: Contract) -> Contract:
    """Returns a contract as it was a month ago. Only `orders` has changed since."""
    if (contract.name, contract.version) != ("orders", "1.3.0"):
        return contract
    origin = contract.origin
    text = re.sub(r"  - \{team: logistics,.*\}\n", "", origin.text.replace("version: 1.3.0", "version: 1.2.0"))
    return load_text(text, origin.label, origin.path, origin.tree)
