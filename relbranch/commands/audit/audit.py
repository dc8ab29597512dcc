"""Runs every kind of check on every branch."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace

from relbranch.commands.audit import findings
from relbranch.commands.audit.branch import AuditedBranch
from relbranch.commands.audit.fixes import missing_fixes
from relbranch.commands.audit.model import Audit, AuditFinding
from relbranch.commands.audit.upstream import UpstreamHistory
from relbranch.commands.dismissals import Dismissals
from relbranch.commands.where import branch_tips
from relbranch.errors import UsageError
from relbranch.history.changes import Change
from relbranch.history.presence.answers import presence_of_all
from relbranch.history.repository import IndexedRepository
from relbranch.manifest.defaults import FILE_NAME
from relbranch.working_copy import WorkingCopy

_MOST_HELD_BYTES = 192 * 2**20
"""Each branch comes back to the same versions of upstream's files, so keeping more of them pays."""


def audit(
    copy: WorkingCopy,
    globs: Sequence[str],
    pin: tuple[str | None, str | None, str | None] = (None, None, None),
    *,
    with_presence: bool = False,
) -> Audit:
    """`pin` has the values of --consumer, --dependency and --file."""
    if not (globs := globs or copy.defaults.branches):
        raise UsageError(
            "`audit` must be told which branches to look at",
            f"give --branches GLOB, or list `branches` in {FILE_NAME}",
        )
    repository = copy.repository()
    repository.contents.most_held_bytes = _MOST_HELD_BYTES
    dismissals, pins = Dismissals(repository, copy.defaults.dismissed), _pins(repository, pin)
    tips = _tips(repository, globs)
    bases = {name: _base_of(repository, name, tip) for name, tip in tips.items()}
    upstream, releases = UpstreamHistory(repository, bases.values()), []
    with repository.progress.task("Reading the branches", len(tips)) as advance:
        for name, tip in tips.items():
            releases.append(AuditedBranch(repository, name, tip, bases[name]))
            advance(1)
    branches: dict[str, tuple[AuditFinding, ...]] = {}
    dismissed = 0
    with repository.progress.task("Auditing", len(releases)) as advance:
        for position, release in enumerate(releases):
            found = [
                *missing_fixes(release, upstream),
                *findings.reverted_backports(release, upstream),
                *findings.regressions(release, releases[:position], upstream),
                *findings.pins_behind(release, releases, pins),
                *findings.own_changes(release, upstream),
            ]
            kept = [each for each in found if not dismissals.reason_for(each.ref, each.commits[:1])]
            # A fix that an older branch took is one thing to do, and not two.
            fixes = {each.ref for each in kept if each.kind == "fix-missing"}
            branches[release.name] = tuple(
                each for each in kept if each.kind != "regression" or each.ref not in fixes
            )
            dismissed += len(found) - len(kept)
            advance(1)
    result = Audit(branches, dismissed)
    if with_presence:
        result = _with_presence(repository, result, releases)
    repository.answers.save()
    return result


def _tips(repository: IndexedRepository, globs: Sequence[str]) -> dict[str, str]:
    tips = branch_tips(repository, globs)
    tips.pop(repository.upstream_branch, None)
    if not tips:
        raise UsageError(
            f"only upstream's own branch {repository.upstream_branch} matches", "name release branches"
        )
    repository.project.shallow_boundary()
    repository.index.add(tips.values())
    return tips


def _base_of(repository: IndexedRepository, name: str, tip: str) -> str:
    if base := repository.index.fork_point(tip, repository.upstream_tip):
        return base
    raise UsageError(
        f"{name} shares no history with {repository.upstream_branch}",
        "leave it out of --branches, or deepen a shallow clone (git fetch --unshallow)",
    )


def _pins(repository: IndexedRepository, pin: tuple[str | None, str | None, str | None]) -> dict[str, str]:
    if not any(pin):
        return {}
    from relbranch.commands.where_consumer import pinned_commits  # Most audits need nothing of pins.

    return pinned_commits(repository, pin)


def _with_presence(repository: IndexedRepository, result: Audit, releases: Sequence[AuditedBranch]) -> Audit:
    commits = dict.fromkeys(each.commits[0] for found in result.branches.values() for each in found)
    cells = {}
    with repository.progress.task("Filling the table", len(commits)) as advance:
        for commit in commits:
            cells[commit] = {each.name: presence_of_all(each.branch, [Change(commit)]) for each in releases}
            advance(1)
    return replace(result, presence=cells)
