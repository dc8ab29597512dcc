"""A repository on Gitea or Forgejo. Its filters are checked here too, since it ignores those that it does not know."""

from __future__ import annotations

import re
from collections.abc import Sequence
from typing import Any, ClassVar

from relbranch.forge.failures import Refused, find
from relbranch.forge.forge import Forge, reviewer_key, settled
from relbranch.forge.model import CommitStatus, PullFacts, PullRequest
from relbranch.forge.rest import RestApi
from relbranch.forge.titles import inert_title, split_draft
from relbranch.git.remotes.credentials import Token
from relbranch.names import RepoName

_DRAFT = re.compile(r"(?:wip:|\[wip\])\s*", re.IGNORECASE)
_LABEL_COLOUR = "#ededed"
# Gitea merges nothing whose required check is a warning.
_CONCLUSIONS = {"pending": None, "warning": "failure"}


class GiteaApi(RestApi):
    root = "/api/v1"
    page_size: ClassVar = {"limit": 50}

    def _signed_in(self, token: Token) -> dict[str, str]:
        return {"Authorization": f"token {token.secret}"}


class GiteaForge(Forge):
    def __init__(self, api: RestApi, repo: RepoName) -> None:
        super().__init__(repo)
        self._api, self._path = api, f"/repos/{repo.full_name}"
        self._repositories: dict[RepoName, Any] = {}

    def require_token(self, purpose: str) -> None:
        self._api.require_token(purpose)

    def _repository(self, repo: RepoName) -> Any:
        if repo not in self._repositories:
            self._repositories[repo] = self._api.get(f"/repos/{repo.full_name}")
        return self._repositories[repo]

    def _write(self, verb: str, path: str, /, **body: object) -> Any:
        """Only a read is redirected from a repository's old name."""
        return self._api.send(verb, f"/repos/{self._repository(self.repo)['full_name']}{path}", **body)

    def _facts(self, number: int) -> PullFacts | None:
        """No field names the method of a merge, so history is given the PR's own commits to compare."""
        path = f"{self._path}/pulls/{number}"
        if not (found := find(lambda: self._api.get(path))):
            return None
        pull = _pull(found)
        own = (
            self._api.pages(f"{path}/commits", verification="false", files="false") if found["merged"] else ()
        )
        return PullFacts(
            state=found["state"],
            merged=found["merged"],
            merge_commit=pull.merge_commit,
            head=pull.head,
            base_branch=pull.base_branch,
            approved=None if found["merged"] else self._is_approved(pull),
            commits=tuple(each["sha"] for each in own),
        )

    def _is_approved(self, pull: PullRequest) -> bool:
        """On a public repository anyone can approve, but only a review by one who may write is `official`."""
        latest = {
            (review["user"] or {}).get("id"): review
            for review in self._api.pages(f"{self._path}/pulls/{pull.number}/reviews")
            if review["state"] in ("APPROVED", "REQUEST_CHANGES")
            and review["official"]
            and not review["dismissed"]
        }.values()
        return all(each["state"] == "APPROVED" for each in latest) and any(
            each["commit_id"] == pull.head for each in latest
        )

    def pull(self, number: int) -> PullRequest:
        return _pull(self._api.get(f"{self._path}/pulls/{number}"))

    def _between(self, branch: str, base: str, state: str) -> list[Any]:
        found = self._api.pages(f"{self._path}/pulls", state=state, base_branch=base)
        return [each for each in found if (each["head"]["label"], each["base"]["label"]) == (branch, base)]

    def pulls_from(self, head_repo: RepoName, branch: str, base: str) -> list[PullRequest]:
        home = self._repository(head_repo)["id"]
        found = [
            _pull(each) for each in self._between(branch, base, "all") if each["head"]["repo_id"] == home
        ]
        return sorted(found, key=lambda pull: -pull.number)

    def open_heads(self, branch: str, base: str) -> list[str]:
        return [each["head"]["sha"] for each in self._between(branch, base, "open")]

    def _labels(self) -> dict[str, int]:
        """Gives the ids of the repository's labels, and of its organisation's, by name."""
        owner = self._repository(self.repo)["owner"]["login"]
        try:
            shared = list(self._api.pages(f"/orgs/{owner}/labels"))
        except Refused as refusal:  # The owner is a person, or the token may not read organisations.
            if type(refusal) is not Refused:
                raise
            shared = []
        return {each["name"]: each["id"] for each in (*shared, *self._api.pages(f"{self._path}/labels"))}

    def pulls_with(self, labels: Sequence[str], milestone: str | None) -> set[int]:
        known = self._labels() if labels else {}
        wanted = {self._known("label", name, known) for name in labels}
        query: dict[str, str | int] = {"type": "pulls", "state": "all"}
        # One label narrows the list. The filter splits at commas, and may find only the repository's own.
        if plain := sorted(name for name in wanted if "," not in name):
            query["labels"] = plain[0]
        if milestone is not None:
            ids = {
                each["title"]: each["id"] for each in self._api.pages(f"{self._path}/milestones", state="all")
            }
            milestone = self._known("milestone", milestone, ids)
            query["milestones"] = ids[milestone] if "," in milestone else milestone
        return {
            each["number"]
            for each in self._api.pages(f"{self._path}/issues", **query)
            if wanted <= {label["name"] for label in each["labels"] or ()}
            and (milestone is None or (each["milestone"] or {}).get("title") == milestone)
        }

    def _open_pull(
        self, head_repo: RepoName, branch: str, base: str, title: str, body: str, *, draft: bool
    ) -> PullRequest:
        head = (
            branch if head_repo == self.repo else f"{self._repository(head_repo)['owner']['login']}:{branch}"
        )
        title = inert_title("WIP: " * draft, title)
        return _pull(self._write("POST", "/pulls", head=head, base=base, title=title, body=body))

    def edit(self, pull: PullRequest, *, title: str | None = None, body: str | None = None) -> None:
        fields = {"title": title and inert_title(pull.draft_prefix, title), "body": body}
        self._write("PATCH", f"/pulls/{pull.number}", **{key: text for key, text in fields.items() if text})

    def _close(self, number: int) -> None:
        self._write("PATCH", f"/pulls/{number}", state="closed")

    def _ever_given(self, number: int) -> tuple[list[str], list[str]]:
        # This list says nothing of a next page, and comes whole if none is asked for.
        events = self._api.get(f"{self._path}/issues/{number}/timeline") or []
        requests = [each for each in events if each["type"] == "review_request"]
        return (
            [each["label"]["name"] for each in events if each["type"] == "label" and each["label"]],
            [each["assignee"]["login"] for each in requests if each["assignee"]]
            + [f"/{each['assignee_team']['name']}" for each in requests if each["assignee_team"]],
        )

    def add_labels(self, number: int, labels: Sequence[str]) -> None:
        """Gitea drops an unknown label in silence."""
        ids = {name.lower(): each for name, each in self._labels().items()}
        for name in labels:
            if name.lower() not in ids:
                ids[name.lower()] = self._write("POST", "/labels", name=name, color=_LABEL_COLOUR)["id"]
        self._write("POST", f"/issues/{number}/labels", labels=[ids[name.lower()] for name in labels])

    def request_review(self, number: int, reviewer: str) -> None:
        _, is_team, name = reviewer_key(reviewer).rpartition("/")
        try:
            asked = {"team_reviewers" if is_team else "reviewers": [name]}
            self._write("POST", f"/pulls/{number}/requested_reviewers", **asked)
        except Refused as refusal:
            if refusal.status == 404:
                raise Refused(422, "there is no such user or team", refusal.message) from None
            raise

    def turn_on_auto_merge(self, pull: PullRequest) -> bool:
        asked = {"Do": self._repository(self.repo)["default_merge_style"], "head_commit_id": pull.head}
        try:
            self._write("POST", f"/pulls/{pull.number}/merge", merge_when_checks_succeed=True, **asked)
        except Refused as refusal:
            if refusal.status == 409 and "already scheduled" in refusal.reason:
                return False
            raise
        return True

    def _comments(self, number: int) -> list[str]:
        return [each["body"] for each in self._api.pages(f"{self._path}/issues/{number}/comments")]

    def _comment(self, number: int, text: str) -> None:
        self._write("POST", f"/issues/{number}/comments", body=text)

    def statuses(self, commit: str) -> list[CommitStatus]:
        return settled(
            [
                CommitStatus(
                    each["id"],
                    each["context"],
                    each["target_url"] or None,
                    _CONCLUSIONS.get(each["status"], each["status"]),
                )
                for each in self._api.pages(f"{self._path}/commits/{commit}/statuses")
            ]
        )

    def release_url(self, tag: str) -> str | None:
        releases = self._api.pages(f"{self._path}/releases")
        return next((each["html_url"] for each in releases if each["tag_name"] == tag), None)

    def draft_release(self, tag: str, notes: str) -> str:
        return str(
            self._write("POST", "/releases", tag_name=tag, name=tag, body=notes, draft=True)["html_url"]
        )


def _pull(found: Any) -> PullRequest:
    prefix, title = split_draft(found["title"], _DRAFT)
    users = (each["login"] for each in found.get("requested_reviewers") or () if each)
    teams = (f"/{each['name']}" for each in found.get("requested_reviewers_teams") or ())
    return PullRequest(
        number=found["number"],
        url=found["html_url"],
        is_open=found["state"] == "open",
        merge_commit=found["merge_commit_sha"] if found["merged"] else None,
        head=found["head"]["sha"],
        # Once the branch is deleted, `ref` names the PR's own ref.
        branch=found["head"]["label"],
        base_branch=found["base"]["label"],
        title=title,
        body=found["body"] or "",
        author=(found["user"] or {}).get("login", ""),
        labels=tuple(each["name"] for each in found["labels"] or ()),
        reviewers=(*users, *teams),
        draft_prefix=prefix,
        is_locked=found["is_locked"],
    )
