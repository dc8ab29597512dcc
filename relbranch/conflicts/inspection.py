"""Holds a resolution to the checks that a build makes, and to what only a conflict can get wrong."""

from __future__ import annotations

import functools
from collections.abc import Iterator, Mapping
from dataclasses import replace

from relbranch.conflicts.definitions import defined_twice
from relbranch.conflicts.losses import brought_in, losses
from relbranch.conflicts.pending import PendingPick, Proposal
from relbranch.conflicts.problems import ProposalProblem
from relbranch.conflicts.syntax import syntax_check
from relbranch.pick.checks.doubled import doubled_lines
from relbranch.pick.checks.model import TriedPick
from relbranch.pick.checks.names.check import NameCheck, Undefined


class Inspection:
    def __init__(self, pending: PendingPick, others: Mapping[str, Proposal], *, checks_names: bool) -> None:
        """While one file is judged, the pick's other conflicted files stand as in `others`."""
        self._pending, self._others = pending, others
        self._names = NameCheck(pending.repository) if checks_names else None
        self._undefined = functools.cache(self._undefined_in)

    def of(self, path: str, proposal: Proposal) -> Proposal:
        """Gives the proposal with its problems."""
        pending, entry = self._pending, proposal.entry
        if pending.marker_in(path, entry):
            return proposal
        store, conflict = pending.store, pending.conflicts[path]
        is_gits_merge = path in pending.draft.driver_paths and entry == pending.untouched(path).entry
        problems = (*self._breaks(path, proposal), *(() if is_gits_merge else losses(store, conflict, entry)))
        foreign = () if proposal.is_own else brought_in(store, conflict, entry)
        return replace(proposal, problems=(*problems, *foreign))

    def _breaks(self, path: str, proposal: Proposal) -> Iterator[ProposalProblem]:
        pending, entry = self._pending, proposal.entry
        tree = pending.tree_with({**self._others, path: proposal})
        if (text := pending.conflicts[path].text) and entry and entry.is_file:
            content = pending.store.blob(entry.oid)
            if not syntax_check(path, text.base, text.ours, text.theirs)(content):
                yield ProposalProblem("syntax", "breaks the file's syntax")
                return
            yield from list(defined_twice(path, text, content)) or self._doubled(path, tree)
        for each in self._undefined(tree):
            if each.path == path:
                yield _as_problem(each, f"on line {each.line}", each.line)
            elif each.path not in pending.conflicts and self._comes_of(path, each):
                yield _as_problem(each, f"at {each.path}:{each.line}", None)

    def _doubled(self, path: str, tree: str) -> Iterator[ProposalProblem]:
        for each in doubled_lines(TriedPick(self._pending.branch, self._pending.change, tree)):
            if each.path == path:
                message = f"has `{each.name}` a second time, on line {each.line}"
                yield ProposalProblem("doubled", message, each.name, each.line)

    def _comes_of(self, path: str, undefined: Undefined) -> bool:
        """What another file lacks is this file's doing if one of its sides, taken whole, has it."""
        pending = self._pending
        _, ours, theirs = pending.conflicts[path].sides
        whole = Proposal("", ours if undefined.is_removed else theirs)
        return undefined not in self._undefined(pending.tree_with({**self._others, path: whole}))

    def _undefined_in(self, tree: str) -> list[Undefined]:
        pending = self._pending
        found = (
            self._names.findings(pending.change, pending.branch.tree, tree).undefined if self._names else ()
        )
        return [each for each in found if each.name not in pending.entry.allow_undefined]


def _as_problem(undefined: Undefined, place: str, line: int | None) -> ProposalProblem:
    name = undefined.name
    if undefined.is_call:
        message = f"leaves a call of `{name}` {place} with arguments that it does not take"
    else:
        message = f"leaves `{name}` undefined {place}"
    return ProposalProblem("undefined", message, name, line)
