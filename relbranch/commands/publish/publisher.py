"""Carries out one publish request. Every step looks before it writes, so a run can be killed and repeated."""

from __future__ import annotations

import functools
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager

from relbranch.commands.publish.body import Body, Marker, same_text
from relbranch.commands.publish.model import Publication, PublishOptions, PublishStep, StepKind
from relbranch.commands.publish.remote_state import RemoteState
from relbranch.errors import Finding, OutOfReach, RelbranchError
from relbranch.forge.failures import Refused
from relbranch.forge.forge import Forge
from relbranch.forge.model import PullRequest
from relbranch.git.clone.signatures import is_signed, sign_commits, wants_signatures
from relbranch.git.store.clean_merges import is_clean_merge
from relbranch.wording import counted, listed, short


def publish_request(remote: RemoteState, options: PublishOptions) -> Publication:
    if not remote.target.is_live:
        raise OutOfReach(f"publishing to {remote.target.name} needs the network", "drop --offline")
    publisher = _Publisher(remote, options)
    with naming_steps_on_failure([publisher.result], options):
        return publisher.run()


@contextmanager
def naming_steps_on_failure(publications: Iterable[Publication], options: PublishOptions) -> Iterator[None]:
    """Adds to an error what the publications had done by then."""
    try:
        yield
    except RelbranchError as error:
        if not options.dry_run:
            error.hints += tuple(
                f"done before that: {step.text}" for each in publications for step in each.steps
            )
        raise


