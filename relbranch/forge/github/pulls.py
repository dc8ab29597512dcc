"""The pull requests that relbranch opens and keeps up to date."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

from relbranch.forge.github.client import GitHub
from relbranch.forge.github.facts import merge_commit_of
from relbranch.forge.github.failures import Refused, Unanswered
from relbranch.names import RepoName

if TYPE_CHECKING:
    from github.PullRequest import PullRequest


@dataclass(frozen=True)
class Pull:
    """A pull request as it was read. Unlike PyGithub's object, reading a field sends no request."""

    number: int
    url: str
    is_open: bool
    merge_commit: str | None
    head: str
    title: str
    body: str
    author: str
    labels: tuple[str, ...]
    reviewers: tuple[str, ...]
    """Those who are asked now. A team is `/slug`."""


class Pulls:
    """The pull requests of one repository."""

    def __init__(self, github: GitHub, repo: RepoName) -> None:
        self._github, self.repo = github, repo
        self._repository = github.repository(repo)

    def get(self, number: int) -> Pull:
        return self._pull(self._repository.get_pull(number).complete())

    def from_branch(self, head_repo: RepoName, branch: str, base: str) -> list[Pull]:
        """Gives the PRs from a branch into `base`, open or not, newest first."""
        # Asking gives the present name of a repository that was renamed or moved, which the filter needs.
        home = self._github.repository(head_repo).complete()
        found = [
            self._pull(pull)
            for pull in self._repository.get_pulls("all", head=f"{home.owner.login}:{branch}", base=base)
            if (pull.head.ref, pull.base.ref) == (branch, base)
            and pull.head.repo
            and pull.head.repo.id == home.id
        ]
        return sorted(found, key=lambda pull: -pull.number)

    def open(
        self, head_repo: RepoName, branch: str, base: str, title: str, body: str, *, draft: bool
    ) -> Pull:
        head: dict[str, Any] = {"head": branch}
        if head_repo != self.repo:
            head = {"head": f"{str(head_repo.slug).partition('/')[0]}:{branch}", "head_repo": head_repo.slug}
        try:
            return self._pull(self._repository.create_pull(base, title=title, body=body, draft=draft, **head))
        except (Unanswered, Refused) as failure:
            # It may have been opened all the same, by this request or by another run.
            if isinstance(failure, Unanswered) or "already exists" in failure.reason:
                for pull in self.from_branch(head_repo, branch, base):
                    if pull.is_open:
                        return pull
            raise

    def edit(self, pull: Pull, **fields: Any) -> None:
        self._repository.get_pull(pull.number).edit(**fields)

    def never_given(
        self, pull: Pull, labels: Sequence[str], reviewers: Sequence[str]
    ) -> tuple[list[str], list[str]]:
        """Gives the labels and reviewers that the PR has never had, so one that a person took off stays off."""
        had_labels = {label.lower() for label in pull.labels}
        asked = {name.lower() for name in (pull.author, *pull.reviewers)}

        def lacking() -> tuple[list[str], list[str]]:
            return (
                [label for label in labels if label.lower() not in had_labels],
                [name for name in reviewers if _reviewer(name).lower() not in asked],
            )

        if any(lacking()):
            from github.IssueEvent import IssueEvent

            path = f"/repos/{self.repo.slug}/issues/{pull.number}/events"
            for event in self._github.pages(IssueEvent, path, ("requested_reviewer", "requested_team")):
                if event.event == "labeled":
                    had_labels.add(event.label.name.lower())
                elif event.event == "review_requested":
                    user, team = event.requested_reviewer, event.requested_team
                    asked.add((user.login if user else f"/{team.slug}" if team else "").lower())
        return lacking()

    def add_labels(self, number: int, labels: Sequence[str]) -> None:
        # PyGithub sends a bare list, which GitHub's description of the API does not list.
        self._github.post(f"/repos/{self.repo.slug}/issues/{number}/labels", {"labels": list(labels)})

    def request_review(self, number: int, reviewer: str) -> None:
        """Asks one at a time, since GitHub refuses a whole list for one wrong name."""
        _, is_team, name = _reviewer(reviewer).rpartition("/")
        request = {"team_reviewers" if is_team else "reviewers": [name]}
        self._repository.get_pull(number).create_review_request(**request)

    def comment_once(self, number: int, text: str) -> None:
        """Adds a comment, unless the PR has one with that text."""
        issue = self._repository.get_issue(number)
        if all((comment.body or "").strip() != text.strip() for comment in issue.get_comments()):
            issue.create_comment(text)

    def close(self, number: int, comment: str) -> None:
        self.comment_once(number, comment)
        self._repository.get_pull(number).edit(state="closed")

    def _pull(self, pull: PullRequest) -> Pull:
        users = (user.login for user in pull.requested_reviewers or ())
        teams = (f"/{team.slug}" for team in pull.requested_teams or ())
        return Pull(
            number=pull.number,
            url=pull.html_url,
            is_open=pull.state == "open",
            merge_commit=merge_commit_of(self._repository, pull),
            head=pull.head.sha,
            title=pull.title,
            body=pull.body or "",
            author=pull.user.login if pull.user else "",
            labels=tuple(label.name for label in pull.labels),
            reviewers=(*users, *teams),
        )


def _reviewer(name: str) -> str:
    """Gives a login as it is, and `/slug` for `org/slug`."""
    _, slash, last = name.removeprefix("@").rpartition("/")
    return slash + last
