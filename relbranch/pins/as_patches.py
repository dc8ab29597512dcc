"""Works out the edits of `pin --as-patches`: the pin stays, and each built commit becomes a patch of the consumer."""

from __future__ import annotations

import itertools
import posixpath
import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace

from relbranch.errors import Finding, Place
from relbranch.hints import manifest_command
from relbranch.pins.bump import pinned_commit
from relbranch.pins.files import ConsumerFiles, EditedFiles, Edits, Gitlink
from relbranch.pins.leftovers import stale_locks
from relbranch.pins.model import Copy, PatchFile, PatchList, Rejected
from relbranch.pins.patches.built import BuiltPatch, built_patches, file_word, manifest_label
from relbranch.pins.patches.export import PatchedSources, export, fetched_changes
from relbranch.pins.patches.header import GeneratedHeader, read_header
from relbranch.pins.patches.patchers import why_patcher_cannot_run
from relbranch.pins.patches.sources import Sources
from relbranch.pins.patches.verdicts import try_patch
from relbranch.pins.pin import Pin
from relbranch.pins.request import PinRequest
from relbranch.pins.result import ConsumerResult, PatchResult
from relbranch.pins.verify import verify_patches
from relbranch.wording import listed, short, short_ids

Paths = Mapping[tuple[str, BuiltPatch], str]
"""Each patch's file, in each of the consumer's workspaces."""


def plan_patches(request: PinRequest, pin: Pin) -> tuple[ConsumerResult, Edits]:
    try:
        return _Patches(request, pin).plan()
    except Finding as finding:
        result = ConsumerResult(pin.consumer, request.target.commit, pin.copies, findings=(finding,))
        return replace(result, as_patches=True), {}


