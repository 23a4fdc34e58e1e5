"""`contracts lint`."""

import json
from collections.abc import Sequence
from dataclasses import asdict
from pathlib import Path
from typing import Annotated

import typer

from contracts_pipeline import words
from contracts_pipeline.cli.common import (
    DEFAULT_FOLDER,
    Exit,
    Format,
    FormatOption,
    OutputOption,
    chosen_format,
    emit,
    refuse_to_overwrite,
)
from contracts_pipeline.errors import Problem


def lint(
    paths: Annotated[list[Path] | None, typer.Argument(help="Contract files or folders. Left out: contracts/.")] = None,
    format_: FormatOption = None,
    output: OutputOption = None,
) -> None:
    """Find the faults in contract files, without reading any data."""
    from contracts_pipeline.tree import read_tree, reference_problems

    tree = read_tree(paths or [DEFAULT_FOLDER])
    known = {contract.name: contract for contract in tree.contracts}
    dangling = [problem for contract in tree.contracts for problem in reference_problems(contract, known)]
    problems = sorted({*tree.problems, *dangling})
    files = sorted({*(contract.origin.label for contract in tree.contracts), *(str(file.path) for file in tree.broken)})
    refuse_to_overwrite(output, map(Path, files))
    emit(render_problems(problems, files, chosen_format(format_, output)), output)
    raise typer.Exit(Exit.INVALID if problems else Exit.HOLDS)


def render_problems(problems: Sequence[Problem], files: Sequence[str], chosen: Format) -> str:
    from contracts_pipeline.formats import junit, markdown

    if chosen is Format.JSON:
        return json.dumps({"passed": not problems, "files": files, "problems": list(map(asdict, problems))}, indent=2)
    if chosen is not Format.TEXT:
        return (junit.problems if chosen is Format.JUNIT else markdown.problems)(problems, files)
    if not problems:
        return f"{words.count(len(files), 'contract')}, no problems"
    summary = f"{words.count(len(problems), 'problem')} in {words.count(len({p.file for p in problems}), 'file')}"
    return "\n".join([*(words.printable(str(problem)) for problem in problems), summary])
