"""Commits whose messages tie them to a change. A match only says where to look: the content decides."""

from __future__ import annotations

import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass

from relbranch.history.changes import Change
from relbranch.history.copies.relation import Relation
from relbranch.history.copies.thresholds import A_TRACE
from relbranch.history.index.references import authored_key, cites_key, copies_key, lands_key, names
from relbranch.history.presence.branches import Branch
from relbranch.history.repository import IndexedRepository
from relbranch.history.reverts import revert_status
from relbranch.wording import listed, short

_SAYS_BACKPORT = re.compile(r"\b(?:back[ -]?port|cherry[ -]?pick)[^\n]{0,80}", re.IGNORECASE)
_NUMBERS_AT_THE_END = re.compile(r"(?: \(#[0-9]{1,9}\)){1,4}$")


@dataclass(frozen=True)
class Match:
    commit: str
    evidence: str
    is_exact: bool = True
    """It names all of this very revision, so its lines may have been adapted to the branch."""
    says_backport: bool = True
    """It says that it is a copy, and does not merely mention the change."""
    is_named: bool = True
    """False where only its content ties it to the change. It may then differ only where a pick would conflict."""

    def came_with(self, branch: Branch, commit: str) -> bool:
        """Tells whether the commit of the branch's first parents is this one, or the merge that brought it."""
        index = branch.repository.index
        return commit == self.commit or (
            branch.has(self.commit) and index.merge_of(self.commit, branch.base) == commit
        )

    def overwritten(self, repository: IndexedRepository, change: Change) -> Iterator[bytes]:
        """Gives the lines that other picks in the same squash replaced. A pick's own revert excuses nothing."""
        for other in _in_store(repository, repository.references(self.commit).copies):
            made = repository.delta_near(other, change)
            if other != change.commit and made.added and made.share_in(repository.delta(change).inverse) < 1:
                yield from made.removed


def matches(branch: Branch, change: Change) -> list[Match]:
    """Gives the branch's commits that name the change, those that claim to be its copy first."""
    repository = branch.repository
    own, store = repository.references(change.commit), repository.store
    parts = [] if branch.has(change.commit) else repository.own_commits(change)
    ids, stored = (*_ids(change), *own.copies), _in_store(repository, parts)
    keys = [
        *map(copies_key, (*ids, *parts)),
        *own.change_ids[-1:],
        *map(cites_key, ids),
        *map(cites_key, own.lands),
        *(lands_key(pull.number) for pull in own.lands),
        *(authored_key(store.commit(oid).author.time) for oid in (change.commit, *stored)),
    ]
    named = list(filter(branch.has, _in_store(repository, own.copies)))
    named += repository.index.find(keys, branch.base, after=branch.fork_point(repository.start_of(change)))
    named += _touching(branch, change) if change.patch else []
    picked = {
        commit: _picked_among(repository, commit, parts, stored)
        for commit in named
        if commit != change.commit and not _precedes(branch, commit, change)
    }
    has_all = set(parts) <= {part for each in picked.values() for part in each}
    found = []
    for commit, sources in picked.items():
        # A run's last commit does not speak for the others.
        match = None if change.since else match_of(repository, commit, change)
        # That the branch has one of the PR's commits is no sign of the others.
        if (
            sources
            and (has_all or commit not in sources)
            and not (match and match.is_exact and match.says_backport)
        ):
            how = "is" if commit in sources else "was picked from"
            match = Match(
                commit, f"{short(commit)} {how} the PR's own {listed(map(short, sources), most=3)}", has_all
            )
        found += [match] if match else []
    return sorted(found, key=lambda match: not match.says_backport)


def match_of(repository: IndexedRepository, commit: str, change: Change) -> Match | None:
    """Tells how one commit's message names a change, if it does."""
    own, theirs = repository.references(change.commit), repository.references(commit)
    for source in (*_ids(change), *own.copies):
        if names(theirs.copies, source):
            return Match(commit, f"{short(commit)} was picked from {short(source)}")
        if names(theirs.listed, source):
            return Match(commit, f"{short(commit)} imported {short(source)}")
    if names(own.copies, commit):
        return Match(commit, f"it was picked from {short(commit)}, which is an ancestor")
    if own.change_ids and (change_id := own.change_ids[-1]) in theirs.change_ids:
        # Gerrit's id is shared by every revision of a change.
        return Match(commit, f"{short(commit)} has its {change_id}", is_exact="RevId" in change_id)
    if has_authorship(repository, commit, change.commit):
        is_later = _committed(repository, commit) >= _committed(repository, change.commit)
        return Match(commit, f"{short(commit)} has its author, date and title", is_exact=is_later)
    if change.patch and repository.title(change.commit) in theirs.listed.values():
        return Match(commit, f"{short(commit)} imported a commit with its title")
    return _by_citation(repository, commit, change)


