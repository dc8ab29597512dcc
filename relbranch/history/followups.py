"""Later upstream commits that fix or cite a change, and the earlier ones that a change cites."""

from __future__ import annotations

from collections.abc import Iterator, Sequence

from relbranch.history.changes import Change
from relbranch.history.faults import Role, reads_as_a_fix, reads_as_a_reland, reverts_a_fault, roles_in
from relbranch.history.index.references import PullMention, cites_key, names
from relbranch.history.paths import is_test_or_prose
from relbranch.history.presence.answers import presence_of_all
from relbranch.history.presence.backports import match_of, originals
from relbranch.history.presence.branches import Branch
from relbranch.history.repository import IndexedRepository, as_reference
from relbranch.history.reverts import revert_status, says_it_reverts
from relbranch.names import PullRef

_PROMPT_SECONDS = 30 * 24 * 3600
"""A change that does harm is mostly rolled back within days. A workaround stays for months."""


def follow_ups(repository: IndexedRepository, commits: Sequence[str], pull: PullMention | None) -> list[str]:
    """Gives the follow-ups that stand, for the forms of one change, in order, and its PR."""
    if not (main := repository.main):
        return []
    own = _with_merged(repository, commits)
    ids = [oid for commit in own for oid in (commit, *repository.references(commit).copies)]
    change_ids = [each for commit in own for each in _gerrit_ids(repository, commit)]
    found = []
    keys = [*map(cites_key, ids), *(cites_key(each[1:]) for each in change_ids)]
    keys += [cites_key(pull)] if pull else []
    for commit in repository.index.find(keys, main, after=commits[0]):
        said = repository.references(commit)
        cites_it = (
            any(names(said.cited_commits, oid) for oid in ids)
            or any(names(said.cited_changes, each) for each in change_ids)
            or bool(pull and any(map(pull.may_be, said.cited_pulls)))
        )
        is_later = cites_it and commit not in own and not repository.index.contains(commits[0], commit)
        if is_later and not _belongs_to_a_release(repository, commit, Change(commits[0])):
            found.append(commit)
    if not found:
        return []
    reverts = {each for commit in commits for each in revert_status(repository, Change(commit), main).chain}
    return [
        commit
        for commit in found
        if commit not in reverts and not revert_status(repository, Change(commit), main).revert
    ]


def cited_on(branch: Branch, commits: Sequence[str]) -> list[str]:
    """Gives the commits that a change cites, and that the branch has in its history or as a backport."""
    repository, own = branch.repository, _with_merged(branch.repository, commits)
    cited = dict.fromkeys(each for commit in own for each, _ in _cited(repository, commit, branch.base))
    copied = {each.commit for commit in own for each in originals(repository, commit)} if cited else set()
    return [
        each
        for each in cited
        if each not in own
        and each not in copied
        and (
            branch.has(each)
            or (repository.is_upstream(each) and presence_of_all(branch, [Change(each)]).status == "present")
        )
    ]


def blamed_in(repository: IndexedRepository, commit: str, tip: str) -> list[str]:
    """Gives the commits that a commit, or a merge's own, cites as the cause of a fault. `tip` resolves Change-Ids."""
    own = _with_merged(repository, [commit])
    cited = (
        each
        for one in own
        for each, roles in _cited(repository, one, tip)
        if each not in own
        and _is_blamed(repository, each, roles, one, commit)
        and _may_have_caused(repository, each, one)
    )
    return list(dict.fromkeys(cited))


def _is_blamed(
    repository: IndexedRepository, cause: str, roles: set[Role], commit: str, landing: str
) -> bool:
    """`commit` names the cause, and is `landing` or one of its own commits."""
    store = repository.store
    if "blamed" in roles:
        return True
    if not roles or reads_as_a_reland(repository.title(commit)):
        return False
    if "reverted" in roles:
        age = store.commit(commit).committer.time - store.commit(cause).committer.time
        return reverts_a_fault(
            store.commit(commit).message,
            repository.title(cause),
            is_prompt=age <= _PROMPT_SECONDS,
            is_of_tests=all(map(is_test_or_prose, repository.files(Change(commit)))),
        )
    return any(
        reads_as_a_fix(store.commit(each).message, repository.title(each)) for each in {commit, landing}
    )


def _may_have_caused(repository: IndexedRepository, cause: str, fix: str) -> bool:
    """A bare number may be another project's, as in the notes of a dependency. Then the two share no file."""
    pull = repository.pull_of(cause)
    if not pull or pull.number not in (each.number for each in repository.references(fix).cited_pulls):
        return True
    names = ({path.rpartition("/")[2] for path in repository.files(Change(each))} for each in (cause, fix))
    return bool(set.intersection(*names))


def _cited(repository: IndexedRepository, commit: str, tip: str) -> Iterator[tuple[str, set[Role]]]:
    """Numbers are cited for many reasons, so one counts only in a sentence about a fault."""
    said, found = repository.references(commit), repository.store.commit(commit)
    for name in said.cited_commits:
        # A merge's message may name what it merges.
        if (named := repository.store.only_commit_starting(name)) and named not in found.parents[1:]:
            yield named, roles_in(found.message, name)
    for name in said.cited_changes:
        for each in repository.index.find([f"Change-Id {name}"], tip):
            yield each, roles_in(found.message, name)
    for pull in said.cited_pulls if repository.main else ():
        if _may_be_upstreams(repository, pull) and (roles := roles_in(found.message, str(pull.number))):
            landed = ((each, repository.pull_of(each)) for each in repository.landings(pull.number))
            yield from ((each, roles) for each, own in landed if own and pull.may_be(as_reference(own)))


def _may_be_upstreams(repository: IndexedRepository, pull: PullMention) -> bool:
    own = as_reference(PullRef(repository.upstream.name, pull.number))
    # An upstream that is given by its path is the project that its imports name.
    return not pull.project or pull.project == (own.project or repository.imported_project)


def _with_merged(repository: IndexedRepository, commits: Sequence[str]) -> list[str]:
    """Adds the commits of each merge, which are the ones that later fixes cite."""
    return [*commits, *(each for commit in commits for each in repository.merged_by(commit))]


def _gerrit_ids(repository: IndexedRepository, commit: str) -> list[str]:
    ids = repository.references(commit).change_ids
    return [each.removeprefix("Change-Id ") for each in ids if each.startswith("Change-Id ")]


def _belongs_to_a_release(repository: IndexedRepository, commit: str, change: Change) -> bool:
    """Tells whether the commit is a backport or a revert of a release branch that was merged into main."""
    if repository.is_on_main_line(commit):
        return False
    match = match_of(repository, commit, change)
    if (
        (match and match.says_backport)
        or says_it_reverts(repository, commit, change)
        or originals(repository, commit)
    ):
        return True
    merge = repository.index.merge_of(commit, repository.upstream_tip)
    return repository.files(Change(commit)).keys().isdisjoint(repository.files(Change(merge)))
