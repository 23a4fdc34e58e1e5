"""`contracts agreement`."""

from pathlib import Path
from typing import Annotated

import typer

from contracts_pipeline.cli.common import OutputOption, emit, refuse_to_overwrite
from contracts_pipeline.errors import ContractError, InvalidContract


def agreement(
    paths: Annotated[list[Path] | None, typer.Argument(help="The same as --contract.")] = None,
    contract: Annotated[list[Path] | None, typer.Option("--contract", "-c", help="Contract files or folders.")] = None,
    output: OutputOption = None,
) -> None:
    """Write the agreement between a table's producer and its consumers, as Markdown."""
    from contracts_pipeline.formats.agreement import agreement as rendered
    from contracts_pipeline.tree import read_tree

    named = [*(paths or ()), *(contract or ())]
    if not named:
        raise ContractError("name a contract: contracts agreement contracts/active/orders.yaml")
    tree = read_tree(named)
    if tree.problems:
        raise InvalidContract(tree.problems)
    refuse_to_overwrite(output, named)
    emit("\n\n".join(map(rendered, tree.contracts)), output)
