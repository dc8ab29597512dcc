"""What the fake holds, and what a test does there in the part of other people."""

import itertools
import time
from dataclasses import dataclass, field

from tests.support.github.server import Server
from tests.support.repos import Repo

TOKEN = "ghp_testtokentesttokentesttoken"
USER = "engineer"
_GITHUB = {"GIT_COMMITTER_NAME": "GitHub", "GIT_COMMITTER_EMAIL": "noreply@github.com"}


class FakeGitHub(Server):
    pull_refs = "refs/pull"

    def __init__(self, folder):
        super().__init__()
        self.folder = folder
        self.repos = {}
        """By lower-case `owner/name`, former names included."""
        self.tokens[TOKEN] = (USER, None)
        self.ids = itertools.count(1000)
        self._clock = itertools.count(1_750_000_000)

    def now(self):
        """A second later at each call."""
        return time.strftime("%Y-%m-%dT%H:%M:%SZ", time.gmtime(next(self._clock)))

    def create(self, slug, source=None, *, private=False, parent=None, default_branch="main"):
        """A repository, empty or with the branches and tags of `source`, whose objects it borrows."""
        source = source or parent
        is_sha256 = source and "sha256" in (source.git_dir / "config").read_text()
        options = ["--object-format=sha256"] if is_sha256 else []
        path = Repo.init(self.folder / f"{slug}.git", "--bare", "-b", default_branch, *options).path
        with (path / "config").open("a") as config:
            config.write("[uploadpack]\nallowFilter = true\nallowAnySHA1InWant = true\n")
            config.write("[http]\nreceivepack = true\n[receive]\nhideRefs = refs/pull\nautogc = false\n")
        repo = self.repos[slug.lower()] = Hosted(self, path, slug, private, parent, default_branch)
        if source:
            (path / "objects/info/alternates").write_text(f"{source.git_dir}/objects\n")
            listing = source.git(
                "for-each-ref", "--format=%(refname) %(objectname)", "refs/heads", "refs/tags"
            )
            for row in listing.splitlines():
                repo.set_ref(*row.split())
        return repo

    def rename(self, repo, slug):
        repo.slug = slug
        self.repos[slug.lower()] = repo


class Hosted(Repo):
    """A bare repository on the fake."""

    def __init__(self, github, path, slug, private, parent, default_branch):
        super().__init__(path)
        self.github, self.slug, self.private, self.parent = github, slug, private, parent
        self.default_branch = default_branch
        self.id = next(github.ids)
        self.pulls = {}
        self.issues = []
        self.greeting = None
        self.actions_may_open_pulls = True
        self.releases = []
        self.allows_auto_merge = True

    @property
    def owner(self):
        return self.slug.partition("/")[0]

    @property
    def url(self):
        return f"{self.github.url}/{self.slug}.git"

    @property
    def api_url(self):
        return f"{self.github.api_url}/repos/{self.slug}"

    @property
    def web_url(self):
        return f"{self.github.url}/{self.slug}"

    @property
    def label_names(self):
        return sorted({name for each in (*self.pulls.values(), *self.issues) for name in each.labels})

    @property
    def milestone_titles(self):
        return sorted({each.milestone for each in (*self.pulls.values(), *self.issues) if each.milestone})

    def tip(self, branch):
        loose = self.path / "refs/heads" / branch
        if loose.is_file():
            return loose.read_text().strip()
        return self.run("rev-parse", "-q", "--verify", f"refs/heads/{branch}").stdout.decode().strip() or None

    def take(self, source, revision, branch):
        """Sets a branch to a commit of another repository, as a forced push would."""
        self.git(
            "fetch", "-q", "--no-write-fetch-head", source, f"+{source.rev(revision)}:refs/heads/{branch}"
        )
        self.github_notices()

    def github_notices(self):
        """Brings open PRs up to date with their branches."""
        for repo in set(self.github.repos.values()):
            for pull in repo.pulls.values():
                pull.follow_branch()

    def reject_pushes(self, reason, when="true"):
        """`when` is a shell condition on $old, $new and $ref."""
        hook = self.path / "hooks/pre-receive"
        hook.parent.mkdir(exist_ok=True)
        hook.write_text(
            f"#!/bin/sh\nwhile read old new ref; do if {when}; then echo '{reason}'; exit 1; fi; done\n"
        )
        hook.chmod(0o755)

    def refuse_workflows(self):
        """Answers a push that changes a workflow as GitHub answers a job's token."""
        reason = "refusing to allow a GitHub App to create or update workflow without `workflows` permission"
        self.reject_pushes(
            reason, "git log --format= --name-only $new --not --all | grep -q ^.github/workflows/"
        )

    def open_pull(self, branch, base=None, *, head_repo=None, number=None, title="A change", **fields):
        number = number or max(self.pulls, default=0) + 1
        base = base or self.default_branch
        pull = self.pulls[number] = Pull(self, number, head_repo or self, branch, base, title, **fields)
        pull.base_sha, pull.created_at = self.tip(base), self.github.now()
        pull.follow_branch()
        return pull

    def merged_pull(self, number, commit, **fields):
        """Records a PR that was squashed as `commit`, which the repository has. Takes `labels` and `milestone`."""
        now, title = self.github.now(), self.git("log", "-1", "--format=%s", commit)
        times = dict.fromkeys(("created_at", "closed_at", "merged_at"), now)
        ids = {"head": commit, "base_sha": self.rev(f"{commit}^"), "merge_commit": commit}
        fields = {"state": "closed", "commits": [commit], "landed": [commit], **times, **ids, **fields}
        self.pulls[number] = Pull(self, number, self, f"pr{number}", self.default_branch, title, **fields)
        return self.pulls[number]


