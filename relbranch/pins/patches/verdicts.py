"""Tries each patch of a list on the result of those before it."""

from __future__ import annotations

import bisect
from collections.abc import Sequence
from dataclasses import replace

from relbranch.errors import MissingObject
from relbranch.git.store import Store
from relbranch.pins.files import ConsumerFiles
from relbranch.pins.model import Patcher, PatchFile, PatchList
from relbranch.pins.patches.bazel import apply_as_bazel
from relbranch.pins.patches.external import (
    apply_with_git_am,
    apply_with_gnu_patch,
    gnu_patch_obstacle,
    strip_level,
)
from relbranch.pins.patches.lines import TooManyLines
from relbranch.pins.patches.presence import hunks_present
from relbranch.pins.patches.sources import Rejected, Sources
from relbranch.pins.patches.unified import is_empty
from relbranch.pins.result import PatchResult
from relbranch.wording import counted


def try_patches(store: Store, commit: str, patch_list: PatchList, files: ConsumerFiles) -> list[PatchResult]:
    """A patch that is not sound is left out, and the rest are tried without it."""
    patcher, obstacle = patch_list.patcher, obstacle_to(patch_list)
    files.prefetch(patch.path for patch in patch_list.patches)
    sources = Sources(store, commit, patch_list.folder, patch_list.from_archive)
    results = []
    missing = None
    for patch in patch_list.patches:
        if obstacle or not patcher:
            results.append(PatchResult(patch, "not-checked", patcher, obstacle, missing=missing))
            continue
        try:
            result, sources = _try(sources, patch, patcher, files)
        except (MissingObject, TooManyLines) as error:
            missing = error if isinstance(error, MissingObject) else None
            result = PatchResult(patch, "not-checked", patcher, error.message, missing=missing)
        results.append(result)
        if result.status == "not-checked":
            obstacle = f"it follows {patch.path}, which was not checked"
    return results


def obstacle_to(patch_list: PatchList) -> str | None:
    """Says why the list's patcher cannot be asked."""
    patcher = patch_list.patcher
    is_gnu = patcher and patcher.program == "gnu-patch"
    return gnu_patch_obstacle(patcher.arguments) if patcher and is_gnu else patch_list.obstacle


def strip_of(patcher: Patcher) -> int:
    return strip_level(patcher.arguments) if patcher.program == "gnu-patch" else patcher.strip


def first_unsound(
    store: Store, history: Sequence[str], patch_list: PatchList, files: ConsumerFiles, position: int
) -> str | None:
    """Gives the commit at which a patch stops applying, if it applies at the first one. It does not at the last."""
    so_far = replace(patch_list, patches=patch_list.patches[: position + 1])
    seen = set()

    def is_unsound(commit: str) -> bool:
        status = try_patches(store, commit, so_far, files)[-1].status
        seen.add(status)
        return status != "applies"

    if len(history) < 2 or is_unsound(history[0]):
        return None
    culprit = history[bisect.bisect_left(history, True, 1, len(history) - 1, key=is_unsound)]
    return None if "not-checked" in seen else culprit


def _try(
    before: Sources, patch: PatchFile, patcher: Patcher, files: ConsumerFiles
) -> tuple[PatchResult, Sources]:
    if not patch.is_at_hand:
        return PatchResult(patch, "not-checked", patcher, "another repository holds it"), before
    data = files.read(patch.path)
    if data is None:
        if patch.path in files.paths:
            return PatchResult(patch, "not-checked", patcher, "it is a link, not a file"), before
        return PatchResult(patch, "fails", patcher, "the consumer has no such file"), before
    strip = strip_of(patcher)
    try:
        after, mistakes = apply_patch(before, data, patcher)
    except Rejected as refusal:
        present = hunks_present(before, data, strip)
        if present and all(present):
            return PatchResult(patch, "already-applied", patcher, is_redundant=True), before
        reason = refusal.reason
        if any(present):
            reason += f"; of its {counted(len(present), 'hunk')}, the sources already have {sum(present)}"
        return PatchResult(patch, "fails", patcher, reason, refusal.file, refusal.hunk), before
    if not mistakes:
        return PatchResult(patch, "applies", patcher, "it is empty" if is_empty(data) else None), after
    present = hunks_present(before, data, strip)
    is_redundant = bool(present) and all(present)
    result = PatchResult(patch, "misapplies", patcher, "; ".join(mistakes[:3]), is_redundant=is_redundant)
    return result, before if is_redundant else after


def apply_patch(before: Sources, data: bytes, patcher: Patcher) -> tuple[Sources, list[str]]:
    """Gives the patched sources and what the patcher got wrong, or raises Rejected."""
    after = before.fork()
    if patcher.program == "bazel":
        return after, apply_as_bazel(after, data, patcher)
    if patcher.program == "git-am":
        apply_with_git_am(after, data)
    elif apply_with_gnu_patch(after, data, patcher.arguments):
        present = hunks_present(before, data, strip_of(patcher))
        if present and all(present):
            return after, ["its change is there already, and with fuzz GNU patch makes it again"]
    return after, []
