"""`contracts waiver`."""

import json
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from datetime import UTC, datetime
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any
from zoneinfo import ZoneInfo

import typer

from contracts_pipeline.cli.common import (
    DEFAULT_FOLDER,
    CatalogOption,
    Exit,
    NowOption,
    SchemaOption,
    TextOrJson,
    TextOrJsonOption,
    emit,
    print_stderr,
    read_time,
)
from contracts_pipeline.cli.process import prepare_to_check
from contracts_pipeline.cli.registry import By, Name
from contracts_pipeline.cli.settings import settings_near
from contracts_pipeline.contract import words
from contracts_pipeline.contract.errors import ContractError, SourceError

if TYPE_CHECKING:
    from contracts_pipeline.checks.report import Result
    from contracts_pipeline.contract.model import Contract
    from contracts_pipeline.governance.store import Store
    from contracts_pipeline.governance.waivers.records import Waiver

app = typer.Typer(help="Accept a known failure for a time, so that it neither blocks nor pages.", no_args_is_help=True)

ContractPath = Annotated[
    Path | None,
    typer.Option(help="Find the contract, and the settings, by this file or folder. The default is contracts/."),
]


@app.command()
def add(
    name: Name,
    check: Annotated[str, typer.Option(metavar="ID", help="Waive this check, such as range:amount.")],
    until: Annotated[
        str,
        typer.Option(
            metavar="TIME", help="End the waiver then, or after a duration such as 3d, and at most 90 days from now."
        ),
    ],
    reason: Annotated[str, typer.Option(help="Tell the consumers and the audit log why.")],
    partition: Annotated[str | None, typer.Option(metavar="KEY", help="Cover only this partition.")] = None,
    from_: Annotated[
        datetime | None,
        typer.Option("--from", parser=read_time, metavar="TIME", help="Begin then, as a maintenance window."),
    ] = None,
    max_rows: Annotated[
        int | None,
        typer.Option(
            min=0, max=2**62, metavar="N", help="Cover at most N failing rows, in place of those that fail now."
        ),
    ] = None,
    by: By = None,
    now: NowOption = None,
    format_: TextOrJsonOption = TextOrJson.TEXT,
    contract_path: ContractPath = None,
    catalog: CatalogOption = None,
    schema: SchemaOption = None,
) -> None:
    """Waive a check's failure, and notify the consumers concerned.

    A time without an offset is in the contract's time zone.
    """
    from contracts_pipeline.governance.waivers import granting

    store = open_store(contract_path, catalog, schema)
    prepare_to_check(store.settings)
    contract = _find_contract(store, name, contract_path)
    zone = contract.sla.timezone
    now, starts_at = in_utc(now, zone), from_ and in_utc(from_, zone)
    request = granting.Request(
        check=check,
        until=in_utc(_end(until, starts_at or now), zone),
        reason=reason,
        partition=partition,
        starts_at=starts_at,
        max_rows=max_rows,
        by=by,
    )
    waiver, known = granting.grant(store, contract, request, now)
    summary = f"Waiver {waiver.id}: {waiver.subject} of {waiver.contract} is waived {granting.terms(waiver)}"
    show(as_json(waiver, waiver.granted_at), summary, format_)
    if caveat := _caveat(waiver, known):
        print_stderr(caveat)
    with after_the_commit("The waiver is stored"):
        granting.silence(store, contract, waiver, known)
        if unreached := granting.announce(store, waiver, contract):
            print_stderr(f"No channel reaches {words.listing(unreached)}, so tell them yourself")


@app.command("list")
def list_(
    name: Annotated[str | None, typer.Argument(help="List only this contract's waivers.")] = None,
    all_: Annotated[bool, typer.Option("--all", help="Include those that ran out or were revoked.")] = False,
    now: NowOption = None,
    format_: TextOrJsonOption = TextOrJson.TEXT,
    contract_path: ContractPath = None,
    catalog: CatalogOption = None,
    schema: SchemaOption = None,
) -> None:
    """List the waivers that hold, or that will."""
    from contracts_pipeline.governance.registry.rendering import aligned, minute
    from contracts_pipeline.governance.waivers.records import current_waivers, read_waivers

    store, at = open_store(contract_path, catalog, schema), in_utc(now)
    waivers = read_waivers(store, name) if all_ else current_waivers(store, at, name)
    header = ("ID", "CONTRACT", "CHECK", "STATUS", "FROM (UTC)", "UNTIL (UTC)", "MAX ROWS", "BY", "REASON")
    rows = [
        (
            *(each.id, each.contract, each.subject, each.status(at), minute(each.starts_at), minute(each.until)),
            *(None if each.max_rows is None else f"{each.max_rows:,}", each.granted_by, each.reason),
        )
        for each in waivers
    ]
    if waivers or format_ is TextOrJson.JSON:
        show([as_json(waiver, at) for waiver in waivers], aligned(header, rows), format_)
    else:
        print_stderr(f"No waiver{f' of {name}' if name else ''} {'was granted' if all_ else 'holds or is scheduled'}")


