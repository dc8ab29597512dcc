"""Traces each hunk of one change on one branch, and adds the traces up to a verdict."""

from __future__ import annotations

import fnmatch
import functools
from collections import Counter
from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from itertools import accumulate
from typing import Literal, NamedTuple

from relbranch.diff.adaptations import shares_a_word
from relbranch.diff.hunks import Hunk
from relbranch.errors import MissingObject
from relbranch.git.store.objects import TreeEntry
from relbranch.history.changes import Change
from relbranch.history.contents import FileDiff
from relbranch.history.copies.thresholds import ADAPTED_SHARE, MOSTLY, NEARLY_ALL
from relbranch.history.paths import is_news_fragment, is_test_or_prose
from relbranch.history.presence.backports import Match, matches, titled_alike
from relbranch.history.presence.branches import Branch
from relbranch.history.presence.follower import Trace
from relbranch.history.presence.logs import Version
from relbranch.history.presence.traces import Tracer
from relbranch.history.reverts import says_it_reverts
from relbranch.wording import listed, short

Status = Literal["present", "reverted", "absent", "unknown"]

_HUNKS_AT_ONCE = 32


@dataclass(frozen=True)
class Verdict:
    status: Status
    evidence: str
    commit: str | None = None
    """The commit of the branch that the evidence points at."""
    other_revision: bool = False
    """The branch has another revision of the same PR."""


_ABSENT = Verdict("absent", "no commit of the branch names it or makes its change")


class _Traced(NamedTuple):
    file: FileDiff
    hunk: Hunk
    trace: Trace


