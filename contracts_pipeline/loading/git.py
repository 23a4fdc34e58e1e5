"""Reads a git repository's history. Refs are resolved to commit ids first, and paths always follow `--`."""

import getpass
import os
import posixpath
import subprocess
from collections.abc import Iterator
from contextlib import suppress
from datetime import UTC, datetime
from functools import cached_property
from pathlib import Path, PurePosixPath

from contracts_pipeline.contract.errors import ContractError, SourceError
from contracts_pipeline.loading.tree import CHANGE_REQUEST_ENDING

_LINK, _SUBMODULE = "120000", "160000"
# Git sets these for a hook, relative to the hook's folder, and our commands run in another.
_HOOK_ONLY = ("GIT_DIR", "GIT_WORK_TREE", "GIT_INDEX_FILE", "GIT_PREFIX")


class NoBaseline(SourceError):
    """The baseline cannot be determined or loaded, so there is no verdict."""


def _git(folder: Path, *arguments: str, stdin: bytes = b"") -> subprocess.CompletedProcess[bytes]:
    environment = {name: value for name, value in os.environ.items() if name not in _HOOK_ONLY} | {"LC_ALL": "C"}
    settings = ("-c", "core.warnAmbiguousRefs=true", "-c", "log.showSignature=false", "-c", "log.follow=false")
    try:
        command = ("git", "--no-replace-objects", *settings, *arguments)
        return subprocess.run(command, cwd=folder, env=environment, input=stdin, capture_output=True, check=False)
    except OSError as error:
        raise NoBaseline(f"git cannot be run: {error.strerror}") from None


def user_name() -> str:
    """Returns git's author name and address, or else the login name."""
    with suppress(NoBaseline):
        done = _git(Path.cwd(), "var", "GIT_AUTHOR_IDENT")
        if not done.returncode:
            return done.stdout.decode(errors="replace").rsplit(" ", 2)[0]
    try:
        return getpass.getuser()
    except (KeyError, OSError):
        raise ContractError("say who you are with --by") from None


