"""A project on GitLab. A merge request's number is its `iid`."""

from __future__ import annotations

import functools
import re
from collections.abc import Sequence
from datetime import datetime
from typing import Any, ClassVar
from urllib.parse import quote

from relbranch.errors import UsageError
from relbranch.forge.failures import Refused, find
from relbranch.forge.forge import Forge, settled
from relbranch.forge.model import CommitStatus, PullFacts, PullRequest
from relbranch.forge.rest import RestApi
from relbranch.forge.titles import inert_title, split_draft
from relbranch.git.remotes.credentials import Token
from relbranch.names import RepoName

_DRAFT = re.compile(r"(?:draft:|\[draft\]|\(draft\))\s*", re.IGNORECASE)
_QUICK_ACTION = re.compile(r"^([ \t]*)(?=/\w+(?:\s|$))", re.MULTILINE)
_CONCLUSIONS = {
    "success": "success",
    "failed": "failure",
    "canceled": "cancelled",
    "skipped": "skipped",
    "manual": "action_required",
}


class GitLabApi(RestApi):
    root = "/api/v4"
    page_size: ClassVar = {"per_page": 100}

    def _signed_in(self, token: Token) -> dict[str, str]:
        return {"JOB-TOKEN" if token.is_a_jobs else "PRIVATE-TOKEN": token.secret}


class GitLabForge(Forge):
    def __init__(self, api: RestApi, repo: RepoName) -> None:
        super().__init__(repo)
        self._api, self._project = api, _by_path(repo)
        self._id_of = functools.cache(self._read_id)

    def require_token(self, purpose: str) -> None:
        self._api.require_token(purpose)

    def inert(self, markdown: str) -> str:
        return _QUICK_ACTION.sub(r"\1\\", markdown)

    def _read_id(self, repo: RepoName) -> int:
        return int(self._api.get(_by_path(repo))["id"])

    def _write(self, verb: str, path: str, /, **body: object) -> Any:
        """A project that has moved refuses a write under its old path, but keeps its id."""
        return self._api.send(verb, f"/projects/{self._id_of(self.repo)}{path}", **body)

    def _path(self, number: int, rest: str = "") -> str:
        return f"{self._project}/merge_requests/{number}{rest}"

    def _facts(self, number: int) -> PullFacts | None:
        if not (found := find(lambda: self._api.get(self._path(number)))):
            return None
        is_merged = found["state"] == "merged"
        # A squash that is then merged sets both. A fast-forward sets neither.
        landed = (found.get("squash_commit_sha") or found["merge_commit_sha"]) if is_merged else None
        # A job's token may not list them.
        own = self._if_allowed(self._path(number, "/commits")) if is_merged and not landed else []
        return PullFacts(
            state="open" if _is_open(found) else "closed",
            merged=is_merged,
            merge_commit=landed,
            head=found["sha"] or "",
            base_branch=found["target_branch"],
            approved=None if is_merged else self._is_approved(number),
            landed=(landed,) if landed else None,
            commits=tuple(each["id"] for each in own),
        )

    def _if_allowed(self, path: str) -> list[Any]:
        try:
            return list(self._api.pages(path))
        except Refused as refusal:
            if type(refusal) is Refused and refusal.status in (401, 403, 404):
                return []
            raise

    def _is_approved(self, number: int) -> bool:
        """An approval names no commit, and may outlast a push. So it counts only if it came after the last."""
        if not (pushes := [_time(each) for each in self._if_allowed(self._path(number, "/versions"))]):
            return False
        verdicts = {
            note["author"]["id"]: note
            for note in sorted(self._if_allowed(self._path(number, "/notes")), key=lambda note: note["id"])
            if note["system"] and re.match("(un)?approved this merge request|requested changes", note["body"])
        }.values()
        return not any(note["body"].startswith("requested") for note in verdicts) and any(
            note["body"].startswith("approved") and _time(note) > max(pushes) for note in verdicts
        )

    def pull(self, number: int) -> PullRequest:
        return _pull(self._api.get(self._path(number)))

    def _between(self, branch: str, base: str, state: str) -> list[Any]:
        query = {"state": state, "source_branch": branch, "target_branch": base}
        return list(self._api.pages(f"{self._project}/merge_requests", **query))

    def pulls_from(self, head_repo: RepoName, branch: str, base: str) -> list[PullRequest]:
        found = self._between(branch, base, "all")
        ours = [_pull(each) for each in found if each["source_project_id"] == self._id_of(head_repo)]
        return sorted(ours, key=lambda pull: -pull.number)

    def open_heads(self, branch: str, base: str) -> list[str]:
        return [each["sha"] for each in self._between(branch, base, "opened")]

    def pulls_with(self, labels: Sequence[str], milestone: str | None) -> set[int]:
        known = [each["name"] for each in self._api.pages(f"{self._project}/labels")] if labels else []
        wanted = {self._known("label", name, known) for name in labels}
        query = {"state": "all"} | ({"labels": ",".join(sorted(wanted))} if wanted else {})
        if milestone is not None:
            found = self._api.pages(f"{self._project}/milestones", include_ancestors="true")
            query["milestone"] = self._known("milestone", milestone, [each["title"] for each in found])
        # The filters give a meaning of their own to the names "None" and "Any".
        return {
            each["iid"]
            for each in self._api.pages(f"{self._project}/merge_requests", **query)
            if wanted <= set(each["labels"])
            and (milestone is None or (each["milestone"] or {}).get("title") == query["milestone"])
        }

    def _open_pull(
        self, head_repo: RepoName, branch: str, base: str, title: str, body: str, *, draft: bool
    ) -> PullRequest:
        # It is the fork that is asked to open one.
        opened = self._api.send(
            "POST",
            f"/projects/{self._id_of(head_repo)}/merge_requests",
            target_project_id=self._id_of(self.repo),
            source_branch=branch,
            target_branch=base,
            title=inert_title("Draft: " * draft, title),
            description=body,
        )
        return _pull(opened)

    def edit(self, pull: PullRequest, *, title: str | None = None, body: str | None = None) -> None:
        fields = {"title": title and inert_title(pull.draft_prefix, title), "description": body}
        self._write(
            "PUT", f"/merge_requests/{pull.number}", **{key: text for key, text in fields.items() if text}
        )

    def _close(self, number: int) -> None:
        self._write("PUT", f"/merge_requests/{number}", state_event="close")

    def _ever_given(self, number: int) -> tuple[list[str], list[str]]:
        events = self._if_allowed(self._path(number, "/resource_label_events"))
        notes = (each["body"] for each in self._if_allowed(self._path(number, "/notes")) if each["system"])
        requests = " ".join(note for note in notes if note.startswith("requested review from"))
        return [each["label"]["name"] for each in events if each["label"]], re.findall(
            r"@([\w.-]*\w)", requests
        )

    def add_labels(self, number: int, labels: Sequence[str]) -> None:
        if split := [label for label in labels if "," in label]:
            raise UsageError(f"GitLab allows no comma in a label, as in {split[0]!r}", "correct `labels`")
        self._write("PUT", f"/merge_requests/{number}", add_labels=",".join(labels))

    def request_review(self, number: int, reviewer: str) -> None:
        name = reviewer.removeprefix("@")
        if "/" in name:
            raise _not_asked("GitLab asks people, and not groups")
        if not (users := self._api.get("/users", username=name)):
            raise _not_asked("there is no such user")
        # The list replaces the one that is there, and GitLab drops from it in silence.
        ids = [*(each["id"] for each in self._api.get(self._path(number))["reviewers"] or ()), users[0]["id"]]
        asked = self._write("PUT", f"/merge_requests/{number}", reviewer_ids=ids)["reviewers"]
        if all(each["id"] != ids[-1] for each in asked or ()):
            raise _not_asked("they may not see the project, or its plan allows only one reviewer")

    def turn_on_auto_merge(self, pull: PullRequest) -> bool:
        if self._api.get(self._path(pull.number)).get("merge_when_pipeline_succeeds"):
            return False
        # Older servers know only the second name, and would merge at once without it.
        asked = {"auto_merge": True, "merge_when_pipeline_succeeds": True}
        self._write("PUT", f"/merge_requests/{pull.number}/merge", sha=pull.head, **asked)
        return True

    def _comments(self, number: int) -> list[str]:
        return [each["body"] for each in self._api.pages(self._path(number, "/notes")) if not each["system"]]

    def _comment(self, number: int, text: str) -> None:
        self._write("POST", f"/merge_requests/{number}/notes", body=text)

    def statuses(self, commit: str) -> list[CommitStatus]:
        found = self._api.pages(f"{self._project}/repository/commits/{commit}/statuses", all="true")
        return settled(list(map(_status, found)))

    def release_url(self, tag: str) -> str | None:
        found = find(lambda: self._api.get(f"{self._project}/releases/{quote(tag, safe='')}"))
        return self._release_page(tag) if found else None

    def draft_release(self, tag: str, notes: str) -> str:
        """GitLab has no drafts of releases, so this one is there for all to see."""
        self._write("POST", "/releases", tag_name=tag, name=tag, description=self.inert(notes))
        return self._release_page(tag)

    def _release_page(self, tag: str) -> str:
        return f"{self.repo.web_url}/-/releases/{quote(tag, safe='')}"