def _by_citation(repository: IndexedRepository, commit: str, change: Change) -> Match | None:
    own, theirs = repository.references(change.commit), repository.references(commit)
    found = repository.store.commit(commit)
    pulls = [pull for pull in own.lands if any(map(pull.may_be, (*theirs.lands, *theirs.cited_pulls)))]
    cited = list(map(str, pulls)) + [oid for oid in theirs.cited_commits if names([oid], change.commit)]
    if not cited:
        return None
    if own.imported and theirs.imported == own.imported:
        is_copy = not repository.is_upstream(commit)
        return Match(commit, f"{short(commit)} is a copy of the import of {cited[0]}", False, is_copy)
    said = " ".join(_SAYS_BACKPORT.findall(found.message))
    said += found.subject if _SAYS_BACKPORT.search(found.subject) else ""
    has_title = _has_title(repository, commit, change.commit)
    says_backport = (has_title or any(each.lstrip("#!") in said for each in cited)) and (
        "revert" in repository.title(change.commit).lower() or "revert" not in found.subject.lower()
    )
    # A PR's number does not say which revision is meant, unless the PR had landed by then.
    is_exact = _committed(repository, commit) >= _committed(repository, change.commit)
    return Match(
        commit,
        f"{short(commit)} {'is a backport of' if says_backport else 'cites'} {cited[0][:10]}",
        is_exact,
        says_backport,
    )


def originals(repository: IndexedRepository, commit: str) -> list[Change]:
    """Gives the stored commits that this one is a copy of, the first original first. A squash is a copy of none."""
    store, own = repository.store, repository.references(commit)
    named = _in_store(repository, own.copies)
    if repository.main and not own.copies and not repository.is_on_main_line(commit):
        keys = [lands_key(pull.number) for pull in (*own.cited_pulls, *own.lands)]
        keys.append(authored_key(store.commit(commit).author.time))
        index, main = repository.index, repository.main
        # Only an id that survives copying is worth a search through the commit's own ancestors.
        by_id = [each for change_id in own.change_ids for each in index.find_by_id(change_id, main, commit)]
        found = [
            *filter(repository.is_upstream, _in_store(repository, own.cited_commits)),
            *index.oldest_first({*by_id, *index.find(keys, main, after=commit)}),
        ]
        named = [
            each
            for each in dict.fromkeys(found)
            if each != commit
            and (repository.is_on_main_line(each) or not repository.is_upstream(commit))
            and (match := match_of(repository, commit, Change(each)))
            and match.says_backport
            and not _is_only_mentioned(repository, commit, each)
        ]
    items = _items(store.commit(commit).message)
    return [
        Change(each)
        for each in named
        if _has_title(repository, commit, each) and items <= _items(store.commit(each).message)
    ]


def _is_only_mentioned(repository: IndexedRepository, commit: str, source: str) -> bool:
    """A fix quotes the id and title of the faulty commit. And "PR 1/5" with "Update" can spell an unrelated PR."""
    if re.search(rf"(?im)^Fixes:[ \t]*(?:commit )?{source[:7]}", repository.store.commit(commit).message):
        return True
    own, theirs = repository.references(commit), repository.references(source)
    if not any(pull.may_be(cited) for pull in theirs.lands for cited in own.cited_pulls):
        return False
    # A backport has the title in its own title, or at the end of a line, and never inside a word or a URL.
    title = rf"(?<![\w/]){re.escape(_sought_title(repository, source))}"
    ends_a_line = re.search(rf"(?m){title}(?: \([#!][0-9]+\))*\W*$", _heading(repository, commit))
    if not (ends_a_line or re.search(rf"{title}(?![\w/])", repository.title(commit))):
        return True
    copy, original = Change(commit), Change(source)
    return repository.files(copy).keys().isdisjoint(repository.files(original)) and not (
        Relation(repository, copy, original).share
    )


def upstream_twin(repository: IndexedRepository, change: Change) -> str | None:
    """Gives the upstream commit that a patch names as its source, if that has the very same lines and no revert."""
    for commit in _in_store(repository, (*_ids(change)[1:], *repository.references(change.commit).copies)):
        if (
            repository.is_upstream(commit)
            and repository.files(Change(commit)).keys() == repository.files(change).keys()
            and repository.delta(Change(commit)) == repository.delta(change)
            and not revert_status(repository, Change(commit), repository.upstream_tip).chain
        ):
            return commit
    return None


