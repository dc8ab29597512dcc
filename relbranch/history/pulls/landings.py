"""From a PR's number to the commits that stand for it, however it landed."""

from __future__ import annotations

from collections.abc import Iterable

from relbranch.errors import EnvironmentFault, Finding, OutOfReach, UsageError
from relbranch.git.store.graph import commits_between, merge_base
from relbranch.history.changes import Change, Landing, Origin
from relbranch.history.index.references import lands_key, names
from relbranch.history.pulls.heads import is_change_of, known_head, rebased_commits, without_squashed_base
from relbranch.history.pulls.merged import commits_landed
from relbranch.history.repository import IndexedRepository, as_reference
from relbranch.history.reverts import RevertStatus, revert_status
from relbranch.names import CommitRef, PullRef
from relbranch.wording import listed, short, short_ids

_NAME_THE_COMMITS = "list what you want with `commit:`"


def commit_origin(repository: IndexedRepository, commits: CommitRef) -> Origin:
    project = repository.project
    if not repository.store.only_commit_starting(commits.commit):
        # Upstream's branch is needed anyway, and brings in one request most commits that are listed.
        _ = repository.main
    last = project.find_commit(commits.commit)
    if not commits.since:
        return Origin("commit", (Change(last),))
    project.shallow_boundary()
    # A merge stands for all that it brought, as with `git cherry-pick -m 1`.
    members = commits_between(repository.store, [project.find_commit(commits.since)], last, "--first-parent")
    if not members:
        raise UsageError(
            f"the range {short_ids(str(commits))} holds no commit",
            "write the older commit first; it is left out",
        )
    return Origin("commit", tuple(map(Change, members)))


def pull_origin(repository: IndexedRepository, pull: PullRef, head: str | None = None) -> Origin:
    """Gives what landed, or else the PR's own commits. With `head`, always gives its own commits up to there."""
    if head:
        project = repository.project
        if not repository.store.only_commit_starting(head):
            repository.pull_head(pull)
        head = project.find_commit(head)
        return Origin("head", _own_changes(repository, pull, head), head)
    if landed := landed_origin(repository, pull):
        return landed
    if repository.index.is_shallow(_targets(repository, pull)[0]):
        raise EnvironmentFault(
            f"cannot tell whether {pull} has landed: the history of {pull.repo} is cut short",
            "deepen the shallow copy (git fetch --unshallow), or drop --offline",
        )
    if head := repository.pull_head(pull):
        return Origin("open", _own_changes(repository, pull, head), head)
    raise _not_found(repository, pull)


def landed_origin(repository: IndexedRepository, pull: PullRef) -> Origin | None:
    """Gives what landed. The forge is asked only where no message names the PR, or its head shows another change."""
    tips = _targets(repository, pull)
    named = _commits_naming(repository, pull, tips)
    _require_one_meaning(repository, pull, named)
    if origin := _named_in_history(repository, pull, named, tips):
        return origin
    facts = repository.pull_facts(pull)
    if facts and facts.merged and (commits := commits_landed(repository, pull, facts)):
        is_merge = len(repository.store.commit(commits[-1]).parents) > 1
        return _origin("merge" if is_merge else "rebase" if len(commits) > 1 else "squash", commits)
    if not (facts or named) and (merge := _merge_on_another_branch(repository, pull)):
        return _origin("merge", [merge])
    if head := known_head(repository, pull) if facts and facts.merged else repository.pull_head(pull):
        if repository.index.contains(tips[0], head):
            return _origin("merge", [_merge_of(repository, pull, head, tips[0])])
        if commits := rebased_commits(repository, pull, head, tips[0]):
            return _origin("rebase", commits)
    if facts and facts.merged:
        raise Finding(
            f"{pull} is merged, but its commits cannot be told from their neighbours", _NAME_THE_COMMITS
        )
    if named and head and not facts:
        raise Finding(
            f"{listed(map(short, named))} has the number of {pull}, but that PR's head {short(head)} is another change",
            f"{_NAME_THE_COMMITS}, or take the PR's own commits with `head: {short(head)}`",
        )
    return None