class PresenceCheck:
    """One change on one branch."""

    def __init__(
        self, branch: Branch, change: Change, known: Match | None = None, unnamed: Match | None = None
    ) -> None:
        """`known` is a commit that is proved to hold the change, and `unnamed` one to try as its backport."""
        self.branch, self.change, self.known, self.repository = branch, change, known, branch.repository
        files = self.repository.files(change)
        self.is_ancestor = not known and branch.has(change.commit)
        self.matches = [known] if known else [*filter(None, [unnamed]), *matches(branch, change)]
        if self.is_ancestor:
            self.matches.insert(0, Match(change.commit, f"{short(change.commit)} is an ancestor"))
        self.backports = [match for match in self.matches if match.says_backport]
        self.tracer = Tracer(branch, change, self.matches)
        self.paths = [
            path for path, (before, _) in files.items() if self._counts(path, is_new=not before)
        ] or list(files)

    def verdict(self) -> Verdict:
        if not self.paths:
            return (
                Verdict("present", self.backports[0].evidence, self.backports[0].commit)
                if self.backports
                else _ABSENT
            )
        if self.is_untouched():
            return self._without_a_trace()
        with suppress(MissingObject):
            if self._is_mostly_untouched():
                return self._not_brought()
        inapplicable = self._inapplicable(self._traced)
        left_out = set(inapplicable)
        traced = [each for each in self._traced if each not in left_out]
        brought = [each for each in traced if each.trace.applied_by]
        if self._is_whole_or_trimmed_upstream(traced) and (
            brought or self.backports or self._stands_at_tip()
        ):
            return self._present(traced, inapplicable)
        if unread := [each.file.path for each in traced if each.trace.outcome == "unreadable"]:
            return Verdict(
                "unknown", f"the content of {unread[0]} is missing from every copy of the repository"
            )
        if not self.backports and _size(brought) < _size(traced) * MOSTLY:
            return self._unnamed(traced)
        if undone := [each for each in brought if each.trace.undone_by]:
            return self._undone(traced, undone)
        source = self._source(brought)
        lacking = listed(
            dict.fromkeys(each.file.path for each in traced if each.trace.outcome != "applied"), most=3
        )
        what = "a part of it" if brought else "its change"
        return Verdict(
            "unknown",
            f"{source.evidence}, but the branch lacks {what} in {lacking or 'its files'}",
            source.commit,
        )

    def unnamed_backport(self) -> Match | None:
        """Gives a later commit that names no source, and makes most of the change to the letter."""
        if self.backports or not (brought := [each for each in self._traced if each.trace.applied_by]):
            return None
        source, commit = self._source(brought), self.repository.store.commit
        said = self.repository.references(source.commit)
        made = _size(each for each in brought if each.trace.applied_by == source.commit)
        is_later = commit(source.commit).committer.time >= commit(self.change.commit).committer.time
        if said.copies or said.change_ids or not is_later or made < _size(self._traced) * MOSTLY:
            return None
        return Match(source.commit, source.evidence, is_named=False)

    def has_unapplied_hunk(self) -> bool:
        return self._files[0].kind != "blank lines" and "unapplied" in self._states_at_tip()

    def keeps_too_much_for_a_revert(self) -> bool:
        """Traces only as many hunks as that takes: of the shortest logs first, and there the largest."""
        most = sum(file.size for file in self._files) * (1 - NEARLY_ALL)
        batches = (
            self._trace(file, hunks[start : start + _HUNKS_AT_ONCE])
            for file in sorted(self._files, key=lambda file: len(self.tracer.log(file)))
            for hunks in [sorted(file.diff.hunks, key=lambda hunk: -hunk.size)]
            for start in range(0, len(hunks), _HUNKS_AT_ONCE)
        )
        kept = (
            _size(each for each in traced if each.trace.applied_by and each.trace.outcome != "undone")
            for traced in batches
        )
        return any(size > most for size in accumulate(kept))

    def _counts(self, path: str, *, is_new: bool) -> bool:
        patterns = (pattern for glob in self.repository.ignore for pattern in (glob, f"{glob.rstrip('/')}/*"))
        return not (is_new and is_news_fragment(path)) and not any(
            fnmatch.fnmatchcase(path, each) for each in patterns
        )

    @functools.cached_property
    def _files(self) -> list[FileDiff]:
        files, paths = (
            self.repository.contents.file_diffs(*self.repository.trees(self.change)),
            set(self.paths),
        )
        return [file for file in files if file.path in paths] or files

    def is_untouched(self) -> bool:
        """Spares most picks the tracing: nothing names the change, and the branch merely lags behind in its files."""
        repository, branch = self.repository, self.branch
        since, files = branch.fork_point(repository.start_of(self.change)), repository.files(self.change)
        if self.matches or branch.is_touched(self.paths, since):
            return False
        tips = {path: branch.entry_at(branch.head, path) for path in self.paths}
        # A file that is as the change found it, or that the change adds and the branch never had, settles it.
        if any(tip == files[path][0] and (tip or path not in branch.picked) for path, tip in tips.items()):
            return True
        with suppress(MissingObject):
            return any(
                self._lacks_a_line(path, tip) for path, tip in tips.items() if tip or not files[path][0]
            )
        return False

    def _is_mostly_untouched(self) -> bool:
        """Spares the tracing too: most of the change is in files that no commit touched, and one lacks a line."""
        tracer, contents = self.tracer, self.repository.contents
        if self.matches:
            return False
        idle = dict.fromkeys(file for file in self._files if not tracer.is_touched(file))
        if not idle:
            return False
        touched = sum(file.size for file in self._files if file not in idle)

        def lacks_a_line(file: FileDiff, lines: Iterable[bytes]) -> bool:
            wanted = set(lines)
            return file.kind != "id" and wanted != contents.standing(
                wanted, tracer.log(file)[0].entry, file.kind
            )

        # Each test is tried first on the deltas, which hold no more than the hunks do.
        return (
            sum(file.delta.size if file.delta else file.size for file in idle) > touched
            or any(size > touched for size in accumulate(file.size for file in idle))
        ) and (
            any(lacks_a_line(file, file.delta.added if file.delta else file.diff.added) for file in idle)
            or any(lacks_a_line(file, file.diff.added) for file in idle)
        )

    def _lacks_a_line(self, path: str, tip: TreeEntry | None) -> bool:
        """Tells whether the file keeps a line that the change removes, or never got one that it adds."""
        contents = self.repository.contents
        before, after = self.repository.files(self.change)[path]
        delta = contents.file_delta(before, after)
        if (line := max(delta.added, key=len, default=None)) and contents.count(line, tip) <= contents.count(
            line, before
        ):
            versions = [contents.count(line, each.entry) for each in self.branch.picked.get(path, ())]
            return all(count < contents.count(line, after) for count in versions)
        line = max(delta.removed, key=len, default=None)
        return bool(line and contents.count(line, tip) >= contents.count(line, before))

    def _states_at_tip(self) -> Iterator[str]:
        tips = ((file, self.tracer.log(file)[-1]) for file in self._files)
        return (self.tracer.place(file, hunk, tip).state for file, tip in tips for hunk in file.diff.hunks)

    def _stands_at_tip(self) -> bool:
        """Tells whether the tip has every hunk. Merely lacking the files that the change deletes does not count."""
        return set(self._states_at_tip()) == {"applied"} and any(
            self.branch.entry_at(self.branch.head, path) for path in self.paths
        )

    @functools.cached_property
    def _traced(self) -> list[_Traced]:
        return [each for file in self._files for each in self._trace(file, file.diff.hunks)]

    def _trace(self, file: FileDiff, hunks: list[Hunk]) -> list[_Traced]:
        tracer = self.tracer
        tip = Version(None, file.path, self.branch.entry_at(self.branch.head, file.path))
        traces: dict[Hunk, Trace] = {}
        try:
            # Where it is known what brought the change, a hunk that stands needs no history.
            if self.is_ancestor or self.known:
                applied = Trace("applied", self.matches[0].commit)
                traces = {hunk: applied for hunk in hunks if tracer.is_applied(file, hunk, tip)}
            rest = [hunk for hunk in hunks if hunk not in traces]
            if rest and self.known:
                log = self.branch.log(file.path, self.known.commit)
                held = [hunk for hunk in rest if tracer.place(file, hunk, log[0]).state != "unapplied"]
                traces |= tracer.follow(file, held, log, applied)
            elif rest:
                traces |= tracer.trace(file, rest)
        except MissingObject:
            traces = dict.fromkeys(hunks, Trace("unreadable")) | traces
        return [_Traced(file, hunk, trace) for hunk, trace in traces.items()]

    def _inapplicable(self, traced: list[_Traced]) -> list[_Traced]:
        """Gives the edits to code that the branch never had, if a named backport lacks only those and they are few."""
        if self.is_ancestor or not any(match.is_exact for match in self.backports):
            return []
        found = []
        for each in (each for each in traced if each.trace.outcome == "missing" and each.file.old_path):
            tip = self.tracer.log(each.file)[-1]
            place = self.tracer.place(each.file, each.hunk, tip)
            hunk, lines = each.hunk, set(place.text.lines)
            if hunk.old:
                is_gone = lines.isdisjoint(each.file.significant_lines[hunk][1])
            else:
                is_gone = lines.isdisjoint(hunk.neighbours)
            if not tip.entry or (is_gone and not shares_a_word(hunk.old or hunk.neighbours, place.lines)):
                found.append(each)
        return found if _size(found) <= _size(traced) * (1 - ADAPTED_SHARE) else []

    def _is_whole_or_trimmed_upstream(self, traced: list[_Traced]) -> bool:
        """Tells whether all that is lost was dropped by upstream too, in no revert, and leaves most of the change."""
        lost = [each for each in traced if each.trace.outcome != "applied"]
        if not all(each.trace.undone_by and not self._says_revert(each.trace.undone_by) for each in lost):
            return False
        # The tests that came with a fix often outweigh it, and outlive it.
        lasting = [each for each in traced if not is_news_fragment(each.file.path)]
        weighed = [each for each in lasting if not is_test_or_prose(each.file.path)] or lasting
        put_back = (each for each in weighed if each.trace.outcome == "undone")
        return _size(put_back) <= _size(weighed) * MOSTLY and all(map(self._is_dropped_upstream, lost))

    def _is_dropped_upstream(self, lost: _Traced) -> bool:
        repository, (file, hunk, trace) = self.repository, lost
        if is_news_fragment(file.path):
            return not self.branch.entry_at(self.branch.head, file.path)
        if not (self.branch.upstream and trace.undone_by):
            return False
        upstream = Tracer(self.branch.upstream, self.change)
        tip = Version(None, file.path, upstream.branch.entry_at(repository.main, file.path))
        if upstream.is_applied(file, hunk, tip):
            return False
        return (
            repository.is_on_main_line(trace.undone_by)
            or _has_made(upstream.branch, Change(trace.undone_by), self.tracer.log(file)[-1].path)
            or upstream.trace(file, [hunk])[hunk].outcome in ("undone", trace.outcome)
        )

    def _says_revert(self, commit: str) -> bool:
        return says_it_reverts(
            self.repository, commit, self.change, *(match.commit for match in self.backports)
        )

    def _source(self, traced: list[_Traced]) -> Match:
        """Gives the commit that applied the most of it, under the best name that it has."""
        sizes: Counter[str] = Counter()
        for each in traced:
            if commit := each.trace.applied_by or each.trace.resembled_by:
                sizes[commit] += each.hunk.size
        if not sizes or self.is_ancestor or self.known:
            return self.matches[0]
        ((commit, _),) = sizes.most_common(1)
        named = (match for match in self.matches if match.came_with(self.branch, commit))
        return next(named, Match(commit, f"{short(commit)} brought the same content", says_backport=False))

    def _present(self, traced: list[_Traced], inapplicable: list[_Traced]) -> Verdict:
        if not self.backports and not any(each.trace.applied_by for each in traced):
            return Verdict("present", "the branch already has its content")
        source = self._source(traced)
        adapted = (
            ", adapted" if any(each.trace.is_adapted for each in traced) and not self.is_ancestor else ""
        )
        if inapplicable:
            paths = listed(dict.fromkeys(each.file.path for each in inapplicable), most=3)
            adapted += f", without its edits to code that the branch never had in {paths}"
        return Verdict("present", source.evidence + adapted, source.commit)

    def _undone(self, traced: list[_Traced], undone: list[_Traced]) -> Verdict:
        repository = self.repository
        commit = max(undone, key=lambda each: each.hunk.size).trace.undone_by
        assert commit
        is_named = self._says_revert(commit) or repository.references(commit).is_revert
        if (
            not (self.backports or is_named)
            and repository.store.commit(commit).committer.time
            < repository.store.commit(self.change.commit).author.time
        ):
            # The change restores what the branch once had, and has yet to reach it.
            return self._without_a_trace()
        whole = _size(
            each for each in undone if each.trace.outcome == "undone" and not each.trace.resembled_by
        )
        is_all = whole >= _size(each for each in traced if each.trace.applied_by) * NEARLY_ALL
        evidence = self._source(traced).evidence
        # A few lines can be the point of a large change, as a version is beside the files that are vendored with it.
        kept_code = dict.fromkeys(
            each.file.path
            for each in traced
            if each.trace.applied_by
            and each.trace.outcome == "applied"
            and not is_test_or_prose(each.file.path)
        )
        if is_all and (is_named or (not kept_code and self._only_takes_out(commit))):
            rest = f", which left a little of it in {listed(kept_code, most=3)}" if kept_code else ""
            return Verdict(
                "reverted",
                f"{evidence}, then {'reverted' if is_named else 'undone'} by {short(commit)}{rest}",
                commit,
            )
        how = "partly reverted" if is_named else "some or all of it was removed"
        paths = listed(dict.fromkeys(each.file.path for each in undone), most=3)
        return Verdict("unknown", f"{evidence}, then {how} by {short(commit)}, in {paths}", commit)

    def _only_takes_out(self, commit: str) -> bool:
        """Tells whether the commit does little else to the change's files, and does not put its lines into another."""
        repository, wanted = self.repository, self.repository.delta(self.change)
        if repository.delta_near(commit, self.change).share_in(wanted.inverse) < NEARLY_ALL:
            return False
        moved = (wanted.added - wanted.removed) & repository.delta(Change(commit)).added
        return moved.total() <= wanted.added.total() * MOSTLY

    def _unnamed(self, traced: list[_Traced]) -> Verdict:
        """Judges a change that no commit names, and that the branch has at most a lesser part of."""
        alike = [each for each in traced if each.trace.applied_by or each.trace.resembled_by]
        if _size(alike) >= _size(traced) * MOSTLY:
            commit = self._source(alike).commit
            return Verdict("unknown", f"{short(commit)} makes a like edit, but does not name it", commit)
        return self._not_brought()

    def _not_brought(self) -> Verdict:
        """Judges a change that no commit has made, in any words."""
        if match := next(titled_alike(self.branch, self.change), None):
            return Verdict("unknown", match.evidence, match.commit)
        if self._has_nearly_all_lines():
            return Verdict(
                "unknown", "the lines that it adds are in its files already, but not as it places them"
            )
        return self._without_a_trace()

    def _has_nearly_all_lines(self) -> bool:
        """Tells whether the lines that are new to their files stand somewhere in those files on the branch."""
        contents, found = self.repository.contents, 0
        for file in self._files:
            tip = self.branch.entry_at(self.branch.head, file.path)
            if file.delta is None:
                found += len(contents.standing(contents.novel_lines(file), tip, file.kind))
            elif tip != file.before and (standing := contents.standing(file.delta.added, tip, file.kind)):
                found += len(standing - contents.lines_among(standing, file.before))
        totals = accumulate(len(contents.novel_lines(file)) for file in self._files)
        return bool(found) and all(found >= total * NEARLY_ALL for total in totals)

    def _without_a_trace(self) -> Verdict:
        if self.repository.index.is_shallow(self.branch.base):
            return Verdict(
                "unknown", "no trace of it, but the branch's history is cut short (a shallow copy)"
            )
        return _ABSENT


def _has_made(branch: Branch, change: Change, path: str) -> bool:
    """Tells whether the branch's first parents have made every edit that the change makes to one file."""
    if (change, path) not in branch.has_made:
        repository, tracer = branch.repository, Tracer(branch, change)
        before, after = repository.files(change).get(path, (None, None))
        file = FileDiff(path, "lines", path, lambda: repository.contents.diff(before, after, "lines"))
        traces = tracer.follow(file, file.diff.hunks, tracer.log(file)).values() if before and after else ()
        branch.has_made[change, path] = bool(traces) and all(
            trace.applied_by and trace.outcome != "undone" for trace in traces
        )
    return branch.has_made[change, path]


def _size(traced: Iterable[_Traced]) -> int:
    return sum(each.hunk.size for each in traced)
