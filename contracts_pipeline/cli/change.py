"""`contracts change`."""

import json
import os
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from datetime import UTC, date, datetime
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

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
)
from contracts_pipeline.cli.diff import AgainstOption, BaselineOption, PathArgument, ProposedOption, proposals_from
from contracts_pipeline.cli.settings import settings_near
from contracts_pipeline.contract import words
from contracts_pipeline.contract.errors import ContractError

if TYPE_CHECKING:
    from contracts_pipeline.governance.store import Store

app = typer.Typer(
    help="Request a change to a contract, and collect its sign-offs.", no_args_is_help=True, rich_markup_mode=None
)


def _read_text(text: str) -> str:
    if not text.strip():
        raise typer.BadParameter("must not be empty")
    return text.encode(errors="replace").decode()


def _read_day(text: str) -> date:
    try:
        return date.fromisoformat(text)
    except ValueError:
        raise typer.BadParameter("expected a date such as 2026-03-31") from None


ByOption = Annotated[
    str | None,
    typer.Option(parser=_read_text, metavar="NAME", help="Sign with this name. The default is your git user name."),
]
ContractOption = Annotated[str | None, typer.Option(metavar="NAME", help="Act only on the contract with this name.")]
RequestsArgument = Annotated[
    Path, typer.Argument(help="Look for requests in this folder, contract file or request file.")
]


@app.command()
def request(
    path: PathArgument = None,
    against: AgainstOption = None,
    baseline: BaselineOption = None,
    proposed: ProposedOption = None,
    contract: ContractOption = None,
    reason: Annotated[
        str | None, typer.Option(parser=_read_text, metavar="TEXT", help="Say why the change is made.")
    ] = None,
    rollback: Annotated[
        str | None,
        typer.Option(
            parser=_read_text, metavar="TEXT", help="Say how the change can be undone. A breaking change needs this."
        ),
    ] = None,
    effective: Annotated[
        date | None,
        typer.Option(
            parser=_read_day,
            metavar="DATE",
            help="Take effect on this date. The default is the end of the notice period.",
        ),
    ] = None,
    emergency: Annotated[
        str | None,
        typer.Option(
            parser=_read_text,
            metavar="REASON",
            help="Skip the notice period and the acknowledgments, for this reason. It goes into the audit log.",
        ),
    ] = None,
    by: ByOption = None,
    catalog: CatalogOption = None,
    schema: SchemaOption = None,
) -> None:
    """Write a change request beside each changed contract, and notify its consumers.

    It exits with 3 if the files were written but could not be logged or announced. Run it again in that case.
    """
    from contracts_pipeline.governance.approval import files, notices, records, signing
    from contracts_pipeline.loading.git import user_name

    now, store = _now(), _store(path or proposed or DEFAULT_FOLDER, catalog, schema)
    plan = signing.Plan(by=by or user_name(), reason=reason, rollback=rollback, effective=effective)
    drafts = signing.draft_requests(
        proposals_from(path, against, baseline, proposed, catalog, schema), contract, plan, now
    )
    if emergency and len(drafts) > 1:
        raise ContractError("an emergency override is for one contract; name it with --contract")
    for saved, _ in drafts:
        files.write(saved.path, saved.request)
        written = [saved.path]
        if emergency:
            signing.sign(saved, None, plan.by, emergency, now)
            written.append(saved.signature_path(None))
        lines = [f"{saved.request.subject}: {'an emergency' if emergency else f'effective {saved.request.effective}'}"]
        pending = [
            f"{o.team} (by {o.deadline})" for o in saved.request.acknowledgments if not saved.valid_signature(o.team)
        ]
        lines += [f"  to acknowledge: {', '.join(pending)}"] if pending and not emergency else []
        _print_lines([*lines, *(f"  wrote {os.path.relpath(file)}" for file in written)])
    with _exit_if_not_recorded():
        records.record(store, [saved for saved, _ in drafts])
        for saved, old in drafts:
            if unreached := notices.announce(store, old, saved.request, saved.valid_signature(None), now):
                print_stderr(f"No alert channel reaches {', '.join(unreached)}; tell them about {old.name} yourself.")
    if not emergency:
        _print_lines(["Commit the change with its request: the notice runs from that commit."])


