"""What one `publish` covers: the release, and once it is merged the pins that `pin` has written."""

from __future__ import annotations

from collections.abc import Iterator, Sequence

from relbranch.errors import Finding, OutOfReach, UsageError
from relbranch.gates.session import stored_gates
from relbranch.pins.pinning import written_pin
from relbranch.release.assembly import Assembly, command_for
from relbranch.release.publish.publishing import Options, Publication, publish
from relbranch.release.publish.remote_state import RemoteState
from relbranch.release.publish.sources import pin_request, pin_target, publishable, release_request
from relbranch.wording import listed
from relbranch.workspace import Workspace


def publish_all(
    workspace: Workspace, options: Options, fork: str | None, named: Sequence[str], *, direct: bool
) -> Iterator[Publication]:
    """With consumers `named`, only their pins, provisional ones too. `direct` is for what was asked for."""
    manifest, github = workspace.manifest, workspace.github
    known = [consumer.name for consumer in manifest.consumers]
    if unknown := [name for name in named if name not in known]:
        raise UsageError(
            f"there is no consumer {listed(unknown)}", f"the manifest has {listed(known) or 'none'}"
        )
    if direct and (fork or options.force):
        raise UsageError("--direct only ever fast-forwards the branch itself", "drop --fork and --force")
    if workspace.access.offline and not named and not manifest.repo.path:
        raise OutOfReach(f"publishing to {manifest.repo} needs the network", "drop --offline")
    assembly = publishable(workspace)
    release = RemoteState(release_request(workspace, assembly), github, fork, direct=direct and not named)
    if not named:
        yield _publish(workspace, assembly, release, options)
        if direct or not release.merge_commit:
            return
    for consumer in manifest.consumers:
        if named and consumer.name not in named:
            continue
        target, doubt = pin_target(workspace, assembly, release)
        if pin := written_pin(workspace, consumer, target):
            request = pin_request(workspace, assembly, consumer, pin)
            yield _publish(workspace, assembly, RemoteState(request, github, fork, direct=direct), options)
            continue
        hint = f"run `{command_for('pin', manifest)}`"
        absence = doubt or Finding(f"{consumer.name} has no pin of this build to publish", hint)
        if named:
            raise absence
        workspace.progress.note(f"{absence.message}: {absence.hints[-1]}")


def _publish(
    workspace: Workspace, assembly: Assembly, remote_state: RemoteState, options: Options
) -> Publication:
    """A direct push has no reviewer to read the gates' results."""
    request = remote_state.request
    if not remote_state.direct or not request.commits or remote_state.merge_commit:
        return publish(remote_state, options)
    gates = stored_gates(workspace, assembly)
    unmet = [each for each in gates if each.gate.consumer == request.consumer and not each.ok]
    if failed := [each.gate.name for each in unmet if each.verdict == "failed"]:
        raise Finding(
            f"the gate {listed(failed)} failed, so {request.branch} was not moved",
            f"to see why: {command_for('gate', workspace.manifest)}",
            "fix or waive the failure, or drop --direct and let a person merge",
        )
    publication = publish(remote_state, options)
    publication.warnings += (
        f"the gate {each.gate.name} has not passed: it is {each.verdict}" for each in unmet
    )
    return publication
