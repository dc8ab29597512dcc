"""Tells whether a consumer builds with a change: by the commit that it pins, with its patches applied."""

from __future__ import annotations

import email
import posixpath
import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

from relbranch.errors import EnvironmentFault, RelbranchError
from relbranch.git.process import decode
from relbranch.git.remotes.project import RelatedRepositories
from relbranch.git.store.objects import FILE, TreeEntry
from relbranch.git.store.trees import edit_tree
from relbranch.history.changes import Change
from relbranch.history.presence.answers import presence_of_all
from relbranch.history.presence.branches import Branch
from relbranch.history.presence.check import Verdict
from relbranch.history.repository import IndexedRepository
from relbranch.manifest.consumers import Consumer
from relbranch.names import RepoName
from relbranch.pins.bump import find_pinned
from relbranch.pins.files import ConsumerFiles
from relbranch.pins.model import Copy, PatchFile
from relbranch.pins.patches.patchers import named_paths, why_patcher_cannot_run
from relbranch.pins.patches.sources import Sources
from relbranch.pins.patches.verdicts import try_patch
from relbranch.pins.pin import find_pin
from relbranch.wording import short, short_ids


@dataclass(frozen=True)
class _UntriedPatch:
    path: str
    reason: str
    file_names: frozenset[str] | None
    """The last parts of the paths that it may change. None if it cannot be read."""


class PinnedSources:
    """What one commit of a consumer builds of the dependency."""

    def __init__(
        self,
        repository: IndexedRepository,
        consumer: Consumer,
        files: ConsumerFiles,
        open_project: Callable[[RepoName], RelatedRepositories],
    ) -> None:
        self.error: RelbranchError | None = None
        """Why the pin cannot be read."""
        self._copies: list[_PatchedCopy] = []
        try:
            copies = find_pin(files, consumer, repository.project).copies
        except RelbranchError as error:
            self.error = error
            return
        distinct: dict[object, Copy] = {}
        for copy in copies:
            # A mention in a text file fetches nothing that is known, and a branch beside a commit is only a label.
            is_mention = copy.is_secondary and copy.patch_list.new_patches_in is None
            if not (distinct and is_mention and (copy.names_branch or copy.revision == copies[0].revision)):
                distinct.setdefault((copy.revision, copy.patch_list.patches, copy.patch_list.folder), copy)
        for copy in distinct.values():
            commit = find_pinned(repository.project, copy, open_project)
            self._copies.append(_PatchedCopy(repository, copy, commit, files))

    @property
    def commit(self) -> str | None:
        """Gives what is pinned, if all copies agree on it."""
        pinned = {each.commit or each.copy.revision for each in self._copies}
        return pinned.pop() if len(pinned) == 1 else None

    @property
    def available_commits(self) -> list[str]:
        return [each.commit for each in self._copies if each.commit]

    def verdict(self, changes: Sequence[Change]) -> Verdict:
        if self.error:
            return Verdict("unknown", f"its pin cannot be read: {self.error.message}")
        verdicts = {each.copy.place: each.verdict(changes) for each in self._copies}
        if len({verdict.status for verdict in verdicts.values()}) == 1:
            return next(iter(verdicts.values()))
        parts = (f"{each.status} by {place.file} ({each.evidence})" for place, each in verdicts.items())
        return Verdict("unknown", f"the copies of its pin differ: {'; '.join(parts)}")


class _PatchedCopy:
    def __init__(
        self, repository: IndexedRepository, copy: Copy, commit: str | None, files: ConsumerFiles
    ) -> None:
        self.copy, self.commit, self._repository, self._files = copy, commit, repository, files
        self._patches: dict[str, str] = {}
        """The path of each patch, by the commit that stands in for it."""
        self._untried: list[_UntriedPatch] = []
        if commit:
            self._apply_patches(commit)

    def verdict(self, changes: Sequence[Change]) -> Verdict:
        repository, pinned = self._repository, short_ids(self.copy.revision)
        if not self.commit:
            return Verdict("unknown", f"it pins {pinned}, which is not available here")
        verdict = presence_of_all(Branch(repository, self.commit, tuple(self._patches)), changes)
        names = {posixpath.basename(path) for change in changes for path in repository.files(change)}
        for patch in self._untried:
            if patch.file_names is None or patch.file_names & names:
                return Verdict(
                    "unknown",
                    f"it pins {pinned}, and its patch {patch.path} could not be tried: {patch.reason}",
                )
        evidence = verdict.evidence
        for stand_in, path in self._patches.items():
            evidence = evidence.replace(short(stand_in), f"the patch {path}")
        # A stand-in is in no repository, so the pinned commit is what a user can look at.
        commit = self.commit if verdict.commit in self._patches else verdict.commit
        return replace(verdict, evidence=f"it pins {pinned}: {evidence}", commit=commit)

    def _apply_patches(self, tip: str) -> None:
        patch_list, store = self.copy.patch_list, self._repository.store
        sources = Sources(store, tip, patch_list.folder, patch_list.from_archive)
        why_not = why_patcher_cannot_run(patch_list) if patch_list.patches else None
        for patch in patch_list.patches:
            if why_not or not patch_list.patcher:
                self._note_untried(patch, why_not or "its patcher is not known")
                continue
            try:
                result, after = try_patch(sources, patch, patch_list.patcher, self._files)
            except EnvironmentFault as error:
                self._note_untried(patch, error.message)
                continue
            if result.status in ("fails", "not-checked"):
                self._note_untried(patch, result.detail or result.status)
            elif after.changed != sources.changed:
                tip, sources = self._stand_in(patch, tip, after), after
                self._patches[tip] = patch.path

    def _note_untried(self, patch: PatchFile, reason: str) -> None:
        data = self._files.read(patch.path) if patch.is_in_consumer else None
        names = None if data is None else frozenset(map(posixpath.basename, named_paths(data)))
        self._untried.append(_UntriedPatch(patch.path, reason, names))

    def _stand_in(self, patch: PatchFile, parent: str, after: Sources) -> str:
        store, edits = self._repository.store, dict[str, TreeEntry | None]()
        for path, data in after.changed.items():
            mode = entry.mode if (entry := after.entry(path)) and entry.is_file else FILE
            edits[posixpath.join(after.folder, path)] = (
                None if data is None else TreeEntry(mode, store.write("blob", data))
            )
        signature = store.commit(parent).committer
        tree = edit_tree(store, store.tree_of(parent), edits)
        return store.write_commit(
            tree, [parent], signature, signature, _message_of(self._files.read(patch.path) or b"")
        )


def _message_of(patch: bytes) -> str:
    """Gives the message of a mailed patch, which may name the change that it backports or reverts."""
    mail = email.message_from_string(decode(re.split(rb"(?m)^(?:---|diff )", patch, maxsplit=1)[0]))
    subject = re.sub(r"^\[PATCH[^]]*\] ?", "", " ".join(str(mail["Subject"] or "Patch").split()))
    return f"{subject}\n\n{mail.get_payload()}".strip() + "\n"
