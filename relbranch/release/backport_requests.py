"""A backport as a whole: the branches that a PR's labels ask for, the publishing, and the reply on that PR."""

from __future__ import annotations

import glob
import shlex
from collections.abc import Sequence
from dataclasses import dataclass, replace

from relbranch.errors import Finding, OutOfReach, RelbranchError, UsageError
from relbranch.github.pulls import Pulls
from relbranch.history.revisions import as_version, change_named, matching_branches
from relbranch.markdown import code, link, prose, sentence, table
from relbranch.names import PullRef
from relbranch.release.backport import Backport, BranchBackport, backport
from relbranch.release.publish.model import PublishOptions
from relbranch.release.publish.publisher import naming_steps_on_failure
from relbranch.wording import listed
from relbranch.working_copy import WorkingCopy

_LABEL = "{label}"


@dataclass(frozen=True, kw_only=True)
class BackportRequest:
    refs: Sequence[str]
    globs: Sequence[str]
    message: str | None = None
    force: str | None = None
    """The reason to pick what looks present or was reverted."""
    publish: bool = False
    fork: str | None = None
    force_push: bool = False
    label_prefix: str | None = None
    """With it, the PR's labels that start so name the branches, through `{label}` in `globs`."""
    comment: bool = False
    """Whether the source PR is told the outcome."""


def run_backport(copy: WorkingCopy, request: BackportRequest) -> Backport:
    if (request.comment or request.force_push) and not request.publish:
        hint = "add --publish; to pick what looks present or was reverted, give --force-pick REASON"
        raise UsageError("--comment and --force are options of publishing", hint)
    if request.publish and copy.repo.slug:
        copy.github.require_token("publishing a backport")
    elif request.publish and copy.access.offline and not copy.repo.path:
        raise OutOfReach(f"publishing to {copy.repo} needs the network", "drop --offline")
    source = _source_pull(copy, request) if request.comment or request.label_prefix is not None else None
    globs = _labelled(copy, request, source) if source and request.label_prefix is not None else None
    try:
        result = _build(copy, request, globs)
    except RelbranchError as error:
        if source and request.comment and globs:  # Nobody is watching the terminal.
            text = f"The backport failed: {sentence(error.message)}\n\n{_next_step(copy, request, source, globs)}"
            Pulls(copy.github, source.repo).comment_once(source.number, text)
        raise
    if not request.publish:
        return result
    # Publishing loads the gates, which a plain backport has no use for.
    from relbranch.release.backport_pulls import publish_backport

    options = PublishOptions(fork=request.fork, force=request.force_push)
    result = publish_backport(result, copy.repo, options)
    if source and request.comment and result.branches:
        done = [row.publication for row in result.branches.values() if row.publication]
        with naming_steps_on_failure(done, options):
            Pulls(copy.github, source.repo).comment_once(
                source.number, _comment(copy, request, source, result)
            )
    return result


def _source_pull(copy: WorkingCopy, request: BackportRequest) -> PullRef:
    pull = change_named(copy.repository(request.refs), request.refs[0]) if len(request.refs) == 1 else None
    if not isinstance(pull, PullRef) or not pull.repo.slug:
        raise UsageError("--label-prefix and --comment need one pull request on GitHub", "name only that PR")
    return pull


def _labelled(copy: WorkingCopy, request: BackportRequest, source: PullRef) -> list[str]:
    """Gives a pattern for each branch that the PR's labels name."""
    prefix, templates = (request.label_prefix or "").lower(), request.globs or [_LABEL]
    if lacking := [each for each in templates if _LABEL not in each]:
        raise UsageError(
            f"--to {lacking[0]} does not depend on the labels",
            f"write it with {_LABEL}, as in release-{_LABEL}",
        )
    pull = Pulls(copy.github, source.repo).get(source.number)
    # Its author could still change an open PR after a maintainer has labelled it.
    if not pull.merge_commit:
        raise Finding(
            f"{source} is not merged, so its labels were not followed", "merge it, or drop --label-prefix"
        )
    names = (label[len(prefix) :].strip() for label in pull.labels if label.lower().startswith(prefix))
    return [each.replace(_LABEL, glob.escape(name)) for name in names if name for each in templates]


def _build(copy: WorkingCopy, request: BackportRequest, labelled: list[str] | None) -> Backport:
    """A label that names no branch gets a row of its own, and does not stop the others."""
    unmatched = {}
    for pattern in labelled or ():
        try:
            matching_branches(copy.repository(request.refs), [pattern])
        except UsageError as error:
            unmatched[pattern] = BranchBackport(None, error=error)
    globs = request.globs if labelled is None else [each for each in labelled if each not in unmatched]
    if labelled is not None and not globs:
        return Backport((), unmatched)
    result = backport(copy, request.refs, globs, message=request.message, force=request.force)
    return replace(result, branches=result.branches | unmatched)


def _comment(copy: WorkingCopy, request: BackportRequest, source: PullRef, result: Backport) -> str:
    """The text depends only on where things stand, so a run that changes nothing adds no comment."""
    rows = {name: result.branches[name] for name in sorted(result.branches, key=as_version)}
    text = table(("Backport to", "Outcome"), ((code(name), _outcome(row)) for name, row in rows.items()))
    unfinished = [name for name, row in rows.items() if row.exit_code and row.workspace and not row.pull]
    return f"{text}\n\n{_next_step(copy, request, source, unfinished)}" if unfinished else text


def _outcome(row: BranchBackport) -> str:
    pull = row.pull and link(prose(f"pull request {row.pull.number}"), row.pull.url)
    if row.error or not row.build:
        return f"**Failed:** {sentence(row.error.message if row.error else None)}"
    assembly = row.build.assembly
    if assembly.ok:
        return f"See {pull}." if pull else "It has the change already."
    if assembly.complete:
        return f"**Refused:** {sentence(assembly.findings[0].message)}"
    paths = listed(
        code(path) for each in assembly.entries if each.status == "conflict" for path in each.conflicts
    )
    return f"See {pull}, since the plain pick conflicts in {paths}." if pull else f"**Conflict** in {paths}."


def _next_step(copy: WorkingCopy, request: BackportRequest, source: PullRef, branches: Sequence[str]) -> str:
    ref = str(source.number) if source.repo == copy.upstream else str(source)
    message = ["--message", request.message] if request.message else []
    command = shlex.join(["relbranch", "backport", ref, "--to", *branches, *message, "--publish"])
    return f"To go on, run {code(command)} in your clone. For a conflict, it names the command to resolve it."
