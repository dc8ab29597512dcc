"""Runs the user's own commands on a conflict: one that resolves a file, and one that a resolution must pass."""

from __future__ import annotations

import hashlib
import json
import os
import re
import shlex
import shutil
import subprocess
import tempfile
import time
from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path, PurePosixPath

from relbranch import environment
from relbranch.conflicts.pending import PendingPick, Proposal
from relbranch.conflicts.records import OUTSIDE_RESOLVER
from relbranch.errors import UsageError
from relbranch.files import write_atomically
from relbranch.git.clone.clone import Clone, UserConfig
from relbranch.git.clone.worktree import WorkTree, available_files, users_variables
from relbranch.git.process import decode
from relbranch.git.remotes.project import RelatedRepositories
from relbranch.git.store.objects import TreeEntry
from relbranch.git.store.trees import changes_between, leaf_at

_NOT_FOUND = (126, 127)
_SHOWN_LINES = 15
_SCRIPTS = (".sh", ".bash", ".py", ".pl", ".rb", ".js", ".jar")
_CLOCK_LAG_SECONDS = 0.02
_VARIABLE = re.compile(r"\$\{?(\w+)\}?")


@dataclass(frozen=True)
class Tools:
    """Both are shell commands. Nothing that a manifest or a repository holds can name one."""

    verify: str | None
    resolver: str | None
    options: tuple[str, ...] = ()
    """The options that named them, which a hint has to repeat."""

    @staticmethod
    def of(project: RelatedRepositories, verify: str | None, resolver: str | None) -> Tools:
        """Fills in from git's config what is not given. An empty text turns a configured command off."""
        config = own_config(project)
        given = {"--verify": verify, "--resolver": resolver}
        options = tuple(word for name, value in given.items() if value is not None for word in (name, value))
        verify = config.get("relbranch.verify") if verify is None else verify
        resolver = config.get("relbranch.resolver") if resolver is None else resolver
        return Tools(verify or None, config.get(f"mergetool.{resolver}.cmd") or resolver or None, options)


def own_config(project: RelatedRepositories) -> UserConfig:
    """A checkout can hold a bare repository as files, whose config is then a stranger's and is left out."""
    git_dir = project.user_clone.repository.git_dir if project.user_clone else None
    is_embedded = git_dir and ".git" not in git_dir.parts and Clone.around(git_dir.parent)
    return UserConfig(Path("/")) if is_embedded else project.user_config


def _run(role: str, command: str, folder: Path, variables: Mapping[str, str]) -> str | None:
    """Gives the status and the last output of a failure. The command may hold a key, so only its role is said."""
    with tempfile.TemporaryFile() as output:
        status = subprocess.run(
            ["sh", "-c", command],
            cwd=folder,
            env={**users_variables(), **variables},
            stdin=subprocess.DEVNULL,
            stdout=output,
            stderr=output,
        ).returncode
        output.seek(max(output.seek(0, 2) - 2**13, 0))
        last_lines = decode(output.read()).splitlines()[-_SHOWN_LINES:]
    if status in _NOT_FOUND:
        raise UsageError(f"cannot run {role}: {' '.join(last_lines[-1:])}", "check the command and your PATH")
    return "\n".join([f"{role} exited with status {status}", *last_lines]) if status else None


