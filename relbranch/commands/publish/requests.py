"""Makes the publish requests of a manifest: one for its picks, and one for each consumer's pin."""

from __future__ import annotations

import functools
from collections.abc import Mapping, Sequence

from relbranch.commands.assembly import Assembly, command_for
from relbranch.commands.description import release_text
from relbranch.commands.publish.model import PublishRequest
from relbranch.commands.publish.remote_state import RemoteState
from relbranch.errors import Finding
from relbranch.gates.session import stored_gates
from relbranch.gates.summary import test_plan
from relbranch.manifest.consumers import Consumer
from relbranch.markdown import code, link, prose
from relbranch.names import CommitRef
from relbranch.pins.result import PinCommit
from relbranch.pins.target import Target, release_target
from relbranch.wording import short
from relbranch.workspace import Workspace


def release_request(workspace: Workspace, assembly: Assembly) -> PublishRequest:
    manifest, request = workspace.manifest, workspace.manifest.pull_request
    update = f"`{command_for('build', manifest, update=True)}`"
    skipped = (entry.change for entry in manifest.entries if entry.skip)

    def foreign_commit_hints(commits: Sequence[str]) -> list[str]:
        return [
            f"to keep that work, list it and build: {command_for('add', manifest, *commits)}",
            "to drop it, list it with `skip: REASON`; either way, then publish with --force",
        ]

    return PublishRequest(
        project=workspace.project,
        branch=manifest.branch,
        work_branch=manifest.work_branch,
        base=assembly.base,
        commits=assembly.commits,
        title=request.title,
        describe=functools.partial(release_text, workspace, assembly),
        missing_branch_hint="give the manifest a `base` to cut it from",
        outdated_hint=(
            f"to start from the branch's tip, {'remove `base` from the manifest and ' if manifest.base else ''}"
            f"run {update}"
        ),
        foreign_commit_hints=foreign_commit_hints,
        labels=request.labels,
        reviewers=request.reviewers,
        draft=request.draft,
        supersedes=request.supersedes,
        listed=(
            *(source for result in assembly.entries for source in result.sources),
            *(change.commit for change in skipped if isinstance(change, CommitRef)),
        ),
        creates_branch=bool(manifest.base),
        gates=tuple(gate for gate in manifest.gates if not gate.consumer),
    )


def pin_target(
    workspace: Workspace, assembly: Assembly, release: RemoteState
) -> tuple[Target, Finding | None]:
    """Gives the commit that consumers should pin. A Finding beside it says why only a person may pin that one."""
    commit, doubt = release.merge_commit, None
    try:
        target = release_target(workspace, assembly)
        if not (target.provisional and commit):
            return target, None
    except Finding as finding:
        if not commit:
            raise
        doubt = finding
    return Target(commit), doubt or Finding(
        f"the picks were merged as {short(commit)}, which is not known to have the built tree",
        "a mirror may be behind the server; or the pull request was changed before the merge",
        f"to pin it all the same: {command_for('pin', workspace.manifest, '--commit', commit)}",
    )


def pin_request(
    workspace: Workspace, assembly: Assembly, consumer: Consumer, pin: PinCommit
) -> PublishRequest:
    manifest = workspace.manifest
    pinned = code(f"{manifest.repo.public_name}@{short(pin.pinned)}")
    lead = f"Pins {link(pinned, manifest.repo.commit_url(pin.pinned))}, for {code(manifest.branch)}."
    lines = ["", *pin.body.split("\n")]
    details = (f"- {prose(line[2:])}" if line.startswith("- ") else prose(line) for line in lines)
    message = "\n".join([lead, *details])
    gates = tuple(gate for gate in manifest.gates if gate.consumer == consumer.name)

    def text(room: int, published: Mapping[str, str]) -> str:
        plan = test_plan(stored_gates(workspace, assembly, gates))
        return f"{message}\n\n## Test Plan\n\n{plan}" if plan else message

    return PublishRequest(
        project=pin.project,
        branch=consumer.branch,
        work_branch=pin.branch,
        base=pin.base,
        commits=pin.commits,
        title=pin.title,
        describe=text,
        missing_branch_hint=f"correct the `branch` of the consumer {consumer.name}",
        outdated_hint=f"run `{command_for('pin', manifest)}` again",
        foreign_commit_hints=lambda commits: [
            f"to put the pin on top of that work: {command_for('pin', manifest)}"
        ],
        is_exact=False,
        consumer=consumer.name,
        gates=gates,
        provisional=pin.provisional,
    )
