"""Pushes a request and keeps its pull request up to date. Every step looks before it writes."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Literal

from relbranch.errors import Finding, OutOfReach, RelbranchError
from relbranch.git.signing import is_signed, sign_commits, wants_signatures
from relbranch.github.client import Refused
from relbranch.github.pulls import Pull, Pulls
from relbranch.names import RepoName
from relbranch.release.publish.body import Body, Stamp, same_text
from relbranch.release.publish.remote_state import RemoteState
from relbranch.release.publish.request import PublishRequest
from relbranch.wording import counted, listed, short

StepKind = Literal["create-branch", "push", "rewrite", "open", "update", "label", "request-review", "close"]
State = Literal["published", "merged", "empty"]


@dataclass(frozen=True)
class Options:
    force: bool = False
    close_superseded: bool = False
    dry_run: bool = False


@dataclass(frozen=True)
class Step:
    kind: StepKind
    text: str
    """In the imperative, so that it reads the same in a dry run."""


@dataclass
class Publication:
    request: PublishRequest
    repo: RepoName
    """Where `branch` is."""
    branch: str
    state: State = "published"
    head: str | None = None
    pull: Pull | None = None
    steps: list[Step] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)


def publish(remote_state: RemoteState, options: Options) -> Publication:
    if not remote_state.target.is_live:
        raise OutOfReach(f"publishing to {remote_state.target.name} needs the network", "drop --offline")
    publisher = _Publisher(remote_state, options)
    try:
        return publisher.run()
    except RelbranchError as error:
        if not options.dry_run:
            error.hints += tuple(f"done before that: {step.text}" for step in publisher.result.steps)
        raise


class _Publisher:
    def __init__(self, remote_state: RemoteState, options: Options) -> None:
        self._remote_state, self._request, self._options = remote_state, remote_state.request, options
        self._store = self._request.project.store
        branch = self._request.branch if remote_state.direct else self._request.work_branch
        self.result = Publication(self._request, remote_state.home.name, branch)

    def run(self) -> Publication:
        remote_state, result = self._remote_state, self.result
        if obstacle := remote_state.obstacle():
            raise obstacle
        if not self._request.commits:
            self._create_target()
            result.state = "empty"
            if pull := remote_state.open_pull:
                result.warnings.append(f"{pull.url} is still open, with an earlier build")
        elif remote_state.merge_commit:
            result.state, result.head, result.pull = (
                "merged",
                remote_state.merge_commit,
                remote_state.merged_pull,
            )
        elif self._remote_state.direct:
            self._fast_forward_target()
        else:
            self._propose()
        if self._options.close_superseded:
            self._close_superseded()
        return result

    def _step(self, kind: StepKind, text: str, action: Callable[[], object]) -> None:
        if not self._options.dry_run:
            if self._remote_state.api:
                self._remote_state.github.require_token("publishing a pull request")
            action()
        self.result.steps.append(Step(kind, text))

    def _create_target(self) -> None:
        request, target = self._request, self._remote_state.target
        if not self._remote_state.target_tip:
            text = f"create {request.branch} of {target.name} at {short(request.base)}"
            self._step("create-branch", text, lambda: target.push(request.branch, request.base, None))

    def _fast_forward_target(self) -> None:
        request, remote_state = self._request, self._remote_state
        if remote_state.target_tip not in (None, [request.base, *remote_state.landed][-1]):
            raise Finding(
                f"{request.branch} of {remote_state.target.name} has moved on from this build's base, "
                "so it cannot be fast-forwarded",
                request.when_outdated,
            )
        self._push(remote_state.landed, self._completed(remote_state.landed)[-1], remote_state.target_tip)

    def _propose(self) -> None:
        remote_state, result = self._remote_state, self.result
        kept = self._kept()
        surplus = remote_state.surplus(kept)
        is_complete = len(kept) == len(self._request.commits)
        if is_complete and self._may_stay(surplus):
            surplus = []
        if surplus:
            self._require_leave_to_drop(surplus)
        chain = self._completed(kept)
        result.head = head = chain[-1]
        # Whatever is wrong with the text stops the run before anything is pushed.
        text = self._text(remote_state.open_pull, chain) if remote_state.api else ""
        self._create_target()
        if surplus or not is_complete:
            self._push(kept, head, remote_state.work_tip, dropped=len(surplus))
        if not self._request.consumer and remote_state.target_tip not in (None, self._request.base):
            result.warnings.append(
                f"{self._request.branch} has moved on from the base, so the merge will not give the built tree"
            )
        if remote_state.api:
            self._keep_pull(remote_state.api, chain, text)
        elif not self._request.provisional:
            result.warnings.append(
                f"{remote_state.target.name} is not on GitHub, so no pull request was opened"
            )

    def _may_stay(self, additions: list[str]) -> bool:
        """A release is what its manifest says. A consumer's maintainers may add to a pin."""
        return bool(self._request.consumer) or all(map(self._remote_state.is_clean_merge, additions))

    def _kept(self) -> list[str]:
        kept = self._remote_state.published
        if wants_signatures(self._request.project):
            unsigned = [oid for oid in kept if not is_signed(self._store, oid)]
            if unsigned and self._options.force:
                return kept[: kept.index(unsigned[0])]
            if unsigned:
                count = counted(len(unsigned), "commit was", "commits were")
                self.result.warnings.append(f"{count} published unsigned: --force replaces them, signed")
        return kept

    def _require_leave_to_drop(self, surplus: list[str]) -> None:
        where = f"{self._request.work_branch} of {self._remote_state.home.name}"

        def named(commits: list[str]) -> str:
            found = map(self._store.commit, commits)
            return listed(f"{short(each.oid)} ({each.subject}, by {each.author.name})" for each in found)

        if foreign := self._remote_state.foreign(surplus):
            count = counted(len(foreign), "commit")
            message = f"{where} holds {count} that relbranch did not make: {named(foreign)}"
            raise Finding(message, *self._request.when_foreign(foreign))
        if not (self._options.force or self._request.provisional):
            raise Finding(
                f"publishing would rewrite {where}, replacing {named(surplus)}",
                "nobody's work would be lost; to go ahead, run the same command with --force",
            )

    def _completed(self, kept: list[str]) -> list[str]:
        """What the server has of the request, and on top of that the rest."""
        request, store = self._request, self._store
        chain, rest = [request.base, *kept], request.commits[len(kept) :]
        if rest and wants_signatures(request.project) and not self._options.dry_run:
            return [*kept, *sign_commits(request.project, rest, chain[-1])]
        for each in map(store.commit, rest):
            is_in_place = each.parent == chain[-1]
            parts = each.tree, chain[-1:], each.author, each.committer, each.message
            chain.append(each.oid if is_in_place else store.write_commit(*parts))
        return chain[1:]

    def _push(self, kept: list[str], head: str, old: str | None, dropped: int = 0) -> None:
        result, remote = self.result, self._remote_state.home
        noun = "signed commit" if wants_signatures(self._request.project) else "commit"
        text = f"push {counted(len(self._request.commits) - len(kept), noun)} to {result.branch} of {remote.name}"
        if dropped:
            text += f", in place of {dropped}"
        self._step("rewrite" if dropped else "push", text, lambda: remote.push(result.branch, head, old))
        result.head = head

    def _keep_pull(self, api: Pulls, chain: list[str], text: str) -> None:
        request, result = self._request, self.result
        if seen := self._remote_state.open_pull:
            # A push takes time, in which a person may have edited the text, or merged.
            result.pull = pull = api.get(seen.number) if result.steps else seen
            if not pull.is_open:
                raise Finding(f"{pull.url} was closed while this ran", "run the command again")
            self._update(api, pull, chain, text if pull.body == seen.body else self._text(pull, chain))
        else:

            def open_pull() -> None:
                home = self._remote_state.home.name
                result.pull = api.open(
                    home, request.work_branch, request.branch, request.title, text, draft=request.draft
                )

            kind = "a draft pull request" if request.draft else "a pull request"
            self._step("open", f"open {kind} into {request.branch} of {api.repo}: {request.title}", open_pull)
        self._invite(api)

    def _update(self, api: Pulls, pull: Pull, chain: list[str], body: str) -> None:
        old, new, changes = Body.of(pull).stamp, Stamp.of(chain[-1], self._request.title), {}
        if old and old.title != new.title and pull.title != self._request.title:
            changes["title"] = self._request.title
        if not same_text(body, pull.body):
            changes["body"] = body
        if changes:
            self._step(
                "update", f"update the {listed(changes)} of {pull.url}", lambda: api.edit(pull, **changes)
            )

    def _text(self, pull: Pull | None, chain: list[str]) -> str:
        old, stamp = Body.of(pull) if pull else Body(), Stamp.of(chain[-1], self._request.title)
        room = old.room(stamp)
        text = self._request.describe(room, dict(zip(self._request.commits, chain, strict=True)))
        if len(text.strip()) > room:
            raise Finding(
                f"GitHub leaves {max(room, 0)} characters for the description, and it needs {len(text)}",
                "shorten the manifest's prose, or what was written around the description",
            )
        return old.around(stamp, text)

    def _invite(self, api: Pulls) -> None:
        request, pull = self._request, self.result.pull
        labels, reviewers = (
            api.never_given(pull, request.labels, request.reviewers)
            if pull
            else (request.labels, request.reviewers)
        )
        if labels:
            text = f"label it {listed(labels, len(labels))}"
            self._step("label", text, lambda: api.add_labels(pull, labels) if pull else None)
        for name in reviewers:
            self._request_review(api, pull, name)

    def _request_review(self, api: Pulls, pull: Pull | None, name: str) -> None:
        try:
            self._step(
                "request-review",
                f"ask {name} to review",
                lambda: api.request_review(pull, name) if pull else None,
            )
        except Refused as refusal:
            if refusal.status != 422:
                raise
            self.result.warnings.append(f"{name} was not asked to review: {refusal.reason}")

    def _close_superseded(self) -> None:
        result = self.result
        if result.state == "empty" or not (result.pull or self._remote_state.direct or self._options.dry_run):
            return
        for ref in self._request.supersedes:
            if ref.repo.slug:
                api = Pulls(self._remote_state.github, ref.repo)
                old = api.get(ref.number)
                if old.is_open and not (result.pull and result.pull.url == old.url):
                    self._close(api, old)

    def _close(self, api: Pulls, old: Pull) -> None:
        result = self.result
        successor = result.pull.url if result.pull else f"{result.repo}@{result.head}"

        def close() -> None:
            api.comment_once(old.number, f"Superseded by {successor}.")
            api.edit(old, state="closed")

        self._step("close", f"close {old.url} as superseded", close)