class _Patches:
    def __init__(self, request: PinRequest, pin: Pin) -> None:
        self._request, self._pin, self._files = request, pin, pin.files
        self._workspace, self._base = request.workspace, request.target.commit
        self._label = manifest_label(self._workspace.manifest)
        self._warnings: list[str] = []
        self._require_base()
        self._lists = [copy.patch_list for copy in _with_lists(pin)]
        self._built = list(self._fetched_patches())
        self._old = dict(self._written_before())

    def plan(self) -> tuple[ConsumerResult, Edits]:
        unlisted = self._to_take_off()
        edits: dict[str, bytes | Gitlink | None] = dict.fromkeys(unlisted)
        edits |= self._pin.without_patches(unlisted)
        pin = self._request.pin_in(EditedFiles(self._files, dict(edits)))
        paths = self._paths(pin)
        edits |= pin.with_patches(lambda each: self._lacking(each, paths))
        edits |= dict.fromkeys(paths.values(), b"")
        edits |= self._contents(self._request.pin_in(EditedFiles(self._files, dict(edits))), paths)
        changes = {path: data for path, data in edits.items() if _differs(data, self._files.read(path))}
        self._require_unedited(changes)
        pin = self._request.pin_in(EditedFiles(self._files, changes))
        result = verify_patches(self._request, pin)
        result = replace(
            result,
            as_patches=True,
            copies=self._pin.copies,
            files=tuple(sorted(changes)),
            patches=tuple(self._outcomes(result.patches, paths, changes)),
            warnings=(
                *result.warnings,
                *self._warnings,
                *self._other_manifests(pin),
                *stale_locks(self._files, changes),
            ),
        )
        return result, changes

    def _require_base(self) -> None:
        manifest, consumer = self._workspace.manifest, self._pin.consumer
        for copy in self._pin.copies:
            if not copy.names_branch and (pinned := pinned_commit(self._workspace, copy)) != self._base:
                raise Finding(
                    f"the patches would be made for {short(self._base)}, the base of the build, "
                    f"and {consumer.name} pins {short_ids(copy.revision)}",
                    f"write `base: {pinned or copy.revision}` in the manifest, and run "
                    + manifest_command("build", manifest.path, "--update"),
                    f"or move the pin first: {manifest_command('pin', manifest.path, '--commit', self._base)}",
                    place=copy.place,
                )
        for copy in self._pin.copies:
            if copy.archive and not copy.archive.is_assumed and copy not in _with_lists(self._pin):
                self._warnings.append(
                    f"{copy.place} names an archive too, and has no list of patches to add to"
                )
        if not _with_lists(self._pin):
            raise Finding(
                f"nothing shows how {consumer.name} applies patches to {consumer.pinned_name}",
                "give the consumer `patches:`, with the folder of a submodule's patches or of a quilt series",
                place=consumer.place,
            )

    def _fetched_patches(self) -> Iterator[BuiltPatch]:
        store, assembly = self._workspace.store, self._request.target.assembly
        assert assembly
        for built in built_patches(self._workspace, assembly):
            if any(fetched_changes(store, built, self._sources(each)) for each in self._lists):
                yield built
            else:
                self._warnings.append(
                    f"{built.entry.ref} changes no file that the consumer fetches, so it gets no patch"
                )

    def _sources(self, patch_list: PatchList) -> Sources:
        return Sources(self._workspace.store, self._base, patch_list.folder, patch_list.from_archive)

    def _written_before(self) -> Iterator[tuple[str, GeneratedHeader]]:
        """Gives this manifest's patches, with any that a killed run left unlisted, and others' that it replaces."""
        in_lists = {patch.path: patch for each in self._lists for patch in each.patches}
        folders, prefix = {each.new_patches_in for each in self._lists}, f"{self._dependency}-"
        beside = (path for path in self._files.paths if posixpath.dirname(path) in folders)
        for path in sorted(
            {*in_lists, *(path for path in beside if posixpath.basename(path).startswith(prefix))}
        ):
            header = read_header(self._files.read(path))
            if not header or (path in in_lists and in_lists[path].shared_with):
                continue
            if path in in_lists:
                if header.manifest == self._label or self._successor(header):
                    yield path, header
            elif header.manifest == self._label and posixpath.basename(path).startswith(
                prefix + header.entry
            ):
                yield path, header

    @property
    def _dependency(self) -> str:
        return file_word(posixpath.basename(self._pin.consumer.pinned_name))

    def _successor(self, header: GeneratedHeader) -> BuiltPatch | None:
        return next((built for built in self._built if built.replaces(header)), None)

    def _to_take_off(self) -> set[str]:
        """Gives the old patches that no entry wants, and those of a list from where its order is wrong."""
        successors = {path: self._successor(header) for path, header in self._old.items()}
        in_lists = {patch.path for each in self._lists for patch in each.patches}
        unwanted = {path for path, built in successors.items() if not built or path not in in_lists}
        # A file that was deleted by hand, to have it written anew, is still on its list.
        unwanted |= {self._new_path(each, built) for each in self._lists for built in self._built} & {
            path for path in in_lists if path not in self._files.paths
        }
        for patch_list in self._lists:
            ours = [each.path for each in patch_list.patches if each.path in successors.keys() - unwanted]
            pairs = itertools.zip_longest(ours, self._built[: len(ours)])
            unwanted |= {
                path for path, _ in itertools.dropwhile(lambda pair: successors[pair[0]] is pair[1], pairs)
            }
        return unwanted

    def _paths(self, pin: Pin) -> Paths:
        """`pin` lists only the old patches that stay where they are."""
        lists, paths = [copy.patch_list for copy in _with_lists(pin)], {}
        for patch_list in lists:
            for path in (patch.path for patch in patch_list.patches if patch.path in self._old):
                if built := self._successor(self._old[path]):
                    paths[patch_list.workspace, built] = path
        for patch_list, built in itertools.product(self._lists, self._built):
            if (patch_list.workspace, built) in paths:
                continue
            path = self._new_path(patch_list, built)
            if patch_list.is_folder:
                path = _sorting_last(path, [*(patch.path for patch in lists[0].patches), *paths.values()])
            if pin.files.read(path) is not None:
                path = f"{path.removesuffix('.patch')}-{file_word(self._workspace.manifest.path.stem)}.patch"
            if pin.files.read(path) is not None or path in pin.files.paths:
                raise Finding(
                    f"the patch of {built.entry.ref} would replace {path}",
                    "rename that file",
                    place=built.entry.place,
                )
            paths[patch_list.workspace, built] = path
        return paths

    def _new_path(self, patch_list: PatchList, built: BuiltPatch) -> str:
        return posixpath.join(
            patch_list.new_patches_in or "", f"{self._dependency}-{built.header.entry}.patch"
        )

    def _lacking(self, patch_list: PatchList, paths: Paths) -> list[str]:
        wanted = (paths[patch_list.workspace, built] for built in self._built)
        return [path for path in wanted if all(patch.path != path for patch in patch_list.patches)]

    def _contents(self, pin: Pin, paths: Paths) -> dict[str, bytes]:
        """Goes down all lists in step, since one file must apply in each."""
        walks = [
            _ListWalk(copy, self._sources(copy.patch_list), pin.files)
            for copy in _with_lists(pin)
            if self._built
        ]
        contents = {}
        with self._workspace.progress.task("Writing the patches"):
            for (workspace, built), path in sorted(
                paths.items(), key=lambda pair: self._built.index(pair[0][1])
            ):
                lists = [walk.advanced_to(path) for walk in walks if walk.workspace == workspace]
                try:
                    contents[path] = export(self._workspace.repository.merger, built, lists)
                except Rejected as refusal:
                    raise Finding(
                        f"{built.entry.ref} cannot be a patch of {pin.consumer.name}: {refusal}",
                        "give the entry `skip: REASON`, or change what is in its way",
                        "or release it, and move the pin: leave out --as-patches",
                        place=built.entry.place,
                    ) from None
        return contents

    def _require_unedited(self, changes: Edits) -> None:
        for path, header in self._old.items():
            if header.is_edited and path in changes:
                raise Finding(
                    f"{path} was edited since relbranch wrote it, and this run would undo that",
                    "to keep the edit, make it a `patch` entry of the manifest; then delete the file, and run again",
                    "or delete its `Written-by` line, which makes it the consumer's own, and `skip` its entry",
                    place=Place(self._files.shown(path)),
                )

    def _outcomes(
        self, results: Sequence[PatchResult], paths: Paths, changes: Edits
    ) -> Iterator[PatchResult]:
        entries = {path: built.header.entry for (_, built), path in paths.items()}
        for result in {result.patch: result for result in results}.values():
            path = result.patch.path
            if path not in entries:
                yield result
            elif path not in changes:
                yield replace(result, entry=entries[path], outcome="unchanged")
            else:
                yield replace(
                    result, entry=entries[path], outcome="rewritten" if path in self._old else "added"
                )
        for path, header in self._old.items():
            if path not in entries:
                patch = PatchFile(path, Place(self._files.shown(path)))
                yield PatchResult(
                    patch, "not-checked", None, dropped=True, entry=header.entry, outcome="removed"
                )

    def _other_manifests(self, pin: Pin) -> Iterator[str]:
        """A renamed manifest does not know its old patches, so one whose entry is gone would stay unseen."""
        paths = {patch.path for copy in pin.copies for patch in copy.patch_list.patches}
        headers = {path: header for path in sorted(paths) if (header := read_header(pin.files.read(path)))}
        suffix = f" ({self._workspace.manifest.branch})"
        for label in dict.fromkeys(header.manifest for header in headers.values()):
            if label != self._label and label.endswith(suffix):
                theirs = listed(path for path, header in headers.items() if header.manifest == label)
                yield f"the patches of {label.removesuffix(suffix)}, another manifest of this branch, stay: {theirs}"


