"""Finds and moves a pin in text files. It is an id of the released repository, or what a pattern finds."""

from __future__ import annotations

import base64
import re
from collections.abc import Iterator, Sequence
from dataclasses import replace

from relbranch.environment import server_url
from relbranch.errors import EnvironmentFault, Finding, ManifestError, UsageError
from relbranch.git.remotes.project import Project
from relbranch.git.store.diffs import is_binary
from relbranch.manifest.consumers import Consumer, PinFile
from relbranch.pins.archives.urls import Archive, integrity_of, is_commit_id, remote_identity, url_fields
from relbranch.pins.files import ConsumerFiles, Span
from relbranch.pins.formats.text.digests import HEXADECIMAL, URL, digests_beside, is_in_comment, is_sha256
from relbranch.pins.formats.text.patterns import Word, matches_of, pattern_for, words_in
from relbranch.pins.model import Copy, Move, Rewrite
from relbranch.wording import listed, short

MAX_FILE_BYTES = 4 * 2**20

_MOST_FETCHED_IDS = 20
_SSH_REMOTE = re.compile(r"\bgit@[\w.-]{1,200}:[\w./-]{1,200}")
_VARIABLE = re.compile(r"[${}%@]")


class TextPin:
    def __init__(
        self, files: ConsumerFiles, consumer: Consumer, released: Project, declared: Sequence[Copy]
    ) -> None:
        """`declared` are the copies that other formats have found."""
        items: dict[str, list[PinFile]] = {}
        for item in consumer.files:
            items.setdefault(item.path, []).append(item)
        files.prefetch(items)
        self._files = [_TextFile(files, each, released, declared) for each in items.values()]
        revisions = [
            *filter(None, (file.revision for file in self._files)),
            *(each.revision for each in declared),
        ]
        if not revisions and any(file.words["sha256"] for file in self._files):
            hint = "list the file that holds the commit too, or add a pattern with {commit}"
            raise ManifestError("`files` finds a digest and no commit", hint, place=consumer.place)
        archives = [*(file.archive for file in self._files), *(copy.archive for copy in declared)]
        self._hashed = {
            file: _archive_for(file, revisions[0], archives, declared) for file in self._files if file.sha256
        }
        self.copies = [copy for file in self._files for copy in file.copies(self._hashed.get(file))]

    def rewrite(self, move: Move) -> Rewrite:
        spans = {}
        for file in self._files:
            archive = self._hashed.get(file)
            sha256 = move.digests[archive.moved(move.repo, move.commit)].sha256 if archive else ""
            for word, value in file.new_values(move, sha256):
                if word.value != value:
                    spans[Span(file.path, word.start, word.stop)] = value.encode()
        return Rewrite(spans)


def _archive_for(
    file: _TextFile, revision: str, archives: Sequence[Archive | None], declared: Sequence[Copy]
) -> Archive:
    """Gives the archive that a file's digest is of. Where no URL says, `digests` must confirm the guess."""
    if known := file.archive or next((copy.archive for copy in declared if copy.sha256 == file.sha256), None):
        return known
    repo = file.released.name
    owner, _, name = (repo.slug or repo.text).rpartition("/")
    likeliest = Archive("web", server_url() if repo.slug else "", owner, name, revision, "tar.gz")
    return replace(
        next(filter(None, archives), likeliest), revision=file.revision or revision, is_assumed=True
    )


