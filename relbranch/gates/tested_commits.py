"""The code that a gate tests, and whether anything ties the gate to it."""

from __future__ import annotations

import functools
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass

from relbranch.errors import Finding, OutOfReach, RelbranchError
from relbranch.git.remotes.project import RelatedRepositories
from relbranch.manifest.gate_model import Gate, Workflow
from relbranch.names import RepoName
from relbranch.pick.result import PickResult
from relbranch.pins.result import PinCommit
from relbranch.pins.target import release_target
from relbranch.pins.written import as_it_landed, written_pin
from relbranch.workspace import Workspace


@dataclass(frozen=True)
class TestedCommit:
    project: RelatedRepositories
    repo: RepoName
    commit: str
    branches: tuple[str, ...]
    """Where it may be published, likeliest first."""
    consumer: str | None = None

    @functools.cached_property
    def tree(self) -> str:
        """A task's key reads this first, so a command's thread finds it cached."""
        return self.project.store.tree_of(self.commit)


@dataclass(frozen=True)
class Revision:
    """The release, its base, or a commit between the two."""

    commit: str
    label: str
    """Empty for the release."""


class TestedCommits:
    def __init__(self, workspace: Workspace, assembly: PickResult, *, is_lenient: bool) -> None:
        """If it is lenient, no trouble with a consumer is an error: a description can do without its gates."""
        self._tolerated = (RelbranchError,) if is_lenient else (OutOfReach, Finding)
        self._workspace, self.assembly = workspace, assembly
        self.release, self.base = Revision(assembly.head, ""), Revision(assembly.base, "on the base")
        self._pins: dict[str, PinCommit | NotReady] = {}

    def built(self, revision: Revision) -> TestedCommit:
        manifest = self._workspace.manifest
        branches = (manifest.branch,) if revision == self.base else (manifest.work_branch, manifest.branch)
        return TestedCommit(self._workspace.project, manifest.repo, revision.commit, branches)

    def of(self, gate: Gate, revision: Revision) -> TestedCommit:
        if gate.consumer is None:
            return self.built(revision)
        consumers = {consumer.name: consumer for consumer in self._workspace.manifest.consumers}
        consumer = consumers[gate.consumer]
        if consumer.name not in self._pins:
            try:
                target = release_target(self._workspace, self.assembly)
                written = written_pin(self._workspace, consumer, target)
                if written and written.landed:
                    written = as_it_landed(self._workspace, consumer, written, target)
                self._pins[consumer.name] = written or NotReady(
                    f"{consumer.name} has no pin of this build", command=["pin"]
                )
            except self._tolerated as error:
                self._pins[consumer.name] = NotReady(error.message)
        if isinstance(pin := self._pins[consumer.name], NotReady):
            raise pin
        if revision == self.base:
            return TestedCommit(pin.project, consumer.repo, pin.base, (consumer.branch,))
        return TestedCommit(
            pin.project, consumer.repo, pin.commit, (pin.branch, consumer.branch), consumer.name
        )

    def trees(self) -> set[str]:
        """Gives the trees of the release and its base, and those of the consumers that its gates test."""
        trees = {self.assembly.tree, self.assembly.base_tree}
        for gate in self._workspace.manifest.gates:
            with suppress(NotReady):
                trees.update(self.of(gate, revision).tree for revision in (self.release, self.base))
        return trees


class NotReady(Exception):
    """A gate cannot start until somebody has done what the message says."""

    def __init__(self, message: str, *, in_progress: bool = False, command: Sequence[str] = ()) -> None:
        super().__init__(message)
        self.command = command
        """The relbranch command to run, and the arguments that follow its manifest."""
        self.in_progress = in_progress
        """Waiting is all that is needed."""

    @staticmethod
    def unpublished(tested: TestedCommit) -> NotReady:
        where = f"{tested.branches[0]} of {tested.repo}"
        option = ["--consumer", tested.consumer] if tested.consumer else []
        return NotReady(f"{where} does not have the tree under test", command=["publish", *option])


def depends_on_build(gate: Gate, gates: Mapping[str, Gate], repo: RepoName) -> bool:
    """Says whether the gate's result depends on the built code. `repo` is that of the tested commit."""
    action = gate.action
    if not isinstance(action, Workflow) or runs_on_tested_branch(action, repo):
        return True
    for name in gate.placeholders:
        if name in ("commit", "branch", "pin.commit", "pin.branch"):
            return True
        # A gate that it needs has passed, which an untied one does only if the manifest says why it may.
        if (need := needed_by(name)) and not gates[need].untied:
            return True
    return False


def runs_on_tested_branch(workflow: Workflow, repo: RepoName) -> bool:
    return workflow.repo in (None, repo) and workflow.ref is None


def needed_by(placeholder: str) -> str | None:
    return placeholder.removeprefix("needs.").rpartition(".")[0] if placeholder.startswith("needs.") else None
