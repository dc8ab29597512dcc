"""The stages of a release. `status` looks at each, and `release` also does those that are due."""

from __future__ import annotations

import shlex
from dataclasses import dataclass, field, replace
from typing import Literal

from relbranch.errors import EXIT_FINDING, EXIT_WAITING, Finding, OutOfReach, RelbranchError, SeveralFaults
from relbranch.gates.session import Options as GateOptions
from relbranch.gates.session import run_gates, stored_gates
from relbranch.github.client import Refused, Unanswered
from relbranch.manifest.consumers import Consumer
from relbranch.manifest.gate_model import Checks
from relbranch.pins.pinning import pin_consumers, written_pin
from relbranch.pins.result import PinCommit
from relbranch.release.assembly import Assembly, assemble, command_for
from relbranch.release.build import build
from relbranch.release.publish.publishing import Options, Publication, publish
from relbranch.release.publish.remote_state import RemoteState
from relbranch.release.publish.request import PublishRequest
from relbranch.release.publish.sources import pin_request, pin_target, release_request
from relbranch.release.resolve.resolving import work_tree_of
from relbranch.wording import counted, listed, short
from relbranch.workspace import Workspace

Name = Literal["built", "published", "gated", "merged", "pinned"]
State = Literal["done", "due", "waiting", "blocked", "unknown", "later", "passed-over"]


@dataclass(frozen=True)
class Stage:
    name: Name
    state: State
    detail: str = ""
    command: str | None = None
    hints: tuple[str, ...] = ()
    consumer: str | None = None

    @property
    def is_settled(self) -> bool:
        return self.state in ("done", "passed-over")


@dataclass
class Release:
    stages: list[Stage] = field(default_factory=list)
    actions: list[str] = field(default_factory=list)
    """What this run did."""
    warnings: list[str] = field(default_factory=list)

    @property
    def next(self) -> Stage | None:
        """What can be done comes before what must be waited for."""
        firsts = {stage.consumer: stage for stage in reversed(self.stages) if not stage.is_settled}
        ready = (
            [firsts[None]] if None in firsts else [each for each in self.stages if each in firsts.values()]
        )
        return min(ready, key=lambda stage: stage.state == "waiting", default=None)

    @property
    def exit_code(self) -> int:
        return 0 if not self.next else EXIT_FINDING if self.next.state == "blocked" else EXIT_WAITING


