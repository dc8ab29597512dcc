"""From a PR's number to the commits that stand for it, however it landed."""

from __future__ import annotations

from relbranch.errors import EnvironmentFault, Finding, OutOfReach, UsageError
from relbranch.history.changes import Change, Landing, Origin
from relbranch.history.claims import imports_key, lands_key, names
from relbranch.history.history import History, as_claim
from relbranch.history.rebased import rebased_commits
from relbranch.history.reverts import Fate, fate
from relbranch.manifest.names import CommitRef, PullRef
from relbranch.repo.graph import commits_between, merge_base
from relbranch.wording import listed, short

_NAME_THE_COMMITS = "list what you want with `commit:`"


def commit_origin(history: History, commits: CommitRef) -> Origin:
    project = history.workspace.project
    last = project.find_commit(commits.commit)
    if not commits.since:
        return Origin("commit", (Change(last),))
    project.cut_commits()
    # A merge stands for all that it brought, as with `git cherry-pick -m 1`.
    members = commits_between(history.store, [project.find_commit(commits.since)], last, "--first-parent")
    if not members:
        raise UsageError(
            f"the range {commits} holds no commit", "write the older commit first; it is left out"
        )
    return Origin("commit", tuple(map(Change, members)))


def pull_origin(history: History, pull: PullRef, head: str | None = None) -> Origin:
    """What landed, or else the PR's own commits. With `head`, always its own commits up to there."""
    if head:
        project = history.workspace.project
        if not history.store.only_commit_starting(head):
            pull_head(history, pull)
        head = project.find_commit(head)
        return Origin("head", _own_changes(history, pull, head), head)
    if landed := landed_origin(history, pull):
        return landed
    if history.index.is_cut(_targets(history, pull)[0]):
        raise EnvironmentFault(
            f"cannot tell whether {pull} has landed: the history of {pull.repo} is cut short",
            "deepen the shallow copy (git fetch --unshallow), or drop --offline",
        )
    if head := pull_head(history, pull):
        return Origin("open", _own_changes(history, pull, head), head)
    raise _not_found(history, pull)


def pull_head(history: History, pull: PullRef) -> str | None:
    return history.workspace.project.source(pull.repo).ref(f"refs/pull/{pull.number}/head")


def landed_origin(history: History, pull: PullRef) -> Origin | None:
    """History is asked first, and GitHub only where no message names the PR."""
    tips = _targets(history, pull)
    if origin := _named_in_history(history, pull, tips):
        return origin
    facts = history.workspace.pull_facts(pull)
    if facts and facts.merged and facts.landed:
        commits = [history.workspace.project.find_commit(commit) for commit in facts.landed]
        is_merge = len(history.store.commit(commits[-1]).parents) > 1
        return Origin(
            "merge" if is_merge else "rebase" if len(commits) > 1 else "squash", tuple(map(Change, commits))
        )
    if head := pull_head(history, pull):
        if history.index.contains(tips[0], head):
            return Origin("merge", (Change(_merge_of(history, pull, head, tips[0])),))
        if commits := rebased_commits(history, pull, head, tips[0]):
            return Origin("rebase", tuple(map(Change, commits)))
    if facts and facts.merged:
        raise Finding(
            f"{pull} is merged, but its commits cannot be told from their neighbours", _NAME_THE_COMMITS
        )
    return None


def _targets(history: History, pull: PullRef) -> list[str]:
    """The branches where the PR may have landed, the likeliest first."""
    workspace = history.workspace
    if pull.repo == workspace.manifest.upstream:
        return [workspace.upstream_tip]
    # A fork's PRs go into any of its release branches.
    source = workspace.project.source(pull.repo)
    branches = source.branches("*")
    if not branches:
        raise UsageError(f"{pull.repo} has no branches", "check its name")
    first = branches.get(workspace.manifest.branch) or branches.get(source.default_branch() or "")
    return list(dict.fromkeys(filter(None, [first, *branches.values()])))


def _named_in_history(history: History, pull: PullRef, tips: list[str]) -> Origin | None:
    found = _claimants(history, pull, tips)
    # All ways of landing together: a merge can be reverted by a commit that reads like its import.
    landings = _standing(history, _originals(history, list(found), tips), tips)
    for how in ("copybara", "merge", "squash"):
        if commits := [commit for first, commit in landings.items() if found[first] == how]:
            commits = list(dict.fromkeys(commits))
            if len(commits) > 1 and how != "copybara":
                raise Finding(f"{pull} is claimed by {listed(map(short, commits))}", _NAME_THE_COMMITS)
            return Origin(how, tuple(map(Change, commits)))
    return None


def _claimants(history: History, pull: PullRef, tips: list[str]) -> dict[str, Landing]:
    """The commits that say they land the PR, oldest first."""
    is_fork = pull.repo != history.workspace.manifest.upstream
    found: dict[str, Landing] = {}
    for commit in history.index.find([lands_key(pull.number)], *tips):
        claims = history.claims(commit)
        for claim, how in claims.lands.items():
            if claim.number != pull.number:
                continue
            if claim.project:
                is_ours = _is_named(history, pull, claim.project, tips[0]) or _imports_head(
                    history, pull, commit
                )
            elif is_fork and (how == "copybara" or history.is_upstream(commit)):
                is_ours = False
            elif how == "merge":
                is_ours = not _merges_another(history, pull, commit, tips[0])
            else:
                # An imported title can end in the number of a PR elsewhere.
                imported = claims.imported if how == "squash" else None
                is_ours = not imported or bool(
                    imported.project and not _is_named(history, pull, imported.project, tips[0])
                )
            if is_ours:
                found.setdefault(commit, how)
    return found


