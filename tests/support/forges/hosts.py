"""A repository on each forge, with what people do there. It is read back without the product's code."""

import itertools
from dataclasses import dataclass

from tests.support.forges.gitea import until
from tests.support.forges.gitlab import USERS
from tests.support.github.actions import actions_on
from tests.support.github.state import TOKEN

_numbers = itertools.count(1)


@dataclass
class Seen:
    number: int
    state: str
    base: str
    head: str
    title: str
    body: str
    is_draft: bool
    labels: list
    reviewers: list


class OnGitHub:
    styles, sign, noun, page, group = ("merge", "squash", "rebase"), "#", "pull request", "pull", "acme"

    def __init__(self, server, source, name="lib", owner=None, parent=None):
        self.server, self.source, self.token = server, source, TOKEN
        self.full_name = f"{owner or self.group}/{name}"
        self.repo = server.create(self.full_name, source, parent=parent)
        self.url, self.git_url = self.repo.url, self.repo.url.replace("://", f"://x:{TOKEN}@")

    def fork(self):
        return type(self)(self.server, self.source, owner="ann", parent=self.repo)

    def push(self, revision, branch):
        self.repo.take(self.source, revision, branch)

    def make_private(self):
        self.repo.private = True

    def rename(self, name):
        self.server.rename(self.repo, f"{self.group}/{name}")

    def propose(self, branch, title):
        return self.repo.open_pull(branch, "main", title=title, author="ann").number

    def hold_merges(self, branch):
        """The fakes never merge by themselves."""

    def will_merge(self, number):
        return bool(self.repo.pulls[number].auto_merge)

    def merge(self, number, style):
        self.repo.pulls[number].merge(style)

    def approve(self, number):
        self.repo.pulls[number].review("engineer")

    def set_labels(self, number, *labels, milestone=None):
        self.repo.pulls[number].labels, self.repo.pulls[number].milestone = list(labels), milestone

    def set_status(self, commit, name, state):
        actions_on(self.server).set_status(self.repo, commit, name, state)

    def pull(self, number):
        pull = self.repo.pulls[number]
        pull.follow_branch()
        is_draft = pull.draft or pull.title.startswith("Draft: ")
        title = pull.title.removeprefix("Draft: ")
        return Seen(
            number, pull.state, pull.base, pull.head, title, pull.body, is_draft, pull.labels, pull.reviewers
        )

    def count_pulls(self):
        return len(self.repo.pulls)

    def comments(self, number):
        return self.repo.pulls[number].comments

    def releases(self):
        return [(each["tag_name"], each["body"]) for each in self.repo.releases]


class OnGitLab(OnGitHub):
    styles = ("merge", "squash", "squash-merge", "rebase", "fast-forward")
    sign, noun, page, group = "!", "merge request", "-/merge_requests", "acme/tools"

    def merge(self, number, style):
        self.server.merge(self.repo.pulls[number], style)

    def approve(self, number):
        author = {"id": USERS["engineer"]}
        self.repo.pulls[number].record("note", body="approved this merge request", author=author)

    def set_status(self, commit, name, state):
        status = {"id": next(_numbers), "sha": commit, "name": name, "target_url": None}
        self.server.statuses.append(status | {"status": {"failure": "failed"}.get(state, state)})


class OnGitea:
    styles = ("merge", "squash", "rebase", "rebase-merge", "fast-forward", "manually-merged")
    sign, noun, page = "#", "pull request", "pulls"

    def __init__(self, server, source, name="lib", full_name=None):
        self.server, self.source, self.token = server, source, server.tokens["engineer"]
        self.full_name = full_name or f"engineer/{name}{next(_numbers)}"
        self.url = f"{server.url}/{self.full_name}.git"
        self.git_url = self.url.replace("://", f"://x-access-token:{self.token}@")
        if not full_name:
            server("POST", "/user/repos", name=self.full_name.partition("/")[2], default_branch="main")
            self._ask("PUT", "/collaborators/ann", permission="write")
            source.git("push", "-q", self.git_url, "main", "refs/heads/*")
            until(lambda: not self._ask("GET", "")["empty"])

    def _ask(self, verb, path, **body):
        return self.server(verb, f"/repos/{self.full_name}{path}", **body)

    def fork(self):
        name = self._ask("POST", "/forks", user="ann", name=self.full_name.partition("/")[2])["full_name"]
        self.server("PUT", f"/repos/{name}/collaborators/engineer", user="ann", permission="write")
        return OnGitea(self.server, self.source, full_name=name)

    def push(self, revision, branch):
        self.source.git("push", "-q", self.git_url, f"+{revision}:refs/heads/{branch}")

    def make_private(self):
        self._ask("PATCH", "", private=True)

    def rename(self, name):
        self.full_name = self._ask("PATCH", "", name=f"{name}{next(_numbers)}")["full_name"]

    def propose(self, branch, title):
        return self._ask("POST", "/pulls", user="ann", head=branch, base="main", title=title)["number"]

    def hold_merges(self, branch):
        self._ask(
            "POST",
            "/branch_protections",
            rule_name=branch,
            enable_status_check=True,
            status_check_contexts=["ci"],
        )

    def will_merge(self, number):
        return "pull_scheduled_merge" in [
            each["type"] for each in self._ask("GET", f"/issues/{number}/timeline")
        ]

    def merge(self, number, style):
        fields = {"Do": "fast-forward-only" if style == "fast-forward" else style}
        self._ask(
            "PATCH", "", has_pull_requests=True, allow_manual_merge=True, allow_fast_forward_only_merge=True
        )
        if style == "manually-merged":
            self.source.git("fetch", "-q", self.git_url, "main")
            self.source.git("checkout", "-q", "--detach", "FETCH_HEAD")
            fields["MergeCommitID"] = self.source.pick(f"HEAD..{self.pull(number).head}")
            self.push("HEAD", "main")
        # It answers 405 until it has tried the merge in the background.
        until(
            lambda: self.server.request("POST", f"/repos/{self.full_name}/pulls/{number}/merge", **fields).ok
        )

    def approve(self, number):
        self._ask("POST", f"/pulls/{number}/reviews", event="APPROVED", commit_id=self.pull(number).head)

    def set_labels(self, number, *labels, milestone=None):
        known = vars(self).setdefault("_ids", {})
        for name in set(labels) - known.keys():
            known[name] = self._ask("POST", "/labels", name=name, color="#000000")["id"]
        self._ask("PUT", f"/issues/{number}/labels", labels=[known[name] for name in labels])
        if milestone:
            if milestone not in known:
                known[milestone] = self._ask("POST", "/milestones", title=milestone)["id"]
            self._ask("PATCH", f"/issues/{number}", milestone=known[milestone])

    def set_status(self, commit, name, state):
        self._ask("POST", f"/statuses/{commit}", context=name, state=state)

    def pull(self, number):
        pull = self._ask("GET", f"/pulls/{number}")
        return Seen(
            *(number, pull["state"], pull["base"]["ref"], pull["head"]["sha"]),
            *(pull["title"].removeprefix("WIP: "), pull["body"], pull["draft"]),
            sorted(each["name"] for each in pull["labels"]),
            [each["login"] for each in pull["requested_reviewers"] or ()],
        )

    def count_pulls(self):
        return int(
            self.server.request("GET", f"/repos/{self.full_name}/pulls?state=all").headers["X-Total-Count"]
        )

    def comments(self, number):
        return [each["body"] for each in self._ask("GET", f"/issues/{number}/comments")]

    def releases(self):
        return [(each["tag_name"], each["body"]) for each in self._ask("GET", "/releases")]
