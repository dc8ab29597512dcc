"""A build's commits and left-out entries as Markdown. What is known of a commit stands under it, once."""

from __future__ import annotations

import itertools
from collections.abc import Iterator, Mapping

from relbranch.commands.assembly import Assembly
from relbranch.errors import Finding, OutOfReach
from relbranch.git.store.diffs import Size, sizes
from relbranch.history.changes import Change
from relbranch.history.copies.versions import landed_version
from relbranch.history.presence.backports import originals
from relbranch.history.pulls.landings import landed_origin
from relbranch.markdown import code, link, prose, sentence
from relbranch.names import PullRef, RepoName
from relbranch.pick.result import EntryResult, Pick
from relbranch.wording import counted, listed, short

_STRATEGIES = {
    "own-hunks": "only its own edits were applied",
    "ours": "the branch's side was kept",
    "theirs": "its side was taken",
    "union": "both sides were kept",
}
_MOST_NAMES = 10
_LEFT_OUT = {"present": "Already present", "empty": "Empty", "skipped": "Skipped"}


def commit_link(commit: str, repo: RepoName) -> str:
    return link(code(short(commit)), repo.commit_url(commit))


def pull_link(pull: PullRef) -> str:
    return link(code(pull), pull.web_url)


class CommitList:
    def __init__(self, assembly: Assembly, published: Mapping[str, str]) -> None:
        self._repository, self._published, self._entries = assembly.repository, published, assembly.entries
        self._repo, self._upstream = assembly.manifest.repo, assembly.manifest.upstream
        self._upstream_forms: dict[str | None, str | None] = {}

    def items(self) -> list[str]:
        """Gives a lead, the groups' headings, and a numbered item for each commit."""
        repository = self._repository
        built = [(result, pick) for result in self._entries for pick in result.picks if pick.commit]
        if not built:
            return ["None: there was nothing to pick."]
        changes = (each for _, pick in built for each in (pick.change, Change(pick.commit or "")))
        measured = iter(sizes(repository.store, list(map(repository.trees, changes))))
        lead = "Oldest first. A commit makes the same change as its source unless it says otherwise."
        is_release_only = [self._is_release_only(result, pick) for result, pick in built]
        repository.answers.save()
        if any(is_release_only):
            where = "upstream" if self._upstream.path else f"in {prose(self._upstream.public_name)}"
            lead += f' "Release-only" means that the change was not found {where}.'
        items, numbers = [lead], itertools.count(1)
        has_groups = any(result.entry.group for result, _ in built)
        for group, members in itertools.groupby(built, key=lambda pair: pair[0].entry.group):
            items.append(f"\n### {prose(group or 'Other changes')}\n" if has_groups else "")
            for result, pick in members:
                number = f"{next(numbers)}. "
                first, *remarks = self._commit(result, pick, next(measured), next(measured))
                items.append(f"\n{' ' * len(number)}- ".join([number + first, *remarks]))
        return items

    def left_out(self) -> Iterator[str]:
        """Gives a bullet for each entry that made no commit."""
        for status, label in _LEFT_OUT.items():
            for result in self._entries:
                if result.status == status:
                    text = f"- **{label}:** {self._entry_name(result)}: {sentence(result.evidence)}"
                    yield "\n  - ".join([text, *self._entry_remarks(result)])

    def _commit(self, result: EntryResult, pick: Pick, source: Size, built: Size) -> Iterator[str]:
        assert pick.commit
        repository, change = self._repository, pick.change
        title = (
            repository.store.commit(pick.commit).subject if change.since else repository.title(change.commit)
        )
        commit = commit_link(self._published.get(pick.commit, pick.commit), self._repo)
        yield f"{commit} {code(title)} ({self._source(result, pick)}; {built})"
        if pick.fidelity == "adapted":
            yield f"**Adapted:** it differs from its source, which has {source}."
        elif pick.fidelity == "partial":
            yield f"**Partial:** it is a part of its source, which has {source}."
        for path, strategy in pick.strategies.items():
            yield f"**Resolved:** it conflicted in {code(path)}, and {_STRATEGIES[strategy]} ({code(strategy)})."
        if pick.record:
            how = f"with an accepted proposal: {sentence(pick.proposal)}" if pick.proposal else "by hand."
            if paths := [code(path) for path in pick.conflicts if path not in pick.strategies]:
                yield f"**Resolved:** it conflicted in {listed(paths, most=20)}, and was resolved {how}"
            else:
                yield f"**Edited:** it applied cleanly, and was changed {how}"
        siblings = [each for each in result.picks if each.commit and pick.merge and each.merge == pick.merge]
        if pick.merge and not pick.merge.since and pick is siblings[0]:
            merge = pick.merge.commit
            link_to_it = commit_link(merge, self._upstream if repository.is_upstream(merge) else self._repo)
            yield f"**Merged by{_scope(len(siblings))}:** {link_to_it} {code(repository.title(merge))}."
        if pick.commit == result.commits[0]:
            yield from self._entry_remarks(result, _scope(len(result.commits)))

    def _source(self, result: EntryResult, pick: Pick) -> str:
        change, repository = result.entry.change, self._repository
        if result.entry.is_revert:
            target, reverted = result.entry.source, repository.store.commit(pick.change.commit).parents[0]
            name = commit_link(reverted, self._repo)
            return (
                f"reverts {pull_link(target)}, {name}" if isinstance(target, PullRef) else f"reverts {name}"
            )
        if isinstance(change, PullRef):
            source = f"{pull_link(change)}, {commit_link(pick.change.commit, change.repo)}"
        else:
            source = code(change) if pick.change.patch else self._commit_name(pick.change.commit)
        if self._is_release_only(result, pick):
            return f"release-only, from {source}"
        return "; ".join(filter(None, [f"from {source}", self._upstream_forms[pick.commit]]))

    def _entry_remarks(self, result: EntryResult, scope: str = "") -> Iterator[str]:
        entry, head = result.entry, result.origin and result.origin.head
        remarks = [("Forced", entry.force), ("Temporary", entry.temporary), ("Note", entry.note)]
        if result.commits:
            remarks.append(("Partly present", result.evidence))
        for advice in result.advice:
            if advice.kind != "landed" or len(result.picks) > 1:  # Else it stands beside the source.
                remarks.append(("Warning" if advice.kind == "reverted" else "Upstream", advice.statement))
        remarks += (("Warning", each.statement) for each in result.reasons if each.kind != "unused-key")
        remarks += (("Warning", each) for each in result.pick_warnings)
        remarks += (("Warning", each.message) for each in result.problems)
        for name in result.names[:_MOST_NAMES]:
            remarks.append(
                ("Undefined" if name in result.undefined else "Undefined, and allowed", name.message)
            )
        if more := len(result.names[_MOST_NAMES:]):
            remarks.append(
                (
                    "Undefined",
                    f"there are {more} more such uses" if more > 1 else "there is one more such use",
                )
            )
        if head and result.commits and isinstance(entry.change, PullRef):
            label = "Picked before its merge" if self._has_merged(entry.change) else "Unmerged"
            yield f"**{label}{scope}:** it is taken from the PR's head, {commit_link(head, entry.change.repo)}."
        yield from (f"**{label}{scope}:** {sentence(text)}" for label, text in remarks if text)

    def _has_merged(self, pull: PullRef) -> bool:
        try:
            return bool(self._repository.main and landed_origin(self._repository, pull))
        except (OutOfReach, Finding):
            return False

    def _is_release_only(self, result: EntryResult, pick: Pick) -> bool:
        if pick.commit not in self._upstream_forms:
            self._upstream_forms[pick.commit] = self._upstream_form(result, pick)
        return self._upstream_forms[pick.commit] is None

    def _upstream_form(self, result: EntryResult, pick: Pick) -> str | None:
        """Says what upstream has of the change. It is empty if there is nothing to add, and None if it has nothing."""
        repository, change, listed_as = self._repository, pick.change, result.entry.change
        if result.entry.is_revert or (isinstance(listed_as, PullRef) and listed_as.repo == self._upstream):
            return ""
        if not (main := repository.main):  # Only a patch is then known to be the release's own.
            return None if change.patch else ""
        if repository.is_upstream(change.commit):
            return ""
        landed = [each.commits[0] for each in result.advice if each.kind == "landed"]
        copied = (each.commit for each in (() if change.patch else originals(repository, change.commit)))
        same = [*(landed if len(result.picks) == 1 else ()), *filter(repository.is_upstream, copied)]
        if same:
            return f"upstream has it as {self._commit_name(same[0])}"
        question = f"upstream's version of {change}"
        if version := repository.answers.get(question, lambda: landed_version(repository, change, main)):
            return f"upstream has a version of it as {self._commit_name(version)}"
        # A message that calls it an import of a PR is no proof, but it rules out "release-only".
        return "" if landed or repository.references(change.commit).imported else None

    def _commit_name(self, commit: str) -> str:
        if not self._repository.is_upstream(commit):
            return commit_link(commit, self._repo)
        pull = self._repository.pull_of(commit)
        return (f"{pull_link(pull)}, " if pull else "") + commit_link(commit, self._upstream)

    def _entry_name(self, result: EntryResult) -> str:
        change, picks = result.entry.source, result.picks
        if result.entry.is_revert:
            return f"the revert of {pull_link(change) if isinstance(change, PullRef) else code(change)}"
        if isinstance(change, PullRef):
            name = pull_link(change)
        elif len(picks) == 1 and not picks[0].change.patch:
            name = self._commit_name(picks[0].change.commit)
        else:
            name = code(change)
        return f"{name} {code(self._repository.title(result.title_commit))}" if result.title_commit else name


def _scope(commits: int) -> str:
    return f" (this and the next {counted(commits - 1, 'commit')})" if commits > 1 else ""