@app.command()
def ack(
    team: Annotated[str, typer.Option(help="Acknowledge on behalf of this consuming team.")],
    reason: Annotated[
        str, typer.Option(parser=_read_text, metavar="TEXT", help="Say why the change is acceptable to the team.")
    ],
    path: RequestsArgument = DEFAULT_FOLDER,
    contract: ContractOption = None,
    by: ByOption = None,
    catalog: CatalogOption = None,
    schema: SchemaOption = None,
) -> None:
    """Acknowledge a change request for a consumer.

    The acknowledgment holds only for the contract's content as it is now.
    """
    from contracts_pipeline.governance.approval import records, signing
    from contracts_pipeline.governance.approval.status import request_statuses
    from contracts_pipeline.loading.git import user_name

    store, saved = _store(path, catalog, schema), signing.request_to_acknowledge(request_statuses(path), team, contract)
    signature = signing.sign(saved, team, by or user_name(), reason, _now())
    lines = [f"{team} acknowledged {saved.request.subject}, by {signature.by}"]
    lines += [f"  {change.message}" for change in saved.request.changes if team in change.consumers]
    _print_lines([*lines, f"Commit {os.path.relpath(saved.signature_path(team))}, and approve the pull request."])
    with _exit_if_not_recorded():
        records.record(store, [saved])


@app.command()
def repair(
    against: Annotated[str, typer.Option(metavar="GIT_REF", help="Name the branch on which a contract is invalid.")],
    reason: Annotated[
        str, typer.Option(parser=_read_text, metavar="TEXT", help="Say what was wrong and what you did about it.")
    ],
    path: PathArgument = None,
    by: ByOption = None,
    catalog: CatalogOption = None,
    schema: SchemaOption = None,
) -> None:
    """Write the override that lets a branch replace or delete an invalid contract.

    The override goes into the audit log.
    """
    from contracts_pipeline.governance.approval import proposals, records
    from contracts_pipeline.loading.git import user_name

    path = path or DEFAULT_FOLDER
    store, repairs = _store(path, catalog, schema), proposals.from_git(path, against).repairs
    if not repairs:
        raise ContractError(f"every contract loads at {against}, so there is nothing to repair")
    signatures = [one.sign(by or user_name(), reason, _now()) for one in repairs]
    _print_lines(f"wrote {os.path.relpath(one.signature_path)}" for one in repairs)
    _print_lines(["Commit it with the repair, and have the stewards approve the pull request."])
    with _exit_if_not_recorded():
        records.record(store, [], signatures)


@app.command()
def status(
    path: RequestsArgument = DEFAULT_FOLDER,
    format_: TextOrJsonOption = TextOrJson.TEXT,
    now: NowOption = None,
) -> None:
    """Show each contract's open requests, and which acknowledgments are still missing."""
    from contracts_pipeline.governance.approval.status import as_text, request_statuses

    now = now.replace(tzinfo=now.tzinfo or UTC) if now else _now()
    statuses = [status for status in request_statuses(path) if not status.is_closed]
    if format_ is TextOrJson.JSON:
        emit(json.dumps({"requests": [status.to_dict(now) for status in statuses]}, indent=2), None)
    else:
        emit(as_text(statuses, now), None)


@app.command()
def codeowners(
    org: Annotated[str, typer.Option(help="Name the GitHub organization that has the teams in the contracts.")],
    path: Annotated[Path, typer.Argument(help="Read the contracts in this folder.")] = DEFAULT_FOLDER,
    stewards: Annotated[
        str, typer.Option(help="Name the team that approves overrides and edits to the CI gate.")
    ] = "data-governance",
) -> None:
    """Print the CODEOWNERS lines that tie each acknowledgment to its team's review."""
    from contracts_pipeline.governance.approval.codeowners import codeowners
    from contracts_pipeline.loading.git import Repository
    from contracts_pipeline.loading.tree import load_all

    emit(codeowners(load_all(path), Repository(path), org, stewards), None)


def _now() -> datetime:
    return datetime.now(UTC).replace(microsecond=0)


def _store(contracts: Path, catalog: str | None, schema: str | None) -> "Store":
    from contracts_pipeline.governance.store import Store

    return Store(settings_near(contracts), catalog, schema)


def _print_lines(lines: Iterable[str]) -> None:
    for line in lines:
        emit(words.printable(line), None)


@contextmanager
def _exit_if_not_recorded() -> Iterator[None]:
    from contracts_pipeline.governance.store import StoreError

    try:
        yield
    except StoreError as error:
        print_stderr(f"The files are written, but not yet logged or announced: {error}\nRun the command again.")
        raise typer.Exit(Exit.COULD_NOT_CHECK) from None