class Walk:
    def __init__(self, workspace: Workspace, fork: str | None, acting: Options | None = None) -> None:
        """With `acting`, a stage that is due is carried out, once all before it are settled."""
        self._workspace, self._manifest, self._fork, self._acting = (
            workspace,
            workspace.manifest,
            fork,
            acting,
        )
        self._release = Release()

    def run(self) -> Release:
        stages = self._release.stages
        if assembly := self._built():
            remote_state = self._requested(assembly, release_request(self._workspace, assembly))
            is_merged = all(stage.is_settled for stage in stages)
        else:
            stages += [Stage(name, "later") for name in ("published", "gated", "merged")]
        for consumer in self._manifest.consumers:
            if assembly and is_merged:
                self._consumer(assembly, remote_state, consumer)
            else:
                stages.append(Stage("pinned", "later", consumer=consumer.name))
        return self._release

    def _command(self, name: str, *arguments: str) -> str:
        fork = ("--fork", self._fork) if self._fork and name == "publish" else ()
        return " ".join([command_for(name, self._manifest), *map(shlex.quote, (*arguments, *fork))])

    def _built(self) -> Assembly | None:
        assembly = assemble(self._workspace)
        if assembly.ok and assembly.lock_differences and self._acting:
            known = assembly.warnings
            assembly = replace(build(self._workspace).assembly, lock_differences=())
            self._release.warnings += (each for each in assembly.warnings if each not in known)
            self._release.actions.append(f"build {self._manifest.work_branch}, and write the lock")
        if assembly.findings:
            stage = self._unbuildable(assembly)
        elif assembly.lock_differences:
            stage = Stage("built", "due", listed(assembly.lock_differences, 3), self._command("build"))
        else:
            detail = f"{counted(len(assembly.commits), 'commit')} on {short(assembly.base)}"
            stage = Stage("built", "done", f"{detail}, tree {short(assembly.tree)}")
        self._release.stages.append(stage)
        return assembly if stage.is_settled else None

    def _unbuildable(self, assembly: Assembly) -> Stage:
        stage = _blocked("built", SeveralFaults(assembly.findings))
        if assembly.complete:
            return replace(stage, command=self._command("check"))
        if (folder := work_tree_of(self._manifest).folder).exists():
            hints = (f"a resolution is open: finish it in {folder}",)
            return replace(stage, command=self._command("resolve", "--continue"), hints=hints)
        return replace(stage, command=self._command("resolve"))

    def _requested(self, assembly: Assembly, request: PublishRequest) -> RemoteState:
        """The stages that a release and a consumer's pin have alike."""

        def look() -> RemoteState:
            return RemoteState(request, self._workspace.github, self._fork)

        remote_state = look()
        if not remote_state.merge_commit:
            self._reread_checks(assembly, request)
        published, publication = self._published(remote_state, self._acting)
        is_moot = (request.consumer or request.commits) and remote_state.merge_commit
        gated = self._gated(assembly, request, run=False)
        if self._acting and published.is_settled and not (gated.is_settled or is_moot):
            gated = self._gated(assembly, request, run=True)
            # Gates take time, and their results belong in the test plan.
            published, publication = self._published(remote_state := look(), self._acting)
        if is_moot and not gated.is_settled:
            gated = Stage("gated", "passed-over", f"merged all the same: {gated.detail}")
        stages = (published, gated, _merged(remote_state, publication))
        self._release.stages += (replace(stage, consumer=request.consumer) for stage in stages)
        return remote_state

    def _reread_checks(self, assembly: Assembly, request: PublishRequest) -> None:
        """Checks can be added or run again after they passed."""
        gates = (gate for gate in self._manifest.gates if gate.consumer == request.consumer)
        if names := {gate.name for gate in gates if isinstance(gate.action, Checks)}:
            stored = stored_gates(self._workspace, assembly)
            if read := [each.gate.name for each in stored if each.gate.name in names and each.started]:
                try:
                    run_gates(self._workspace, assembly, read, options=GateOptions(only_checks=True))
                except (Refused, Unanswered) as error:
                    if self._acting:
                        raise
                    self._release.warnings.append(f"the checks are shown as last read: {error.message}")

    def _published(
        self, remote_state: RemoteState, acting: Options | None
    ) -> tuple[Stage, Publication | None]:
        request, newest = remote_state.request, next(iter(remote_state.pulls), None)
        command = self._command("publish")
        if not remote_state.target.is_live and remote_state.merge_commit:
            return Stage("published", "done"), None
        if not remote_state.target.is_live and not acting:
            return Stage("published", "unknown", "the server was not asked, offline", command), None
        was_turned_down = newest and not (
            remote_state.open_pull or newest.merge_commit or remote_state.merge_commit
        )
        if newest and was_turned_down:
            hints = ("reopen it, or publish to open another",)
            return Stage("published", "blocked", f"{newest.url} was closed unmerged", command, hints), None
        try:
            publication = publish(remote_state, acting or Options(dry_run=True))
        except Finding as finding:
            return _blocked("published", finding), None
        steps = [step.text for step in publication.steps]
        self._release.warnings += (
            each for each in publication.warnings if each not in self._release.warnings
        )
        if steps and not acting:
            return Stage("published", "due", "; ".join(steps), command), publication
        if steps:
            self._release.actions += steps
            request.project.source(request.project.name).refresh()
        if publication.pull:
            return Stage("published", "done", publication.pull.url), publication
        is_pushed = publication.state == "published"
        detail = f"{publication.branch} of {publication.repo}" if is_pushed else "nothing to publish"
        return Stage("published", "done", detail), publication

    def _gated(self, assembly: Assembly, request: PublishRequest, *, run: bool) -> Stage:
        names = [gate.name for gate in self._manifest.gates if gate.consumer == request.consumer]
        if not names:
            return Stage("gated", "done", "no gates")
        results = stored_gates(self._workspace, assembly)
        if run and (due := [each.gate.name for each in results if each.gate.name in names and not each.ok]):
            results = run_gates(self._workspace, assembly, due)
        own = [result for result in results if result.gate.name in names]
        detail = ", ".join(f"{each.gate.name} {each.verdict if each.started else 'not run'}" for each in own)
        unmet = [result for result in own if not result.ok]
        if not unmet:
            return Stage("gated", "done", detail)
        state: State = "waiting" if run or all(result.started for result in unmet) else "due"
        if any(result.verdict != "pending" for result in unmet):
            state = "blocked"
        reasons = tuple(f"{result.gate.name}: {reason}" for result in unmet for reason in result.reasons)
        return Stage(
            "gated", state, detail, self._command("gate", *(each.gate.name for each in unmet)), reasons
        )

    def _consumer(self, assembly: Assembly, release: RemoteState, consumer: Consumer) -> None:
        try:
            stage, pin = self._pinned(assembly, release, consumer)
        except Finding as finding:
            stage, pin = _blocked("pinned", finding), None
        except OutOfReach as error:
            if self._acting:
                raise
            stage, pin = Stage("pinned", "unknown", error.message, hints=error.hints), None
        self._release.stages.append(replace(stage, consumer=consumer.name))
        if pin:
            self._requested(assembly, pin_request(self._workspace, assembly, consumer, pin))

    def _pinned(
        self, assembly: Assembly, release: RemoteState, consumer: Consumer
    ) -> tuple[Stage, PinCommit | None]:
        target, doubt = pin_target(self._workspace, assembly, release)
        pin = written_pin(self._workspace, consumer, target)
        if not pin and doubt:
            raise doubt
        if not pin and self._acting:
            (result,) = pin_consumers(self._workspace, [consumer], target)
            if result.fault:
                raise SeveralFaults(result.errors)
            if result.findings:
                return _blocked("pinned", SeveralFaults(result.findings)), None
            pin = result.pin_commit
            self._release.actions.append(f"pin {short(target.commit)} in {consumer.repo}")
            self._release.warnings += result.warnings
        if not pin:
            return Stage("pinned", "due", f"to {short(target.commit)}", self._command("pin")), None
        return Stage("pinned", "done", f"to {short(pin.pinned)}"), pin


def _merged(remote_state: RemoteState, publication: Publication | None) -> Stage:
    request = remote_state.request
    where = f"{request.branch} of {remote_state.target.name}"
    if remote_state.merge_commit:
        return Stage("merged", "done", f"{short(remote_state.merge_commit)} on {where}")
    if not publication:
        return Stage("merged", "later")
    if publication.state == "empty":
        return Stage("merged", "done", "nothing to merge")
    what = publication.pull.url if publication.pull else request.work_branch
    return Stage("merged", "waiting", f"for a person to merge {what} into {where}")


def _blocked(name: Name, error: RelbranchError) -> Stage:
    return Stage(name, "blocked", error.message, hints=error.hints)