def _by_path(repo: RepoName) -> str:
    return f"/projects/{quote(repo.full_name or '', safe='')}"


def _not_asked(reason: str) -> Refused:
    return Refused(422, reason, f"GitLab asked no reviewer: {reason}")


def _status(found: Any) -> CommitStatus:
    return CommitStatus(found["id"], found["name"], found["target_url"], _CONCLUSIONS.get(found["status"]))


def _time(item: Any) -> datetime:
    return datetime.fromisoformat(item["created_at"].replace("Z", "+00:00"))


def _is_open(found: Any) -> bool:
    """One is `locked` for the moment in which it is being merged."""
    return found["state"] in ("opened", "locked")


def _pull(found: Any) -> PullRequest:
    prefix, title = split_draft(found["title"], _DRAFT)
    landed = found["merge_commit_sha"] or found.get("squash_commit_sha") or found["sha"]
    return PullRequest(
        number=found["iid"],
        url=found["web_url"],
        is_open=_is_open(found),
        merge_commit=landed if found["state"] == "merged" else None,
        head=found["sha"] or "",
        branch=found["source_branch"],
        base_branch=found["target_branch"],
        title=title,
        body=found["description"] or "",
        author=(found["author"] or {}).get("username", ""),
        labels=tuple(found["labels"]),
        reviewers=tuple(each["username"] for each in found["reviewers"] or ()),
        draft_prefix=prefix,
        is_locked=bool(found.get("discussion_locked")),
    )
