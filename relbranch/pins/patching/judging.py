"""The verdict on each patch of a series, each tried on the result of those before it."""

from __future__ import annotations

import bisect
from collections.abc import Sequence
from dataclasses import replace

from relbranch.errors import MissingObject
from relbranch.git.store import Store
from relbranch.pins.files import ConsumerFiles
from relbranch.pins.model import Patcher, PatchFile, Series
from relbranch.pins.patching.bazel import apply_as_bazel
from relbranch.pins.patching.external import (
    apply_with_git_am,
    apply_with_gnu_patch,
    gnu_patch_obstacle,
    strip_level,
)
from relbranch.pins.patching.presence import hunks_present
from relbranch.pins.patching.sources import Rejected, Sources
from relbranch.pins.result import PatchResult
from relbranch.wording import counted


def judge_series(store: Store, commit: str, series: Series, files: ConsumerFiles) -> list[PatchResult]:
    """A patch that is not sound is left out, and the rest are judged without it."""
    patcher, obstacle = series.patcher, series.obstacle
    if patcher and patcher.program == "gnu-patch":
        obstacle = gnu_patch_obstacle(patcher.arguments)
    files.prefetch(patch.path for patch in series.patches)
    sources = Sources(store, commit, series.folder, series.from_archive)
    results = []
    missing = None
    for patch in series.patches:
        if obstacle or not patcher:
            results.append(PatchResult(patch, "not-checked", patcher, obstacle, missing=missing))
            continue
        try:
            result, sources = _judge(sources, patch, patcher, files)
        except MissingObject as error:
            missing = error
            result = PatchResult(patch, "not-checked", patcher, error.message, missing=missing)
        results.append(result)
        if result.status == "not-checked":
            obstacle = f"it follows {patch.path}, which was not checked"
    return results


def first_unsound(
    store: Store, history: Sequence[str], series: Series, files: ConsumerFiles, position: int
) -> str | None:
    """The commit at which a patch stops applying, if it applies at the first one. It does not at the last."""
    so_far = replace(series, patches=series.patches[: position + 1])
    seen = set()

    def is_unsound(commit: str) -> bool:
        status = judge_series(store, commit, so_far, files)[-1].status
        seen.add(status)
        return status != "applies"

    if len(history) < 2 or is_unsound(history[0]):
        return None
    culprit = history[bisect.bisect_left(history, True, 1, len(history) - 1, key=is_unsound)]
    return None if "not-checked" in seen else culprit


def _judge(
    before: Sources, patch: PatchFile, patcher: Patcher, files: ConsumerFiles
) -> tuple[PatchResult, Sources]:
    if not patch.is_at_hand:
        return PatchResult(patch, "not-checked", patcher, "another repository holds it"), before
    data = files.read(patch.path)
    if data is None:
        if patch.path in files.paths:
            return PatchResult(patch, "not-checked", patcher, "it is a link, not a file"), before
        return PatchResult(patch, "fails", patcher, "the consumer has no such file"), before
    after = before.fork()
    strip = strip_level(patcher.arguments) if patcher.program == "gnu-patch" else patcher.strip
    try:
        mistakes = _apply(before, after, data, patcher, strip)
    except Rejected as refusal:
        present = hunks_present(before, data, strip)
        if present and all(present):
            return PatchResult(patch, "already-applied", patcher, is_redundant=True), before
        reason = refusal.reason
        if any(present):
            reason += f"; of its {counted(len(present), 'hunk')}, the sources already have {sum(present)}"
        return PatchResult(patch, "fails", patcher, reason, refusal.file, refusal.hunk), before
    if not mistakes:
        return PatchResult(patch, "applies", patcher, None if data.strip() else "it is empty"), after
    present = hunks_present(before, data, strip)
    is_redundant = bool(present) and all(present)
    result = PatchResult(patch, "misapplies", patcher, "; ".join(mistakes[:3]), is_redundant=is_redundant)
    return result, before if is_redundant else after


def _apply(before: Sources, after: Sources, data: bytes, patcher: Patcher, strip: int) -> list[str]:
    if patcher.program == "bazel":
        return apply_as_bazel(after, data, strip)
    if patcher.program == "git-am":
        apply_with_git_am(after, data)
    elif apply_with_gnu_patch(after, data, patcher.arguments):
        present = hunks_present(before, data, strip)
        if present and all(present):
            return ["its change is there already, and with fuzz GNU patch makes it again"]
    return []
