"""Pushes an offer and keeps its pull request up to date. Every step looks before it writes."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Literal

from relbranch.errors import Finding, OutOfReach, RelbranchError
from relbranch.forge.client import Refused
from relbranch.forge.pulls import Pull, Pulls
from relbranch.names import RepoName
from relbranch.release.body import Body, Stamp, same_text
from relbranch.release.offer import Offer
from relbranch.release.standing import Standing
from relbranch.repo.signing import is_signed, sign_commits, wants_signatures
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
    offer: Offer
    repo: RepoName
    """Where `branch` is."""
    branch: str
    state: State = "published"
    head: str | None = None
    pull: Pull | None = None
    steps: list[Step] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)


def publish(standing: Standing, options: Options) -> Publication:
    if not standing.target.is_live:
        raise OutOfReach(f"publishing to {standing.target.name} needs the network", "drop --offline")
    publisher = _Publisher(standing, options)
    try:
        return publisher.run()
    except RelbranchError as error:
        if not options.dry_run:
            error.hints += tuple(f"done before that: {step.text}" for step in publisher.result.steps)
        raise


class _Publisher:
    def __init__(self, standing: Standing, options: Options) -> None:
        self._standing, self._offer, self._options = standing, standing.offer, options
        self._store = self._offer.project.store
        branch = self._offer.branch if standing.direct else self._offer.work_branch
        self.result = Publication(self._offer, standing.home.name, branch)

    def run(self) -> Publication:
        standing, result = self._standing, self.result
        if obstacle := standing.obstacle():
            raise obstacle
        if not self._offer.commits:
            self._cut_target()
            result.state = "empty"
            if pull := standing.open_pull:
                result.warnings.append(f"{pull.url} is still open, with an earlier build")
        elif standing.merge_commit:
            result.state, result.head, result.pull = "merged", standing.merge_commit, standing.merged_pull
        elif self._standing.direct:
            self._fast_forward_target()
        else:
            self._propose()
        if self._options.close_superseded:
            self._close_superseded()
        return result

    def _step(self, kind: StepKind, text: str, action: Callable[[], object]) -> None:
        if not self._options.dry_run:
            if self._standing.api:
                self._standing.github.require_token("publishing a pull request")
            action()
        self.result.steps.append(Step(kind, text))

    def _cut_target(self) -> None:
        offer, target = self._offer, self._standing.target
        if not self._standing.target_tip:
            text = f"create {offer.branch} of {target.name} at {short(offer.base)}"
            self._step("create-branch", text, lambda: target.push(offer.branch, offer.base, None))

    def _fast_forward_target(self) -> None:
        offer, standing = self._offer, self._standing
        if standing.target_tip not in (None, [offer.base, *standing.landed][-1]):
            raise Finding(
                f"{offer.branch} of {standing.target.name} has moved on from this build's base, "
                "so it cannot be fast-forwarded",
                offer.when_outdated,
            )
        self._push(standing.landed, self._completed(standing.landed)[-1], standing.target_tip)

    def _propose(self) -> None:
        standing, result = self._standing, self.result
        kept = self._kept()
        surplus = standing.surplus(kept)
        is_complete = len(kept) == len(self._offer.commits)
        if is_complete and self._may_stay(surplus):
            surplus = []
        if surplus:
            self._require_leave_to_drop(surplus)
        chain = self._completed(kept)
        result.head = head = chain[-1]
        # Whatever is wrong with the text stops the run before anything is pushed.
        text = self._text(standing.open_pull, chain) if standing.api else ""
        self._cut_target()
        if surplus or not is_complete:
            self._push(kept, head, standing.work_tip, dropped=len(surplus))
        if not self._offer.consumer and standing.target_tip not in (None, self._offer.base):
            result.warnings.append(
                f"{self._offer.branch} has moved on from the base, so the merge will not give the built tree"
            )
        if standing.api:
            self._keep_pull(standing.api, chain, text)
        elif not self._offer.provisional:
            result.warnings.append(f"{standing.target.name} is not on GitHub, so no pull request was opened")

    def _may_stay(self, additions: list[str]) -> bool:
        """A release is what its manifest says. A consumer's maintainers may add to a pin."""
        return bool(self._offer.consumer) or all(map(self._standing.is_clean_merge, additions))

    def _kept(self) -> list[str]:
        kept = self._standing.published
        if wants_signatures(self._offer.project):
            unsigned = [oid for oid in kept if not is_signed(self._store, oid)]
            if unsigned and self._options.force:
                return kept[: kept.index(unsigned[0])]
            if unsigned:
                count = counted(len(unsigned), "commit was", "commits were")
                self.result.warnings.append(f"{count} published unsigned: --force replaces them, signed")
        return kept

    def _require_leave_to_drop(self, surplus: list[str]) -> None:
        where = f"{self._offer.work_branch} of {self._standing.home.name}"

        def named(commits: list[str]) -> str:
            found = map(self._store.commit, commits)
            return listed(f"{short(each.oid)} ({each.subject}, by {each.author.name})" for each in found)

        if foreign := self._standing.foreign(surplus):
            count = counted(len(foreign), "commit")
            message = f"{where} holds {count} that relbranch did not make: {named(foreign)}"
            raise Finding(message, *self._offer.when_foreign(foreign))
        if not (self._options.force or self._offer.provisional):
            raise Finding(
                f"publishing would rewrite {where}, replacing {named(surplus)}",
                "nobody's work would be lost; to go ahead, run the same command with --force",
            )

    def _completed(self, kept: list[str]) -> list[str]:
        """What the server has of the offer, and on top of that the rest."""
        offer, store = self._offer, self._store
        chain, rest = [offer.base, *kept], offer.commits[len(kept) :]
        if rest and wants_signatures(offer.project) and not self._options.dry_run:
            return [*kept, *sign_commits(offer.project, rest, chain[-1])]
        for each in map(store.commit, rest):
            is_in_place = each.parent == chain[-1]
            parts = each.tree, chain[-1:], each.author, each.committer, each.message
            chain.append(each.oid if is_in_place else store.write_commit(*parts))
        return chain[1:]

    def _push(self, kept: list[str], head: str, old: str | None, dropped: int = 0) -> None:
        result, remote = self.result, self._standing.home
        noun = "signed commit" if wants_signatures(self._offer.project) else "commit"
        text = (
            f"push {counted(len(self._offer.commits) - len(kept), noun)} to {result.branch} of {remote.name}"
        )
        if dropped:
            text += f", in place of {dropped}"
        self._step("rewrite" if dropped else "push", text, lambda: remote.push(result.branch, head, old))
        result.head = head

    def _keep_pull(self, api: Pulls, chain: list[str], text: str) -> None:
        offer, result = self._offer, self.result
        if seen := self._standing.open_pull:
            # A push takes time, in which a person may have edited the text, or merged.
            result.pull = pull = api.get(seen.number) if result.steps else seen
            if not pull.is_open:
                raise Finding(f"{pull.url} was closed while this ran", "run the command again")
            self._update(api, pull, chain, text if pull.body == seen.body else self._text(pull, chain))
        else:

            def open_pull() -> None:
                home = self._standing.home.name
                result.pull = api.open(
                    home, offer.work_branch, offer.branch, offer.title, text, draft=offer.draft
                )

            kind = "a draft pull request" if offer.draft else "a pull request"
            self._step("open", f"open {kind} into {offer.branch} of {api.repo}: {offer.title}", open_pull)
        self._invite(api)

    def _update(self, api: Pulls, pull: Pull, chain: list[str], body: str) -> None:
        old, new, changes = Body.of(pull).stamp, Stamp.of(chain[-1], self._offer.title), {}
        if old and old.title != new.title and pull.title != self._offer.title:
            changes["title"] = self._offer.title
        if not same_text(body, pull.body):
            changes["body"] = body
        if changes:
            self._step(
                "update", f"update the {listed(changes)} of {pull.url}", lambda: api.edit(pull, **changes)
            )

    def _text(self, pull: Pull | None, chain: list[str]) -> str:
        old, stamp = Body.of(pull) if pull else Body(), Stamp.of(chain[-1], self._offer.title)
        room = old.room(stamp)
        text = self._offer.describe(room, dict(zip(self._offer.commits, chain, strict=True)))
        if len(text.strip()) > room:
            raise Finding(
                f"GitHub leaves {max(room, 0)} characters for the description, and it needs {len(text)}",
                "shorten the manifest's prose, or what was written around the description",
            )
        return old.around(stamp, text)

    def _invite(self, api: Pulls) -> None:
        offer, pull = self._offer, self.result.pull
        labels, reviewers = (
            api.never_given(pull, offer.labels, offer.reviewers) if pull else (offer.labels, offer.reviewers)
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
        if result.state == "empty" or not (result.pull or self._standing.direct or self._options.dry_run):
            return
        for ref in self._offer.supersedes:
            if ref.repo.slug:
                api = Pulls(self._standing.github, ref.repo)
                old = api.get(ref.number)
                if old.is_open and not (result.pull and result.pull.url == old.url):
                    self._close(api, old)

    def _close(self, api: Pulls, old: Pull) -> None:
        result = self.result
        successor = result.pull.url if result.pull else f"{result.repo}@{result.head}"

        def close() -> None:
            api.comment_once(old, f"Superseded by {successor}.")
            api.edit(old, state="closed")

        self._step("close", f"close {old.url} as superseded", close)
