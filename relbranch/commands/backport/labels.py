"""A source pull request's labels: the branches that they ask for, and those that a backport takes over."""

from __future__ import annotations

import glob
import re
from collections.abc import Sequence
from dataclasses import replace

from relbranch.commands.backport.build import Backporter
from relbranch.commands.backport.results import Backport, BranchBackport
from relbranch.errors import Finding, UsageError
from relbranch.forge.model import PullRequest
from relbranch.history.presence.answers import presence_of_all
from relbranch.history.presence.branches import Branch
from relbranch.history.pulls.landings import merged_elsewhere, pull_origin
from relbranch.history.revisions import matching_branches
from relbranch.names import PullRef

_LABEL = "{label}"
_OF_BACKPORTS = re.compile(r"back.?port|cherry.?pick", re.IGNORECASE)


def source_pull(backporter: Backporter) -> PullRef:
    pull = backporter.changes[0] if len(backporter.refs) == 1 else None
    if not isinstance(pull, PullRef) or not pull.is_on_its_forge:
        raise UsageError(
            "--label-prefix and --comment need one pull request on GitHub, GitLab or Gitea",
            "name only that PR",
        )
    return pull


def source_pulls(backporter: Backporter) -> list[PullRequest]:
    """Gives the PRs that are named, if they are on the forge that gets the backports. Logins differ elsewhere."""
    copy = backporter.copy
    pulls = [each for each in backporter.changes if isinstance(each, PullRef) and each.is_on_its_forge]
    if not (pulls := [each for each in pulls if each.repo.server == copy.repo.server]):
        raise UsageError(
            f"--copy-labels and --ask-author need a pull request on the forge of {copy.repo}",
            "name the change by its number, or drop those options",
        )
    return [copy.forges.of(each.repo).pull(each.number) for each in pulls]


def labels_to_copy(pulls: Sequence[PullRequest], prefix: str | None) -> tuple[str, ...]:
    """Leaves out those that ask for backports, or the backport would be backported in turn."""
    labels = dict.fromkeys(
        label for pull in pulls for label in pull.labels if not _OF_BACKPORTS.search(label)
    )
    return tuple(label for label in labels if prefix is None or not label.lower().startswith(prefix.lower()))


def labelled_branches(backporter: Backporter, templates: Sequence[str], prefix: str) -> list[str]:
    """Gives a pattern for each template and each label that starts with the prefix."""
    source, prefix, templates = source_pull(backporter), prefix.lower(), templates or [_LABEL]
    if lacking := [each for each in templates if _LABEL not in each]:
        raise UsageError(
            f"--to {lacking[0]} does not depend on the labels",
            f"write it with {_LABEL}, as in release-{_LABEL}",
        )
    pull = backporter.copy.forges.of(source.repo).pull(source.number)
    # Its author could still change an open PR after a maintainer has labelled it.
    if not pull.merge_commit:
        raise Finding(
            f"{source} is not merged, so its labels were not followed", "merge it, or drop --label-prefix"
        )
    names = [label[len(prefix) :].strip() for label in pull.labels if label.lower().startswith(prefix)]
    repository = backporter.repository
    if names and (elsewhere := merged_elsewhere(repository, source, pull_origin(repository, source))):
        raise Finding(
            f"{elsewhere}, so its labels were not followed",
            "to backport it all the same, drop --label-prefix and name the branches with --to",
        )
    return [each.replace(_LABEL, glob.escape(name)) for name in names if name for each in templates]


def build_labelled(backporter: Backporter, patterns: Sequence[str]) -> Backport:
    """A label that cannot be followed gets a row of its own, and does not stop the others."""
    refused, wanted = {}, []
    for pattern in patterns:
        try:
            branches = matching_branches(backporter.repository, [pattern])
        except (UsageError, Finding) as error:
            refused[pattern] = BranchBackport(None, error=error)
            continue
        reverted = {
            name: BranchBackport(None, error=finding)
            for name, branch in branches.items()
            if (finding := _reverted_on(backporter, name, branch.tip))
        }
        wanted += [glob.escape(name) for name in branches if name not in reverted] if reverted else [pattern]
        refused |= reverted
    result = backporter.build(wanted) if wanted else Backport((), {})
    return replace(result, branches=result.branches | refused)


def _reverted_on(backporter: Backporter, name: str, tip: str) -> Finding | None:
    """A label stays on its PR, and is followed again whenever another is added. It does not outvote a revert."""
    if backporter.force:
        return None
    repository, source = backporter.repository, source_pull(backporter)
    verdict = presence_of_all(Branch(repository, tip), pull_origin(repository, source).changes)
    if verdict.status != "reverted":
        return None
    return Finding(
        f"{name} had {source} and reverted it, so its label was not followed: {verdict.evidence}",
        "to backport it again, give --force-pick REASON",
    )