class _TextFile:
    def __init__(
        self, files: ConsumerFiles, items: Sequence[PinFile], released: Project, declared: Sequence[Copy]
    ) -> None:
        self._files, self._item, self.path, self.released = files, items[0], items[0].path, released
        self._known = {copy.revision for copy in declared}
        self._name = remote_identity(released.name.location).rpartition("/")[2]
        self._text = self._read()
        self._remarks: list[str] = []
        self.words: dict[str, list[Word]] = {"commit": [], "sha256": [], "branch": []}
        for item in items:
            if item.pattern:
                self._match(item, item.pattern)
        self._has_patterns = all(item.pattern for item in items)
        if not self._has_patterns and not self.words["commit"]:
            self.words["commit"] = self._ids()
        longest = max((word.value for word in self.words["commit"]), key=len, default="")
        self.revision = self._commit(longest) or longest
        self._urls = dict(self._archive_urls())
        if self.revision and not self.words["sha256"]:
            self._find_digest()
        self.sha256 = next((_hexadecimal(word.value) for word in self.words["sha256"]), None)
        self.archive = self._fetched_archive()

    def copies(self, hashed: Archive | None) -> Iterator[Copy]:
        """`hashed` is the archive that the file's digest is of."""
        remarks = (*self._remarks, *self._other_remotes())
        if words := self.words["commit"] or self.words["sha256"]:
            yield Copy(
                self._files.place(self.path, words[0].start),
                self.revision or (hashed.revision if hashed else ""),
                self.archive.repository if self.archive else None,
                archive=hashed or self.archive,
                sha256=self.sha256,
                remarks=remarks,
                is_secondary=True,
            )
        for word in self.words["branch"][:1]:
            place = self._files.place(self.path, word.start)
            yield Copy(
                place,
                word.value,
                None,
                remarks=() if words else remarks,
                names_branch=True,
                is_secondary=True,
            )

    def new_values(self, move: Move, sha256: str) -> Iterator[tuple[Word, str]]:
        """Keeps the length of an abbreviated id, and the spelling of a digest."""
        for word in self.words["commit"]:
            is_short = HEXADECIMAL.fullmatch(word.value) and len(word.value) < 40
            commit = move.commit[: len(word.value)] if is_short else move.commit
            yield (
                word,
                commit.upper() if word.value.isupper() and HEXADECIMAL.fullmatch(word.value) else commit,
            )
        for word in self.words["sha256"]:
            digest = sha256.upper() if word.value.isupper() else sha256
            yield word, digest if len(word.value) == 64 else integrity_of(sha256)[-len(word.value) :]
        yield from ((word, move.branch) for word in self.words["branch"])
        for url, old in () if self._has_patterns else self._urls.items():
            new = replace(old.moved(move.repo, move.commit), revision=old.revision)
            for start, stop, value in url_fields(url.value, old, new):
                yield Word(url.start + start, url.value[start:stop]), value

    def _read(self) -> str:
        data, place = self._files.read(self.path), self._item.place
        if data is None:
            is_link = self.path in self._files.paths
            cause = (
                f"{self.path} is a link or a submodule"
                if is_link
                else f"the consumer has no file {self.path}"
            )
            raise ManifestError(
                cause, "write the path of a plain file, from the top of the consumer", place=place
            )
        if len(data) > MAX_FILE_BYTES:
            raise ManifestError(
                f"{self.path} is larger than the limit of {MAX_FILE_BYTES >> 20} MiB", place=place
            )
        if is_binary(data):
            raise ManifestError(f"{self.path} is binary or UTF-16", "save it as UTF-8", place=place)
        return data.decode("latin-1")

    def _match(self, item: PinFile, pattern: str) -> None:
        matches = matches_of(pattern, self._text)
        if not matches:
            raise Finding(
                f"the pattern {pattern!r} matches nothing in {self.path}",
                "copy the text from the file, and put the placeholder where the value stands",
                place=item.place,
            )
        ours = [each for each in matches if any(self._commit(word.value) for word in each.get("commit", ()))]
        for kind in matches[0]:
            self.words[kind] += [word for match in ours or matches for word in match[kind]]
            self._require_one(self.words[kind], kind)

    def _ids(self) -> list[Word]:
        words = words_in(self._text, HEXADECIMAL)
        full = [word for word in words if self.released.store.is_full_id(word.value)]
        ours = [word for word in full if self._commit(word.value)] or self._unfetched_ids(full)
        # A number, such as a date, is no abbreviated id unless it is all that the file holds.
        is_bare = len(self._text.split()) == 1
        ours = ours or [
            each for each in words if (is_bare or not each.value.isdigit()) and self._commit(each.value)
        ]
        if not ours:
            example = pattern_for(self.path, self._text, full[0], "commit") if full else None
            raise Finding(
                f"no id in {self.path} is a commit of {self.released.name}",
                f"if it holds the pin all the same, say where: {example}"
                if example
                else "for a tag or a branch, give a `pattern` with {commit} or {branch} in its place",
                place=self._item.place,
            )
        self._require_one(ours, "commit")
        commit = self._commit(ours[0].value) or ours[0].value.lower()
        return [word for word in words if commit.startswith(word.value.lower())]

    def _unfetched_ids(self, ids: list[Word]) -> list[Word]:
        """Gives those that an archive's URL or the server shows to be ours. With no way to ask, gives all."""
        archives = filter(None, (Archive.parse(match[0]) for match in URL.finditer(self._text)))
        stated = {archive.revision for archive in archives if self._has_our_name(archive.repository)}
        if in_urls := [word for word in ids if word.value in stated]:
            return in_urls
        values = list(dict.fromkeys(word.value.lower() for word in ids))
        found = set()
        for value in values[:_MOST_FETCHED_IDS]:
            try:
                found.add(self.released.find_commit(value))
            except UsageError:
                continue
            except EnvironmentFault:
                self._remarks.append(
                    f"{short(value)} is taken for the pin, though that commit is not available"
                )
                return ids
        return [word for word in ids if word.value.lower() in found]

    def _commit(self, value: str) -> str | None:
        """Gives the full id, if this is the id of a commit of the released repository or the start of one."""
        value = value.lower()
        if is_commit_id(value) and value in self._known:
            return value
        is_id = HEXADECIMAL.fullmatch(value) and len(value) <= 64
        return self.released.store.only_commit_starting(value) if is_id else None

    def _require_one(self, words: list[Word], kind: str, *, is_certain: bool = True) -> None:
        distinct: dict[str, Word] = {}
        for word in words:
            value = _hexadecimal(word.value) if kind == "sha256" else word.value
            distinct.setdefault((kind == "commit" and self._commit(value)) or value, word)
        if len(distinct) == 1 and is_certain:
            return
        places = {word: self._files.place(self.path, word.start) for word in distinct.values()}
        values = listed(f"{word.value[:20]} on line {place.line}" for word, place in places.items())
        hints = [
            f"for line {place.line}, write under `files`: {pattern_for(self.path, self._text, word, kind)}"
            for word, place in list(places.items())[:3]
        ]
        if kind == "sha256":
            for word in self.words["commit"][:1]:
                pattern = pattern_for(self.path, self._text, word, "commit")
                hints.append(f"add this for the commit, or give it alone if the pin has no digest: {pattern}")
        what = "digest" if kind == "sha256" else kind
        message = f"the pin's {what} in {self.path} is ambiguous: it could be {values}"
        raise Finding(message, *hints, place=next(iter(places.values())))

    def _find_digest(self) -> None:
        digests, is_certain = digests_beside(self._text, [*self.words["commit"], *self._urls], self._name)
        if not digests:
            return
        if self._has_patterns:
            line = self._files.place(self.path, digests[0].start).line
            self._remarks.append(f"the digest on line {line} is in no pattern, so it does not move")
            return
        if other := next((word for word in digests if not is_sha256(word.value)), None):
            raise Finding(
                f"the digest beside the pin in {self.path} is not a SHA-256 in a known form, so it cannot be renewed",
                "write it in hexadecimal or as sha256-BASE64; or to move the commit alone, write under `files`: "
                + pattern_for(self.path, self._text, self.words["commit"][0], "commit"),
                place=self._files.place(self.path, other.start),
            )
        self._require_one(digests, "sha256", is_certain=is_certain)
        self.words["sha256"] = digests

    def _archive_urls(self) -> Iterator[tuple[Word, Archive]]:
        """Gives those that name the pin's commit, or a variable and the released repository."""
        values = {word.value for word in self.words["commit"]}
        for match in URL.finditer(self._text) if values else ():
            url = re.split("[?#]", match[0], maxsplit=1)[0]
            if (archive := Archive.parse(url)) and not _VARIABLE.search(archive.repository):
                is_variable = _VARIABLE.search(archive.revision) and self._has_our_name(archive.repository)
                if archive.revision in values or is_variable:
                    yield Word(match.start(), url), archive

    def _fetched_archive(self) -> Archive | None:
        """Gives the archive nearest to the digest. It is only assumed if it is in a comment, or one of several."""
        fetched = [url for url in self._urls if not is_in_comment(self._text, url)]
        digest = next((word.start for word in self.words["sha256"]), 0)
        if not (nearest := min(fetched or self._urls, key=lambda url: abs(url.start - digest), default=None)):
            return None
        kinds = {(self._urls[url].form == "api", self._urls[url].is_zip) for url in fetched}
        return replace(
            self._urls[nearest],
            revision=self.revision,
            is_assumed=bool(self.words["sha256"]) and len(kinds) != 1,
        )

    def _has_our_name(self, identity: str) -> bool:
        return identity.rpartition("/")[2] == self._name

    def _other_remotes(self) -> Iterator[str]:
        repo, own = self.released.name, remote_identity(self.released.name.location)
        remotes = (match for pattern in (URL, _SSH_REMOTE) for match in pattern.finditer(self._text))
        named = {remote_identity(match[0]): match.start() for match in remotes}
        if self._has_patterns and self.archive:
            named[self.archive.repository] = next(iter(self._urls)).start
        for identity, start in named.items() if own not in named and not repo.path else ():
            if self._has_our_name(identity):
                line = self._files.place(self.path, start).line
                yield f"line {line} names {identity}, not {repo}, and that URL does not move"


def _hexadecimal(digest: str) -> str:
    is_base64 = digest.endswith("=") and len(digest.removeprefix("sha256-")) == 44
    return base64.b64decode(digest[-44:]).hex() if is_base64 else digest.lower()
