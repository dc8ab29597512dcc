"""Finding every copy of a pin in a consumer's Bazel files, and moving them by editing in place."""

from __future__ import annotations

import posixpath
import re
from collections.abc import Collection, Iterator, Mapping
from dataclasses import replace

from relbranch.errors import Finding, Place
from relbranch.manifest.consumers import Consumer
from relbranch.names import RepoName
from relbranch.pins.bazel_rules import Declaration, integrity_of, is_declaration
from relbranch.pins.files import ConsumerFiles, EditedFiles, Edits
from relbranch.pins.model import Copy, Pin
from relbranch.pins.starlark.reader import ROOT_FILES, Call, Reader
from relbranch.pins.starlark.values import Span, Text, Value
from relbranch.pins.urls import (
    Archive,
    Field,
    is_commit_id,
    prefix_fields,
    remote_fields,
    remote_identity,
    url_fields,
    with_fields,
)

_MOVED_KEYS = ("url", "urls", "remote", "commit", "strip_prefix", "sha256", "integrity")


class BazelPin(Pin):
    """Has no copies if the files do not declare the dependency."""

    def __init__(self, files: ConsumerFiles, consumer: Consumer) -> None:
        self._files, self._consumer = files, consumer
        inside = f"{consumer.folder}/".lstrip("/")
        self._paths = sorted(path for path in files.paths if path.startswith(inside) and _is_starlark(path))
        files.prefetch(self._paths)
        reader = self._read()
        names = {consumer.dependency} | {
            call.name
            for call in reader.calls
            if call.keywords.get("repo_name") == Text.of(consumer.dependency)
        }
        self.declared = [call for call in reader.calls if is_declaration(call)]
        """The calls of every dependency, this one included."""
        self._declarations = [Declaration(call, reader) for call in self.declared if call.name in names]
        self._others = [call for call in self.declared if call.name not in names]
        self.copies = list(dict.fromkeys(declaration.copy for declaration in self._declarations))

    def moved(
        self, repo: RepoName, commit: str, digests: Mapping[Archive, str], dropped: Collection[str] = ()
    ) -> Edits:
        replacements: dict[Span, str] = {}
        for declaration in self._declarations:
            for text, fields in _fields(declaration, repo, commit, digests):
                replacements |= _located(declaration, text, fields)
            for label in declaration.patch_labels:
                if label.listed_at and declaration.patch_file(label).path in dropped:
                    replacements[self._with_separator(label.listed_at)] = ""
        contents = self._spliced(replacements)
        # One string may serve several purposes, so the result is read again and compared with the aim.
        after = BazelPin(EditedFiles(self._files, contents), self._consumer) if contents else self
        self._confirm_others(after)
        for old, new in zip(self._declarations, after._declarations, strict=True):
            if _source(new.copy) != _source(_expected(old, repo, commit, digests)):
                reason = next(iter(new.copy.contradictions), "its parts share a string")
                raise old.obscure(f"it would not move as a whole ({reason})")
            kept = tuple(patch for patch in old.copy.series.patches if patch.path not in dropped)
            if new.copy.series.patches != kept:
                raise old.obscure("its patches are not a plain list", "edit the list by hand")
        return contents

    def leftovers(self, edits: Edits, commit: str) -> list[Place]:
        old = {copy.revision for copy in self.copies if is_commit_id(copy.revision)} - {commit}
        places = []
        for path in self._paths:
            data = edits[path] if path in edits else self._files.read(path)
            for number, line in enumerate(data.split(b"\n") if isinstance(data, bytes) else [], 1):
                if any(each.encode() in line.partition(b"#")[0] for each in old):
                    places.append(Place(self._files.shown(path), number))
        return places

    def _read(self) -> Reader:
        reader, name = Reader(self._files), self._consumer.dependency.encode()
        contents = {path: self._files.read(path) or b"" for path in self._paths}
        naming = [path for path, data in contents.items() if b'"%s"' % name in data or b"'%s'" % name in data]
        entries = [path for path in self._paths if not path.endswith(".bzl")]
        # WORKSPACE comes first, as it does for Bazel unless modules are switched on.
        for path in [*sorted(entries, key=lambda path: "MODULE" in path), *naming]:
            reader.read(path)
        for path in naming:
            reader.read_unused_macros(path)
        for path, error in reader.unreadable.items():
            if path in naming:
                raise Finding(
                    f"this file names {self._consumer.dependency}, and cannot be read: {error.msg}",
                    "mend it, or leave it out with the consumer's `folder`",
                    place=Place(self._files.shown(path), error.lineno),
                )
        return reader

    def _with_separator(self, item: Span) -> Span:
        """A list item with its comma, and with its whole line if it stands alone."""
        data = self._files.read(item.path) or b""
        line_start = data.rfind(b"\n", 0, item.start) + 1
        rest = re.compile(rb"[ \t]*,?[ \t]*((?:#[^\n]*|\r)?\n)?").match(data, item.stop)
        assert rest
        if rest[1] and not data[line_start : item.start].strip():
            return Span(item.path, line_start, rest.end())
        return item._replace(stop=rest.start(1) if rest[1] else rest.end())

    def _spliced(self, replacements: dict[Span, str]) -> dict[str, bytes]:
        contents: dict[str, bytes] = {}
        for span in sorted(replacements, reverse=True):
            # A slice, such as COMMIT[:7], moves with the whole.
            if not any(other != span and other.holds(span) for other in replacements):
                data = contents.get(span.path) or self._files.read(span.path) or b""
                contents[span.path] = data[: span.start] + replacements[span].encode() + data[span.stop :]
        return contents

    def _confirm_others(self, after: BazelPin) -> None:
        if [call.name for call in after.declared] != [call.name for call in self.declared]:
            raise self._declarations[0].obscure("moving it would change which repositories are declared")
        for old_call, new_call in zip(self._others, after._others, strict=True):
            if _arguments(old_call) != _arguments(new_call):
                raise Finding(
                    f"moving {self._consumer.dependency} would change {old_call.name} too",
                    "they share a string: give each its own",
                    place=Place(self._files.shown(old_call.module.path), old_call.line),
                )


