"""Finds what a consumer's work branch holds already, here or on the server, so that a new pin keeps it."""

from __future__ import annotations

import shlex
from collections.abc import Sequence
from dataclasses import dataclass, replace

from relbranch.errors import Finding, RelbranchError
from relbranch.git.clone.signatures import is_signed
from relbranch.git.clone.work_branch import likeness
from relbranch.git.remotes.project import RelatedRepositories
from relbranch.git.store.clean_merges import is_clean_merge
from relbranch.git.store.graph import commits_between, is_ancestor, merge_base
from relbranch.git.store.merges import Merger
from relbranch.git.store.trees import changes_between
from relbranch.pins.files import CommitFiles
from relbranch.pins.message import PATCHES_TRAILER, pin_trailer
from relbranch.pins.request import PinRequest
from relbranch.pins.result import pin_trailers
from relbranch.wording import listed, short

_REASON = "pin for "


@dataclass(frozen=True)
class EarlierWork:
    base: str
    """The commit of the consumer's branch that the work starts from."""
    kept: tuple[str, ...] = ()
    """The commits that the new pin goes on top of, oldest first: other pins, and people's own."""
    replaced: tuple[str, ...] = ()
    """Earlier pins of the same dependencies, which nobody has edited or built on."""

    @property
    def tip(self) -> str:
        return self.kept[-1] if self.kept else self.base


