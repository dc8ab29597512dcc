"""The stages of a release. `status` looks at each, and `release` also does those that are due."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Any, Literal

from relbranch.commands.assembly import Assembly, assemble, command_for
from relbranch.commands.build import build
from relbranch.commands.publish.model import Publication, PublishOptions, PublishRequest
from relbranch.commands.publish.publisher import publish_request
from relbranch.commands.publish.remote_state import RemoteState
from relbranch.commands.publish.requests import pin_request, pin_target, release_request
from relbranch.commands.publish.tags import publish_tag, require_draftable
from relbranch.commands.resolve.picks import work_tree_of
from relbranch.commands.shipped import later_pin, shipped_commit
from relbranch.errors import EXIT_FINDING, EXIT_WAITING, Finding, OutOfReach, RelbranchError, SeveralFaults
from relbranch.forge.failures import Refused, Unanswered
from relbranch.gates.results import GateResult
from relbranch.gates.runners.scheduler import Options
from relbranch.gates.session import run_gates, stored_gates
from relbranch.manifest.consumers import Consumer
from relbranch.manifest.gate_model import Checks
from relbranch.pins.request import PinRequest
from relbranch.pins.result import PinCommit
from relbranch.pins.write import pin_consumers
from relbranch.pins.written import written_pin
from relbranch.wording import counted, listed, short
from relbranch.workspace import Workspace

Name = Literal["built", "published", "gated", "merged", "tagged", "pinned"]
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

    def to_json(self) -> dict[str, Any]:
        return {
            "name": self.name,
            "state": self.state,
            "detail": self.detail,
            "command": self.command,
            "hints": list(self.hints),
            "consumer": self.consumer,
        }


@dataclass
class ReleaseStatus:
    stages: list[Stage] = field(default_factory=list)
    actions: list[str] = field(default_factory=list)
    """What this run did."""
    warnings: list[str] = field(default_factory=list)
    shipped: str | None = None
    """The commit by which the release branch got the last of the picks."""

    @property
    def next(self) -> Stage | None:
        """Gives the stage to attend to. One that can be done comes before one that must be waited for."""
        firsts = {stage.consumer: stage for stage in reversed(self.stages) if not stage.is_settled}
        ready = (
            [firsts[None]] if None in firsts else [each for each in self.stages if each in firsts.values()]
        )
        return min(ready, key=lambda stage: stage.state == "waiting", default=None)

    @property
    def exit_code(self) -> int:
        return 0 if not self.next else EXIT_FINDING if self.next.state == "blocked" else EXIT_WAITING

    def to_json(self) -> dict[str, Any]:
        return {
            "ok": self.exit_code != EXIT_FINDING,
            "done": not self.next,
            "shipped": self.shipped,
            "next": self.next and self.next.to_json(),
            "stages": [stage.to_json() for stage in self.stages],
            "actions": self.actions,
            "warnings": self.warnings,
        }


def status(workspace: Workspace, *, fork: str | None = None) -> ReleaseStatus:
    """Looks at each stage, and writes only the cache."""
    return _Stages(workspace, PublishOptions(fork=fork, dry_run=True)).run()


def release(workspace: Workspace, options: PublishOptions) -> ReleaseStatus:
    """Carries out each stage that is due, once all before it are settled. It never merges."""
    return _Stages(workspace, options).run()


class _Stages:
    def __init__(self, workspace: Workspace, options: PublishOptions) -> None:
        self._workspace, self._manifest, self._options = workspace, workspace.manifest, options
        self._acts = not options.dry_run
        self._status = ReleaseStatus()

    def run(self) -> ReleaseStatus:
        require_draftable(self._workspace, self._options)
        stages = self._status.stages
        if assembly := self._built():
            remote = self._publish_gate_and_merge(assembly, release_request(self._workspace, assembly))
            is_merged = all(stage.is_settled for stage in stages)
        else:
            stages += [Stage(name, "later") for name in ("published", "gated", "merged")]
        if self._manifest.tag:
            stages.append(
                self._tagged(assembly, remote) if assembly and is_merged else Stage("tagged", "later")
            )
        for consumer in self._manifest.consumers:
            if (
                assembly
                and is_merged
                and all(each.state != "blocked" for each in stages if not each.consumer)
            ):
                self._consumer(assembly, remote, consumer)
            else:
                stages.append(Stage("pinned", "later", consumer=consumer.name))
        # The commands of the later stages need the lock.
        if assembly and assembly.lock_differences and any(stage.state == "due" for stage in stages):
            stages[0] = self._lock_is_due(assembly)
        return self._status

    def _command(self, name: str, *arguments: str) -> str:
        fork = ("--fork", self._options.fork) if self._options.fork and name == "publish" else ()
        return command_for(name, self._manifest, *arguments, *fork)

    def _built(self) -> Assembly | None:
        if (folder := work_tree_of(self._manifest).folder).exists():
            hints = (f"finish it there, or drop it: {self._command('resolve', '--abort')}",)
            command = self._command("resolve", "--continue")
            self._status.stages.append(
                Stage("built", "blocked", f"a resolution is open in {folder}", command, hints)
            )
            return None
        assembly = assemble(self._workspace)
        if assembly.ok and assembly.lock_differences and self._acts:
            known = assembly.warnings
            assembly = replace(build(self._workspace).assembly, lock_differences=())
            self._status.warnings += (each for each in assembly.warnings if each not in known)
            self._status.actions.append(f"build {self._manifest.work_branch}, and write the lock")
        self._status.shipped = shipped_commit(self._workspace, assembly)
        if assembly.findings:
            command = self._command("check" if assembly.complete else "resolve")
            stage = replace(_blocked("built", SeveralFaults(assembly.findings)), command=command)
        elif assembly.lock_differences and not self._status.shipped:
            stage = self._lock_is_due(assembly)
        else:
            detail = f"{counted(len(assembly.commits), 'commit')} on {short(assembly.base)}"
            stage = Stage("built", "done", f"{detail}, tree {short(assembly.tree)}")
        self._status.stages.append(stage)
        return assembly if stage.is_settled else None

    def _lock_is_due(self, assembly: Assembly) -> Stage:
        return Stage("built", "due", listed(assembly.lock_differences, 3), self._command("build"))

    def _publish_gate_and_merge(self, assembly: Assembly, request: PublishRequest) -> RemoteState:
        """Adds the three stages that a release and a consumer's pin both have."""

        def look() -> RemoteState:
            remote = RemoteState(request, self._workspace.forges, self._options.fork)
            if self._status.shipped and request.commits and not (request.consumer or remote.merge_commit):
                remote.merge_commit = self._status.shipped
            return remote

        remote = look()
        if not remote.merge_commit:
            self._reread_checks(assembly, request)
        published, publication = self._published(remote)
        is_merged = (request.consumer or request.commits) and remote.merge_commit
        results = stored_gates(self._workspace, assembly, request.gates)
        gated = self._gated(results)
        if self._acts and published.is_settled and not (gated.is_settled or is_merged):
            due = [each.gate.name for each in results if not each.ok]
            fresh = {each.gate.name: each for each in run_gates(self._workspace, assembly, due)}
            gated = self._gated([fresh.get(each.gate.name, each) for each in results], has_run=True)
            # Gates take time, and their results belong in the test plan.
            published, publication = self._published(remote := look())
        if is_merged and not gated.is_settled:
            gated = Stage("gated", "passed-over", f"merged all the same: {gated.detail}")
        merged, store = _merged(remote, publication), self._workspace.store
        if (
            not request.consumer
            and remote.merge_commit
            and store.tree_of(remote.merge_commit) != assembly.tree
        ):
            merged = replace(merged, detail=f"{merged.detail}, with another tree than the build")
        stages = (published, gated, merged)
        self._status.stages += (replace(stage, consumer=request.consumer) for stage in stages)
        return remote

    def _reread_checks(self, assembly: Assembly, request: PublishRequest) -> None:
        """Reads the checks anew, since they can be added or run again after they passed."""
        checks = [gate for gate in request.gates if isinstance(gate.action, Checks)]
        if read := [
            each.gate.name for each in stored_gates(self._workspace, assembly, checks) if each.started
        ]:
            try:
                run_gates(self._workspace, assembly, read, options=Options(only_checks=True))
            except (Refused, Unanswered) as error:
                if self._acts:
                    raise
                self._status.warnings.append(f"the checks are shown as last read: {error.message}")

    def _published(self, remote: RemoteState) -> tuple[Stage, Publication | None]:
        request, command = remote.request, self._command("publish")
        if not remote.target.is_live and remote.merge_commit:
            return Stage("published", "done"), None
        if not remote.target.is_live and not self._acts:
            return Stage("published", "unknown", "the server was not asked, offline", command), None
        if rejected := remote.rejected_pull:
            hints = ("reopen it, or publish to open another",)
            return Stage("published", "blocked", f"{rejected.url} was closed unmerged", command, hints), None
        try:
            publication = publish_request(remote, self._options)
        except Finding as finding:
            return _blocked("published", finding), None
        steps = [step.text for step in publication.steps]
        self._status.warnings += (each for each in publication.warnings if each not in self._status.warnings)
        if steps and not self._acts:
            return Stage("published", "due", "; ".join(steps), command), publication
        if steps:
            self._status.actions += steps
            request.project.source(request.project.name).refresh()
        if publication.pull:
            return Stage("published", "done", publication.pull.url), publication
        is_pushed = publication.state == "published"
        detail = f"{publication.branch} of {publication.repo}" if is_pushed else "nothing to publish"
        return Stage("published", "done", detail), publication

    def _gated(self, own: Sequence[GateResult], *, has_run: bool = False) -> Stage:
        if not own:
            return Stage("gated", "done", "no gates")
        detail = ", ".join(f"{each.gate.name} {each.verdict if each.started else 'not run'}" for each in own)
        unmet = [result for result in own if not result.ok]
        if not unmet:
            return Stage("gated", "done", detail)
        state: State = "waiting" if has_run or all(result.started for result in unmet) else "due"
        if any(result.verdict != "pending" for result in unmet):
            state = "blocked"
        reasons = tuple(f"{result.gate.name}: {reason}" for result in unmet for reason in result.reasons)
        return Stage(
            "gated", state, detail, self._command("gate", *(each.gate.name for each in unmet)), reasons
        )

    def _tagged(self, assembly: Assembly, remote: RemoteState) -> Stage:
        command, commit = self._command("publish"), remote.merge_commit or assembly.base
        if not remote.target.is_live:
            return Stage("tagged", "unknown", "the server was not asked, offline", command)
        result = Publication(remote.request, remote.target.name, remote.request.branch)
        try:
            publish_tag(self._workspace, assembly, commit, self._options, result)
        except Finding as finding:
            return _blocked("tagged", finding)
        steps = [step.text for step in result.steps]
        if steps and not self._acts:
            return Stage("tagged", "due", "; ".join(steps), command)
        self._status.actions += steps
        return Stage("tagged", "done", f"{self._manifest.tag} at {short(commit)}")

    def _consumer(self, assembly: Assembly, release: RemoteState, consumer: Consumer) -> None:
        try:
            stage, pin = self._pinned(assembly, release, consumer)
        except Finding as finding:
            stage, pin = _blocked("pinned", finding), None
        except OutOfReach as error:
            if self._acts:
                raise
            stage, pin = Stage("pinned", "unknown", error.message, hints=error.hints), None
        self._status.stages.append(replace(stage, consumer=consumer.name))
        if pin:
            self._publish_gate_and_merge(assembly, pin_request(self._workspace, assembly, consumer, pin))

    def _pinned(
        self, assembly: Assembly, release: RemoteState, consumer: Consumer
    ) -> tuple[Stage, PinCommit | None]:
        target, doubt = pin_target(self._workspace, assembly, release)
        pin = written_pin(self._workspace, consumer, target)
        if not pin and (later := later_pin(PinRequest(self._workspace, consumer, target))):
            return Stage("pinned", "done", f"to {short(later)}, which has {short(target.commit)}"), None
        if not pin and doubt:
            raise doubt
        if not pin and self._acts:
            (result,) = pin_consumers(self._workspace, [consumer], target)
            if result.fault:
                raise SeveralFaults(result.errors)
            if result.findings:
                return _blocked("pinned", SeveralFaults(result.findings)), None
            pin = result.pin_commit
            self._status.actions.append(f"pin {short(target.commit)} in {consumer.repo}")
            self._status.warnings += result.warnings
        if not pin:
            return Stage("pinned", "due", f"to {short(target.commit)}", self._command("pin")), None
        return Stage("pinned", "done", f"to {short(pin.pinned)}"), pin


def _merged(remote: RemoteState, publication: Publication | None) -> Stage:
    request = remote.request
    where = f"{request.branch} of {remote.target.name}"
    if remote.merge_commit:
        return Stage("merged", "done", f"{short(remote.merge_commit)} on {where}")
    if not publication:
        return Stage("merged", "later")
    if publication.state == "empty":
        return Stage("merged", "done", "nothing to merge")
    what = publication.pull.url if publication.pull else request.work_branch
    return Stage("merged", "waiting", f"for a person to merge {what} into {where}")


def _blocked(name: Name, error: RelbranchError) -> Stage:
    """A stage has one list of hints, so those of several faults each start with their fault's place."""
    are_several = len(error.faults) > 1
    hints = tuple(
        f"{fault.place}: {hint}" if are_several and fault.place else hint
        for fault in error.faults
        for hint in fault.hints
    )
    return Stage(name, "blocked", error.message, hints=hints)
