"""The command that mends a finding."""

from __future__ import annotations

from collections.abc import Sequence

from relbranch.commands.audit.branch import AuditedBranch
from relbranch.commands.audit.model import AuditFinding, Kind
from relbranch.hints import clone_command
from relbranch.history.changes import Change
from relbranch.history.pulls.ranges import entry_name, plain_title
from relbranch.names import CommitRef, as_typed
from relbranch.wording import short


def to_backport(
    kind: Kind, release: AuditedBranch, commit: str, evidence: str, cited: Sequence[str] = ()
) -> AuditFinding:
    repository, command = release.repository, backport_command(release, commit)
    ref, title = entry_name(repository, Change(commit)), plain_title(repository, commit)
    return AuditFinding(kind, ref, title, (commit, *cited), evidence, command, hints_for(command))


def backport_command(release: AuditedBranch, commit: str) -> tuple[str, ...]:
    ref = entry_name(release.repository, Change(commit))
    name = short(commit) if isinstance(ref, CommitRef) else as_typed(ref, release.repository.upstream.name)
    return "backport", name, "--to", release.name


def hints_for(command: Sequence[str]) -> tuple[str, ...]:
    return (f"run `{clone_command(*command)}`",)