def _is_starlark(path: str) -> bool:
    return path.endswith((".bzl", ".MODULE.bazel")) or posixpath.basename(path) in ROOT_FILES


def _fields(
    declaration: Declaration, repo: RepoName, commit: str, digests: Mapping[Archive, str]
) -> Iterator[tuple[Text, list[Field]]]:
    if declaration.remote and declaration.commit:
        yield declaration.remote, remote_fields(declaration.remote.value, repo)
        yield _whole(declaration.commit, commit)
    elif old := declaration.copy.archive:
        new = old.moved(repo, commit)
        for url in declaration.urls:
            yield url, url_fields(url.value, old, new)
        if (prefix := declaration.prefix) and prefix.value:
            yield prefix, prefix_fields(prefix.value, old, new)
        # Of two attributes, an empty one stays empty: Bazel refuses to be given both.
        sha256, integrity = declaration.sha256, declaration.integrity
        if sha256 and (sha256.value or not (integrity and integrity.value)):
            yield _whole(sha256, digests[new])
        if integrity and (integrity.value or not sha256):
            yield _whole(integrity, integrity_of(digests[new]))


def _whole(text: Text, value: str) -> tuple[Text, list[Field]]:
    return text, [(0, len(text.value), value)]


def _located(declaration: Declaration, text: Text, fields: list[Field]) -> dict[Span, str]:
    located = {}
    for start, stop, value in fields:
        part = text.cut(start, stop) if text.value else text
        if part.value != value:
            if not part.span:
                raise declaration.obscure(
                    f"{part.value!r} must become {value!r}, and is not written in one piece",
                    "write it as one plain string; in place of a tag, write its commit once",
                )
            located[part.span] = value
    return located


def _expected(declaration: Declaration, repo: RepoName, commit: str, digests: Mapping[Archive, str]) -> Copy:
    copy = replace(declaration.copy, revision=commit, contradictions=())
    if copy.archive:
        archive = copy.archive.moved(repo, commit)
        sha256 = None if copy.sha256 is None else digests[archive]
        return replace(copy, archive=archive, repository=archive.repository, sha256=sha256)
    remote = declaration.remote.value if declaration.remote else ""
    return replace(copy, repository=remote_identity(with_fields(remote, remote_fields(remote, repo))))


def _source(copy: Copy) -> tuple[object, ...]:
    return copy.revision, copy.repository, copy.archive, copy.sha256, copy.contradictions, copy.series.folder


def _arguments(call: Call) -> list[Value]:
    return [call.keywords.get(key) for key in _MOVED_KEYS]
