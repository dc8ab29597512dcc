"""`init`: a new manifest, empty or read back from hand-made picks so that it gives the same tree."""

from __future__ import annotations

import glob
import os
import re
from collections.abc import Iterator
from contextlib import suppress
from copy import copy as copy_of
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, ClassVar, NamedTuple

from relbranch.commands.adoption import HandMadeCommits, require_new, titled, writing_manifest
from relbranch.commands.assembly import as_recorded, pick_all, resolvers_for
from relbranch.conflicts.records import Record, format_record, record_path
from relbranch.conflicts.replay import file_records
from relbranch.errors import Finding, MissingObject, OutOfReach, UsageError
from relbranch.git.store.graph import commits_between, merge_base
from relbranch.history.changes import Change
from relbranch.history.copies.parts import Part, parts, restacked
from relbranch.history.copies.sources import named_source, upstream_landings
from relbranch.history.presence.answers import presence
from relbranch.history.presence.backports import originals
from relbranch.history.presence.branches import Branch
from relbranch.history.pulls.landings import landed_origin
from relbranch.history.repository import IndexedRepository
from relbranch.history.reverts import revert_status
from relbranch.history.revisions import matching_branches, revision_range
from relbranch.manifest.companions import RESOLUTIONS, bare_name
from relbranch.manifest.reader import parse_manifest
from relbranch.manifest.writer import NewEntry, NewManifest
from relbranch.names import BadName, PullRef, parse_branch, parse_pull, parse_repo
from relbranch.pick.drafts import draft_pick
from relbranch.pick.engine import Picker
from relbranch.pick.series import Series, Step
from relbranch.wording import short
from relbranch.working_copy import WorkingCopy


@dataclass(frozen=True)
class Started:
    manifest: Path
    entries: tuple[NewEntry, ...] = ()
    files: tuple[Path, ...] = ()
    """Those written beside the manifest."""
    tree: str | None = None
    ok: ClassVar = True

    def to_json(self) -> dict[str, Any]:
        entries, files = [each.entry.ref for each in self.entries], list(map(str, self.files))
        return {
            "ok": True,
            "manifest": str(self.manifest),
            "entries": entries,
            "files": files,
            "tree": self.tree,
        }


def start(copy: WorkingCopy, path: Path, *, picks: str | None = None, branch: str | None = None) -> Started:
    require_new(path, branch)
    new = new_manifest_for(copy, path, branch)
    if picks is None:
        with writing_manifest(path, str(new), {}):
            parse_manifest(str(new), path)
        return Started(path)
    repository = copy.repository(home=new.repo, branch=new.branch)
    base, tip, target = _span(repository, picks, new.branch)
    commits = commits_between(repository.store, [base], tip, "--first-parent")
    if not commits:
        raise UsageError(f"{picks} holds no commit", "write the older commit first; it is left out")
    # Where the picks began, which is not the given base if that has moved on since.
    base = repository.store.commit(commits[0]).parent or base
    reader = _Reader(repository, path, base, commits)
    entries, tree = titled(repository, reader.steps()), repository.store.tree_of(tip)
    text = str(replace(new, branch=branch or target or new.branch, base=base, entries=entries))
    with writing_manifest(path, text, files := reader.files):
        manifest = parse_manifest(text, path)
        assembly = pick_all(copy.workspace(manifest, repository))
        if not assembly.complete or assembly.tree != tree:
            raise Finding(
                f"the picks could not be read back into a manifest that gives {short(tree)}",
                f"nothing was written; if {manifest.lock_path.name} or its records are left from before, delete them",
            )
    repository.answers.save()
    return Started(path, tuple(entries), tuple(files), tree)


def new_manifest_for(copy: WorkingCopy, path: Path, branch: str | None) -> NewManifest:
    """Without `branch`, takes the longest end of the path that names one, as `maintenance/2.5.x.yaml` does."""
    parts = [*path.parent.parts[-3:], bare_name(path)]
    names = [branch] if branch else ["/".join(parts[start:]) for start in range(len(parts))]
    if not copy.is_named:
        placeholder = parse_repo("OWNER/NAME", Path(os.devnull))
        return NewManifest(
            path, placeholder, placeholder, branch or as_branch(names[-1]), copy.upstream_branch
        )
    found = [(name, home) for home, seen in copy.seen_branches().items() for name in names if name in seen]
    name, home = next(iter(found), (branch or as_branch(names[-1]), copy.repo))
    if found and copy.clone and len(copy.clone.remotes) > 1:
        # A personal fork's copy of the branch is often stale.
        home = matching_branches(copy.repository(), [glob.escape(name)])[name].repo
    return copy.new_manifest(path, name, home)


