"""The sensor that runs a table's checks when its data or its contract has changed."""

import json
import random
import uuid
from collections.abc import Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor, wait
from dataclasses import astuple, dataclass, replace
from datetime import UTC, datetime, timedelta
from functools import cache
from typing import Literal

import dagster as dg
from dagster._core.definitions.unresolved_asset_job_definition import UnresolvedAssetJobDefinition

from contracts_pipeline import words
from contracts_pipeline.dagster.lake import Lake
from contracts_pipeline.dagster.names import digest
from contracts_pipeline.dagster.state import check_states, recorded
from contracts_pipeline.dagster.tables import Table
from contracts_pipeline.dagster.watching import WatchedFolder

_LAUNCH_TAG = "contracts/launch"
_MOST_RUNS_PER_TICK = 8  # each run loads every definition, so many changed tables share runs
_MOST_ATTEMPTS = 3
_PATIENCE = timedelta(minutes=15)  # a run whose worker was killed stays "started" for ever
_SECONDS_TO_LOOK = 40  # Dagster gives up on a tick after 60


@dataclass(frozen=True)
class _Seen:
    """One table's entry in the cursor."""

    state: str = ""
    launch: str | None = None  # tags the run that has yet to report on that state
    attempts: int = 0


def change_sensor(
    name: str, job: UnresolvedAssetJobDefinition, folder: WatchedFolder, lake: Lake | None
) -> dg.SensorDefinition:
    @dg.sensor(
        name=name,
        job=job,
        default_status=dg.DefaultSensorStatus.RUNNING,
        description="Runs a table's contract checks when it has a new Delta commit or file.",
    )
    def sensor(context: dg.SensorEvaluationContext) -> dg.SensorResult:
        instance = context.instance
        tables, edited = folder.look()
        before = _read_cursor(context.cursor)
        cursor = {_id(table): before.get(_id(table), _Seen()) for table in tables}
        states = _look_at(tables, lake, instance)
        progress = cache(lambda launch: _progress(instance, launch))
        due = []
        for table in (table for table in tables if _id(table) in states):
            seen, by_check = cursor[_id(table)], states[_id(table)]
            state = digest(repr(by_check), 16)
            # One run at a time, so that a busy table piles up none and its results come in order.
            if seen.launch and progress(seen.launch) == "running":
                continue
            attempts = seen.attempts if state == seen.state else 0
            retry = seen.launch and progress(seen.launch) == "over" and attempts < _MOST_ATTEMPTS
            if (state != seen.state or retry) and not recorded(instance, table.key, by_check):
                due.append(table)
            cursor[_id(table)] = _Seen(state, None, attempts)

        requests = []
        for batch in filter(None, (due[start::_MOST_RUNS_PER_TICK] for start in range(_MOST_RUNS_PER_TICK))):
            launch = uuid.uuid4().hex[:12]
            for table in batch:
                cursor[_id(table)] = replace(
                    cursor[_id(table)], launch=launch, attempts=cursor[_id(table)].attempts + 1
                )
            requests.append(_request(batch, launch))

        late = [name for name in cursor if name not in states]
        warnings = [f"Could not look at {words.listing(late)} on this tick."] if late else []
        warnings += [f"Reload the definitions to pick up changes to {words.listing(edited)}."] if edited else []
        for warning in warnings:
            context.log.warning(warning)
        return dg.SensorResult(
            run_requests=requests,
            skip_reason=None if requests else " ".join(warnings) or "No table is waiting for its checks.",
            cursor=json.dumps({name: astuple(seen) for name, seen in cursor.items()}),
        )

    return sensor


def _id(table: Table) -> str:
    return table.key.to_user_string()


def _read_cursor(text: str | None) -> dict[str, _Seen]:
    """The UI lets anyone edit a cursor. An unreadable one costs a look at the recorded results."""
    try:
        return {name: _Seen(*entry) for name, entry in json.loads(text or "{}").items()}
    except (ValueError, TypeError, AttributeError):
        return {}


def _look_at(
    tables: Sequence[Table], lake: Lake | None, instance: dg.DagsterInstance
) -> Mapping[str, Mapping[str, str]]:
    """Leaves out the tables that do not answer in time. The order is random, so that none is left out every time."""
    pool = ThreadPoolExecutor(max_workers=16)
    looks = {pool.submit(check_states, table, lake, instance): table for table in random.sample(tables, len(tables))}
    done, _ = wait(looks, timeout=_SECONDS_TO_LOOK)
    pool.shutdown(wait=False, cancel_futures=True)
    return {_id(looks[look]): look.result() for look in done if look.exception() is None}


def _progress(instance: dg.DagsterInstance, launch: str) -> Literal["running", "over", "unknown"]:
    records = instance.get_run_records(dg.RunsFilter(tags={_LAUNCH_TAG: launch}), limit=1)
    if not records:
        return "unknown"
    abandoned = datetime.now(UTC) - records[0].create_timestamp > _PATIENCE
    return "over" if records[0].dagster_run.is_finished or abandoned else "running"


def _request(tables: Sequence[Table], launch: str) -> dg.RunRequest:
    return dg.RunRequest(
        run_key=launch,
        asset_selection=[],
        asset_check_keys=[key for table in tables for key in table.check_keys],
        tags={_LAUNCH_TAG: launch, "contracts/tables": words.listing([_id(table) for table in tables], 3)},
    )
