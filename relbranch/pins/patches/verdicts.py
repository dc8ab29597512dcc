"""Gives each patch of a list its verdict: from the consumer's patcher, and then from a rebase from the old pin."""

from __future__ import annotations

import bisect
from collections.abc import Collection, Sequence
from dataclasses import replace

from relbranch.errors import EnvironmentFault, MissingObject
from relbranch.git.store.am import unified_hunks
from relbranch.git.store.merges import Merger
from relbranch.git.store.store import Store
from relbranch.pins.files import ConsumerFiles, EditedFiles
from relbranch.pins.model import Patcher, PatchFile, PatchList, Rejected
from relbranch.pins.patches.header import read_header, with_current_digest
from relbranch.pins.patches.lines import TooManyLines
from relbranch.pins.patches.patchers import apply_patch, why_patcher_cannot_run
from relbranch.pins.patches.rebase import Rebased, rebase_patches
from relbranch.pins.patches.reverse import is_reversible, reversible_hunks
from relbranch.pins.patches.sources import Sources
from relbranch.pins.patches.unified import is_empty
from relbranch.pins.result import PatchResult
from relbranch.wording import counted


def check_patches(
    merger: Merger,
    old: str | None,
    new: str,
    patch_list: PatchList,
    files: ConsumerFiles,
    *,
    refresh: bool,
    landed: Collection[str] = (),
) -> list[PatchResult]:
    """Gives the verdicts at the commit `new`. With `refresh`, they are those of the rewritten patches.

    The patches in `landed` are known to be in that commit, and get no verdict.
    """
    whole_list = patch_list
    patch_list = replace(
        patch_list, patches=tuple(each for each in patch_list.patches if each.path not in landed)
    )
    results = try_patches(merger.store, new, patch_list, files)
    # Without the old pin, the rebase can still drop what the sources have word for word.
    old = old or new
    is_settled = old == new and not refresh and all(result.is_sound for result in results)
    if is_settled or any(result.missing for result in results):
        return results
    try:
        rebased = rebase_patches(merger, (old, new), whole_list, files, landed)
    except EnvironmentFault:
        if refresh:
            raise
        return results
    if refresh:
        results = _refreshed(merger.store, new, patch_list, files, rebased)
    return [
        _corrected(result, rebased[result.patch.path], refresh) if result.patch.path in rebased else result
        for result in results
    ]


def _corrected(result: PatchResult, rebased: Rebased, is_refreshed: bool) -> PatchResult:
    """The patcher sees a few lines of context, and the rebase sees whole files, so the rebase has the last word."""
    refusal = rebased.refusal
    if result.status == "applies" and rebased.is_misplaced and not result.is_refreshed:
        result = replace(result, status="misapplies", reason=refusal.reason, file=refusal.file)
    elif result.status == "fails" and rebased.is_redundant:
        result = PatchResult(result.patch, "already-applied", result.patcher, is_redundant=True)
    elif result.is_redundant and rebased.is_merged and not rebased.is_redundant:
        result = replace(result, is_redundant=False)
        if result.status == "already-applied":
            result = replace(
                result, status="fails", reason=refusal.reason, file=refusal.file, hunk=refusal.hunk
            )
    if result.is_sound or result.is_redundant:
        return result
    return replace(
        result, conflicts=rebased.conflicts, can_be_refreshed=not (rebased.conflicts or is_refreshed)
    )


