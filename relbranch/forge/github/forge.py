"""A repository on GitHub, through PyGithub's objects."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from github import PullRequest as github_pulls
from github.CommitStatus import CommitStatus as GitHubStatus
from github.Issue import Issue
from github.IssueEvent import IssueEvent

from relbranch.forge.forge import Forge, reviewer_key, settled
from relbranch.forge.github.client import GitHub
from relbranch.forge.github.facts import merge_commit_of, read_pull_facts
from relbranch.forge.model import CommitStatus, PullFacts, PullRequest
from relbranch.names import RepoName

_AUTO_MERGE = """
mutation($input: EnablePullRequestAutoMergeInput!) { enablePullRequestAutoMerge(input: $input) { __typename } }
"""


class GitHubForge(Forge):
    def __init__(self, github: GitHub, repo: RepoName) -> None:
        super().__init__(repo)
        self._github, self._repository, self._path = github, github.repository(repo), f"/repos/{repo.slug}"

    def require_token(self, purpose: str) -> None:
        self._github.require_token(purpose)

    def _facts(self, number: int) -> PullFacts | None:
        return read_pull_facts(self._repository, number)

    def pull(self, number: int) -> PullRequest:
        return self._pull(self._repository.get_pull(number).complete())

    def pulls_from(self, head_repo: RepoName, branch: str, base: str) -> list[PullRequest]:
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

    def open_heads(self, branch: str, base: str) -> list[str]:
        return [
            pull.head.sha for pull in self._repository.get_pulls("open", base=base) if pull.head.ref == branch
        ]

    def pulls_with(self, labels: Sequence[str], milestone: str | None) -> set[int]:
        query: dict[str, str | int] = {"state": "all"}
        known = [label.name for label in self._repository.get_labels()] if labels else []
        wanted = {self._known("label", name, known) for name in labels}
        # GitHub splits this filter at commas, so a label that holds one is only checked below.
        if plain := sorted(name for name in wanted if "," not in name):
            query["labels"] = ",".join(plain)
        if milestone is not None:
            numbers = {each.title: each.number for each in self._repository.get_milestones("all")}
            query["milestone"] = numbers[self._known("milestone", milestone, numbers)]
        # Only the list of issues has these filters. It holds the pull requests too.
        return {
            issue.number
            for issue in self._github.pages(Issue, f"{self._path}/issues", ["pull_request"], **query)
            if issue.pull_request and wanted <= {label.name for label in issue.labels}
        }

    def _open_pull(
        self, head_repo: RepoName, branch: str, base: str, title: str, body: str, *, draft: bool
    ) -> PullRequest:
        head: dict[str, Any] = {"head": branch}
        if head_repo != self.repo:
            head = {"head": f"{str(head_repo.slug).partition('/')[0]}:{branch}", "head_repo": head_repo.slug}
        return self._pull(self._repository.create_pull(base, title=title, body=body, draft=draft, **head))

    def edit(self, pull: PullRequest, *, title: str | None = None, body: str | None = None) -> None:
        fields: dict[str, Any] = {"title": title, "body": body}
        self._repository.get_pull(pull.number).edit(**{key: text for key, text in fields.items() if text})

    def _close(self, number: int) -> None:
        self._repository.get_pull(number).edit(state="closed")

    def _ever_given(self, number: int) -> tuple[list[str], list[str]]:
        labels, asked = [], []
        path = f"{self._path}/issues/{number}/events"
        for event in self._github.pages(IssueEvent, path, ("requested_reviewer", "requested_team")):
            if event.event == "labeled":
                labels.append(event.label.name)
            elif event.event == "review_requested":
                user, team = event.requested_reviewer, event.requested_team
                asked.append(user.login if user else f"/{team.slug}" if team else "")
        return labels, asked

    def add_labels(self, number: int, labels: Sequence[str]) -> None:
        # PyGithub sends a bare list, which GitHub's description of the API does not list.
        self._github.post(f"{self._path}/issues/{number}/labels", {"labels": list(labels)})

    def request_review(self, number: int, reviewer: str) -> None:
        _, is_team, name = reviewer_key(reviewer).rpartition("/")
        request = {"team_reviewers" if is_team else "reviewers": [name]}
        self._repository.get_pull(number).create_review_request(**request)

    def turn_on_auto_merge(self, pull: PullRequest) -> bool:
        found, repository = self._repository.get_pull(pull.number).complete(), self._repository
        if found.auto_merge:
            return False
        # A squash would lose the picks' own messages, so it comes last.
        method = (
            "MERGE"
            if repository.allow_merge_commit
            else "REBASE"
            if repository.allow_rebase_merge
            else "SQUASH"
        )
        asked = {"pullRequestId": found.node_id, "expectedHeadOid": pull.head, "mergeMethod": method}
        self._github.mutate(_AUTO_MERGE, asked)
        return True

    def _comments(self, number: int) -> list[str]:
        return [comment.body or "" for comment in self._repository.get_issue(number).get_comments()]

    def _comment(self, number: int, text: str) -> None:
        self._repository.get_issue(number).create_comment(text)

    def statuses(self, commit: str) -> list[CommitStatus]:
        # PyGithub's method asks at an old address, which GitHub's description of the API no longer lists.
        found = self._github.pages(GitHubStatus, f"{self._path}/commits/{commit}/statuses")
        return settled(
            [
                CommitStatus(
                    each.id, each.context, each.target_url, None if each.state == "pending" else each.state
                )
                for each in found
            ]
        )

    def release_url(self, tag: str) -> str | None:
        # Only the list has the drafts.
        return next((each.html_url for each in self._repository.get_releases() if each.tag_name == tag), None)

    def draft_release(self, tag: str, notes: str) -> str:
        return self._repository.create_git_release(tag, tag, notes, draft=True).html_url

    def _pull(self, pull: github_pulls.PullRequest) -> PullRequest:
        users = (user.login for user in pull.requested_reviewers or ())
        teams = (f"/{team.slug}" for team in pull.requested_teams or ())
        return PullRequest(
            number=pull.number,
            url=pull.html_url,
            is_open=pull.state == "open",
            merge_commit=merge_commit_of(self._repository, pull),
            head=pull.head.sha,
            branch=pull.head.ref,
            base_branch=pull.base.ref,
            title=pull.title,
            body=pull.body or "",
            author=pull.user.login if pull.user else "",
            labels=tuple(label.name for label in pull.labels),
            reviewers=(*users, *teams),
            is_locked=pull.locked,
        )
