"""The `pin` command: it moves or checks the pins of the consumers of one or more manifests."""

from __future__ import annotations

import os
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from relbranch.commands.build import built
from relbranch.errors import ManifestError, Place, UsageError
from relbranch.manifest.consumers import Consumer
from relbranch.manifest.nodes import nearest_hint
from relbranch.pins.archives.digests import parse_digest
from relbranch.pins.archives.urls import is_commit_id
from relbranch.pins.check import check_as_patches, check_pin
from relbranch.pins.files import FolderFiles
from relbranch.pins.model import PinOptions
from relbranch.pins.pin import branch_files
from relbranch.pins.request import PinRequest
from relbranch.pins.result import ConsumerResult, PinReport
from relbranch.pins.target import Target, branch_doubts, named_target, patches_target, release_target
from relbranch.pins.write import commit_pins, pin_in_place
from relbranch.wording import counted, listed
from relbranch.workspace import Workspace


def pin(workspaces: Sequence[Workspace], options: PinOptions) -> PinReport:
    """The manifests' pins of one consumer's branch move in one commit. A finding in any leaves all unwritten."""
    _require_agreement(options, len(workspaces))
    _require_distinct(workspaces, options)
    options = replace(options, sha256=tuple(map(parse_digest, options.sha256)))
    chosen = _chosen(workspaces, options)
    manifests = [each.manifest.path for each in workspaces] if len(workspaces) > 1 else []
    requests, results = [], list[ConsumerResult]()
    for position, workspace in enumerate(workspaces):
        own = replace(options, commit=options.commit[position : position + 1])
        if manifests:
            own = replace(own, sha256=options.sha256[position : position + 1])
        if options.check:
            results += (_checked(workspace, consumer, own) for consumer in chosen[workspace])
        elif chosen[workspace]:
            target = _target(workspace, own)
            requests += [
                PinRequest(workspace, each, target, options, manifests) for each in chosen[workspace]
            ]
    if requests and options.in_place:
        results += pin_in_place(requests, options.in_place)
    elif requests:
        results += commit_pins(_by_consumer_branch(requests) if manifests else [[each] for each in requests])
    if options.consumer_repo:
        doubts = _clone_doubts(workspaces[0], results[0].consumer, options.consumer_repo)
        results[0] = replace(results[0], warnings=(*results[0].warnings, *doubts))
    return PinReport(tuple(results))


def _require_agreement(options: PinOptions, manifests: int) -> None:
    if options.check and (options.drop_applied or options.refresh_patches):
        raise UsageError("--check writes nothing, so it cannot change a patch", "leave one of the two out")
    of_a_bump = replace(
        options, as_patches=False, check=False, in_place=None, consumers=(), consumer_repo=None
    )
    if options.as_patches and of_a_bump.arguments:
        raise UsageError(
            f"--as-patches leaves the pin where it is, so {of_a_bump.arguments[0]} has no use",
            "leave one of the two out",
        )
    if options.in_place and options.consumer_repo:
        raise UsageError(
            "--in-place makes no commit, so --consumer-repo has no use", "leave one of the two out"
        )
    # One manifest's pin may name several archives, each with a digest of its own.
    for option, values in (
        ("--commit", options.commit),
        ("--sha256", options.sha256 if manifests > 1 else ()),
    ):
        if values and len(values) != manifests:
            raise UsageError(
                f"{option} has {counted(len(values), 'value')} for {counted(manifests, 'manifest')}",
                "give one for each manifest, in their order, or none",
            )


def _require_distinct(workspaces: Sequence[Workspace], options: PinOptions) -> None:
    """Refuses a manifest that is named twice, and one that would be read from the clone of another's repository."""
    paths = [os.path.realpath(each.manifest.path) for each in workspaces]
    for workspace, path in zip(workspaces, paths, strict=True):
        if paths.count(path) > 1:
            raise UsageError(f"{workspace.manifest.path} is named twice", "name each manifest once")
    reads_no_ref = options.commit and all(map(is_commit_id, options.commit))
    if reads_no_ref or len({each.manifest.repo for each in workspaces}) == 1:
        return
    for workspace in workspaces:
        repo, clone, access = workspace.manifest.repo, workspace.project.user_clone, workspace.access
        if clone and access.offline and not (access.read_from(repo).path or access.is_clone_of(clone, repo)):
            raise UsageError(
                f"{clone.path} is no clone of {repo}, which {workspace.manifest.path} releases",
                f"give a local copy with --mirror {repo}=PATH",
            )


def _chosen(workspaces: Sequence[Workspace], options: PinOptions) -> dict[Workspace, list[Consumer]]:
    for manifest in (each.manifest for each in workspaces):
        if not manifest.consumers:
            hint = "add `consumers:`, each with its repo, its branch, and its dependency or files"
            raise ManifestError("the manifest has no consumers to pin", hint, place=Place(manifest.path))
    names = options.consumers
    known = list(dict.fromkeys(consumer.name for each in workspaces for consumer in each.manifest.consumers))
    for name in names:
        if name not in known:
            raise UsageError(f"there is no consumer {name}", nearest_hint(name, known))
    chosen = {
        workspace: [each for each in workspace.manifest.consumers if each.name in names or not names]
        for workspace in workspaces
    }
    branches = {(each.repo, each.branch) for consumers in chosen.values() for each in consumers}
    if (options.in_place or options.consumer_repo) and (
        len(branches) > 1 or max(map(len, chosen.values())) > 1
    ):
        raise UsageError(
            "a folder holds one consumer",
            f"say which with --consumer: {', '.join(known)}"
            if len(known) > 1
            else f"give {known[0]} the same `repo` and `branch` in each manifest",
        )
    return chosen


def _target(workspace: Workspace, options: PinOptions) -> Target:
    if options.as_patches:
        return patches_target(built(workspace))
    if not options.commit:
        return release_target(workspace, built(workspace), options.arguments)
    target = named_target(workspace, options.commit[0])
    return replace(target, warnings=(*target.warnings, *branch_doubts(workspace, target.commit)))


def _checked(workspace: Workspace, consumer: Consumer, options: PinOptions) -> ConsumerResult:
    expected = named_target(workspace, options.commit[0]).commit if options.commit else None
    folder = options.in_place
    files = FolderFiles(folder) if folder else branch_files(workspace, consumer, options.consumer_repo)
    if options.as_patches:
        return check_as_patches(
            PinRequest(workspace, consumer, _target(workspace, options), replace(options, check=False)), files
        )
    return check_pin(workspace, consumer, files, expected, options)


def _by_consumer_branch(requests: Sequence[PinRequest]) -> list[list[PinRequest]]:
    groups: dict[object, list[PinRequest]] = {}
    for request in requests:
        groups.setdefault((request.consumer.repo, request.consumer.branch), []).append(request)
    return list(groups.values())


def _clone_doubts(workspace: Workspace, consumer: Consumer, path: Path) -> list[str]:
    clone = workspace.other_project(consumer.repo, path).clone
    mirror = workspace.access.read_from(consumer.repo)
    if not clone.remotes or any(
        workspace.access.is_clone_of(clone, name) for name in (consumer.repo, mirror)
    ):
        return []
    return [
        f"--consumer-repo {path} is a clone of {listed(map(str, clone.remotes.values()))}, not of {consumer.repo}"
    ]