@dataclass
class Issue:
    number: int
    labels: list = field(default_factory=list)
    milestone: str | None = None
    state: str = "closed"


@dataclass(eq=False)
class Pull:
    repo: Hosted
    number: int
    head_repo: Hosted
    branch: str
    base: str
    title: str
    body: str | None = None
    draft: bool = False
    locked: bool = False
    auto_merge: dict | None = None
    author: str = "contributor"
    state: str = "open"
    head: str | None = None
    base_sha: str | None = None
    commits: list = field(default_factory=list)
    merge_commit: str | None = None
    landed: list = field(default_factory=list)
    created_at: str | None = None
    pushed_at: str | None = None
    closed_at: str | None = None
    merged_at: str | None = None
    labels: list = field(default_factory=list)
    milestone: str | None = None
    reviewers: list = field(default_factory=list)
    teams: list = field(default_factory=list)
    reviews: list = field(default_factory=list)
    comments: list = field(default_factory=list)
    events: list = field(default_factory=list)

    def record(self, event, **details):
        self.events.append({"event": event, "created_at": self.repo.github.now(), **details})

    def follow_branch(self):
        repo = self.repo
        if self.state != "open" or (tip := self.head_repo.tip(self.branch)) == self.head:
            return
        if tip is None:
            self.close()
            return
        ref, self.pushed_at = f"{repo.github.pull_refs}/{self.number}/head", repo.github.now()
        if self.head_repo is repo:
            repo.set_ref(ref, tip)
        else:
            repo.git("fetch", "-q", self.head_repo, f"+{tip}:{ref}")
        if self.head and repo.run("merge-base", "--is-ancestor", self.head, tip).returncode:
            self.record("head_ref_force_pushed", commit_id=tip)
            # GitHub has been seen to move old approvals to the new head.
            self.reviews = [review | {"commit_id": tip} for review in self.reviews]
        self.head, self.base_sha = tip, repo.tip(self.base)
        self.commits = repo.git("rev-list", "--reverse", "--topo-order", f"{self.base_sha}..{tip}").split()

    def review(self, user, state="APPROVED", association="MEMBER"):
        self.follow_branch()
        submitted = {"submitted_at": self.repo.github.now(), "author_association": association}
        self.reviews.append({"user": user, "state": state, "commit_id": self.head, **submitted})
        self.reviewers = [name for name in self.reviewers if name != user]

    def close(self):
        self.state, self.closed_at = "closed", self.repo.github.now()
        self.record("closed")

    def merge(self, method="squash", *, delete_branch=False, date=None):
        """Merges as the button does, by `merge`, `squash` or `rebase`. Gives the base branch's new tip.

        `date` fixes the id of a squash.
        """
        self.follow_branch()
        repo = self.repo
        old = tip = repo.tip(self.base)
        if method == "rebase":
            for commit in repo.git("rev-list", "--reverse", "--no-merges", f"{old}..{self.head}").split():
                stand_in = self.write_commit(repo.tree(tip), "stand-in", f"{commit}^")
                if (tree := repo.git("merge-tree", "--write-tree", stand_in, commit)) != repo.tree(tip):
                    tip = self.write_commit(
                        tree, repo.git("log", "-1", "--format=%B", commit), tip, like=commit
                    )
        elif method == "squash":
            messages = repo.git("log", "--reverse", "--format=* %B", f"{old}..{self.head}")
            tree = repo.git("merge-tree", "--write-tree", old, self.head)
            tip = self.write_commit(tree, f"{self.title} (#{self.number})\n\n{messages}", old, date=date)
        else:
            subject = f"Merge pull request #{self.number} from {self.head_repo.owner}/{self.branch}"
            tree = repo.git("merge-tree", "--write-tree", old, self.head)
            tip = self.write_commit(tree, f"{subject}\n\n{self.title}\n", old, self.head)
        repo.branch(self.base, tip)
        self.landed = repo.git("rev-list", "--reverse", "--first-parent", f"{old}..{tip}").split()
        self.merge_commit, self.merged_at = tip, repo.github.now()
        self.record("merged", commit_id=tip)
        self.close()
        if delete_branch:
            self.head_repo.git("update-ref", "-d", f"refs/heads/{self.branch}")
        return tip

    def write_commit(self, tree, message, *parents, like=None, date=None):
        author = {"GIT_AUTHOR_DATE": date, "GIT_COMMITTER_DATE": date} if date else {}
        if like:
            values = self.repo.git("log", "-1", "--format=%an%n%ae%n%aI", like).split("\n")
            author = dict(
                zip(("GIT_AUTHOR_NAME", "GIT_AUTHOR_EMAIL", "GIT_AUTHOR_DATE"), values, strict=True)
            )
        options = [word for parent in parents for word in ("-p", parent)]
        text = message.encode("utf-8", "surrogateescape")
        return self.repo.git("commit-tree", "--no-gpg-sign", *options, tree, stdin=text, **_GITHUB, **author)