class _ListWalk:
    """Applies the consumer's own patches of one list, as far as the next one that is to be written."""

    def __init__(self, copy: Copy, sources: Sources, files: ConsumerFiles) -> None:
        patch_list = copy.patch_list
        if (reason := why_patcher_cannot_run(patch_list)) or not patch_list.patcher:
            raise Finding(
                f"no patch can be written for this copy of the pin, since none could be tried: {reason}",
                "mend that, or move the pin: leave out --as-patches",
                place=copy.place,
            )
        self.workspace, self._files, self._patches = patch_list.workspace, files, iter(patch_list.patches)
        self._patched = PatchedSources(sources, patch_list.patcher)

    def advanced_to(self, path: str) -> PatchedSources:
        patched = self._patched
        for patch in itertools.takewhile(lambda patch: patch.path != path, self._patches):
            result, patched.sources = try_patch(patched.sources, patch, patched.patcher, self._files)
            if result.status not in ("applies", "misapplies"):
                raise Finding(
                    f"the consumer's own patch {patch.path} comes first, and its status is {result.status}"
                    + f": {result.detail}" * bool(result.detail),
                    "mend it, or take it off its list",
                    place=patch.listed_at,
                )
        return patched


def _with_lists(pin: Pin) -> list[Copy]:
    return [copy for copy in pin.copies if copy.patch_list.new_patches_in is not None]


def _differs(new: bytes | Gitlink | None, old: bytes | None) -> bool:
    """A checkout may have given a file other line ends."""
    return new != old and not (isinstance(new, bytes) and old == new.replace(b"\n", b"\r\n"))


def _sorting_last(path: str, others: Sequence[str]) -> str:
    """Numbers a file of a folder whose patches are applied in the order of their names."""
    folder, name = posixpath.split(path)
    numbers = (re.match(r"(?:z+-)?([0-9]{1,9})", posixpath.basename(other)) for other in others)
    name = f"{max((int(number[1]) for number in numbers if number), default=0) + 1:04}-{name}"
    for prefix in ("", "zz-", "zzzzzzzz-"):
        if (path := posixpath.join(folder, prefix + name)) > max(others, default=""):
            return path
    raise Finding(
        f"no name of a new patch would sort after {max(others)}", "give that file a number at its start"
    )
