"""Which commits brought data, and when.

The log's files are read directly: `DeltaTable.history()` gives only `commitInfo`, which is optional and does not
always say whether a write held any rows.
"""

import json
from collections.abc import Iterator, Mapping
from datetime import UTC, datetime
from typing import Any, Literal

from deltalake import DeltaTable

from contracts_pipeline.checks.facts import Arrival
from contracts_pipeline.errors import SourceError

# These may rewrite files, but every row in them was there before.
_REWRITES = ("DELETE", "OPTIMIZE", "RESTORE", "REORG", "VACUUM", "FSCK", "TRUNCATE", "COMPUTE STATS", "DROP FEATURE")


def arrivals_in_log(table: DeltaTable, label: str, options: Mapping[str, str]) -> Iterator[Arrival]:
    from deltalake.fs import DeltaStorageHandler

    store = DeltaStorageHandler(table.table_uri, dict(options) or None)
    oldest_seen = datetime.max.replace(tzinfo=UTC)
    for version in range(table.version(), -1, -1):
        name = f"_delta_log/{version:020}.json"
        try:
            with store.open_input_file(name) as file:
                actions = [json.loads(line) for line in file.read().splitlines() if line.strip()]
            info: Any = next((action["commitInfo"] for action in actions if action.get("commitInfo")), {})
            stamp = info.get("inCommitTimestamp") or info.get("timestamp")
            oldest_seen = datetime.fromtimestamp(stamp / 1000, UTC) if stamp else store.get_file_info([name])[0].mtime
            brought = _brought(info, [action["add"] for action in actions if action.get("add")])
        except FileNotFoundError:
            yield Arrival(oldest_seen, "unknown")
            return
        except Exception:
            raise SourceError(f"{label}: version {version} of the Delta log cannot be read") from None
        if brought:
            yield Arrival(oldest_seen, brought)


def _brought(info: Mapping[str, Any], added_files: list[dict[str, Any]]) -> Literal["rows", "values"] | None:
    operation = str(info.get("operation", "")).upper()
    if operation.startswith(_REWRITES) or not any(_holds_rows(file) for file in added_files):
        return None
    # Spark writes numOutputRows as text, and delta-rs num_output_rows as a number.
    metrics = {key.replace("_", "").lower(): str(value) for key, value in (info.get("operationMetrics") or {}).items()}
    if operation == "UPDATE":
        return None if metrics.get("numupdatedrows") == "0" else "values"
    if operation == "MERGE" and metrics.get("numtargetrowsinserted") == "0":
        return None if metrics.get("numtargetrowsupdated") == "0" else "values"
    # An overwrite with a predicate adds files of rows that it only copied.
    written = metrics.get("numaddedrows", metrics.get("numoutputrows"))
    return None if written in ("0", metrics.get("numcopiedrows", "0")) and operation != "MERGE" else "rows"


def _holds_rows(file: Mapping[str, Any]) -> bool:
    return bool(file.get("dataChange", True)) and json.loads(file.get("stats") or "{}").get("numRecords") != 0
