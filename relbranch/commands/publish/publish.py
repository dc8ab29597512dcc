"""The `publish` command: the release, and once it is merged the pins that `pin` has written."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

from relbranch.commands.assembly import Assembly, assemble, command_for, stale_lock
from relbranch.commands.publish.model import Publication, PublishOptions
from relbranch.commands.publish.publisher import naming_steps_on_failure, publish_request
from relbranch.commands.publish.remote_state import RemoteState
from relbranch.commands.publish.requests import pin_request, pin_target, release_request
from relbranch.commands.publish.tags import publish_tag, released_commit, require_draftable
from relbranch.errors import Finding, OutOfReach, SeveralFaults, UsageError
from relbranch.gates.session import stored_gates
from relbranch.pins.written import written_pin
from relbranch.wording import listed
from relbranch.workspace import Workspace


@dataclass(frozen=True)
class PublishResult:
    publications: tuple[Publication, ...]
    """The release's comes first, unless consumers were named."""
    dry_run: bool

    def to_json(self) -> dict[str, Any]:
        document: dict[str, Any] = {"ok": True, "dry_run": self.dry_run, "consumers": []}
        for each in self.publications:
            if each.request.consumer:
                document["consumers"].append({"name": each.request.consumer, **each.to_json()})
            else:
                document |= each.to_json()
        return document


def publish(
    workspace: Workspace, options: PublishOptions, *, consumers: Sequence[str] = (), direct: bool = False
) -> PublishResult:
    """Publishes what the lock says was built, or only the pins of `consumers`, provisional ones too."""
    manifest = workspace.manifest
    known = [consumer.name for consumer in manifest.consumers]
    if unknown := [name for name in consumers if name not in known]:
        raise UsageError(
            f"there is no consumer {listed(unknown)}", f"the manifest has {listed(known) or 'none'}"
        )
    if direct and (options.fork or options.force):
        raise UsageError("--direct only ever fast-forwards the branch itself", "drop --fork and --force")
    if workspace.access.offline and not consumers and not manifest.repo.path:
        raise OutOfReach(f"publishing to {manifest.repo} needs the network", "drop --offline")
    require_draftable(workspace, options)
    assembly = assemble(workspace)
    if assembly.findings:
        raise SeveralFaults(assembly.findings)
    if assembly.lock_differences:
        raise stale_lock(assembly)
    done: list[Publication] = []
    with naming_steps_on_failure(done, options):
        for remote in _to_publish(workspace, assembly, options.fork, consumers, direct):
            warnings = _check_gates(workspace, assembly, remote)
            done.append(publish_request(remote, options))
            done[-1].warnings += warnings
            if manifest.tag and not remote.request.consumer and (commit := released_commit(remote, done[-1])):
                publish_tag(workspace, assembly, commit, options, done[-1])
    return PublishResult(tuple(done), options.dry_run)


def _to_publish(
    workspace: Workspace, assembly: Assembly, fork: str | None, named: Sequence[str], direct: bool
) -> Iterator[RemoteState]:
    manifest, forges = workspace.manifest, workspace.forges
    release = RemoteState(release_request(workspace, assembly), forges, fork, direct=direct and not named)
    if not named:
        yield release
        if direct or not release.merge_commit:
            return
    for consumer in manifest.consumers:
        if named and consumer.name not in named:
            continue
        target, doubt = pin_target(workspace, assembly, release)
        if pin := written_pin(workspace, consumer, target):
            yield RemoteState(pin_request(workspace, assembly, consumer, pin), forges, fork, direct=direct)
            continue
        hint = f"run `{command_for('pin', manifest)}`"
        absence = doubt or Finding(f"{consumer.name} has no pin of this build to publish", hint)
        if named:
            raise absence
        workspace.progress.note(f"{absence.message}: {absence.hints[-1]}")


def _check_gates(workspace: Workspace, assembly: Assembly, remote: RemoteState) -> list[str]:
    """A direct push has no reviewer to read the gates' results. Raises if one failed, else gives warnings."""
    request = remote.request
    if not remote.direct or not request.commits or remote.merge_commit:
        return []
    unmet = [each for each in stored_gates(workspace, assembly, request.gates) if not each.ok]
    if failed := [each.gate.name for each in unmet if each.verdict == "failed"]:
        raise Finding(
            f"the gate {listed(failed)} failed, so {request.branch} was not moved",
            f"to see why: {command_for('gate', workspace.manifest)}",
            "fix or waive the failure, or drop --direct and let a person merge",
        )
    if unmet and workspace.manifest.tag and not request.consumer:
        raise Finding(
            f"the gate {listed(each.gate.name for each in unmet)} has not passed, and a tag is never moved",
            f"run `{command_for('gate', workspace.manifest)}` first, or drop --direct and let a person merge",
        )
    return [f"the gate {each.gate.name} has not passed: it is {each.verdict}" for each in unmet]
