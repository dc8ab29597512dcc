"""The pull requests that relbranch opens and keeps up to date."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

from relbranch.github.client import GitHub, Json, Refused, Unanswered
from relbranch.github.facts import merge_commit_of
from relbranch.names import RepoName


@dataclass(frozen=True)
class Pull:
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
    """Those of one repository."""

    def __init__(self, github: GitHub, repo: RepoName) -> None:
        self._github, self.repo, self._root = github, repo, f"/repos/{repo.slug}"

    def get(self, number: int) -> Pull:
        return self._pull(self._github.get(f"{self._root}/pulls/{number}"))

    def from_branch(self, head_repo: RepoName, branch: str, base: str) -> list[Pull]:
        """Open or not, newest first."""
        # Asking gives the present name of a repository that was renamed or moved, which the filter needs.
        home = self._github.get(f"/repos/{head_repo.slug}")
        head = f"{home['owner']['login']}:{branch}"
        found = [
            self._pull(data)
            for data in self._github.pages(f"{self._root}/pulls", head=head, base=base, state="all")
            if (data["head"]["ref"], data["base"]["ref"]) == (branch, base)
            and (data["head"]["repo"] or {}).get("id") == home["id"]
        ]
        return sorted(found, key=lambda pull: -pull.number)

    def open(
        self, head_repo: RepoName, branch: str, base: str, title: str, body: str, *, draft: bool
    ) -> Pull:
        request = {"title": title, "body": body, "head": branch, "base": base, "draft": draft}
        if head_repo != self.repo:
            owner, _, name = str(head_repo.slug).partition("/")
            request |= {"head": f"{owner}:{branch}", "head_repo": name}
        try:
            return self._pull(self._github.write("POST", f"{self._root}/pulls", request))
        except (Unanswered, Refused) as failure:
            # It may have been opened all the same, by this request or by another run.
            if isinstance(failure, Unanswered) or "already exists" in failure.reason:
                for pull in self.from_branch(head_repo, branch, base):
                    if pull.is_open:
                        return pull
            raise

    def edit(self, pull: Pull, **fields: str) -> None:
        self._github.write("PATCH", f"{self._root}/pulls/{pull.number}", fields)

    def never_given(
        self, pull: Pull, labels: Sequence[str], reviewers: Sequence[str]
    ) -> tuple[list[str], list[str]]:
        """The labels and reviewers that the PR has not had. One that a person took off stays off."""
        had_labels = {label.lower() for label in pull.labels}
        asked = {name.lower() for name in (pull.author, *pull.reviewers)}

        def lacking() -> tuple[list[str], list[str]]:
            return (
                [label for label in labels if label.lower() not in had_labels],
                [name for name in reviewers if _reviewer(name).lower() not in asked],
            )

        if any(lacking()):
            for event in self._github.pages(f"{self._root}/issues/{pull.number}/events"):
                if event["event"] == "labeled":
                    had_labels.add(event["label"]["name"].lower())
                elif event["event"] == "review_requested":
                    user, team = event.get("requested_reviewer"), event.get("requested_team")
                    asked.add((user["login"] if user else f"/{team['slug']}" if team else "").lower())
        return lacking()

    def add_labels(self, pull: Pull, labels: Sequence[str]) -> None:
        self._github.write("POST", f"{self._root}/issues/{pull.number}/labels", {"labels": list(labels)})

    def request_review(self, pull: Pull, reviewer: str) -> None:
        """One at a time, since GitHub refuses a whole list for one wrong name."""
        _, is_team, name = _reviewer(reviewer).rpartition("/")
        request = {"team_reviewers" if is_team else "reviewers": [name]}
        self._github.write("POST", f"{self._root}/pulls/{pull.number}/requested_reviewers", request)

    def comment_once(self, pull: Pull, text: str) -> None:
        path = f"{self._root}/issues/{pull.number}/comments"
        if all((comment.get("body") or "").strip() != text for comment in self._github.pages(path)):
            self._github.write("POST", path, {"body": text})

    def _pull(self, data: Json) -> Pull:
        users = (user["login"] for user in data.get("requested_reviewers") or ())
        teams = (f"/{team['slug']}" for team in data.get("requested_teams") or ())
        return Pull(
            number=data["number"],
            url=data["html_url"],
            is_open=data["state"] == "open",
            merge_commit=merge_commit_of(self._github, self._root, data),
            head=data["head"]["sha"],
            title=data["title"],
            body=data["body"] or "",
            author=(data["user"] or {}).get("login", ""),
            labels=tuple(label["name"] for label in data["labels"]),
            reviewers=(*users, *teams),
        )


def _reviewer(name: str) -> str:
    """A login, or `/slug` for `org/slug`."""
    _, slash, last = name.removeprefix("@").rpartition("/")
    return slash + last