class _Publisher:
    def __init__(self, remote: RemoteState, options: PublishOptions) -> None:
        self._remote, self._request, self._options = remote, remote.request, options
        self._store = remote.request.project.store
        self._signs = wants_signatures(remote.request.project)
        branch = remote.request.branch if remote.direct else remote.request.work_branch
        self.result = Publication(remote.request, remote.work_remote.name, branch)

    def run(self) -> Publication:
        remote, result = self._remote, self.result
        remote.require_mergeable()
        if not self._request.commits:
            self._create_target()
            result.state = "empty"
            if remote.open_pull:
                result.warnings.append(f"{remote.open_pull.url} is still open, with an earlier build")
        elif remote.merge_commit:
            result.state, result.head, result.pull = "merged", remote.merge_commit, remote.merged_pull
        elif remote.direct:
            self._fast_forward_target()
        else:
            self._publish_work_branch()
        if self._options.close_superseded:
            self._close_superseded()
        return result

    def _step(self, kind: StepKind, text: str, action: Callable[[], object]) -> None:
        if not self._options.dry_run:
            if self._remote.api:
                self._remote.api.require_token(f"publishing a {self.result.repo.pull_noun}")
            action()
        self.result.steps.append(PublishStep(kind, text))

    def _create_target(self) -> None:
        request, target = self._request, self._remote.target
        if not self._remote.target_tip:
            text = f"create {request.branch} of {target.name} at {short(request.base)}"
            self._step(
                "create-branch", text, lambda: target.push(request.branch, request.base, None, request.base)
            )

    def _fast_forward_target(self) -> None:
        request, remote = self._request, self._remote
        if remote.target_tip not in (None, [request.base, *remote.on_target][-1]):
            raise Finding(
                f"{request.branch} of {remote.target.name} has moved on from this build's base, "
                "so it cannot be fast-forwarded",
                request.outdated_hint,
            )
        self._push(remote.on_target, self._commits_on_top_of(remote.on_target)[-1], remote.target_tip)

    def _publish_work_branch(self) -> None:
        remote, request, result = self._remote, self._request, self.result
        kept = self._commits_to_keep()
        replaced = remote.replaced_by_push(kept)
        is_pushed = len(kept) == len(request.commits)
        if is_pushed and (not request.is_exact or all(is_clean_merge(self._store, oid) for oid in replaced)):
            replaced = []
        if replaced:
            self._require_rewritable(replaced, remote.foreign(kept))
        commits = self._commits_on_top_of(kept)
        result.head = commits[-1]
        # Whatever is wrong with the text stops the run before anything is pushed.
        body = self._body(remote.api, remote.open_pull, commits) if remote.api else ""
        self._create_target()
        if replaced or not is_pushed:
            self._push(kept, commits[-1], remote.work_tip, replaced=len(replaced))
        if request.is_exact and remote.target_tip not in (None, request.base):
            result.warnings.append(
                f"{request.branch} has moved on from the base, so the merge will not give the built tree"
            )
        if remote.api:
            self._open_or_update(remote.api, commits, body)
            self._add_labels_and_reviewers(remote.api)
        elif not request.provisional:
            result.warnings.append(
                f"{remote.target.name} is not on GitHub, GitLab or Gitea, so no pull request was opened"
            )

    def _commits_to_keep(self) -> list[str]:
        kept = self._remote.on_work_branch
        if unsigned := [oid for oid in kept if self._signs and not is_signed(self._store, oid)]:
            if self._options.force:
                return kept[: kept.index(unsigned[0])]
            count = counted(len(unsigned), "commit was", "commits were")
            self.result.warnings.append(f"{count} published unsigned: --force replaces them, signed")
        return kept

    def _require_rewritable(self, replaced: list[str], foreign: list[str]) -> None:
        where = f"{self._request.work_branch} of {self.result.repo}"

        def named(commits: list[str]) -> str:
            found = map(self._store.commit, commits)
            return listed(f"{short(each.oid)} ({each.subject}, by {each.author.name})" for each in found)

        if foreign:
            count = counted(len(foreign), "commit")
            message = f"{where} holds {count} that relbranch did not make: {named(foreign)}"
            raise Finding(message, *self._request.foreign_commit_hints(foreign))
        if not (self._options.force or self._request.provisional):
            raise Finding(
                f"publishing would rewrite {where}, replacing {named(replaced)}",
                "nobody's work would be lost; to go ahead, run the same command with --force",
            )

    def _commits_on_top_of(self, kept: list[str]) -> list[str]:
        """Gives all the request's commits as the server will have them: `kept`, and then the rest."""
        request, store = self._request, self._store
        chain, rest = [request.base, *kept], request.commits[len(kept) :]
        if rest and self._signs and not self._options.dry_run:
            return [*kept, *sign_commits(request.project, rest, chain[-1])]
        for each in map(store.commit, rest):
            parts = each.tree, chain[-1:], each.author, each.committer, each.message
            chain.append(each.oid if each.parent == chain[-1] else store.write_commit(*parts))
        return chain[1:]

    def _push(self, kept: list[str], head: str, old: str | None, replaced: int = 0) -> None:
        result, server = self.result, self._remote.work_remote
        count = counted(len(self._request.commits) - len(kept), "signed commit" if self._signs else "commit")
        text = f"push {count} to {result.branch} of {server.name}" + f", in place of {replaced}" * bool(
            replaced
        )
        self._step(
            "rewrite" if replaced else "push",
            text,
            lambda: server.push(result.branch, head, old, self._request.base),
        )
        result.head = head

    def _open_or_update(self, api: Forge, commits: list[str], body: str) -> None:
        request, result = self._request, self.result

        def open_pull() -> None:
            branches = result.repo, request.work_branch, request.branch
            result.pull = api.open_pull(*branches, request.title, body, draft=request.draft)

        if not (seen := self._remote.open_pull):
            kind = f"a {'draft ' * request.draft}{api.repo.pull_noun}"
            self._step("open", f"open {kind} into {request.branch} of {api.repo}: {request.title}", open_pull)
            return
        # A push takes time, in which a person may have edited the text, or merged.
        result.pull = pull = api.pull(seen.number) if result.steps else seen
        if not pull.is_open:
            raise Finding(f"{pull.url} was closed while this ran", "run the command again")
        body = body if pull.body == seen.body else self._body(api, pull, commits)
        old, new, changes = Body.of(pull).marker, Marker.of(commits[-1], request.title), {}
        if old and old.title != new.title and pull.title != request.title:
            changes["title"] = request.title
        if not same_text(body, pull.body):
            changes["body"] = body
        if changes:
            self._step(
                "update", f"update the {listed(changes)} of {pull.url}", lambda: api.edit(pull, **changes)
            )

    def _body(self, api: Forge, pull: PullRequest | None, commits: list[str]) -> str:
        old, marker = Body.of(pull) if pull else Body(), Marker.of(commits[-1], self._request.title)
        room = old.room(marker)
        published = dict(zip(self._request.commits, commits, strict=True))
        text = api.inert(self._request.describe(room, published))
        if len(text.strip()) > room:  # Escapes can take a text that was cut to size past it.
            text = api.inert(self._request.describe(2 * room - len(text), published))
        if len(text.strip()) > room:
            raise Finding(
                f"the server leaves {max(room, 0)} characters for the description, and it needs {len(text)}",
                "shorten the manifest's prose, or what was written around the description",
            )
        return old.with_description(marker, text)

    def _add_labels_and_reviewers(self, api: Forge) -> None:
        """In a dry run there may be no pull request, and then no action is called."""
        pull, labels, reviewers = self.result.pull, self._request.labels, self._request.reviewers
        new_labels, new_reviewers = api.never_given(pull, labels, reviewers) if pull else (labels, reviewers)
        number = pull.number if pull else 0
        if new_labels:
            text = f"label it {listed(new_labels, len(new_labels))}"
            self._step("label", text, lambda: api.add_labels(number, new_labels))
        for name in new_reviewers:
            try:
                ask = functools.partial(api.request_review, number, name)
                self._step("request-review", f"ask {name} to review", ask)
            except Refused as refusal:
                if refusal.status != 422:
                    raise
                self.result.warnings.append(f"{name} was not asked to review: {refusal.reason}")

    def _close_superseded(self) -> None:
        result = self.result
        if result.state == "empty" or not (result.pull or self._remote.direct or self._options.dry_run):
            return
        successor = result.pull.url if result.pull else f"{result.repo.public_name}@{result.head}"
        for ref in self._request.supersedes:
            if ref.is_on_its_forge:
                api = self._remote.forges.of(ref.repo)
                old = api.pull(ref.number)
                if old.is_open and old.url != successor:
                    close = functools.partial(api.close, old.number, f"Superseded by {successor}.")
                    self._step("close", f"close {old.url} as superseded", close)
