"""Finds every copy of a pin in a consumer's Bazel files, and moves them by editing in place."""

from __future__ import annotations

import posixpath
import re
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from dataclasses import replace

from relbranch.errors import Finding, Place
from relbranch.pins.archives.urls import (
    Archive,
    Field,
    integrity_of,
    prefix_fields,
    remote_fields,
    remote_identity,
    url_fields,
    with_fields,
)
from relbranch.pins.files import ConsumerFiles, EditedFiles, Edits, Span
from relbranch.pins.formats.bazel.patch_lists import additions, missing_package, removals
from relbranch.pins.formats.bazel.rules import (
    PATCH_KEYS,
    Declaration,
    is_declaration,
    is_template,
    patch_paths,
    source_of,
)
from relbranch.pins.formats.bazel.starlark.reader import ROOT_FILES, Call, Reader
from relbranch.pins.formats.bazel.starlark.values import String, Value
from relbranch.pins.model import Copy, Move, PatchList, PinFormat, Rewrite

_MOVED_KEYS = (
    "url",
    "urls",
    "remote",
    "commit",
    "strip_prefix",
    "sha256",
    "integrity",
    "shallow_since",
    *PATCH_KEYS,
)


class BazelPin(PinFormat):
    """Has no copies if the files below `folder` do not declare the dependency."""

    def __init__(self, files: ConsumerFiles, dependency: str, folder: str = "") -> None:
        self._files, self._dependency = files, dependency
        inside = f"{folder}/".lstrip("/")
        self._paths = sorted(path for path in files.paths if path.startswith(inside) and is_starlark(path))
        files.prefetch(self._paths)
        self._naming = self._files_with([f'"{dependency}"', f"'{dependency}'"])
        reader = self._read(files)
        names = _aliases(reader.calls, dependency)
        named = [call for call in _declared(reader) if call.name in names]
        sources = {_commit_of(call) for call in named} - {None}
        # Another name for the same commit may be declared in a macro that nothing here calls.
        self._mentioning = self._files_with([source[1] for source in sources if source])
        self._read_mentions(reader)
        self._calls = _declared(reader)
        self._is_ours = [call.name in names or _commit_of(call) in sources for call in self._calls]
        self._declarations = self._our_declarations(reader)
        _choose_patch_folders(self._declarations)
        self.other_names = {call.name for call in self._calls} - names
        copies = [each.copy for each in self._declarations if each.call.name in names]
        for each in self._declarations:
            if each.call.name not in names:
                remark = f"{each.call.name} fetches the same commit, so it is a copy of the pin"
                copies.append(replace(each.copy, remarks=(*each.copy.remarks, remark), is_secondary=True))
        self.copies = list(dict.fromkeys(copies))

    def rewrite(self, move: Move) -> Rewrite:
        spans: dict[Span, bytes] = {}
        for declaration in self._declarations:
            for text, fields in _fields(declaration, move):
                spans |= _located(declaration, text, fields)
            spans |= removals(self._files, declaration, move.dropped)
        for old, new in zip(self._declarations, self._read_again(spans), strict=True):
            if _source(new.copy) != _source(_expected(old, move)):
                reason = next(iter(new.copy.contradictions), "its parts share a string")
                raise old.not_understood(f"it would not move as a whole ({reason})")
            if old.prefix and old.copy.archive:
                _confirm_folder(new, _moved_archive(old.copy.archive, move))
            _confirm_patches(old, new, _without(old, move.dropped))
        return Rewrite(spans)

    def without_patches(self, paths: Collection[str]) -> Edits:
        spans = {
            span: new
            for each in self._declarations
            for span, new in removals(self._files, each, paths).items()
        }
        return self._relisted(spans, lambda declaration: _without(declaration, paths))

    def with_patches(self, added: Callable[[PatchList], Sequence[str]]) -> Edits:
        strip = next((each.strip for each in self._declarations if each.strip is not None), 1)
        spans: dict[Span, bytes] = {}
        packages = set()
        for declaration in self._declarations:
            if paths := added(declaration.copy.patch_list):
                spans |= additions(self._files, declaration, paths, strip)
                packages |= {
                    missing_package(self._files, declaration.call.module.root, path) for path in paths
                }
        edits = self._relisted(spans, lambda each: [*_without(each, ()), *added(each.copy.patch_list)])
        return {**edits, **dict.fromkeys(filter(None, packages), b"")}

    def _relisted(self, spans: Mapping[Span, bytes], wanted: Callable[[Declaration], list[str]]) -> Edits:
        for old, new in zip(self._declarations, self._read_again(spans), strict=True):
            _confirm_patches(old, new, wanted(old))
        return self._files.spliced(spans)

    def _read_again(self, spans: Mapping[Span, bytes]) -> list[Declaration]:
        """One string or list may serve several purposes, so the result of an edit must be compared with its aim."""
        if not spans:
            return self._declarations
        reader = self._read(EditedFiles(self._files, self._files.spliced(spans)))
        self._read_mentions(reader)
        self._confirm_others(reader)
        return self._our_declarations(reader)

    def _files_with(self, words: Collection[str]) -> list[str]:
        contents = ((path, self._files.read(path) or b"") for path in self._paths)
        return [path for path, data in contents if any(word.encode() in data for word in words)]

    def _read(self, files: ConsumerFiles) -> Reader:
        reader = Reader(files)
        entries = [path for path in self._paths if not path.endswith(".bzl")]
        # WORKSPACE comes first, as it does for Bazel unless modules are switched on.
        for path in [*sorted(entries, key=lambda path: "MODULE" in path), *self._naming]:
            reader.read(path)
        for path in self._naming:
            reader.read_unused_macros(path)
        for path, error in reader.unreadable.items():
            if path in self._naming:
                raise Finding(
                    f"this file names {self._dependency}, and cannot be read: {error.msg}",
                    "mend it, or leave it out with the consumer's `folder`",
                    place=Place(files.shown(path), error.lineno),
                )
        return reader

    def _read_mentions(self, reader: Reader) -> None:
        for path in self._mentioning:
            reader.read(path)
            reader.read_unused_macros(path)

    def _our_declarations(self, reader: Reader) -> list[Declaration]:
        calls = list(zip(_declared(reader), self._is_ours, strict=True))
        patches = {
            path: call.name for call, is_ours in calls if not is_ours for path in patch_paths(call, reader)
        }
        return [Declaration(call, reader, patches) for call, is_ours in calls if is_ours]

    def _confirm_others(self, reader: Reader) -> None:
        after = _declared(reader)
        if [call.name for call in after] != [call.name for call in self._calls]:
            raise self._declarations[0].not_understood(
                "moving it would change which repositories are declared"
            )
        for old, new, is_ours in zip(self._calls, after, self._is_ours, strict=True):
            if not is_ours and _arguments(old) != _arguments(new):
                raise Finding(
                    f"editing {self._dependency} would change {old.name} too",
                    "they share a string or a list: give each its own",
                    place=Place(self._files.shown(old.module.path), old.line),
                )