def branch_for(repository: IndexedRepository, revision: str) -> str | None:
    """Gives the revision back if it names a release branch, and not upstream's own."""
    with suppress(BadName, OutOfReach):
        is_branch = repository.project.source(repository.project.name).branch(parse_branch(revision))
        if is_branch and not (repository.main and revision == repository.upstream_branch):
            return revision
    return None


def as_branch(name: str) -> str:
    """Gives a stand-in for a file's name that no branch can have."""
    try:
        return parse_branch(name)
    except BadName:
        return "release"


class _HandPick(NamedTuple):
    commit: str
    """What it did to the branch."""
    original: str
    """The commit or the part that it is."""
    sources: tuple[str, ...]


class _Reader:
    """Reads each commit back as its source with a record of what was changed by hand, or else as itself."""

    def __init__(self, repository: IndexedRepository, path: Path, base: str, commits: list[str]) -> None:
        self._repository, self._path, self._commits = repository, path, commits
        self._hand_made = HandMadeCommits(repository, path, base, commits[-1])
        self._branch = Branch(repository, base)
        self._used: set[Change] = set()
        self._records: dict[Path, Record] = {}

    @property
    def files(self) -> dict[Path, bytes]:
        return {
            **{path: format_record(record).encode() for path, record in self._records.items()},
            **{self._path.parent / name: patch for name, patch in self._hand_made.patches.items()},
        }

    def steps(self) -> list[Step]:
        repository, steps = self._repository, []
        with repository.progress.task("Reading the picks", len(self._commits)) as advance:
            for commit in self._commits:
                if not repository.files(Change(commit)):
                    repository.progress.note(
                        f"{repository.label_and_title(commit)} changes nothing, and is left out"
                    )
                for pick in self._picks_in(commit) if repository.files(Change(commit)) else ():
                    steps.append(self._from_source(pick) or self._as_itself(pick))
                    self._branch = self._branch.with_pick(pick.commit)
                advance(1)
        return list(self._settled(steps))

    def _settled(self, steps: list[Step]) -> Iterator[Step]:
        """A person made these picks, so each entry says whatever a build would ask about it."""
        repository, branch = self._repository, self._branch
        picker = Picker(repository, Series(branch.base, ()), resolvers_for(repository, self._records))
        for step, made in zip(steps, branch.picks, strict=True):
            step = as_recorded(repository, step, self._records)
            result = (after := copy_of(picker)).take(step)
            is_other = result.tree != repository.store.tree_of(made)
            if result.merge_form and (is_other or result.problems):
                step = replace(step, entry=replace(step.entry, merge_form="merge"))
                result = (after := copy_of(picker)).take(step)
            if result.problems:
                reason = f"Picked by hand, although {result.problems[0].message}."
                step = replace(step, entry=replace(step.entry, force=reason))
            picker = after
            yield step

    def _picks_in(self, commit: str) -> list[_HandPick]:
        """Gives a squash or a merge as its parts, if some are upstream's and picking them gives the same tree."""
        repository = self._repository
        if repository.is_on_main_line(commit):
            return [_HandPick(commit, commit, (commit,))]
        found = [part for part in parts(repository, commit) if not part.dropped_by]
        sources = [self._sources_of(part) for part in found]
        copies = [each for each in sources if each]
        before, after = repository.trees(Change(commit))
        landings = upstream_landings(repository, commit)
        if len(landings) == 1 and repository.clean_pick(Change(landings[0]), before) == after:
            return [_HandPick(commit, commit, (landings[0],))]
        # One backport with edits of its own is its source and a record.
        if len(found) == 1 or (len(copies) == 1 and originals(repository, commit)):
            return [_HandPick(commit, commit, copies[0] if copies else ())]
        if landings and (stack := restacked(repository, commit, found)):
            return [
                _HandPick(made, part.commit, own)
                for made, part, own in zip(stack, found, sources, strict=True)
                if repository.files(Change(made))
            ]
        return [_HandPick(commit, commit, ())]

    def _sources_of(self, part: Part) -> tuple[str, ...]:
        """Another release branch's commit may be the source too, if a branch or a tag keeps it."""
        source = named_source(self._repository, part)
        is_lasting = part.source and part.source != source and self._hand_made.is_on_a_ref(part.source)
        return tuple(filter(None, [source, part.source if is_lasting else None]))

    def _as_itself(self, pick: _HandPick) -> Step:
        hand_made = self._hand_made
        patch = (
            None
            if hand_made.is_kept(pick.original)
            else hand_made.as_patch(pick.original, Change(pick.commit))
        )
        step = patch or hand_made.step_for(pick.original)
        return self._forced_if_need_be(step, self._branch, Change(pick.original))

    def _from_source(self, pick: _HandPick) -> Step | None:
        """Gives None if no source can be picked with the objects that can be read."""
        repository = self._repository
        before, after = repository.trees(Change(pick.commit))
        # A source has one set of records, so a second pick of it stands for itself.
        sources = [Change(each) for each in pick.sources if Change(each) not in self._used]
        with suppress(MissingObject):
            exact = (each for each in sources if repository.clean_pick(each, before) == after)
            if source := next(exact, None) or next(iter(sources), None):
                step = self._forced_if_need_be(self._hand_made.step_for(source.commit), self._branch, source)
                if files := file_records(repository.store, draft_pick(repository, source, before), after):
                    record = Record(
                        source.key, step.entry.ref, repository.store.commit(source.commit).subject, files
                    )
                    folder = self._path.with_name(bare_name(self._path) + RESOLUTIONS)
                    self._records[record_path(folder, record)] = record
                self._used.add(source)
                if pick.commit == pick.original:
                    self._note_added_prose(step.entry.ref, pick.commit, source)
                return step
        return None

    def _forced_if_need_be(self, step: Step, branch: Branch, source: Change) -> Step:
        repository, reason = self._repository, None
        if presence(branch, source).status == "present":
            reason = "Picked by hand, although the branch had it."
        elif step.origin and repository.main:
            status = revert_status(repository, source, repository.main)
            reason = (
                "Picked by hand, and since reverted upstream."
                if status.revert and not status.partly
                else None
            )
        return replace(step, entry=replace(step.entry, force=reason))

    def _note_added_prose(self, ref: str, commit: str, source: Change) -> None:
        store = self._repository.store
        known = set(store.commit(source.commit).message.split("\n"))
        body = store.commit(commit).message.split("\n")[1:] if len(store.commit(commit).parents) == 1 else []
        if added := [line for line in body if line not in known and _is_prose(line)]:
            self._repository.progress.note(
                f"{ref} gets its source's message, without what {short(commit)} added ({added[0].strip()}): "
                "keep that as a `note` if it matters"
            )


