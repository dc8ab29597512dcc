"""Finds and moves a pin in text files. It is an id of the released repository, or what a pattern finds."""

from __future__ import annotations

import re
from collections.abc import Iterator, Sequence
from dataclasses import replace

from relbranch.environment import server_url
from relbranch.errors import EnvironmentFault, Finding, ManifestError, Place, UsageError
from relbranch.git.remotes.project import RelatedRepositories
from relbranch.git.store.diffs import is_binary
from relbranch.manifest.consumers import Consumer, PinFile
from relbranch.pins.archives.urls import (
    Archive,
    is_commit_id,
    remote_fields,
    remote_identity,
    url_fields,
    with_fields,
)
from relbranch.pins.files import ConsumerFiles, Span
from relbranch.pins.formats.text.derived import (
    go_hint,
    go_time,
    go_versions,
    refusals,
    renewed_values,
    sizes_beside,
    stale_vendor_hashes,
    vendor_hashes,
)
from relbranch.pins.formats.text.digests import digest_kind, hexadecimal, read_checksum, spelt_like
from relbranch.pins.formats.text.layout import HEXADECIMAL, URL, block_of, digests_beside, is_in_comment
from relbranch.pins.formats.text.patterns import Word, matches_of, pattern_for, words_in
from relbranch.pins.formats.text.remotes import VARIABLE, is_cloned, other_forks
from relbranch.pins.model import (
    ARCHIVE_SHA256,
    Checksum,
    Copy,
    Move,
    PinFormat,
    Recipe,
    Rewrite,
    is_placeholder,
)
from relbranch.wording import listed, short

MAX_FILE_BYTES = 4 * 2**20

_MOST_FETCHED_IDS = 20
_FETCHER_DISTANCE = 1000
_GO_FILES = ("go.mod", "go.sum", "go.work", "go.work.sum")