def earlier_revisions(branch: Branch, change: Change) -> Iterator[Change]:
    """Gives the commits that the branch picked from the change's PR before it was revised and landed."""
    repository, store = branch.repository, branch.repository.store
    own = repository.references(change.commit)
    if not own.lands or not (touching := _touching(branch, change)):
        return
    parts = list(map(store.commit, _in_store(repository, (change.commit, *repository.own_commits(change)))))
    titles = {*own.listed.values(), *(part.subject for part in parts)}
    authors, message = {part.author.name for part in parts}, _heading(repository, change.commit)
    for commit in touching:
        for source in map(store.commit, _in_store(repository, repository.references(commit).copies)):
            if (
                source.author.name in authors
                and (source.subject in titles or _is_titled(message, _sought_title(repository, source.oid)))
                and not (repository.is_upstream(source.oid) or names(own.listed, source.oid))
            ):
                yield Change(source.oid)


def titled_alike(branch: Branch, change: Change) -> Iterator[Match]:
    """Gives the commits since the change was written that have its title and some of its lines."""
    repository, written = branch.repository, branch.repository.store.commit(change.commit).author.time
    title = _sought_title(repository, change.commit)
    for commit in _touching(branch, change):
        if (
            _committed(repository, commit) >= written
            and _is_titled(_heading(repository, commit), title)
            and Relation(repository, change, Change(commit)).share >= A_TRACE
        ):
            yield Match(commit, f"{short(commit)} has its title and some of its lines", False)


def is_backport(repository: IndexedRepository, commit: str, change: Change) -> bool:
    """Tells whether the commit was made from the change, however much was altered on the way."""
    match = match_of(repository, commit, change)
    parts = repository.own_commits(change)
    if (match and match.says_backport) or _picked_among(
        repository, commit, parts, _in_store(repository, parts)
    ):
        return True
    if _has_title(repository, commit, change.commit):
        return not repository.files(change).keys().isdisjoint(repository.files(Change(commit)))
    return (
        bool(repository.delta(change).size) and Relation(repository, change, Change(commit)).share >= A_TRACE
    )


def _touching(branch: Branch, change: Change) -> list[str]:
    repository = branch.repository
    return branch.commits_touching(repository.files(change), branch.fork_point(repository.start_of(change)))


def _precedes(branch: Branch, commit: str, change: Change) -> bool:
    """Tells whether the change was made on top of the commit, which then cannot be its backport."""
    since = branch.fork_point(branch.repository.start_of(change))
    return since is not None and branch.repository.index.contains(since, commit)


def _ids(change: Change) -> tuple[str, ...]:
    return (change.commit, change.made_from) if change.made_from else (change.commit,)


def _in_store(repository: IndexedRepository, ids: Iterable[str]) -> list[str]:
    return list(filter(None, map(repository.store.only_commit_starting, ids)))


def _picked_among(
    repository: IndexedRepository, commit: str, sources: list[str], stored: list[str]
) -> list[str]:
    copies = repository.references(commit).copies
    alike = {source for source in stored if has_authorship(repository, commit, source)}
    return [source for source in sources if source in alike or names(copies, source)]


def has_authorship(repository: IndexedRepository, commit: str, source: str) -> bool:
    """Tells whether the commit has the source's author, date and title, as a pick does with or without `-x`."""
    store = repository.store
    return store.commit(commit).author == store.commit(source).author and _has_title(
        repository, commit, source
    )


def _has_title(repository: IndexedRepository, commit: str, source: str) -> bool:
    return _is_titled(_heading(repository, commit), _sought_title(repository, source))


def _is_titled(heading: str, title: str) -> bool:
    return bool(title) and title in heading


def _sought_title(repository: IndexedRepository, commit: str) -> str:
    return _NUMBERS_AT_THE_END.sub("", repository.bare_title(commit))


def _heading(repository: IndexedRepository, commit: str) -> str:
    return f"{repository.title(commit)}\n{repository.store.commit(commit).message.strip()[:400]}"


def _committed(repository: IndexedRepository, commit: str) -> int:
    return repository.store.commit(commit).committer.time


def _items(message: str) -> set[str]:
    """Gives the lines of a message's body that start an item, as each commit of a squash does."""
    return set(re.findall(r"^\* .*\S", message, re.MULTILINE))
