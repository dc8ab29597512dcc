"""Runs the user's own commands on a conflict: one that resolves a file, and one that a resolution must pass."""

from __future__ import annotations

import hashlib
import json
import subprocess
import tempfile
import time
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path, PurePosixPath

from relbranch import environment
from relbranch.conflicts.pending import PendingPick, Proposal
from relbranch.errors import UsageError
from relbranch.files import write_atomically
from relbranch.git.clone.clone import Clone, UserConfig
from relbranch.git.clone.worktree import WorkTree, files_at_hand, users_variables
from relbranch.git.process import decode
from relbranch.git.remotes.project import Project
from relbranch.git.store.objects import TreeEntry
from relbranch.git.store.trees import changes_between, leaf_at

_NOT_FOUND = (126, 127)
_SHOWN_LINES = 15
_CLOCK_LAG_SECONDS = 0.02


@dataclass(frozen=True)
class Tools:
    """Both are shell commands. Nothing that a manifest or a repository holds can name one."""

    verify: str | None
    resolver: str | None

    @staticmethod
    def of(project: Project, verify: str | None, resolver: str | None) -> Tools:
        """Fills in from git's config what is not given. An empty text turns a configured command off."""
        config = own_config(project)
        verify = config.get("relbranch.verify") if verify is None else verify
        resolver = config.get("relbranch.resolver") if resolver is None else resolver
        return Tools(verify or None, config.get(f"mergetool.{resolver}.cmd") or resolver or None)


def own_config(project: Project) -> UserConfig:
    """A checkout can hold a bare repository as files, whose config is then a stranger's and is left out."""
    git_dir = project.user_clone.repository.git_dir if project.user_clone else None
    is_embedded = git_dir and ".git" not in git_dir.parts and Clone.around(git_dir.parent)
    return UserConfig(Path("/")) if is_embedded else project.user_config


def _run(command: str, folder: Path, variables: Mapping[str, str]) -> str | None:
    """Gives the exit status and the end of the output, if the command fails."""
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
        raise UsageError(
            f"cannot run `{command}`: {' '.join(last_lines[-1:])}", "check the command and your PATH"
        )
    return "\n".join([f"`{command}` exited with status {status}", *last_lines]) if status else None


def from_resolver(pending: PendingPick, path: str, command: str) -> Iterator[Proposal]:
    """Runs a merge tool as git would. Its answer is kept, so that what was listed is what gets accepted."""
    store, text = pending.store, pending.conflicts[path].text
    if not text or not (draft := leaf_at(store, pending.draft.tree, path)):
        return
    key = hashlib.sha256(json.dumps([command, path, pending.conflicts[path].sides]).encode()).hexdigest()
    kept = environment.cache_home() / "resolved" / key
    progress = pending.repository.progress
    if not kept.is_file():
        name, folder = PurePosixPath(path), Path(tempfile.mkdtemp(dir=store.folder))
        inputs = {
            "BASE": text.base,
            "LOCAL": text.ours,
            "REMOTE": text.theirs,
            "MERGED": store.blob(draft.oid),
        }
        files = {role: folder / role.lower() / name.name for role in inputs}
        for role, file in files.items():
            file.parent.mkdir()
            file.write_bytes(inputs[role])
        with progress.task(f"Running the resolver on {path}"):
            failure = _run(command, folder, {role: str(file) for role, file in files.items()})
        result = files["MERGED"].read_bytes() if files["MERGED"].is_file() else inputs["MERGED"]
        if failure or pending.marker_in(path, TreeEntry(draft.mode, store.write("blob", result))):
            progress.note(
                f"the resolver gave no proposal for {path}: {failure or 'it left markers in $MERGED'}"
            )
            return
        write_atomically(kept, result)
    # The command may hold a key, and the source is published, so it names the program alone.
    program = next((word for word in command.split() if "=" not in word), "").rpartition("/")[2].strip("'\"")
    yield Proposal(
        f"the outside resolver {program}", TreeEntry(draft.mode, store.write("blob", kept.read_bytes()))
    )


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
            with self._progress.task(f"Running {self._command}"):
                self._failures[tree] = _run(self._command, self._check_out(tree), {})
        return self._failures.get(tree)

    def passes(self, chosen: Mapping[str, Proposal]) -> bool:
        return not self.failure(self._pending.tree_with(chosen))

    def first_passing(self, choices: Iterable[Mapping[str, Proposal]]) -> Mapping[str, Proposal] | None:
        return next(filter(self.passes, choices), None)

    def _check_out(self, tree: str) -> Path:
        store = self._store
        tree = files_at_hand(store, tree, None, self._progress)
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