class OutsideResolver:
    """The user's merge tool. It is asked anew each time, except that `--accept` takes the answer that was listed."""

    def __init__(self, command: str, *, is_accepting: bool) -> None:
        self._command, self._is_accepting = command, is_accepting

    def proposals(self, pending: PendingPick, path: str) -> Iterator[Proposal]:
        store = pending.store
        if not pending.conflicts[path].text or not (draft := leaf_at(store, pending.draft.tree, path)):
            return
        listed = self._listed_answer(pending, path)
        if self._is_accepting and listed.is_file():
            answer: bytes | None = listed.read_bytes()
        else:
            listed.unlink(missing_ok=True)
            answer = self._answer(pending, path, draft)
        if answer is not None:
            if not self._is_accepting:
                write_atomically(listed, answer)
            yield Proposal(OUTSIDE_RESOLVER, TreeEntry(draft.mode, store.write("blob", answer)))

    def forget(self, pending: PendingPick) -> None:
        """Drops the listed answers, once they have been taken."""
        for path in pending.conflicts:
            self._listed_answer(pending, path).unlink(missing_ok=True)

    def _listed_answer(self, pending: PendingPick, path: str) -> Path:
        grounds = [self._command, list(_inputs_of(self._command)), path, pending.conflicts[path].sides]
        return (
            environment.cache_home() / "resolved" / hashlib.sha256(json.dumps(grounds).encode()).hexdigest()
        )

    def _answer(self, pending: PendingPick, path: str, draft: TreeEntry) -> bytes | None:
        """Runs the command as git runs a merge tool."""
        store, progress, text = pending.store, pending.repository.progress, pending.conflicts[path].text
        assert text
        folder = Path(tempfile.mkdtemp(dir=store.folder))
        inputs = {
            "BASE": text.base,
            "LOCAL": text.ours,
            "REMOTE": text.theirs,
            "MERGED": store.blob(draft.oid),
        }
        files = {role: folder / role.lower() / PurePosixPath(path).name for role in inputs}
        for role, file in files.items():
            file.parent.mkdir()
            file.write_bytes(inputs[role])
        with progress.task(f"Running the resolver on {path}"):
            failure = _run(
                "the resolver", self._command, folder, {role: str(file) for role, file in files.items()}
            )
        result = files["MERGED"].read_bytes() if files["MERGED"].is_file() else inputs["MERGED"]
        if failure or pending.marker_in(path, TreeEntry(draft.mode, store.write("blob", result))):
            progress.note(f"no proposal for {path}: {failure or 'the resolver left markers in $MERGED'}")
            return None
        return result


def _inputs_of(command: str) -> Iterator[object]:
    """Gives the state of the variables, programs and scripts that a command line names."""
    variables = environment.variables()
    yield [variables.get(name) for name in _VARIABLE.findall(command)]
    expanded = _VARIABLE.sub(lambda found: variables.get(found[1], ""), command)
    with suppress(ValueError):
        for word in shlex.split(expanded):
            name = os.path.expanduser(word.rpartition("=")[2].rstrip(";"))
            program = shutil.which(name)
            # A file that is merely named may be the command's log, so only a program's own changes count.
            if program or (name.endswith(_SCRIPTS) and os.path.isfile(name)):
                with suppress(OSError):
                    status = os.stat(program or name)
                    yield word, status.st_size, status.st_ctime_ns


class Verifier:
    """Runs a command in one full checkout, so that each build after the first is incremental."""

    def __init__(self, pending: PendingPick, command: str | None) -> None:
        self._pending, self._command = pending, command
        self._store, self._progress = pending.store, pending.repository.progress
        self._checkout: tuple[WorkTree, str] | None = None
        self._failures: dict[str, str | None] = {}

    def failure(self, tree: str) -> str | None:
        """Gives what the command said, unless it passes on that tree."""
        if self._command and tree not in self._failures:
            with self._progress.task("Running the verify command"):
                self._failures[tree] = _run("the verify command", self._command, self._check_out(tree), {})
        return self._failures.get(tree)

    def passes(self, chosen: Mapping[str, Proposal]) -> bool:
        return not self.failure(self._pending.tree_with(chosen))

    def first_passing(self, choices: Iterable[Mapping[str, Proposal]]) -> Mapping[str, Proposal] | None:
        return next(filter(self.passes, choices), None)

    def _check_out(self, tree: str) -> Path:
        store = self._store
        tree = available_files(store, tree, None, self._progress)
        if self._checkout:
            work_tree, last = self._checkout
            # Python's bytecode and some makes go by whole seconds, and would take a new file for the last one.
            time.sleep(_CLOCK_LAG_SECONDS + 1 - time.time() % 1)
            work_tree.put(store, {path: new for path, (_, new) in changes_between(store, last, tree).items()})
        else:
            work_tree = WorkTree(Path(tempfile.mkdtemp(dir=store.folder)))
            work_tree.create(store, tree, tree, {}, "Resolved\n", ())
        self._checkout = work_tree, tree
        return work_tree.folder
