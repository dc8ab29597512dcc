"""How a built commit compares with its source."""

from __future__ import annotations

import difflib
from collections.abc import Iterator

from relbranch.diff.deltas import TELLING_LINE_BYTES
from relbranch.git.store.diffs import bare_patch
from relbranch.git.store.objects import TreeEntry
from relbranch.git.store.store import Store
from relbranch.history.changes import Change
from relbranch.history.contents import Contents
from relbranch.history.presence.branches import Branch
from relbranch.pick.result import Fidelity, Pick
from relbranch.wording import listed

_Sides = tuple[TreeEntry | None, TreeEntry | None]


def compare(branch: Branch, change: Change, tree: str) -> tuple[Fidelity, tuple[str, ...]]:
    """Gives the fidelity of the pick that turns the branch into `tree`, and warnings about where its lines went."""
    question = f"{branch.base} {branch.head} with {change} as {tree}"
    fidelity, warnings = branch.repository.answers.get(question, lambda: _compare(branch, change, tree))
    return fidelity, tuple(warnings)


def _compare(branch: Branch, change: Change, tree: str) -> tuple[Fidelity, list[str]]:
    repository, contents = branch.repository, branch.repository.contents
    wanted, made = repository.files(change), contents.changes(branch.tree, tree)
    differing = [path for path in sorted({*wanted, *made}) if wanted.get(path) != made.get(path)]
    source = contents.delta(*repository.trees(change), differing)
    result = contents.delta(branch.tree, tree, differing)
    warnings = [
        f"{path} already has lines that this adds: the change may now be there twice"
        for path in differing
        if path in wanted and path in made and _doubles(contents, wanted[path], made[path])
    ]
    warnings += _false_renames(branch, change, tree)
    if source == result and len(wanted) == len(made):
        return "identical", warnings
    has_other_lines = result.added - source.added or result.removed - source.removed
    return "adapted" if has_other_lines else "partial", warnings


def _doubles(contents: Contents, wanted: _Sides, made: _Sides) -> bool:
    """Tells whether most lines that were new to the source's file stood in ours already, and it gains them again."""
    added = {line for line in contents.file_delta(*wanted).added if len(line.strip()) >= TELLING_LINE_BYTES}
    again = contents.lines_among(added & contents.file_delta(*made).added.keys(), made[0])
    not_new = contents.lines_among(added, wanted[0]) if again else set()
    return len(again - not_new) * 2 > len(added - not_new)


def _false_renames(branch: Branch, change: Change, tree: str) -> Iterator[str]:
    """Warns where git paired a missing file with one that looks alike, and history shows no such rename."""
    repository = branch.repository
    wanted = repository.files(change)
    lacking = [
        path for path, (before, _) in wanted.items() if before and not branch.entry_at(branch.head, path)
    ]
    made = repository.contents.changes(branch.tree, tree)
    others = [path for path, (before, _) in made.items() if before and path not in wanted]
    if not (lacking and others):
        return
    merged = repository.contents.changes(branch.tree, repository.pick(change, branch.tree).tree)
    names = {path: branch.log_of(path, repository.start_of(change))[-1].path for path in lacking}
    if strangers := [path for path in others if path in merged and path not in names.values()]:
        sources = [path for path in lacking if names[path] not in others] or lacking
        yield (
            f"git took {listed(strangers)} for {listed(sources)} renamed, and put the change there, "
            "but history shows no such rename"
        )


def difference(
    store: Store, one: list[tuple[str, str]], other: list[tuple[str, str]], labels: tuple[str, str]
) -> list[str]:
    """Gives a diff of two diffs, each given as pairs of trees. Context, which differs by branch, is left out."""
    first, second = [
        [
            line
            for trees in side
            for line in bare_patch(store, *trees)
            if line.startswith(("+", "-", "Binary", "new ", "old "))
        ]
        for side in (one, other)
    ]
    return list(difflib.unified_diff(first, second, *labels, lineterm=""))


def difference_from_source(store: Store, pick: Pick) -> list[str]:
    start = pick.change.since or store.commit(pick.change.commit).parent
    source = store.tree_of(start), store.tree_of(pick.change.commit)
    return difference(
        store, [source], [(store.tree_of(pick.onto), store.tree_of(pick.commit))], ("source", "built")
    )