def _choose_patch_folders(declarations: Sequence[Declaration]) -> None:
    """A workspace's new patches go beside the pin's old ones, or else beside the macro that declares it."""
    for declaration in declarations:
        root = declaration.call.module.root
        alike = [each for each in declarations if each.call.module.root == root]
        paths = [
            patch.path
            for each in alike
            for patch in each.copy.patch_list.patches[::-1]
            if patch.is_in_consumer
        ]
        macros = (site.module.path for each in alike for site in each.call.sites[:1])
        paths += (path for path in macros if posixpath.dirname(path) != root)
        folder = posixpath.dirname(paths[0]) if paths else posixpath.join(root, "patches")
        patch_list = replace(declaration.copy.patch_list, new_patches_in=folder, workspace=root)
        declaration.copy = replace(declaration.copy, patch_list=patch_list)


def _without(declaration: Declaration, paths: Collection[str]) -> list[str]:
    return [patch.path for patch in declaration.copy.patch_list.patches if patch.path not in paths]


def _confirm_patches(old: Declaration, new: Declaration, wanted: list[str]) -> None:
    if _without(new, ()) != wanted:
        raise old.not_understood(
            "its patches are not a plain list", "write them as a list of labels in the call"
        )


def is_starlark(path: str) -> bool:
    return path.endswith((".bzl", ".MODULE.bazel")) or posixpath.basename(path) in ROOT_FILES


def _declared(reader: Reader) -> list[Call]:
    return [call for call in reader.calls if is_declaration(call) and not is_template(call)]