def _is_prose(line: str) -> bool:
    """Git itself adds the other lines to a pick."""
    return bool(line.strip()) and not re.match(r"\(cherry picked from|#|[\w-]+-by:", line.strip())


def _span(repository: IndexedRepository, picks: str, branch: str) -> tuple[str, str, str | None]:
    """Gives the commit before the picks, the last of them, and the branch that they were for, if known."""
    project, repo = repository.project, repository.project.name
    if ".." in picks:
        return *revision_range(repository, picks), None
    try:
        pull: PullRef = parse_pull(picks, repo)
    except BadName:
        raise UsageError(
            f"{picks!r} is neither a range nor a pull request", "write BASE..TIP, or a PR's number"
        ) from None
    if pull.repo != repo:
        raise UsageError(
            f"{pull} is not a PR of {repo}", f"name its repository with --repository {pull.repo}"
        )
    head = repository.pull_head(pull)
    if not head:
        raise UsageError(
            f"{repo} has no refs/pull/{pull.number}/head", "check the number, or write BASE..TIP"
        )
    facts = repository.pull_facts(pull)
    landed = landed_origin(repository, pull)
    target = repository.store.commit(landed.changes[0].commit).parent if landed else None
    target = target or project.source(repo).branch(facts.base_branch if facts else branch)
    if not target or not (base := merge_base(repository.store, head, target)):
        raise UsageError(
            f"cannot tell which branch {pull} goes into", "name it with --branch, or write BASE..TIP"
        )
    return base, head, facts.base_branch if facts else None
