"""What GitHub knows of a listed pull request, and history does not."""

from __future__ import annotations

import bisect
import itertools
from typing import TYPE_CHECKING

from relbranch.forge.failures import find
from relbranch.forge.model import PullFacts

if TYPE_CHECKING:
    from github.PullRequest import PullRequest
    from github.Repository import Repository

# On a public repository anyone can approve.
_OUTSIDERS = ("NONE", "FIRST_TIMER", "FIRST_TIME_CONTRIBUTOR", "MANNEQUIN")


def read_pull_facts(repository: Repository, number: int) -> PullFacts | None:
    if (pull := find(repository.get_pull(number).complete)) is None:
        return None
    merge_commit = merge_commit_of(repository, pull)
    return PullFacts(
        state=pull.state,
        merged=pull.merged,
        merge_commit=merge_commit,
        head=pull.head.sha,
        base_branch=pull.base.ref,
        approved=None if pull.merged else _is_approved(repository, pull),
        landed=_landed(repository, pull, merge_commit) if merge_commit else None,
    )


def merge_commit_of(repository: Repository, pull: PullRequest) -> str | None:
    if not pull.merged_at:
        return None  # `merge_commit_sha` then names a throw-away test merge.
    events = repository.get_issue(pull.number).get_events()
    return pull.merge_commit_sha or next((each.commit_id for each in events if each.event == "merged"), None)


def _is_approved(repository: Repository, pull: PullRequest) -> bool:
    latest_reviews = {
        review.user.login: review
        for review in repository.get_pull(pull.number).get_reviews()
        if review.user
        and review.state in ("APPROVED", "CHANGES_REQUESTED", "DISMISSED")
        and review.author_association not in _OUTSIDERS
    }.values()
    approvals = [
        review.submitted_at
        for review in latest_reviews
        if review.state == "APPROVED" and review.commit_id == pull.head.sha and review.submitted_at
    ]
    if not approvals or any(review.state == "CHANGES_REQUESTED" for review in latest_reviews):
        return False
    # After a forced push, GitHub can show an old approval as one of the new head.
    events = repository.get_issue(pull.number).get_events()
    return all(max(approvals) > each.created_at for each in events if each.event == "head_ref_force_pushed")


def _landed(repository: Repository, pull: PullRequest, last: str) -> tuple[str, ...] | None:
    """No field names the method of a merge, so it is told from the commits that GitHub ties to the PR."""
    if pull.commits == 1:
        return (last,)
    history = list(itertools.islice(repository.get_commits(last), pull.commits))
    if not history:
        return None
    if len(history[0].parents) > 1:
        # If it is the head itself, the PR's branch was pushed as it stood, and this merge is one of its own.
        return None if last == pull.head.sha else (last,)
    line = [each.sha for each in itertools.takewhile(lambda each: len(each.parents) == 1, history)]

    def merged_by(commit: str) -> set[int]:
        return {
            each.number
            for each in repository.get_commit(commit).get_pulls()
            if each.merged_at and (each.base.repo.id, each.base.ref) == (pull.base.repo.id, pull.base.ref)
        }

    def is_older(commit: str) -> bool:
        return pull.number not in merged_by(commit)

    if (last == pull.head.sha and len(line) < pull.commits) or merged_by(last) != {pull.number}:
        return None
    if len(line) < 2 or is_older(line[1]):
        return (last,)
    # A rebase drops commits that became empty, so there may be fewer than the PR has.
    rebased = line[: bisect.bisect_left(line, True, lo=2, key=is_older)]
    return tuple(reversed(rebased)) if merged_by(rebased[-1]) == {pull.number} else None