class TextPin(PinFormat):
    def __init__(
        self,
        files: ConsumerFiles,
        consumer: Consumer,
        released: RelatedRepositories,
        declared: Sequence[Copy],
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
        if not revisions and any(file.words["digest"] for file in self._files):
            hint = "list the file that holds the commit too, or add a pattern with {commit}"
            raise ManifestError("`files` finds a digest and no commit", hint, place=consumer.place)
        archives = [*(file.archive for file in self._files), *(copy.archive for copy in declared)]
        for file in self._files:
            if file.words["digest"]:
                file.read_checksums(_archive_for(file, revisions[0], archives, declared))
        self.copies = [copy for file in self._files for copy in file.copies()]

    def require_movable(self, commit: str) -> None:
        for file in self._files:
            file.require_movable(commit)

    def rewrite(self, move: Move) -> Rewrite:
        spans = {}
        for file in self._files:
            for word, value in file.new_values(move):
                if word.value != value:
                    spans[Span(file.path, word.start, word.stop)] = value.encode()
        return Rewrite(spans)


def _archive_for(
    file: _TextFile, revision: str, archives: Sequence[Archive | None], declared: Sequence[Copy]
) -> Archive:
    """Gives the archive that a file's digest is of. Where no URL says, the old digest must confirm the guess."""
    values = {hexadecimal(word.value) for word in file.words["digest"]}
    if known := file.archive or next((copy.archive for copy in declared if copy.sha256 in values), None):
        return known
    repo = file.released.name
    owner, _, name = (repo.slug or repo.text).rpartition("/")
    likeliest = Archive("web", server_url() if repo.slug else "", owner, name, revision, "tar.gz")
    return replace(
        next(filter(None, archives), likeliest), revision=file.revision or revision, is_assumed=True
    )


class _TextFile:
    def __init__(
        self,
        files: ConsumerFiles,
        items: Sequence[PinFile],
        released: RelatedRepositories,
        declared: Sequence[Copy],
    ) -> None:
        self._files, self._item, self.path, self.released = files, items[0], items[0].path, released
        self._known = {copy.revision for copy in declared}
        self._name = remote_identity(released.name.location).rpartition("/")[2]
        self._text = self._read()
        self._remarks: list[str] = []
        self._doubt: Finding | None = None
        self.words: dict[str, list[Word]] = {"commit": [], "digest": [], "branch": []}
        for item in items:
            if item.pattern:
                self._match(item, item.pattern)
        self._has_patterns = all(item.pattern for item in items)
        if not self._has_patterns and not self.words["commit"]:
            self.words["commit"] = self._ids()
        longest = max((word.value for word in self.words["commit"]), key=len, default="")
        self.revision = self._commit(longest) or longest
        self._urls = dict(self._archive_urls())
        self._go_versions = go_versions(self._text, self.revision)
        self._ignores_digests = any(item.ignore_digests for item in items)
        if self.revision and not (self.words["digest"] or self._go_versions or self._ignores_digests):
            self._find_digests()
        if self._go_versions and " h1:" in self._text:
            self._remarks.append("Go's sums are not checked: `go mod verify` does that")
        self.archive = self._fetched_archive()
        self._hashed: Archive | None = None
        self._checksums: dict[Word, Checksum] = {}

    def read_checksums(self, archive: Archive) -> None:
        """`archive` is the one that the file's digests are of, if they are of any."""
        self._hashed, text = archive, self._text
        firsts = {word.value: word for word in reversed(self.words["digest"])}
        blocks = {value: block_of(text, word).value for value, word in firsts.items()}
        for word in self.words["digest"]:
            lead = text[max(word.start - _FETCHER_DISTANCE, 0) : word.start]
            place, block = self._place(word.start), blocks[word.value]
            checksum = read_checksum(place, word.value, lead, block, has_url=not archive.is_assumed)
            self._checksums[word] = (
                replace(checksum, stated=None, doubt=self._doubt) if self._doubt else checksum
            )
        for word in sizes_beside(text, self.words["digest"]):
            self._checksums[word] = Checksum(
                self._place(word.start), word.value, (Recipe("archive", "size"),), None
            )

    def copies(self) -> Iterator[Copy]:
        remarks, checksums = (*self._remarks, *self._remote_remarks()), tuple(self._checksums.values())
        if words := self.words["commit"] or self.words["digest"]:
            yield Copy(
                self._place(words[0].start),
                self.revision or (self._hashed.revision if self._hashed else ""),
                self.archive.repository if self.archive else None,
                archive=self._hashed or self.archive,
                sha256=next(
                    (each.value for each in checksums if ARCHIVE_SHA256 in each.recipes and not each.doubt),
                    None,
                ),
                contradictions=tuple(self._contradictions()),
                remarks=remarks,
                is_secondary=True,
                checksums=checksums,
            )
        for word in self.words["branch"][:1]:
            place = self._place(word.start)
            yield Copy(
                place,
                word.value,
                None,
                remarks=() if words else remarks,
                names_branch=True,
                is_secondary=True,
            )

    def require_movable(self, commit: str) -> None:
        if not self.words["commit"] or commit.startswith(self.revision):
            return
        store, text = self.released.store, self._text
        found = list(refusals(store, text, self.words["commit"], self.revision, commit))
        if self.path.rpartition("/")[2] in _GO_FILES:
            found.append((self.words["commit"][0].start, "a version for Go", go_hint("MODULE", commit)))
        found += () if self._ignores_digests else stale_vendor_hashes(store, text, self.revision, commit)
        for start, what, hint in found:
            raise Finding(
                f"{self.path} holds {what}, which relbranch cannot renew", hint, place=self._place(start)
            )

    def new_values(self, move: Move) -> Iterator[tuple[Word, str]]:
        """Keeps the length of an abbreviated id, and the spelling of a digest."""
        for word in self.words["commit"]:
            is_short = HEXADECIMAL.fullmatch(word.value) and len(word.value) < 40
            commit = move.commit[: len(word.value)] if is_short else move.commit
            yield (
                word,
                commit.upper() if word.value.isupper() and HEXADECIMAL.fullmatch(word.value) else commit,
            )
        for word, checksum in self._checksums.items():
            if value := move.checksums.get(checksum):
                yield word, spelt_like(word.value, value)
        if is_commit_id(self.revision) and self.revision != move.commit:
            yield from renewed_values(
                self.released.store, self._text, self.words["commit"], self.revision, move.commit
            )
        for remote in filter(self._is_cloned, other_forks(self._text, move.repo)):
            yield remote, with_fields(remote.value, remote_fields(remote.value, move.repo))
        yield from ((word, move.branch) for word in self.words["branch"])
        for url, old in () if self._has_patterns else self._urls.items():
            new = replace(old.moved(move.repo, move.commit), revision=old.revision)
            for start, stop, value in url_fields(url.value, old, new):
                yield Word(url.start + start, url.value[start:stop]), value

    def _place(self, offset: int) -> Place:
        return self._files.place(self.path, offset)

    def _contradictions(self) -> Iterator[str]:
        store = self.released.store
        for version in self._go_versions if store.has(self.revision) else ():
            if version["time"] != (time := go_time(store, self.revision)):
                yield f"{version['version']} does not have its commit's time, {time}, so Go refuses it"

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
            words = [word for match in ours or matches for word in match[kind]]
            kind = "digest" if kind == "sha256" else kind
            self.words[kind] += words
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

    def _require_one(self, words: list[Word], kind: str) -> None:
        """A recipe may give an archive's SHA-256 and its SHA-512, say. Two digests of a kind are two archives'."""
        kinds: dict[object, dict[str, Word]] = {}
        for word in words:
            if kind == "digest":
                value, key = hexadecimal(word.value), digest_kind(self._text, word.start, word.value)
            else:
                value, key = (kind == "commit" and self._commit(word.value)) or word.value, None
            kinds.setdefault(key, {}).setdefault(value, word)
        for distinct in kinds.values():
            if len(distinct) > 1:
                raise self._ambiguity(list(distinct.values()), kind)

    def _ambiguity(self, words: list[Word], kind: str) -> Finding:
        places = {word: self._place(word.start) for word in words}
        values = listed(f"{word.value[:20]} on line {place.line}" for word, place in places.items())
        hints = [
            f"for line {place.line}, write under `files`: {pattern_for(self.path, self._text, word, kind)}"
            for word, place in list(places.items())[:3]
        ]
        for word in self.words["commit"][:1] if kind == "digest" else ():
            pattern = pattern_for(self.path, self._text, word, "commit")
            hints.append(f"add this for the commit, or give it alone if the pin has no digest: {pattern}")
        message = f"the pin's {kind} in {self.path} is ambiguous: it could be {values}"
        return Finding(message, *hints, place=next(iter(places.values())))

    def _find_digests(self) -> None:
        text, store = self._text, self.released.store
        if is_commit_id(self.revision) and store.has(self.revision):
            text = text.replace(store.tree_of(self.revision), " " * len(self.revision))
        for vendored in vendor_hashes(text):
            text = text[: vendored.start] + " " * len(vendored.value) + text[vendored.stop :]
        digests, is_certain = digests_beside(text, [*self.words["commit"], *self._urls], self._name)
        kinds = {digest_kind(text, word.start, word.value) for word in digests}
        is_doubtful = not is_certain or len(kinds) < len({hexadecimal(word.value) for word in digests})
        is_blank = not self._urls and all(is_placeholder(hexadecimal(word.value)) for word in digests)
        # Patterns are also how a user says that a doubtful digest is not the pin's.
        if self._has_patterns and digests and (is_doubtful or is_blank):
            line = self._place(digests[0].start).line
            self._remarks.append(f"the digest on line {line} is in no pattern, so it does not move")
            return
        self._require_one(digests, "digest")
        self.words["digest"] = digests
        self._doubt = self._ambiguity(digests, "digest") if digests and not is_certain else None

    def _archive_urls(self) -> Iterator[tuple[Word, Archive]]:
        """Gives those that name the pin's commit, or a variable and the released repository."""
        values = {word.value for word in self.words["commit"]}
        for match in URL.finditer(self._text) if values else ():
            url = re.split("[?#]", match[0], maxsplit=1)[0]
            if (archive := Archive.parse(url)) and not VARIABLE.search(archive.repository):
                is_variable = VARIABLE.search(archive.revision) and self._has_our_name(archive.repository)
                if archive.revision in values or is_variable:
                    yield Word(match.start(), url), archive

    def _fetched_archive(self) -> Archive | None:
        """Gives the archive nearest to the digest. It is only assumed if it is in a comment, or one of several."""
        fetched = [url for url in self._urls if not is_in_comment(self._text, url)]
        digest = next((word.start for word in self.words["digest"]), 0)
        if not (nearest := min(fetched or self._urls, key=lambda url: abs(url.start - digest), default=None)):
            return None
        kinds = {(self._urls[url].form == "api", self._urls[url].is_zip) for url in fetched}
        return replace(
            self._urls[nearest],
            revision=self.revision,
            is_assumed=bool(self.words["digest"]) and len(kinds) != 1,
        )

    def _has_our_name(self, identity: str) -> bool:
        return identity.rpartition("/")[2] == self._name

    def _is_cloned(self, remote: Word) -> bool:
        # A file that needs patterns may pin the same project twice.
        return is_cloned(self._text, remote, self.words["commit"], must_be_beside=self._has_patterns)

    def _remote_remarks(self) -> Iterator[str]:
        repo = self.released.name
        staying = (each for each in other_forks(self._text, repo) if not self._is_cloned(each))
        named = {remote_identity(remote.value): remote.start for remote in staying}
        if self._has_patterns and self.archive and not repo.path:
            named[self.archive.repository] = next(iter(self._urls)).start
        for identity, start in named.items():
            if identity != remote_identity(repo.location) and self._has_our_name(identity):
                yield f"line {self._place(start).line} names {identity}, not {repo}, and that URL does not move"
