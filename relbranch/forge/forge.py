"""All that relbranch asks of a forge. A folder beside this file answers for each kind.

A write is sent once. Where its answer is lost, the next step is to look at what is there.
"""

from __future__ import annotations

import difflib
import json
from abc import ABC, abstractmethod
from collections.abc import Collection, Sequence
from dataclasses import asdict
from pathlib import Path

from relbranch.environment import cache_home
from relbranch.errors import UsageError
from relbranch.files import folder_name, write_atomically
from relbranch.forge.failures import Locked, Refused, Unanswered
from relbranch.forge.model import CommitStatus, PullFacts, PullRequest
from relbranch.names import RepoName
from relbranch.wording import listed

_CACHE_FORMAT = 2


class Forge(ABC):
    """One repository on a forge."""

    is_known = True
    """Whether there is a forge that can be asked."""

    def __init__(self, repo: RepoName) -> None:
        self.repo = repo

    @abstractmethod
    def require_token(self, purpose: str) -> None:
        """Raises unless a write can be tried. `purpose` is a phrase such as `publishing a backport`."""

    def inert(self, markdown: str) -> str:
        """Gives text in which no line is a command to the forge."""
        return markdown

    def facts(self, number: int) -> PullFacts | None:
        """Gives None if the forge shows no such PR. A merged PR never changes, so it is asked about once."""
        name = folder_name(f"{self.repo.full_name}-{number}", f"{self.repo.web_url} {number}")
        cached = cache_home() / f"pulls-{_CACHE_FORMAT}" / f"{name}.json"
        if facts := _read_cached(cached):
            return facts
        if (facts := self._facts(number)) and (facts.landed or facts.commits):
            write_atomically(cached, json.dumps(asdict(facts)).encode())
        return facts

    @abstractmethod
    def _facts(self, number: int) -> PullFacts | None: ...

    @abstractmethod
    def pull(self, number: int) -> PullRequest: ...

    @abstractmethod
    def pulls_from(self, head_repo: RepoName, branch: str, base: str) -> list[PullRequest]:
        """Gives the PRs from a branch into `base`, open or not, newest first."""

    @abstractmethod
    def open_heads(self, branch: str, base: str) -> list[str]:
        """Gives the heads of the open PRs from a branch of that name, in any fork."""

    @abstractmethod
    def pulls_with(self, labels: Sequence[str], milestone: str | None) -> set[int]:
        """Gives the numbers of the PRs, open or closed, that have all the labels and the milestone of that title."""

    def open_pull(
        self, head_repo: RepoName, branch: str, base: str, title: str, body: str, *, draft: bool
    ) -> PullRequest:
        try:
            return self._open_pull(head_repo, branch, base, title, body, draft=draft)
        except (Unanswered, Refused) as failure:
            # It may have been opened all the same, by this request or by another run.
            if isinstance(failure, Unanswered) or "already exists" in failure.reason:
                for pull in self.pulls_from(head_repo, branch, base):
                    if pull.is_open:
                        return pull
            raise

    @abstractmethod
    def _open_pull(
        self, head_repo: RepoName, branch: str, base: str, title: str, body: str, *, draft: bool
    ) -> PullRequest: ...

    @abstractmethod
    def edit(self, pull: PullRequest, *, title: str | None = None, body: str | None = None) -> None:
        """A draft stays one."""

    def close(self, number: int, comment: str) -> None:
        self.comment_once(number, comment)
        self._close(number)

    @abstractmethod
    def _close(self, number: int) -> None: ...

    def never_given(
        self, pull: PullRequest, labels: Sequence[str], reviewers: Sequence[str]
    ) -> tuple[list[str], list[str]]:
        """Gives the labels and reviewers that the PR has never had, so one that a person took off stays off."""

        def lacking(had: Collection[str], asked: Collection[str]) -> tuple[list[str], list[str]]:
            had = {label.lower() for label in (*pull.labels, *had)}
            asked = {name.lower() for name in (pull.author, *pull.reviewers, *asked)}
            return (
                [label for label in labels if label.lower() not in had],
                [name for name in reviewers if reviewer_key(name).lower() not in asked],
            )

        return lacking(*self._ever_given(pull.number)) if any(lacking((), ())) else ([], [])

    @abstractmethod
    def _ever_given(self, number: int) -> tuple[list[str], list[str]]:
        """Gives every label that the PR was given, and everyone who was asked to review it."""

    @abstractmethod
    def add_labels(self, number: int, labels: Sequence[str]) -> None:
        """A label that the repository lacks is made."""

    @abstractmethod
    def request_review(self, number: int, reviewer: str) -> None:
        """Takes a login or `org/team`. Raises Refused, with status 422, for one that cannot be asked."""

    @abstractmethod
    def turn_on_auto_merge(self, pull: PullRequest) -> bool:
        """Has the forge merge that head once its rules are met. Gives False if that was asked already.

        Raises Refused if the forge will not.
        """

    def comment_once(self, number: int, text: str) -> None:
        """Adds a comment, unless the PR has one with that text."""
        text = self.inert(text)
        if any(each.strip() == text.strip() for each in self._comments(number)):
            return
        try:
            self._comment(number, text)
        except Refused as refusal:
            if refusal.status == 403 and (pull := self.pull(number)).is_locked:
                message = f"{pull.url} is locked, so it got no comment"
                raise Locked(403, refusal.reason, message, "unlock it, and run the command again") from None
            raise

    @abstractmethod
    def _comments(self, number: int) -> list[str]: ...

    @abstractmethod
    def _comment(self, number: int, text: str) -> None: ...

    @abstractmethod
    def statuses(self, commit: str) -> list[CommitStatus]:
        """Gives every attempt at a commit's statuses, oldest first."""

    @abstractmethod
    def release_url(self, tag: str) -> str | None:
        """Gives the page of the tag's release, even if that is a draft."""

    @abstractmethod
    def draft_release(self, tag: str, notes: str) -> str:
        """Gives its page. The tag must be on the server."""

    def _known(self, kind: str, name: str, known: Collection[str]) -> str:
        """A forge answers an unknown label with no PR, or with all. Either would pass for an answer."""
        by_lower_case = {title.lower(): title for title in known}
        if title := name if name in known else by_lower_case.get(name.lower()):
            return title
        if nearest := difflib.get_close_matches(name.lower()[:100], by_lower_case, n=1):
            hint = f"did you mean {by_lower_case[nearest[0]]!r}?"
        else:
            hint = f"it has {listed(map(repr, known), most=10)}" if known else f"it has no {kind}s at all"
        raise UsageError(f"{self.repo} has no {kind} {name!r}", hint)


def reviewer_key(name: str) -> str:
    """Gives a login as it is, and `/slug` for `org/slug`."""
    _, slash, last = name.removeprefix("@").rpartition("/")
    return slash + last


def settled(statuses: Collection[CommitStatus]) -> list[CommitStatus]:
    """A status is reported as pending and then again, so only the newest of a name can still be running."""
    ordered = sorted(statuses, key=lambda status: status.id)
    newest = {status.name: status for status in ordered}
    return [status for status in ordered if status.conclusion or status is newest[status.name]]


def _read_cached(path: Path) -> PullFacts | None:
    try:
        stored = json.loads(path.read_bytes())
        lists = {"landed": tuple(stored["landed"] or ()) or None, "commits": tuple(stored["commits"])}
        return PullFacts(**stored | lists)
    except (OSError, ValueError, TypeError, LookupError):
        return None
