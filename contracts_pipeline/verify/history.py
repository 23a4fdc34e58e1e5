"""What git's history tells that today's files cannot. Outside a repository there is none."""

from contextlib import suppress
from pathlib import Path

from contracts_pipeline.contract.errors import InvalidContract
from contracts_pipeline.contract.model import Contract
from contracts_pipeline.loading.files import contracts_in
from contracts_pipeline.loading.git import Repository


def first_version(contract: Contract) -> Contract:
    """Returns a contract as its file first put it in force. Raises NoBaseline if the history is hidden."""
    file = contract.origin.path
    if file is None or (repository := Repository.around(file := file.resolve())) is None or not repository.head:
        return contract
    repository.require_history("the contract's earlier versions")
    for text in reversed(list(repository.past_texts(repository.head, repository.relative(file)))):
        with suppress(InvalidContract):
            for earlier in contracts_in(text, contract.origin.label, file):
                if earlier.name == contract.name and earlier.is_enforced:
                    return earlier
    return contract


def deleted_files(folder: Path) -> list[Path]:
    """Returns the files that a folder had and has no more. Raises NoBaseline if the history is hidden."""
    if (repository := Repository.around(folder.resolve() / "*")) is None or not repository.head:
        return []
    repository.require_history("deleted files")
    scope = repository.relative(folder.resolve())
    files = (folder / file.relative_to(scope) for file in repository.past_files(repository.head, scope))
    return [file for file in files if not file.exists()]
