"""Sets up a user's repository. It never replaces a file."""

import json
import re
from collections.abc import Iterator, Sequence
from importlib.metadata import distribution
from importlib.resources import files
from pathlib import Path
from typing import Literal

from contracts_pipeline.cli.scaffold.code import CodeCheck
from contracts_pipeline.contract.errors import ContractError

REQUIREMENTS = "requirements-contracts.txt"
_NAME = "contracts-pipeline"
_IGNORED = (b"/lake/", b"/dashboard.html")

Outcome = Literal["written", "same", "differs"]


def set_up(
    folder: Path, branch: str, checks: Sequence[CodeCheck], *, pre_commit: bool
) -> Iterator[tuple[str, Outcome]]:
    """Yields each file's name, and whether it was written or else is as it would have been."""
    if not re.fullmatch(r"[A-Za-z][A-Za-z0-9_./-]*", branch):
        raise ContractError("--branch takes a name of letters, digits and _ . / -, starting with a letter")
    has_contracts = not any(check.repository for check in checks)
    wanted = {REQUIREMENTS: f"{requirement()}\n"}
    hooks = _template("pre-commit.yml")
    if has_contracts:
        wanted = {
            **{f"contracts/{status}/.gitkeep": "" for status in ("active", "drafts", "deprecated")},
            "contracts.toml": _template("settings.toml"),
            "definitions.py": _template("definitions.txt"),
            **wanted,
            ".github/workflows/contracts.yml": _template("workflow.yml", BRANCH=f'"{branch}"'),
        }
        hooks += _template("contract-hooks.yml", BRANCH=branch)
    for check in checks:
        checkout = _template("code-checkout.yml", REPOSITORY=check.repository) if check.repository else ""
        workflow = _template("code-workflow.yml", SIDE=check.side, CONTRACTS=checkout, COMMAND=check.in_workflow)
        wanted[f".github/workflows/contracts-{check.side}.yml"] = workflow
        hooks += _template("code-hook.yml", SIDE=check.side, COMMAND=json.dumps(check.in_hook, ensure_ascii=False))
    if pre_commit:
        wanted[".pre-commit-config.yaml"] = hooks
    for name, text in wanted.items():
        yield name, _create(folder / name, text)
    if has_contracts:
        yield ".gitignore", "written" if _ignore_output(folder / ".gitignore") else "same"


def requirement() -> str:
    """Returns a pip requirement for this installation.

    The bare name is used only if the package came from an index. Otherwise that name could be anyone's package.
    """
    installed = distribution(_NAME)
    origin = json.loads(installed.read_text("direct_url.json") or "null")
    if origin is None:
        return f"{_NAME}=={installed.version}"
    url = re.sub(r"^(https?://)[^/@]*@", r"\1", origin["url"]).partition("?")[0]
    checkout = origin.get("vcs_info")
    return f"{_NAME} @ {checkout['vcs']}+{url}@{checkout['commit_id']}" if checkout else f"{_NAME} @ {url}"


def _template(name: str, **values: str) -> str:
    text = (files(__name__) / "files" / name).read_text(encoding="utf-8")
    return re.sub(r"@([A-Z]+)@", lambda found: values[found[1]], text)


def _ignore_output(path: Path) -> bool:
    """Adds the lake and the page to .gitignore, so that `git add .` commits neither. Returns whether it added any."""
    try:
        with path.open("a+b") as file:
            file.seek(0)
            before = file.read()
            ignored = {line.strip().strip(b"/") for line in before.splitlines()}
            missing = b"".join(line + b"\n" for line in _IGNORED if line.strip(b"/") not in ignored)
            if not missing:
                return False
            file.write(missing if before.endswith(b"\n") or not before else b"\n" + missing)
    except OSError as error:
        raise ContractError(f"{path}: cannot be written: {error.strerror}") from None
    return True


def _create(path: Path, text: str) -> Outcome:
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        if path.exists():
            is_same = path.is_file() and path.read_bytes().splitlines() == text.encode().splitlines()
            return "same" if is_same else "differs"
        path.write_text(text, encoding="utf-8")
    except OSError as error:
        raise ContractError(f"{path}: cannot be written: {error.strerror}") from None
    return "written"
