"""Content from a git repository, resolved to a commit and cached so that a rerun works offline."""

import os
import re
import tarfile
import tempfile
from collections.abc import Callable
from pathlib import Path, PurePosixPath
from typing import Any

from agent_eval.core.errors import InputError
from agent_eval.core.model import Model, digest
from agent_eval.core.settings import cache_folder

FETCH_SECONDS = 600

_USERINFO = re.compile(r"(https?://)[^/\s]+@")
_REMOTE = re.compile(r"(https?|ssh|git|file)://|[\w.-]+@[\w.-]+:")
_REF = re.compile(r"[^-\s:*^~?\[\\+][^\s:*^~?\[\\]*")
_HEX = re.compile(r"[0-9a-f]{4,64}")
# A repository's own attributes would make `git archive` drop or rewrite files.
_VERBATIM = "* -export-ignore -export-subst -text -filter -ident -working-tree-encoding\n"


class GitSource(Model):
    git: str
    ref: str = "HEAD"
    path: str = ""


def public(text: str) -> str:
    """Text with the credentials taken out of its URLs."""
    return _USERINFO.sub(r"\1", text)


def checkout(source: GitSource, relative_to: Path, say: Callable[[str], None]) -> tuple[Path, str]:
    """The source's file or folder on this machine, and its commit."""
    from filelock import FileLock

    if not _REF.fullmatch(source.ref):
        raise InputError(f"'{source.ref}' is not a git ref", "Name a branch, a tag or a commit.", keys=("ref",))
    inner = PurePosixPath(source.path.strip("/"))
    if ".." in inner.parts:
        raise InputError("the path leaves the repository", "Give it from the repository's top.", keys=("path",))
    url = source.git if _REMOTE.match(source.git) else os.path.abspath(relative_to / source.git)
    home = cache_folder("git", digest(public(url)))
    with FileLock(home / "lock"):
        repository = _Repository(home / "bare", url)
        commit = repository.resolve(source.ref, say)
        top = home / digest(commit, str(inner)) / (PurePosixPath(public(url)).name.removesuffix(".git") or "top")
        if not top.exists():
            repository.export(commit, inner, top)
    return top / inner, commit


class _Repository:
    def __init__(self, folder: Path, url: str) -> None:
        try:
            from git import Git
        except ImportError:
            raise InputError("a git source needs git", "Install git, and put it on PATH.") from None
        self.url = url
        self.git = Git(folder.parent)
        # Inside a git hook, these would point at the user's own repository.
        self.env = dict.fromkeys(("GIT_WORK_TREE", "GIT_INDEX_FILE", "GIT_OBJECT_DIRECTORY", "GIT_COMMON_DIR"))
        self.env |= {"GIT_DIR": str(folder), "GIT_TERMINAL_PROMPT": "0"}
        if not (attributes := folder / "info" / "attributes").exists():
            self.run("init", "--bare", "--template=")
            attributes.parent.mkdir(exist_ok=True)
            attributes.write_text(_VERBATIM)

    def run(self, *arguments: str) -> tuple[bool, str]:
        """Whether git succeeded, and its output or its complaint."""
        unset = [word for name, value in self.env.items() if value is None for word in ("-u", name)]
        result: Any = self.git.execute(
            ["env", *unset, "git", *arguments],
            env={name: value for name, value in self.env.items() if value},
            with_extended_output=True,
            with_exceptions=False,
            kill_after_timeout=FETCH_SECONDS,
        )
        code, output, complaint = result
        return code == 0, output if code == 0 else public(complaint)

    def commit(self, name: str) -> str | None:
        found, commit = self.run("rev-parse", "--verify", "--quiet", f"{name}^{{commit}}")
        return commit if found else None

    def fetch(self, depth: int, *refspecs: str) -> tuple[bool, str]:
        options = ("--quiet", "--no-tags", "--no-write-fetch-head", "--no-auto-gc", f"--depth={depth}")
        return self.run("fetch", *options, "--", self.url, *refspecs)

    def resolve(self, ref: str, say: Callable[[str], None]) -> str:
        hexadecimal = _HEX.fullmatch(ref)
        if hexadecimal and len(ref) >= 7 and (commit := self.commit(ref)):
            return commit
        cached = f"refs/pins/{digest(ref)}"
        fetched, complaint = self.fetch(1, f"+{ref}:{cached}")
        if not fetched and hexadecimal:
            # A short hash, or a server that hands out only branches and tags: look through the whole history.
            fetched, complaint = self.fetch(2**31 - 1, "+refs/heads/*:refs/all/heads/*", "+refs/tags/*:refs/all/tags/*")
            cached = ref
        commit = self.commit(cached)
        if "find remote ref" in complaint or (fetched and not commit):
            remedy = f"Name a branch, tag or commit that it has. To list them: git ls-remote {public(self.url)}"
            raise InputError(f"{public(self.url)} has no ref '{ref}'", remedy, keys=("ref",))
        if not commit:
            remedy = "Check the address, your network and your git credentials."
            raise InputError(f"cannot fetch {public(self.url)}: {complaint.strip()}", remedy, keys=("git",))
        if not fetched:
            say(f"{public(self.url)} cannot be reached; using '{ref}' as last fetched, commit {commit[:12]}.")
        return commit

    def export(self, commit: str, inner: PurePosixPath, top: Path) -> None:
        _, listing = self.run("--literal-pathspecs", "ls-tree", "-r", commit, "--", str(inner))
        if not listing:
            raise InputError(f"commit {commit[:12]} has no '{inner}'", "Correct the path or the ref.", keys=("path",))
        if submodule := re.search(r"^160000 .*\t(.*)", listing, re.MULTILINE):
            remedy = "Clone it with its submodules and name that folder, or name a path without one."
            raise InputError(f"'{submodule[1]}' is a submodule, which would arrive empty", remedy, keys=("git",))
        top.parent.mkdir(exist_ok=True)
        with tempfile.TemporaryDirectory(dir=top.parent) as scratch:
            done, complaint = self.run("--literal-pathspecs", "archive", "-o", f"{scratch}/tar", commit, str(inner))
            if not done:
                raise InputError(f"cannot read commit {commit[:12]}: {complaint}", "Check the repository.")
            try:
                with tarfile.open(f"{scratch}/tar") as archive:
                    archive.extractall(f"{scratch}/top", filter="data")
            except tarfile.FilterError as error:
                raise InputError(str(error), "Name a path whose links stay inside it.", keys=("path",)) from None
            os.rename(f"{scratch}/top", top)
