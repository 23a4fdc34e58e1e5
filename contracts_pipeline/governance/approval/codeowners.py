"""Writes the CODEOWNERS lines that make each signature file need its own team's review."""

import re
from collections.abc import Sequence

from contracts_pipeline.contract.errors import ContractError
from contracts_pipeline.contract.model import NOBODY, Contract
from contracts_pipeline.contract.settings import FILE_NAME
from contracts_pipeline.governance.approval.files import ANY_ACKNOWLEDGMENT_ENDING, EMERGENCY_ENDING, signature_ending
from contracts_pipeline.loading.git import Repository


def codeowners(contracts: Sequence[Contract], repository: Repository, organization: str, stewards: str) -> str:
    """Returns the lines. General patterns come first, since the last line that matches a file decides."""
    if not re.fullmatch(r"[A-Za-z0-9][\w./-]*", organization := organization.removeprefix("@"), re.ASCII):
        raise ContractError(f"'{organization}' is no organization's name, such as acme")

    def handle(team: str) -> str:
        name = re.sub(r"[^a-z0-9_]+", "-", team.lower()).strip("-")
        if not name:
            raise ContractError(f"the team '{team}' has no letter or digit that a handle could be made of")
        return f"@{organization}/{name}"

    files: dict[str, set[str]] = {}
    for contract in contracts:
        if contract.origin.path:
            # CODEOWNERS has no escape for most special characters, and `?` matches any one.
            pattern = re.sub(r"[^\w./-]", "?", f"/{repository.relative(contract.origin.path)}")
            team = contract.producer.team
            files.setdefault(pattern, set()).add(handle(stewards if team == NOBODY else team))
    teams = sorted({consumer.team for contract in contracts for consumer in contract.consumers})
    guarded = ("/.github/", "CODEOWNERS", FILE_NAME, f"*{EMERGENCY_ENDING}", f"*{ANY_ACKNOWLEDGMENT_ENDING}")
    sections = {
        "Each contract belongs to its producer.": [f"{path} {' '.join(sorted(files[path]))}" for path in sorted(files)],
        "The gate, overrides and teams without a line below.": [f"{path} {handle(stewards)}" for path in guarded],
        "Only a consumer can approve its own acknowledgment.": [f"*{signature_ending(t)} {handle(t)}" for t in teams],
    }
    parts = ("\n".join([f"# {title}", *lines]) for title, lines in sections.items() if lines)
    return "\n\n".join(["# From `contracts change codeowners`. Keep these lines last in the file.", *parts])
