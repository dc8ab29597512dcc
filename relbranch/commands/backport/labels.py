"""The branches that a pull request's labels ask for."""

from __future__ import annotations

import glob
from collections.abc import Sequence
from dataclasses import replace

from relbranch.commands.backport.build import Backporter
from relbranch.commands.backport.results import Backport, BranchBackport
from relbranch.errors import Finding, UsageError
from relbranch.forge.github.pulls import Pulls
from relbranch.history.revisions import change_named, matching_branches
from relbranch.names import PullRef

_LABEL = "{label}"


def source_pull(backporter: Backporter) -> PullRef:
    refs = backporter.refs
    pull = change_named(backporter.repository, refs[0]) if len(refs) == 1 else None
    if not isinstance(pull, PullRef) or not pull.repo.slug:
        raise UsageError("--label-prefix and --comment need one pull request on GitHub", "name only that PR")
    return pull


def labelled_branches(backporter: Backporter, templates: Sequence[str], prefix: str) -> list[str]:
    """Gives a pattern for each template and each label that starts with the prefix."""
    source, prefix, templates = source_pull(backporter), prefix.lower(), templates or [_LABEL]
    if lacking := [each for each in templates if _LABEL not in each]:
        raise UsageError(
            f"--to {lacking[0]} does not depend on the labels",
            f"write it with {_LABEL}, as in release-{_LABEL}",
        )
    pull = Pulls(backporter.copy.github, source.repo).get(source.number)
    # Its author could still change an open PR after a maintainer has labelled it.
    if not pull.merge_commit:
        raise Finding(
            f"{source} is not merged, so its labels were not followed", "merge it, or drop --label-prefix"
        )
    names = (label[len(prefix) :].strip() for label in pull.labels if label.lower().startswith(prefix))
    return [each.replace(_LABEL, glob.escape(name)) for name in names if name for each in templates]


def build_labelled(backporter: Backporter, patterns: Sequence[str]) -> Backport:
    """A label that names no branch gets a row of its own, and does not stop the others."""
    unmatched = {}
    for pattern in patterns:
        try:
            matching_branches(backporter.repository, [pattern])
        except UsageError as error:
            unmatched[pattern] = BranchBackport(None, error=error)
    matched = [each for each in patterns if each not in unmatched]
    result = backporter.build(matched) if matched else Backport((), {})
    return replace(result, branches=result.branches | unmatched)