def _refreshed(
    store: Store, commit: str, patch_list: PatchList, files: ConsumerFiles, rebased: dict[str, Rebased]
) -> list[PatchResult]:
    """Tries the list as it will be written, so that no verdict rests on the rebase alone."""
    contents = {
        path: _stamped(files.read(path), each.content)
        for path, each in rebased.items()
        if each.content is not None and not each.conflicts
    }
    emptied = {path for path, each in rebased.items() if each.content is None}
    kept = replace(
        patch_list, patches=tuple(patch for patch in patch_list.patches if patch.path not in emptied)
    )
    verdicts = iter(try_patches(store, commit, kept, EditedFiles(files, contents)))
    results = []
    for patch in patch_list.patches:
        if patch.path in emptied:
            results.append(PatchResult(patch, "already-applied", patch_list.patcher, is_redundant=True))
        elif (content := contents.get(patch.path)) is not None:
            hunks = unified_hunks(store, files.read(patch.path) or b"", content).decode(errors="replace")
            diff = f"--- a/{patch.path}\n+++ b/{patch.path}\n{hunks}"
            results.append(replace(next(verdicts), refreshed=content, diff=diff))
        else:
            results.append(next(verdicts))
    return results


def _stamped(old: bytes | None, new: bytes) -> bytes:
    header = read_header(old)
    return with_current_digest(new) if header and not header.is_edited else new


def try_patches(store: Store, commit: str, patch_list: PatchList, files: ConsumerFiles) -> list[PatchResult]:
    """Asks the patcher alone. A patch that it refuses is left out, and the rest are tried without it."""
    patcher, unchecked_because = patch_list.patcher, why_patcher_cannot_run(patch_list)
    files.prefetch(patch.path for patch in patch_list.patches)
    sources = Sources(store, commit, patch_list.folder, patch_list.from_archive)
    results = []
    missing = None
    for patch in patch_list.patches:
        if unchecked_because or not patcher:
            results.append(PatchResult(patch, "not-checked", patcher, unchecked_because, missing=missing))
            continue
        try:
            result, sources = try_patch(sources, patch, patcher, files)
        except (MissingObject, TooManyLines) as error:
            missing = error if isinstance(error, MissingObject) else None
            result = PatchResult(patch, "not-checked", patcher, error.message, missing=missing)
        results.append(result)
        if result.status == "not-checked":
            unchecked_because = f"it follows {patch.path}, which was not checked"
    return results


def try_patch(
    before: Sources, patch: PatchFile, patcher: Patcher, files: ConsumerFiles
) -> tuple[PatchResult, Sources]:
    if not patch.is_in_consumer:
        return PatchResult(patch, "not-checked", patcher, "another repository holds it"), before
    data = files.read(patch.path)
    if data is None:
        if patch.path in files.paths:
            return PatchResult(patch, "not-checked", patcher, "it is a link, not a file"), before
        return PatchResult(patch, "fails", patcher, "the consumer has no such file"), before
    try:
        after, mistakes = apply_patch(before, data, patcher)
    except Rejected as refusal:
        present = reversible_hunks(before, data, patcher.strip)
        if present and all(present):
            return PatchResult(patch, "already-applied", patcher, is_redundant=True), before
        reason = refusal.reason
        if any(present):
            reason += f"; of its {counted(len(present), 'hunk')}, the sources already have {sum(present)}"
        return PatchResult(patch, "fails", patcher, reason, refusal.file, refusal.hunk), before
    if not mistakes:
        return PatchResult(patch, "applies", patcher, "it is empty" if is_empty(data) else None), after
    is_redundant = is_reversible(before, data, patcher.strip)
    result = PatchResult(patch, "misapplies", patcher, "; ".join(mistakes[:3]), is_redundant=is_redundant)
    return result, before if is_redundant else after


def first_unsound(
    store: Store, history: Sequence[str], patch_list: PatchList, files: ConsumerFiles, position: int
) -> str | None:
    """Gives the commit at which a patch stops applying, if it applies at the first one and not at the last."""
    so_far = replace(patch_list, patches=patch_list.patches[: position + 1])
    seen = set()

    def is_unsound(commit: str) -> bool:
        status = try_patches(store, commit, so_far, files)[-1].status
        seen.add(status)
        return status != "applies"

    if len(history) < 2 or is_unsound(history[0]) or not is_unsound(history[-1]):
        return None
    culprit = history[bisect.bisect_left(history, True, 1, len(history) - 1, key=is_unsound)]
    return None if "not-checked" in seen else culprit
