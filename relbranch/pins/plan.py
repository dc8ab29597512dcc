"""Works out and verifies every edit that a consumer's pins need. Nothing is written here."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

from relbranch.errors import EnvironmentFault, Finding
from relbranch.pins.archives.urls import Archive
from relbranch.pins.as_patches import plan_patches
from relbranch.pins.bump import is_on_branch, loss_findings
from relbranch.pins.checksums import Hasher
from relbranch.pins.files import ConsumerFiles, EditedFiles, Edits
from relbranch.pins.leftovers import find_leftovers
from relbranch.pins.model import Copy, Digest, Move, PinOptions
from relbranch.pins.pin import Pin
from relbranch.pins.request import PinRequest
from relbranch.pins.result import ConsumerResult
from relbranch.pins.verify import verify_bump
from relbranch.wording import short


@dataclass(frozen=True)
class PinPlan:
    results: Mapping[PinRequest, ConsumerResult]
    edits: Edits

    @property
    def ok(self) -> bool:
        return not any(result.errors for result in self.results.values())


def plan_pins(
    requests: Sequence[PinRequest], files: ConsumerFiles, old_pins: Sequence[ConsumerFiles] = ()
) -> PinPlan:
    """Plans each pin on the result of those before it, since several may stand in one file.

    A bump must lose nothing that the pin has in any of `old_pins`. By default those are the files themselves.
    """
    results: dict[PinRequest, ConsumerResult] = {}
    edits: Edits = {}
    for request in requests:
        pin = request.pin_in(EditedFiles(files, edits))
        if request.options.as_patches:
            results[request], more = plan_patches(request, pin)
        else:
            olds = [copy for each in old_pins for copy in request.pin_in(each).copies]
            results[request], more = _plan_bump(request, pin, olds or pin.copies)
        edits = {**edits, **more}
    if PinPlan(results, edits).ok:
        for request in requests[:-1]:
            _require_still_pinned(request, EditedFiles(files, edits))
    # A later pin may have undone an edit of an earlier one.
    changes = {path: content for path, content in edits.items() if content != files.read(path)}
    return PinPlan(results, changes)


def has_pin(request: PinRequest, files: ConsumerFiles) -> bool:
    """Tells whether the pin needs no edit, if its digests are taken on trust."""
    pin, repo, commit = request.pin_in(files), request.workspace.manifest.repo, request.target.commit
    if request.options.as_patches:
        result, edits = plan_patches(request, pin)
        return not (result.errors or edits)
    if any(copy.revision != commit for copy in pin.copies if not copy.names_branch):
        return False
    stated = ((copy.archive.moved(repo, commit), copy.sha256 or "") for copy in pin.copies if copy.archive)
    digests = {
        archive: Digest(archive, sha256, "given")
        for archive, sha256 in sorted(stated, key=lambda pair: pair[1])
    }
    return not pin.moved(_move(request, digests))


def _require_still_pinned(request: PinRequest, files: ConsumerFiles) -> None:
    consumer, manifest = request.consumer, request.workspace.manifest
    if not has_pin(request, files):
        raise Finding(
            f"a manifest after {manifest.path} changes the same pin of {consumer.name}, that of {consumer.pinned_name}",
            "name only one of the two",
            place=consumer.place,
        )


def _move(request: PinRequest, digests: Mapping[Archive, Digest]) -> Move:
    manifest, target = request.workspace.manifest, request.target
    branch = manifest.work_branch if target.provisional else manifest.branch
    return Move(manifest.repo, target.commit, branch, digests)


def _plan_bump(request: PinRequest, pin: Pin, olds: Sequence[Copy]) -> tuple[ConsumerResult, Edits]:
    workspace, target, options = request.workspace, request.target, request.options
    repo = workspace.manifest.repo
    pin.require_patch_folder()
    result = verify_bump(request, pin, olds)
    result = replace(
        result,
        provisional=target.provisional,
        warnings=(*target.warnings, *result.warnings),
        findings=(*result.findings, *loss_findings(request, result.bump)),
    )
    if result.findings:
        return result, {}
    missing = next((patch.missing for patch in result.patches if patch.missing), None)
    if missing and not options.trust_patches:
        hint = f"to pin without trying the patches: {request.command('--trust-patches')}"
        return replace(result, fault=EnvironmentFault(missing.message, *missing.hints, hint)), {}
    pin.require_movable(target.commit)
    try:
        new = Hasher(workspace, pin.copies, request.given_sha256).new_digests(target.commit)
    except EnvironmentFault as fault:
        return replace(result, fault=fault), {}
    move = replace(
        _move(request, new.archives),
        dropped={each.patch.path for each in result.patches if each.dropped},
        checksums={checksum: each.value for checksum, each in new.checksums.items()},
    )
    if workspace.store.has(target.commit):
        committer = workspace.store.commit(target.commit).committer
        move = replace(move, date=f"{committer.time} {committer.zone}")
    warnings = list(result.warnings)
    for copy in pin.copies:
        # `git submodule update --remote` would move the pin to that branch.
        tracked = copy.tracked_branch
        if tracked and tracked != move.branch and not is_on_branch(workspace, tracked, target.commit):
            if target.provisional or is_on_branch(workspace, move.branch, target.commit):
                move = replace(move, moves_tracked_branch=True)
            else:
                warnings.append(
                    f"{copy.place}: the submodule's `branch` is still {tracked}, since neither that nor "
                    f"{move.branch} is known to have {short(target.commit)}"
                )
    edits = {**pin.moved(move), **_patch_edits(result, options)}
    if request.given_sha256 and not any(each.source == "given" for each in new.archives.values()):
        warnings.append("the pin holds no SHA-256 of an archive, so --sha256 was not used")
    if repo.path and pin.copies[0].repository:
        warnings.append(f"{repo} is a path, so the pin still fetches from {pin.copies[0].repository}")
    leftovers, more = find_leftovers(pin.files, pin.copies, move, edits)
    result = replace(
        result,
        digests=tuple(new.archives.values()),
        checksums=tuple(new.checksums.values()),
        files=tuple(sorted(edits)),
        leftovers=tuple(leftovers),
    )
    return replace(result, warnings=(*warnings, *more)), edits


def _patch_edits(result: ConsumerResult, options: PinOptions) -> dict[str, bytes | None]:
    """Gives the patch files that are rewritten or deleted."""
    in_folders = {
        patch for copy in result.copies if copy.patch_list.is_folder for patch in copy.patch_list.patches
    }
    outcomes: dict[str, tuple[bool, bytes | None]] = {}
    edits: dict[str, bytes | None] = {}
    for each in result.patches:
        patch, outcome = each.patch, (each.dropped, each.refreshed)
        if outcomes.setdefault(patch.path, outcome) != outcome:
            message = f"{patch.path} stands in two lists, which need different changes to it"
            raise Finding(
                message, "give each list a file of its own, or change it by hand", place=patch.listed_at
            )
        if each.is_refreshed and patch.shared_with:
            message = f"{patch.path} must be rewritten, and {patch.shared_with} applies it too"
            raise Finding(message, "give each a file of its own", place=patch.listed_at)
        is_deleted = each.dropped and (
            patch in in_folders or bool((options.refresh_patches or each.entry) and not patch.shared_with)
        )
        if each.is_refreshed or is_deleted:
            edits[patch.path] = each.refreshed
    return edits