class Repository:
    def __init__(self, path: Path) -> None:
        """Opens the repository that holds `path`, which need not exist."""
        start = path.absolute()
        found = _git(
            next(folder for folder in (start, *start.parents) if folder.is_dir()), "rev-parse", "--show-toplevel"
        )
        if b"dubious ownership" in found.stderr:
            raise NoBaseline(f"git does not trust the repository at {path}; add it to git's safe.directory")
        if found.returncode:
            raise NoBaseline(f"{path} is not in a git repository")
        self.root = Path(os.fsdecode(found.stdout.removesuffix(b"\n")))

    @staticmethod
    def around(path: Path) -> "Repository | None":
        """Returns the repository that holds `path`, or None if there is none. An unreadable one is an error."""
        return Repository(path) if any((folder / ".git").exists() for folder in path.absolute().parents) else None

    def _run(self, *arguments: str, stdin: bytes = b"") -> bytes:
        done = _git(self.root, *arguments, stdin=stdin)
        if done.returncode:
            raise NoBaseline(f"`git {arguments[0]}` failed in {self.root}; check the clone with `git fsck`")
        return done.stdout

    def _lines(self, *arguments: str) -> list[str]:
        return self._run(*arguments).decode().split()

    @cached_property
    def head(self) -> str | None:
        """The commit that is checked out, or None before the first."""
        return self._find("HEAD")

    def require_history(self, needed: str = "where the branch forked and when a request was made") -> None:
        if self._lines("rev-parse", "--is-shallow-repository") == ["true"]:
            raise NoBaseline(
                f"this is a shallow clone, which hides {needed}; "
                "run `git fetch --unshallow`, or set `fetch-depth: 0` on actions/checkout"
            )

    def _find(self, ref: str) -> str | None:
        """Returns the id of the commit that `ref` names, or None."""
        if ref.startswith(("-", "^")) or "\0" in ref:
            return None
        done = _git(self.root, "rev-parse", "--verify", "--end-of-options", f"{ref}^{{commit}}")
        if b"is ambiguous" in done.stderr:
            raise NoBaseline(f"'{ref}' names more than one git ref; spell it out, as in refs/remotes/origin/main")
        return None if done.returncode else done.stdout.decode().strip()

    def commit(self, ref: str) -> str:
        if found := self._find(ref):
            return found
        raise NoBaseline(f"git knows no branch, tag or commit '{ref}'; check the name, or run `git fetch`")

    def _heads(self) -> list[str]:
        """Returns HEAD, and also MERGE_HEAD during a merge that is not committed yet."""
        return list(filter(None, map(self._find, ("HEAD", "MERGE_HEAD"))))

    def fork_point(self, commit: str, ref: str) -> str:
        done = _git(self.root, "merge-base", commit, *self._heads())
        if done.returncode:
            raise NoBaseline(f"this branch and '{ref}' have no commit in common")
        return done.stdout.decode().strip()

    def relative(self, path: Path) -> PurePosixPath:
        for form in (Path(os.path.abspath(path)), path.resolve()):  # noqa: PTH100 - a link inside is kept as it is
            if form.is_relative_to(self.root):
                return PurePosixPath(form.relative_to(self.root).as_posix())
        raise NoBaseline(f"{path} is outside the repository at {self.root}")

    def export(self, commit: str, scope: PurePosixPath, target: Path) -> None:
        """Writes the commit's YAML files and links. `git archive` would let .gitattributes hide a contract."""
        entries = []
        for mode, blob, path in self._entries(commit):
            if mode == _SUBMODULE and path.is_relative_to(scope):
                raise NoBaseline(f"{path} is a submodule; compare its contracts inside it")
            if mode == _LINK or (mode != _SUBMODULE and (path == scope or path.suffix.lower() in (".yaml", ".yml"))):
                entries.append((mode == _LINK, blob, path))
        entries.sort()  # links last, so that nothing is written through one
        for (is_link, _, path), data in zip(entries, self._blobs([blob for _, blob, _ in entries]), strict=True):
            file = target / path
            if not file.parent.resolve().is_relative_to(target):
                continue
            file.parent.mkdir(parents=True, exist_ok=True)
            if not is_link:
                file.write_bytes(data)
            elif not posixpath.normpath(path.parent / os.fsdecode(data)).startswith(("/", "../")):
                file.symlink_to(os.fsdecode(data))
            elif path.is_relative_to(scope) or scope.is_relative_to(path):
                raise NoBaseline(f"{path} links to a place outside the repository, whose past git does not hold")

    def _entries(self, commit: str) -> Iterator[tuple[str, str, PurePosixPath]]:
        for entry in filter(None, self._run("ls-tree", "-r", "-z", "--full-tree", commit).split(b"\0")):
            facts, _, name = entry.partition(b"\t")
            mode, _, blob = facts.decode().split()
            yield mode, blob, PurePosixPath(os.fsdecode(name))

    def _blobs(self, ids: list[str]) -> Iterator[bytes]:
        output, start = self._run("cat-file", "--batch", stdin="".join(f"{blob}\n" for blob in ids).encode()), 0
        for _ in ids:
            body = output.index(b"\n", start) + 1
            size = output[start:body].split()[-1]
            if not size.isdigit():
                raise NoBaseline("a file of the baseline is missing from this clone; run `git fetch`")
            yield output[body : body + int(size)]
            start = body + int(size) + 1

    def past_texts(self, commit: str, path: PurePosixPath) -> Iterator[str]:
        """Yields the file's earlier contents up to `commit`, newest first, skipping those that are not UTF-8."""
        search = ("--first-parent", "--no-patch", "--no-renames", "--diff-filter=AM", "--format=%H")
        for past in self._lines("log", *search, commit, "--", f":(literal){path}"):
            with suppress(UnicodeDecodeError):
                yield self._run("cat-file", "blob", f"{past}:{path}").decode("utf-8-sig")

    def past_files(self, commit: str, scope: PurePosixPath) -> list[PurePosixPath]:
        """Returns every file that was ever added under `scope`, up to `commit`."""
        search = ("--first-parent", "-m", "--root", "--no-renames", "--diff-filter=A", "--name-only", "-z", "--format=")
        names = self._run("log", *search, commit, "--", f":(literal){scope}").split(b"\0")
        return [PurePosixPath(os.fsdecode(name)) for name in dict.fromkeys(names) if name]

    def _commits_with(self, request_id: str, form: str, *tips: str) -> list[str]:
        search = ("--full-history", "-m", "--no-patch", "--no-textconv", f"-S{request_id}", f"--format={form}")
        return self._lines("log", "--topo-order", *search, *tips, "--", f"*{CHANGE_REQUEST_ENDING}") if tips else []

    def first_committed(self, request_id: str) -> datetime | None:
        """Returns when the request was first committed. It uses the author date, which a rebase keeps."""
        times = self._commits_with(request_id, "%at", *self._heads())
        return datetime.fromtimestamp(min(map(int, times)), UTC) if times else None

    def deleted_since(self, request_id: str, file: Path, tip: str) -> bool:
        """Returns whether the history of `tip` has the request, and has deleted `file` since."""
        commits = self._commits_with(request_id, "%H", tip)
        search = ("--full-history", "--no-renames", "--diff-filter=D", "--format=%H")
        path = f":(literal){self.relative(file)}"
        return bool(commits and self._lines("log", *search, tip, "--not", f"{commits[-1]}^@", "--", path))
