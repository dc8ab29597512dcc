"""What is to be published, and what came of it. A release, a backport and a pin are published the same way."""

from __future__ import annotations

import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any, Literal

from relbranch.errors import UsageError
from relbranch.forge.model import PullRequest
from relbranch.git.remotes.project import RelatedRepositories
from relbranch.manifest.gate_model import Gate
from relbranch.names import BadName, PullRef, RepoName, parse_repo

_NAME_ON_A_FORGE = re.compile(r"\w[\w.-]*(?:/[\w.-]+)*", re.ASCII)

StepKind = Literal[
    "create-branch",
    "push",
    "rewrite",
    "open",
    "update",
    "label",
    "request-review",
    "close",
    "tag",
    "draft-release",
    "auto-merge",
]


@dataclass(frozen=True, kw_only=True)
class PublishOptions:
    fork: str | None = None
    """`OWNER` or `OWNER/NAME`: the fork that holds the work branch."""
    force: bool = False
    close_superseded: bool = False
    dry_run: bool = False
    draft_release: bool = False


@dataclass(frozen=True, kw_only=True)
class PublishRequest:
    project: RelatedRepositories
    branch: str
    """The branch that the commits are meant for."""
    work_branch: str
    base: str
    commits: tuple[str, ...]
    title: str
    describe: Callable[[int, Mapping[str, str]], str]
    """Gives the pull request's text, from its greatest length and each commit's id on the server."""
    missing_branch_hint: str
    outdated_hint: str
    foreign_commit_hints: Callable[[Sequence[str]], Sequence[str]]
    labels: tuple[str, ...] = ()
    reviewers: tuple[str, ...] = ()
    draft: bool = False
    supersedes: tuple[PullRef, ...] = ()
    listed: tuple[str, ...] = ()
    """The commits that the manifest picks or skips, as whole or abbreviated ids. A rewrite may drop them."""
    creates_branch: bool = False
    """Whether `branch` is created at the base if it is missing."""
    is_exact: bool = True
    """Whether the merge should give the built tree. If not, people may add commits, and `branch` may move on."""
    consumer: str | None = None
    gates: tuple[Gate, ...] = ()
    """The gates that test these commits."""
    provisional: bool = False
    """Whether this pins an unmerged commit. Such a pin is pushed for gates to build, and gets no PR."""

    def fork_named(self, text: str | None) -> RepoName | None:
        """Reads `--fork`. `OWNER` is that owner's fork, and a consumer takes only the owner of a full name."""
        repo = self.project.name
        if not text:
            return None
        try:
            if repo.server and _NAME_ON_A_FORGE.fullmatch(text) and not (Path(text) / ".git").exists():
                fork = repo.beside(text if "/" in text else f"{text}/any")
            else:
                fork = parse_repo(text if "/" in text or ":" in text else f"{text}/any", Path.cwd())
        except BadName as error:
            raise UsageError(f"--fork: {error.message}", error.hint) from None
        if repo.server and fork.server == repo.server and (self.consumer or "/" not in text):
            owner, name = str(fork.full_name).rpartition("/")[0], str(repo.full_name).rpartition("/")[2]
            return repo.beside(f"{owner}/{name}")
        if self.consumer:
            return None
        if fork.server != repo.server:
            raise UsageError(
                f"{text} cannot be a fork of {repo}: they are not on one forge", "correct --fork"
            )
        return fork


@dataclass(frozen=True)
class PublishStep:
    kind: StepKind
    text: str
    """It is in the imperative, so that it reads the same in a dry run."""


@dataclass(frozen=True)
class Tag:
    name: str
    commit: str
    release_url: str | None = None


@dataclass
class Publication:
    request: PublishRequest
    repo: RepoName
    """The repository that holds `branch`."""
    branch: str
    """The branch that was pushed to."""
    state: Literal["published", "merged", "empty"] = "published"
    head: str | None = None
    pull: PullRequest | None = None
    tag: Tag | None = None
    """The release's tag, once its commit is on the release branch."""
    steps: list[PublishStep] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)

    def to_json(self) -> dict[str, Any]:
        return {
            "state": self.state,
            "repo": str(self.repo),
            "branch": self.branch,
            "head": self.head,
            "pull_request": self.pull and {"number": self.pull.number, "url": self.pull.url},
            "tag": self.tag and asdict(self.tag),
            "steps": [{"kind": step.kind, "text": step.text} for step in self.steps],
            "warnings": self.warnings,
        }