def merged_elsewhere(repository: IndexedRepository, pull: PullRef, origin: Origin) -> str | None:
    """Says so if one of upstream's PRs was merged into another branch, and has not reached the upstream branch."""
    is_upstreams = pull.repo == repository.upstream.name and repository.main
    if origin.head or not is_upstreams or repository.is_upstream(origin.changes[-1].commit):
        return None
    if facts := repository.pull_facts(pull):
        base = facts.base_branch
    elif origin.changes[-1].commit == _merge_on_another_branch(repository, pull):
        base = "another branch"
    else:
        return None
    if base == repository.upstream_branch:
        return None
    return f"{pull} was merged into {base}, and is not on {repository.upstream_branch}"


def _require_one_meaning(repository: IndexedRepository, pull: PullRef, named: dict[str, Landing]) -> None:
    """A mirror on GitHub of a project on GitLab can have pull requests of its own."""
    if pull.is_merge_request or not pull.repo.server or not repository.as_numbered(pull).is_merge_request:
        return
    if repository.project.source(pull.repo).ref(f"refs/pull/{pull.number}/head"):
        raise Finding(
            f"{pull} is a pull request of a mirror, and the number of a merge request too",
            *(
                f"the merge request landed as {short(commit)}: write !{pull.number} for that"
                for commit in named
            ),
            _NAME_THE_COMMITS,
        )


def _origin(landing: Landing, commits: Iterable[str], head: str | None = None) -> Origin:
    return Origin(landing, tuple(map(Change, commits)), head)


def _targets(repository: IndexedRepository, pull: PullRef) -> list[str]:
    """Gives the branches where the PR may have landed, the likeliest first."""
    if pull.repo == repository.upstream.name:
        return [repository.upstream_tip]
    # A fork's PRs go into any of its release branches.
    source = repository.project.source(pull.repo)
    branches = source.branches("*")
    if not branches:
        raise UsageError(f"{pull.repo} has no branches", "check its name")
    first = branches.get(repository.release_branch or "") or branches.get(source.default_branch() or "")
    return list(dict.fromkeys(filter(None, [first, *branches.values()])))


def _named_in_history(
    repository: IndexedRepository, pull: PullRef, named: dict[str, Landing], tips: list[str]
) -> Origin | None:
    # All ways of landing together: a merge can be reverted by a commit that reads like its import.
    originals = _originals(repository, list(named), tips)
    landings = _unreverted(repository, originals, tips)
    urls = {commit for commit in named if any(each.project for each in repository.references(commit).lands)}
    if imports := [
        commit for first, commit in landings.items() if named[first] == "copybara" and first in urls
    ]:
        return _origin("copybara", dict.fromkeys(imports))
    if landings and (head := known_head(repository, pull)):
        if not (confirmed := {commit for commit in originals if is_change_of(repository, commit, head)}):
            return None
        # A reland may take another form, and commits that share a PR's URL stand or fall together.
        if confirmed <= landings.keys() and not landings.keys() <= urls:
            landings = {first: commit for first, commit in landings.items() if first in confirmed}
        if rebased := _rebased_run(repository, pull, head, landings):
            return _origin("rebase", rebased)
    for how in ("copybara", "merge", "squash"):
        if commits := list(
            dict.fromkeys(commit for first, commit in landings.items() if named[first] == how)
        ):
            if len(commits) == 1 or how == "copybara":
                return _origin(how, commits)
            if how == "merge" or not landings.keys() <= urls:
                raise Finding(f"{pull} is claimed by {listed(map(short, commits))}", _NAME_THE_COMMITS)
            return _origin("rebase", commits)
    return None


def _rebased_run(
    repository: IndexedRepository, pull: PullRef, head: str, landings: dict[str, str]
) -> list[str]:
    """Gives the rebased run that holds the landing, since one commit of a run can have the number in its subject."""
    first, commit = next(iter(landings.items()))
    if first != commit or not (repository.main and repository.is_on_main_line(commit)):
        return []
    # A squash can keep the first commit's authorship, so two commits must have landed as they were.
    run = rebased_commits(repository, pull, head, repository.main, least=2)
    return run if len(run) > 1 and landings.keys() <= set(run) else []