class ConsumerWorkBranch:
    def __init__(
        self, project: RelatedRepositories, name: str, consumer_tip: str, requests: Sequence[PinRequest]
    ) -> None:
        """`consumer_tip` is where the consumer's own branch stands."""
        self.name, self._project, self._requests = name, project, requests
        self._store, self._consumer, self._consumer_tip = project.store, requests[0].consumer, consumer_tip
        self._merger = Merger(project.store)
        self.local_tip = project.clone.branch_tip(name)
        self._server_tip = project.source(self._consumer.repo).branch(name)
        self._store.borrow(project.clone.repository.objects)
        self._reasons = project.clone.tips_we_wrote(name)
        self._written = list(filter(self._store.has, self._reasons))
        self.reflog_reason = _REASON + self._consumer.branch
        project.shallow_boundary()

    def earlier_work(self, *, keeps_own_pins: bool = False) -> EarlierWork:
        """Raises a Finding if there is work that a pin cannot be put on top of."""
        local_tip = self.local_tip if self.local_tip and self._store.has(self.local_tip) else None
        work = self._work_under(local_tip, keeps_own_pins)
        if self._server_tip and not (local_tip and is_ancestor(self._store, self._server_tip, local_tip)):
            work = self._further(work, self._work_under(self._server_tip, keeps_own_pins))
        if other := self._other_target(work):
            raise Finding(
                f"{self.name} holds work for {other}, and this pin is for {self._consumer.branch}",
                f"give the consumer another `work-branch`; or if that work is done with, delete {self.name} "
                f"in {self._project.clone.path} and on the server",
                place=self._consumer.place,
            )
        if not work.kept:
            return replace(work, base=self._consumer_tip)
        if any(len(self._store.commit(oid).parents) != 1 for oid in work.kept):
            raise self._needs_rebase(work, "one of them is a merge")
        if work.base != self._consumer_tip:
            trees = map(self._store.tree_of, (work.base, self._consumer_tip, work.tip))
            if self._merger.merge(*trees).conflicts:
                raise self._needs_rebase(work, f"that conflicts with {self._consumer.branch}")
            if self._pins_at(work.base) != self._pins_at(self._consumer_tip):
                raise self._needs_rebase(
                    work, f"{self._consumer.branch} has changed the pin or its patches since"
                )
        return work

    def _other_target(self, work: EarlierWork) -> str | None:
        """Gives another branch of the consumer, if the work was made on that one."""
        store = self._store
        for reason in (self._reasons.get(oid, "") for oid in (*work.kept, *work.replaced)):
            if reason.startswith(_REASON) and reason != self.reflog_reason:
                return reason.removeprefix(_REASON)
        # Only a commit under the first pin can be another branch's own.
        if not work.kept or pin_trailers(store.commit(work.kept[0]).message):
            return None
        pins = [oid for oid in (*work.kept, *work.replaced[::-1]) if pin_trailers(store.commit(oid).message)]
        for name, tip in self._project.source(self._consumer.repo).branches("*").items() if pins else ():
            if (
                name != self.name
                and is_ancestor(store, work.kept[0], tip)
                and not is_ancestor(store, pins[0], tip)
            ):
                return name
        return None

    def _work_under(self, tip: str | None, keeps_own_pins: bool) -> EarlierWork:
        store, nothing = self._store, EarlierWork(self._consumer_tip)
        if not tip or self._has_landed(tip):
            return nothing
        own, replaced = set(commits_between(store, [self._consumer_tip], tip)), []
        while tip in own and (parents := store.commit(tip).parents):
            if not keeps_own_pins and self._is_own_pin(tip):
                replaced.append(tip)
            elif parents[-1] in own or not is_clean_merge(store, tip):
                break
            tip = parents[0]
        if tip not in own or self._has_landed(tip):
            return replace(nothing, replaced=tuple(replaced))
        kept = commits_between(store, [self._consumer_tip], tip)
        return EarlierWork(store.commit(kept[0]).parent or self._consumer_tip, tuple(kept), tuple(replaced))

    def _has_landed(self, tip: str) -> bool:
        """Tells whether the consumer's branch has had the whole change at some time, as after a squash."""
        store = self._store
        if not (base := merge_base(store, self._consumer_tip, tip)):
            return False
        before, after = store.tree_of(base), store.tree_of(tip)
        if not (paths := changes_between(store, before, after)):
            return base == tip
        touching = commits_between(
            store, [base], self._consumer_tip, "--first-parent", paths=list(paths)[:100]
        )
        merges = ((tree, self._merger.merge(before, tree, after)) for tree in map(store.tree_of, touching))
        return any(merge.tree == tree and not merge.conflicts for tree, merge in merges)

    def _is_own_pin(self, oid: str) -> bool:
        """Tells whether relbranch made the commit, and for no pin but those of this run."""
        store, commit = self._store, self._store.commit(oid)
        if not (trailers := pin_trailers(commit.message)) or len(commit.parents) != 1:
            return False
        if likeness(store, oid) not in {likeness(store, each) for each in self._written}:
            if self.local_tip and store.has(self.local_tip) and is_ancestor(store, oid, self.local_tip):
                return False
            # Another machine's pin has one date twice unless it was amended, or signed when it was published.
            # `publish` refuses to replace a signed one that is not relbranch's.
            if commit.author.time != commit.committer.time and not is_signed(store, oid):
                return False
        if self._requests[0].options.as_patches or any(each.startswith(PATCHES_TRAILER) for each in trailers):
            return set(trailers) <= set(map(pin_trailer, self._requests))
        before, after = self._pins_at(commit.parents[0]), self._pins_at(oid)
        return sum(old != new for old, new in zip(before, after, strict=True)) == len(trailers)

    def _pins_at(self, commit: str) -> list[object]:
        """Gives what each of the run's pins says, with the text of its patches."""
        files, pins = CommitFiles(self._store, commit), list[object]()
        for request in self._requests:
            try:
                copies = request.pin_in(files).copies
            except RelbranchError:
                copies = ()
            patches = [files.read(patch.path) for copy in copies for patch in copy.patch_list.patches]
            pins.append(
                ([(copy.revision, copy.repository, copy.sha256, copy.patch_list) for copy in copies], patches)
            )
        return pins

    def _further(self, local: EarlierWork, server: EarlierWork) -> EarlierWork:
        """Gives the one that has all of the other's commits, which may have been signed or rebased."""
        ours, theirs = ({likeness(self._store, oid) for oid in work.kept} for work in (local, server))
        replaced = local.replaced or server.replaced
        if ours <= theirs:
            return replace(server, replaced=replaced)
        # A rebase changes a commit's tree, which comes first in its likeness.
        ours_rebased, theirs_rebased = ({each[1:] for each in work} for work in (ours, theirs))
        if ours_rebased <= theirs_rebased and not is_ancestor(self._store, server.base, local.base):
            return replace(server, replaced=replaced)
        if theirs_rebased <= ours_rebased:
            return replace(local, replaced=replaced)
        raise Finding(
            f"{self.name} has diverged: {self._project.clone.path} has {self._named(local.kept)}, "
            f"and {self._consumer.repo} has {self._named(server.kept)}",
            "rebase the one onto the other, or delete the one that is not wanted",
            place=self._consumer.place,
        )

    def _needs_rebase(self, work: EarlierWork, reason: str) -> Finding:
        name, branch = shlex.quote(self.name), self._consumer.branch
        return Finding(
            f"{self.name} holds work that {branch} lacks, {self._named(work.kept)}, and {reason}",
            f"to keep it, rebase {name} onto {branch} in a clone of {self._consumer.repo}",
            f"to drop it, delete {name} in {self._project.clone.path} and on the server; "
            "or give the consumer another `work-branch`",
            place=self._consumer.place,
        )

    def _named(self, commits: Sequence[str]) -> str:
        return listed((f"{short(oid)} ({self._store.commit(oid).subject})" for oid in commits), 3)