def _is_named(history: History, pull: PullRef, project: str, tip: str) -> bool:
    """An upstream that is given by a path or URL is taken for the project that most of its imports name."""
    if pull.repo.slug or pull.repo != history.workspace.manifest.upstream:
        return project == as_claim(pull).project
    return project == history.index.commonest(imports_key(""), tip)


def _imports_head(history: History, pull: PullRef, commit: str) -> bool:
    """Proves that an import under another name is this PR's, as after the repository was renamed."""
    head = pull_head(history, pull)
    return head is not None and names(history.claims(commit).listed, head)


def _merges_another(history: History, pull: PullRef, merge: str, tip: str) -> bool:
    """A side branch can bring the merges of a fork, whose PRs have numbers of their own."""
    if pull.repo != history.workspace.manifest.upstream or history.index.contains(
        tip, merge, first_parent=True
    ):
        return False
    head = pull_head(history, pull)
    return head is not None and head not in history.store.commit(merge).parents


def _originals(history: History, commits: list[str], tips: list[str]) -> list[str]:
    """Leaves out copies and commits of side branches, if others remain."""
    if len(commits) > 1 and len(tips) == 1:
        commits = [
            each for each in commits if history.index.contains(tips[0], each, first_parent=True)
        ] or commits
    if len(commits) > 1:
        commits = [each for each in commits if not set(history.claims(each).copies) & set(commits)] or commits
    if len(commits) > 1 and len(tips) > 1:
        # A copy made without -x has the same author and date, and was committed later.
        by_time = sorted(map(history.store.commit, commits), key=lambda commit: -commit.committer.time)
        oldest = {commit.author: commit.oid for commit in by_time}.values()
        commits = [commit for commit in commits if commit in oldest]
    return commits


def _standing(history: History, commits: list[str], tips: list[str]) -> dict[str, str]:
    """Drops reverts that kept the PR's subject, and gives each landing with itself or its reland."""
    fates: dict[str, Fate] = {}
    for commit in commits:
        tip = next((tip for tip in tips[:1] if history.index.contains(tip, commit)), commit)
        if not any(commit in earlier.undoings for earlier in fates.values()):
            fates[commit] = fate(history, Change(commit), tip)
    kept = {}
    for commit, ended in fates.items():
        revert = None if ended.partly else ended.revert
        if not (revert and any(history.index.contains(later, revert) for later in fates)):
            kept[commit] = ended.reland or commit
    return kept


def _merge_of(history: History, pull: PullRef, head: str, tip: str) -> str:
    """The merge that brought `head`, where its message does not name the PR."""
    for commit in commits_between(history.store, [head], tip, "--ancestry-path", "--merges"):
        if head in history.store.commit(commit).parents[1:]:
            return commit
    raise Finding(
        f"{pull} landed by fast-forward at {short(head)}, and history does not show where it began",
        f"{_NAME_THE_COMMITS}, or drop --offline so that GitHub can be asked",
    )


def _own_changes(history: History, pull: PullRef, head: str) -> tuple[Change, ...]:
    store, workspace = history.store, history.workspace
    targets = _targets(history, pull)[:1]
    if pull.repo != workspace.manifest.upstream:
        source = workspace.project.source(pull.repo)
        targets += filter(
            None, [history.upstream, source.branch(source.default_branch() or workspace.manifest.branch)]
        )
    if (facts := workspace.pull_facts(pull)) and (
        base := workspace.project.source(pull.repo).branch(facts.base_branch)
    ):
        targets.append(base)
    if history.index.contains(targets[0], head):
        # Its target has it now, so measure from what the target was before the merge.
        landed = landed_origin(history, pull)
        if not landed or landed.landing != "merge":
            raise Finding(f"{short(head)} is on the branch that {pull} goes into", _NAME_THE_COMMITS)
        targets = list(store.commit(landed.changes[0].commit).parents[:1])
    targets = [target for target in targets if not history.index.contains(target, head)]
    start = merge_base(store, head, *targets) if targets else None
    if not start:
        raise EnvironmentFault(
            f"{short(head)} has no history in common with the branch that {pull} goes into",
            "check the head; if the copy is shallow, deepen it (git fetch --unshallow)",
        )
    commits = commits_between(store, targets, head)
    if any(len(store.commit(commit).parents) > 1 for commit in commits):
        # A merge inside the PR can hold edits of its own, which picking the other commits would lose.
        return (Change(head, since=start),)
    return tuple(map(Change, commits))


def _not_found(history: History, pull: PullRef) -> UsageError | OutOfReach:
    workspace = history.workspace
    is_upstream = pull.repo == workspace.manifest.upstream
    where = f"{workspace.upstream_branch} of {pull.repo}" if is_upstream else str(pull.repo)
    message = (
        f"cannot find {pull}: no commit on {where} landed it, and there is no refs/pull/{pull.number}/head"
    )
    hints = ["check the number; for an unmerged PR, give its revision with `head:`"]
    for commit in history.index.find([lands_key(pull.number)], _targets(history, pull)[0]):
        if (imported := history.claims(commit).imported) and imported.number == pull.number:
            hints.append(f"{short(commit)} has that number, but is a PR of {imported.project}")
    if is_upstream and not workspace.manifest.upstream_branch:
        hints.append(f"if PRs do not land on {workspace.upstream_branch}, set `upstream-branch`")
    if not workspace.project.source(pull.repo).is_current:
        return OutOfReach(message, "the local copy may be behind: fetch, or drop --offline", *hints)
    return UsageError(message, *hints)