def _commits_naming(repository: IndexedRepository, pull: PullRef, tips: list[str]) -> dict[str, Landing]:
    """Gives the commits that say they land the PR, oldest first."""
    is_fork = pull.repo != repository.upstream.name
    is_merge_request = repository.as_numbered(pull).is_merge_request
    found: dict[str, Landing] = {}
    for commit in (
        repository.index.find([lands_key(pull.number)], *tips)
        if is_fork
        else repository.landings(pull.number)
    ):
        said = repository.references(commit)
        for landed, how in said.lands.items():
            if landed.number != pull.number:
                continue
            if landed.is_merge_request:
                named = repository.landed_pull(commit) if is_fork else repository.pull_of(commit)
                # A project that was renamed has its older merge requests under the older path.
                is_ours = named == pull or (
                    is_merge_request
                    and repository.pull_head(pull) in repository.store.commit(commit).parents[1:]
                )
            elif is_merge_request or (not is_fork and repository.is_from_another_history(commit, landed)):
                is_ours = False
            elif landed.project:
                is_ours = _is_named(repository, pull, landed.project) or _imports_head(
                    repository, pull, commit
                )
            elif is_fork and (how == "copybara" or repository.is_upstream(commit)):
                is_ours = False
            elif how == "merge":
                is_ours = not _merges_another(repository, pull, commit, tips[0])
            else:
                # An imported title can end in the number of a PR elsewhere.
                imported = said.imported if how == "squash" else None
                is_ours = not imported or bool(
                    imported.project and not _is_named(repository, pull, imported.project)
                )
            if is_ours:
                found.setdefault(commit, how)
    return found


def _is_named(repository: IndexedRepository, pull: PullRef, project: str) -> bool:
    """Tells whether the PR is that project's. An upstream given by a path or URL is the one that its imports name."""
    if pull.repo.server or pull.repo != repository.upstream.name:
        return project == as_reference(pull).project
    return project == repository.imported_project


def _imports_head(repository: IndexedRepository, pull: PullRef, commit: str) -> bool:
    """Proves that an import under another name is this PR's, as after the repository was renamed."""
    head = repository.pull_head(pull)
    return head is not None and names(repository.references(commit).listed, head)


def _merges_another(repository: IndexedRepository, pull: PullRef, merge: str, tip: str) -> bool:
    """Tells whether a side branch brought the merge from a fork, whose PRs have numbers of their own."""
    if pull.repo != repository.upstream.name or repository.index.contains(tip, merge, first_parent=True):
        return False
    head = repository.pull_head(pull)
    return head is not None and head not in repository.store.commit(merge).parents


def _originals(repository: IndexedRepository, commits: list[str], tips: list[str]) -> list[str]:
    """Leaves out copies and commits of side branches, if others remain."""
    if len(commits) > 1 and len(tips) == 1:
        commits = [
            each for each in commits if repository.index.contains(tips[0], each, first_parent=True)
        ] or commits
    if len(commits) > 1:
        commits = [
            each for each in commits if not set(repository.references(each).copies) & set(commits)
        ] or commits
    if len(commits) > 1 and len(tips) > 1:
        # A copy made without -x has the same author and date, and was committed later.
        by_time = sorted(map(repository.store.commit, commits), key=lambda commit: -commit.committer.time)
        oldest = {commit.author: commit.oid for commit in by_time}.values()
        commits = [commit for commit in commits if commit in oldest]
    return commits


def _unreverted(repository: IndexedRepository, commits: list[str], tips: list[str]) -> dict[str, str]:
    """Drops reverts that kept the PR's subject, and gives each landing with itself or its reland."""
    statuses: dict[str, RevertStatus] = {}
    for commit in commits:
        tip = next((tip for tip in tips[:1] if repository.index.contains(tip, commit)), commit)
        if not any(commit in earlier.chain for earlier in statuses.values()):
            statuses[commit] = revert_status(repository, Change(commit), tip)
    kept = {}
    for commit, status in statuses.items():
        revert = None if status.partly else status.revert
        if not (revert and any(repository.index.contains(later, revert) for later in statuses)):
            kept[commit] = status.reland or commit
    return kept