def _aliases(calls: list[Call], name: str) -> set[str]:
    """Gives a module's name and its `repo_name`, from either."""
    pairs = (
        {call.name, alias.value}
        for call in calls
        if isinstance(alias := call.keywords.get("repo_name"), String)
    )
    return {name}.union(*(pair for pair in pairs if name in pair))


def _commit_of(call: Call) -> tuple[str, str] | None:
    """Gives the repository and the commit. Like GitHub, it passes over digits after the fortieth."""
    source = source_of(call)
    return (source[0], source[1][:40]) if source and re.fullmatch("[0-9a-f]{40,64}", source[1]) else None


def _moved_archive(archive: Archive, move: Move) -> Archive:
    """Gives the new archive, with its folder as the server spells it if it was downloaded."""
    moved = archive.moved(move.repo, move.commit)
    digest = move.digests.get(moved)
    return digest.archive if digest and digest.source == "download" else moved


def _confirm_folder(declaration: Declaration, archive: Archive) -> None:
    top = declaration.prefix.value.partition("/")[0] if declaration.prefix else ""
    if top and top != archive.top_folder:
        raise declaration.not_understood(
            f"its `strip_prefix` would be {top}, and the archive holds {archive.top_folder}",
            "change how `strip_prefix` is put together, so that it gives that folder",
        )


def _fields(declaration: Declaration, move: Move) -> Iterator[tuple[String, list[Field]]]:
    if declaration.remote and declaration.commit:
        yield declaration.remote, remote_fields(declaration.remote.value, move.repo)
        yield _whole(declaration.commit, move.commit)
        # A clone that starts after the commit would not have it.
        since = declaration.call.keywords.get("shallow_since")
        if (
            isinstance(since, String)
            and since.value
            and move.date
            and declaration.commit.value != move.commit
        ):
            yield _whole(since, move.date)
    elif old := declaration.copy.archive:
        new = _moved_archive(old, move)
        for url in declaration.urls:
            yield url, url_fields(url.value, old, new)
        if (prefix := declaration.prefix) and prefix.value:
            yield prefix, prefix_fields(prefix.value, old, new)
        # Of two attributes, an empty one stays empty: Bazel refuses to be given both.
        sha256, integrity = declaration.sha256, declaration.integrity
        if sha256 and (sha256.value or not (integrity and integrity.value)):
            yield _whole(sha256, move.digests[new].sha256)
        if integrity and (checksums := declaration.copy.checksums):
            if value := move.checksums.get(checksums[0]):
                yield _whole(integrity, integrity_of(value, checksums[0].recipes[0].algorithm))
        elif integrity and (integrity.value or not sha256):
            yield _whole(integrity, integrity_of(move.digests[new].sha256))


def _whole(text: String, value: str) -> tuple[String, list[Field]]:
    return text, [(0, len(text.value), value)]


def _located(declaration: Declaration, text: String, fields: list[Field]) -> dict[Span, bytes]:
    located = {}
    for start, stop, value in fields:
        part = text.sliced(start, stop) if text.value else text
        if part.value != value:
            if not part.span:
                raise declaration.not_understood(
                    f"{part.value!r} must become {value!r}, and is not written in one piece",
                    "write it as one plain string; in place of a tag, write its commit once",
                )
            located[part.span] = value.encode()
    return located


def _expected(declaration: Declaration, move: Move) -> Copy:
    copy = replace(declaration.copy, revision=move.commit, contradictions=())
    if copy.archive:
        archive = _moved_archive(copy.archive, move)
        sha256 = None if copy.sha256 is None else move.digests[archive].sha256
        checksums = tuple(
            replace(each, value=move.checksums.get(each, each.value)) for each in copy.checksums
        )
        return replace(
            copy, archive=archive, repository=archive.repository, sha256=sha256, checksums=checksums
        )
    remote = declaration.remote.value if declaration.remote else ""
    return replace(copy, repository=remote_identity(with_fields(remote, remote_fields(remote, move.repo))))


def _source(copy: Copy) -> tuple[object, ...]:
    return (
        copy.revision,
        copy.repository,
        copy.archive,
        copy.sha256,
        [checksum.value for checksum in copy.checksums],
        copy.contradictions,
        copy.patch_list.folder,
    )


def _arguments(call: Call) -> list[Value]:
    return [call.keywords.get(key) for key in _MOVED_KEYS]