@app.command()
def revoke(
    id_: Annotated[str, typer.Argument(metavar="ID", help="Name the waiver, as `waiver list` shows it.")],
    by: By = None,
    now: NowOption = None,
    format_: TextOrJsonOption = TextOrJson.TEXT,
    contract_path: ContractPath = None,
    catalog: CatalogOption = None,
    schema: SchemaOption = None,
) -> None:
    """End a waiver. If the check still fails, its next run blocks and alerts."""
    from contracts_pipeline.governance.alerts.message import utc_time
    from contracts_pipeline.governance.waivers import granting

    store, at = open_store(contract_path, catalog, schema), in_utc(now)
    waiver = granting.revoke(store, granting.find_waiver(store, id_), by, at)
    done = f"was revoked by {waiver.revoked_by} at {utc_time(waiver.revoked_at or at)}"
    show(as_json(waiver, at), f"Waiver {waiver.id}, of {waiver.subject} of {waiver.contract}, {done}", format_)
    contract = None
    with suppress(ContractError):  # a waiver can outlive its contract
        contract = _find_contract(store, waiver.contract, contract_path)
    with after_the_commit("The waiver is revoked"):
        granting.announce(store, waiver, contract)


def _caveat(waiver: "Waiver", known: "Result | None") -> str | None:
    if known is None:
        cap = ", so the waiver has no cap; --max-rows sets one" if waiver.max_rows is None else ""
        return f"{waiver.subject} has no verdict at present{cap}. A waiver never covers an error."
    if known.outcome == "passed" and known.failed_rows is not None and waiver.max_rows is None:
        return f"{waiver.subject} passes at present, so the waiver covers any number of rows; --max-rows sets a cap"
    if known.outcome == "failed" and not waiver.allows(known.failed_rows):
        return (
            f"{waiver.subject} fails in {words.count(known.failed_rows or 0, 'row')}, so the waiver does not cover it"
        )
    if known.partitions and waiver.partition is None and waiver.max_rows is None and not waiver.known_partitions:
        return f"The waiver also covers the partitions that fail {waiver.check} later; --partition limits it to one"
    return None


def _find_contract(store: "Store", name: str, path: Path | None) -> "Contract":
    """Returns the contract of that name in the folder, or else its active version in the registry."""
    from contracts_pipeline.governance.registry.client import registry_on
    from contracts_pipeline.loading.tree import read_tree

    where = path or DEFAULT_FOLDER
    tree = read_tree([where] if where.exists() else [])
    contract = next((contract for contract in tree.contracts if contract.name == name), None)
    if contract is None:
        registry = registry_on(store)
        entries = registry.list_contracts()
        own = {entry.status: entry.version for entry in entries if entry.name == name}
        if version := next((own[status] for status in ("active", "deprecated", "draft") if status in own), None):
            return registry.get_contract(name, version)
        if problems := [str(problem) for file in tree.broken if file.name == name for problem in file.problems]:
            raise ContractError("\n".join(problems))
        if not own:
            hint = words.did_you_mean(name, {each.name for each in tree.contracts} | {each.name for each in entries})
            raise ContractError(f"no contract is named '{name}' in {where} or in the registry{hint}")
    if contract is None or not contract.is_monitored:
        raise ContractError(f"{name} is retired, so it is no longer checked")
    return contract


def open_store(path: Path | None, catalog: str | None, schema: str | None) -> "Store":
    """Opens the governance tables that the monitor of these contracts uses."""
    from contracts_pipeline.governance.store import Store

    if path and not path.exists():
        raise ContractError(f"{path}: no such file or folder")
    return Store(settings_near(*filter(Path.exists, [path or DEFAULT_FOLDER])), catalog, schema)


def _end(until: str, start: datetime) -> datetime:
    from contracts_pipeline.contract.scalars import read_duration

    with suppress(ValueError):
        return datetime.fromisoformat(until)
    with suppress(ValueError):
        return start + read_duration(until)
    raise ContractError("--until takes a time such as 2026-03-10T12:00:00Z, or a duration such as 3d")


def in_utc(time: datetime | None, zone: str = "UTC") -> datetime:
    """Returns a time from the command line, or else the present."""
    time = time or datetime.now(UTC)
    if not 1000 <= time.year <= 9000:
        raise ContractError("a time must be between the years 1000 and 9000")
    return time.replace(tzinfo=time.tzinfo or ZoneInfo(zone)).astimezone(UTC)


def as_json(waiver: "Waiver", now: datetime) -> dict[str, Any]:
    keys = {"from" if name == "starts_at" else name: value for name, value in vars(waiver).items()}
    del keys["is_announced"]
    return keys | {"status": waiver.status(now)}


def show(content: object, text: str, format_: TextOrJson) -> None:
    emit(json.dumps(content, indent=2, default=datetime.isoformat) if format_ is TextOrJson.JSON else text, None)


@contextmanager
def after_the_commit(done: str) -> Iterator[None]:
    """Says that a failure of the steps in the block has not undone the command."""
    try:
        yield
    except SourceError as error:
        print_stderr(f"{done}, but the monitor will have to log and announce that: {error}")
        raise typer.Exit(Exit.COULD_NOT_CHECK) from None