def _merge_on_another_branch(repository: IndexedRepository, pull: PullRef) -> str | None:
    """Gives the merge of an upstream PR that went into a release branch. Its head would bring that whole branch."""
    if pull.repo != repository.upstream.name:
        return None
    merges, is_merge_request = repository.merges_on_branches, repository.as_numbered(pull).is_merge_request
    # A fork's branches are among those, and only a merge request's line says whose number it is.
    heads = merges if is_merge_request else merges.keys() & {repository.pull_head(pull)}
    found = [
        merge
        for head in heads
        for merge in merges[head]
        for landed in repository.references(merge).lands
        if landed.number == pull.number and repository.is_upstreams_number(landed)
    ]
    return found[0] if len(found) == 1 else None


def _merge_of(repository: IndexedRepository, pull: PullRef, head: str, tip: str) -> str:
    """Gives the merge that brought `head`, where its message does not name the PR."""
    for commit in commits_between(repository.store, [head], tip, "--ancestry-path", "--merges"):
        if head in repository.store.commit(commit).parents[1:]:
            return commit
    raise Finding(
        f"{pull} landed by fast-forward at {short(head)}, and history does not show where it began",
        f"{_NAME_THE_COMMITS}, or drop --offline so that the forge can be asked",
    )


def _own_changes(repository: IndexedRepository, pull: PullRef, head: str) -> tuple[Change, ...]:
    store, index = repository.store, repository.index
    targets = _targets(repository, pull)[:1]
    if pull.repo != repository.upstream.name:
        source = repository.project.source(pull.repo)
        targets += filter(
            None, [repository.main, source.branch(source.default_branch() or repository.release_branch or "")]
        )
    if (facts := repository.pull_facts(pull)) and (
        base := repository.project.source(pull.repo).branch(facts.base_branch)
    ):
        targets.append(base)
    if index.contains(targets[0], head):
        # Its target has it now, so measure from what the target was before the merge.
        landed = landed_origin(repository, pull)
        if not landed or landed.landing != "merge":
            raise Finding(f"{short(head)} is on the branch that {pull} goes into", _NAME_THE_COMMITS)
        targets = list(store.commit(landed.changes[0].commit).parents[:1])
    targets = [target for target in targets if not index.contains(target, head)]
    commits: list[str] = []
    commit: str | None = head if targets else None
    while commit and not any(index.contains(target, commit) for target in targets):
        if store.commit(commit).is_merge:
            # A merge inside the PR can hold edits of its own, which picking the other commits would lose.
            if start := merge_base(store, head, *targets):
                return (Change(head, since=start),)
            commit = None
        else:
            commits.append(commit)
            commit = None if commit in index.shallow_boundary else store.commit(commit).parent
    if not commit:
        raise EnvironmentFault(
            f"{short(head)} has no history in common with the branch that {pull} goes into",
            "check the head; if the copy is shallow, deepen it (git fetch --unshallow)",
        )
    return tuple(map(Change, without_squashed_base(repository, pull, commits[::-1], targets[0])))


def _not_found(repository: IndexedRepository, pull: PullRef) -> UsageError | OutOfReach:
    is_upstream = pull.repo == repository.upstream.name
    where = f"{repository.upstream_branch} of {pull.repo}" if is_upstream else str(pull.repo)
    pull = repository.as_numbered(pull)
    head = f"refs/{'merge-requests' if pull.is_merge_request else 'pull'}/{pull.number}/head"
    message = f"cannot find {pull}: no commit on {where} landed it, and there is no {head}"
    hints = ["check the number; for an unmerged PR, give its revision with `head:`"]
    for commit in repository.index.find([lands_key(pull.number)], _targets(repository, pull)[0]):
        if (imported := repository.references(commit).imported) and imported.number == pull.number:
            hints.append(f"{short(commit)} has that number, but is a PR of {imported.project}")
    if is_upstream and not repository.upstream.branch:
        hints.append(f"if PRs do not land on {repository.upstream_branch}, set `upstream-branch`")
    if not repository.project.source(pull.repo).is_current:
        return OutOfReach(message, "the local copy may be behind: fetch, or drop --offline", *hints)
    return UsageError(message, *hints)
