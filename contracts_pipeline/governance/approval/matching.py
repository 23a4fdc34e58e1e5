"""Finds the request that belongs to a change, and the start of its notice period."""

from dataclasses import dataclass
from datetime import UTC, datetime

from contracts_pipeline.contract.model import Contract
from contracts_pipeline.governance.approval.files import SavedRequest, requests_beside
from contracts_pipeline.governance.approval.policy import RequiredApproval
from contracts_pipeline.governance.approval.proposals import Proposal
from contracts_pipeline.governance.approval.requests import Fingerprints
from contracts_pipeline.governance.changes import fingerprint
from contracts_pipeline.governance.changes.result import Diff
from contracts_pipeline.loading.git import Repository


@dataclass(frozen=True)
class Match:
    """The request that announced a change. If there is none, `problem` says why the nearest one does not fit."""

    saved: SavedRequest | None = None
    problem: str | None = None


def fingerprints_of(baseline: Contract, proposal: Proposal, diff: Diff) -> Fingerprints:
    repository = Repository.around(proposal.file) if any(c.rule == "source_changed" for c in diff.changes) else None
    return Fingerprints(
        baseline=fingerprint.starting_point(baseline),
        proposal=fingerprint.content_without_descriptions(proposal.new),
        content=fingerprint.content(proposal.new),
        folder=str(repository.relative(proposal.file.parent)) if repository else None,
    )


def match(baseline: Contract, proposal: Proposal, diff: Diff, required: RequiredApproval, tip: str | None) -> Match:
    files = {side.origin.path.parent: side.origin.path for side in proposal.sides if side.origin.path}
    wanted, problem = fingerprints_of(baseline, proposal, diff), None
    for saved in (found for file in files.values() for found in requests_beside(file, baseline.name)):
        request, stored = saved.request, saved.request.fingerprints
        if stored.baseline != wanted.baseline:
            if request.from_version == baseline.version or stored.proposal == wanted.proposal:
                problem = f"{saved.path.name} was made against another baseline"
        elif (stored.proposal, stored.folder) != (wanted.proposal, wanted.folder):
            problem = f"{saved.path.name} announced other changes than these"
        elif not request.is_intact or {c.rule for c in required.announced} - {c.rule for c in request.changes}:
            problem = f"{saved.path.name} was edited by hand"
        # A deletion has no version to tell it from the deletion of the same contract brought back.
        elif tip and not proposal.new and Repository(proposal.file).deleted_since(request.id, proposal.file, tip):
            problem = f"{saved.path.name} was used for an earlier deletion"
        else:
            return Match(saved)
    return Match(problem=problem)


def notice_start(saved: SavedRequest) -> datetime:
    """Returns when the notice began: not before the request's first commit, so that backdating cannot shorten it."""
    repository = Repository.around(saved.path)
    if repository is None:
        return saved.request.requested_at
    repository.require_history()
    committed = repository.first_committed(saved.request.id) or datetime.now(UTC).replace(microsecond=0)
    return max(saved.request.requested_at, committed)
