"""`contracts explain`."""

import json
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from contracts_pipeline.cli.common import Exit, NowOption, TextOrJson, TextOrJsonOption, emit, print_stderr
from contracts_pipeline.cli.process import prepare_to_check
from contracts_pipeline.cli.progress import prefixed, progress
from contracts_pipeline.cli.settings import settings_near
from contracts_pipeline.contract.errors import ContractError

if TYPE_CHECKING:
    from contracts_pipeline.contract.model import Contract
    from contracts_pipeline.validation.options import Options


def explain(
    path: Annotated[Path, typer.Argument(help="Explain the contract in this file.")],
    check: Annotated[str | None, typer.Option(metavar="ID", help="Explain only the check with this id.")] = None,
    partition: Annotated[str | None, typer.Option(metavar="KEY", help="Explain only this partition.")] = None,
    source: Annotated[
        str | None, typer.Option(help="Explain this table name, path or glob instead of the contract's source.")
    ] = None,
    time_limit: Annotated[
        str, typer.Option(metavar="DURATION", help="Stop searching earlier versions and files after this long.")
    ] = "5m",
    now: NowOption = None,
    format_: TextOrJsonOption = TextOrJson.TEXT,
) -> None:
    """Show for each failing check since which commit it fails, in which rows, and how to go back.

    It reads only the tables and, for backfill, the monitor's record, and changes nothing. It exits with 3 if a check
    could not be measured, and otherwise 0.
    """
    from contracts_pipeline.checks.compiler import require_check
    from contracts_pipeline.contract.scalars import read_duration
    from contracts_pipeline.governance.closed_periods import record_to_explain_by
    from contracts_pipeline.governance.store import Store
    from contracts_pipeline.loading.files import load
    from contracts_pipeline.validation.causes import explaining
    from contracts_pipeline.validation.options import Options, selected_checks
    from contracts_pipeline.validation.reports.explanations import as_text

    try:
        budget = read_duration(time_limit)
    except ValueError as error:
        raise typer.BadParameter(str(error), param_hint="--time-limit") from None
    if path.is_dir():
        raise typer.BadParameter(f"{path} is a folder; name one contract's file")
    contract, settings = load(path), settings_near(path)
    only = None if check is None else {require_check(contract, check).id}
    prepare_to_check(settings)
    with progress() as show:
        keys = () if partition is None else (partition,)
        options = Options(settings=settings, now=now, only=only, partitions=keys, progress=show)
        if not selected_checks(contract, options):
            raise ContractError(f"{check} is about the whole table; leave out --partition")
        record = None
        with suppress(ContractError):  # settings that give the governance tables no place
            record = None if source else record_to_explain_by(Store(settings), contract, only)
        report, found = explaining.explain(contract, replace(options, closed_periods=record), budget, source)
        if found and (upstream := _upstream_in_breach(contract, replace(options, only=None, partitions=()))):
            found = [replace(each, upstream=upstream) for each in found]
    is_json = format_ is TextOrJson.JSON
    emit(json.dumps([each.to_dict() for each in found], indent=2) if is_json else as_text(report, found), None)
    errors = [result for result in report.results if result.outcome == "error"]
    for result in errors:
        print_stderr(f"{result.id} is not explained: {result.message}")
    raise typer.Exit(Exit.COULD_NOT_CHECK if errors else Exit.HOLDS)


def _upstream_in_breach(contract: "Contract", options: "Options") -> tuple[str, ...]:
    """Checks the contracts upstream, in the contract's own tree."""
    from contracts_pipeline.checks.report import is_breach
    from contracts_pipeline.loading.lineage import upstream_in_tree
    from contracts_pipeline.validation.runner import try_checks

    upstream = upstream_in_tree(contract)
    reports = (try_checks(each, replace(options, progress=prefixed(each.name, options.progress))) for each in upstream)
    return tuple(report.contract for report in reports if any(map(is_breach, report.results)))
