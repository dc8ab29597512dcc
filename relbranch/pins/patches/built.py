"""Names the patch that each built commit becomes. A name depends on its entry alone, so it lasts between runs."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import PurePath

from relbranch.git.store.objects import Commit
from relbranch.manifest.model import Manifest
from relbranch.names import PullRef
from relbranch.pick.result import Pick, PickResult
from relbranch.pick.series import Entry, PatchRef
from relbranch.pins.patches.header import GeneratedHeader
from relbranch.wording import short
from relbranch.workspace import Workspace


@dataclass(frozen=True, eq=False)
class BuiltPatch:
    entry: Entry
    commit: Commit
    header: GeneratedHeader
    origin: str

    def replaces(self, old: GeneratedHeader) -> bool:
        """A patch of another manifest, such as the last release's, must be of the same change to count."""
        own = self.header
        return old.entry == own.entry and (old.manifest == own.manifest or old.subject == own.subject)


def manifest_label(manifest: Manifest) -> str:
    """Tells manifests apart in what is committed, where no local path may stand."""
    return f"{' '.join(manifest.path.name.split())} ({manifest.branch})"


def file_word(text: str) -> str:
    """Gives what may stand in a file's name, in a Bazel label and in a quilt series."""
    return "-".join(re.findall("[A-Za-z0-9_]+", text))[:60]


def built_patches(workspace: Workspace, assembly: PickResult) -> Iterator[BuiltPatch]:
    manifest, counts = workspace.manifest, Counter[str]()
    for result in assembly.entries:
        for pick in result.picks:
            name, origin = _name_and_origin(workspace, result.entry, pick)
            counts[name] += 1
            if pick.commit:
                commit = workspace.store.commit(pick.commit)
                header = GeneratedHeader(
                    name if counts[name] == 1 else f"{name}.{counts[name]}",
                    manifest_label(manifest),
                    " ".join(commit.message.strip().partition("\n\n")[0].split()),
                    None if pick.change.patch or pick.change.since else pick.change.commit,
                )
                yield BuiltPatch(result.entry, commit, header, origin)


def _name_and_origin(workspace: Workspace, entry: Entry, pick: Pick) -> tuple[str, str]:
    source, upstream = entry.source, workspace.manifest.upstream
    if isinstance(source, PatchRef):
        path = PurePath(source.path)
        return file_word(path.stem) or "patch", f"the patch {' '.join(path.name.split())}"
    if isinstance(source, PullRef):
        owner = "" if source.repo == upstream else f"{file_word(source.repo.slug or 'fork')}-"
        name, origin = f"{owner}pr{source.number}", source.web_url or str(source)
    else:
        # A revert picks a stand-in, whose parent is the commit that it undoes.
        commit = (entry.is_revert and workspace.store.commit(pick.change.commit).parent) or pick.change.commit
        name, origin = short(commit), f"commit {commit}"
    return (f"revert-{name}", f"a revert of {origin}") if entry.is_revert else (name, origin)
