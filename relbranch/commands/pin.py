"""The `pin` command: it moves or checks the pins of a manifest's consumers."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from relbranch.commands.build import built
from relbranch.errors import ManifestError, Place, UsageError
from relbranch.manifest.consumers import Consumer
from relbranch.manifest.model import Manifest
from relbranch.manifest.nodes import nearest_hint
from relbranch.pins.archives.digests import parse_digest
from relbranch.pins.check import check_pin
from relbranch.pins.files import FolderFiles
from relbranch.pins.model import PinOptions
from relbranch.pins.pin import branch_files
from relbranch.pins.pinning import pin_consumers, pin_in_place
from relbranch.pins.result import ConsumerResult, PinReport
from relbranch.pins.target import branch_doubts, named_target, release_target
from relbranch.wording import listed
from relbranch.workspace import Workspace


def pin(workspace: Workspace, options: PinOptions) -> PinReport:
    """A finding in any consumer leaves all unwritten."""
    check, in_place, consumer_repo = options.check, options.in_place, options.consumer_repo
    if check and (options.drop_applied or options.refresh_patches):
        raise UsageError("--check writes nothing, so it cannot change a patch", "leave one of the two out")
    if in_place and consumer_repo:
        raise UsageError(
            "--in-place makes no commit, so --consumer-repo has no use", "leave one of the two out"
        )
    options = replace(options, sha256=tuple(map(parse_digest, options.sha256)))
    chosen = _chosen(workspace.manifest, options.consumers, only_one=bool(in_place or consumer_repo))
    named = None if options.commit is None else named_target(workspace, options.commit)
    results: Sequence[ConsumerResult]
    if check:
        files = [
            FolderFiles(in_place) if in_place else branch_files(workspace, each, consumer_repo)
            for each in chosen
        ]
        expected = named.commit if named else None
        results = [
            check_pin(workspace, *pair, expected, options.sha256) for pair in zip(chosen, files, strict=True)
        ]
    else:
        target = named or release_target(workspace, built(workspace))
        if in_place:
            results = [pin_in_place(workspace, chosen[0], target, in_place, options)]
        else:
            results = pin_consumers(workspace, chosen, target, options)
    warnings = [
        *(branch_doubts(workspace, named.commit) if named and not check else ()),
        *(_clone_doubts(workspace, chosen[0], consumer_repo) if consumer_repo else ()),
    ]
    return PinReport(tuple(replace(result, warnings=(*result.warnings, *warnings)) for result in results))


def _chosen(manifest: Manifest, names: Sequence[str], *, only_one: bool) -> list[Consumer]:
    known = {consumer.name: consumer for consumer in manifest.consumers}
    if not known:
        hint = "add `consumers:`, each with its repo, its branch, and its dependency or files"
        raise ManifestError("the manifest has no consumers to pin", hint, place=Place(manifest.path))
    for name in names:
        if name not in known:
            raise UsageError(f"the manifest has no consumer {name}", nearest_hint(name, known))
    chosen = [consumer for name, consumer in known.items() if name in names or not names]
    if only_one and len(chosen) > 1:
        raise UsageError("a folder holds one consumer", f"say which with --consumer: {', '.join(known)}")
    return chosen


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
