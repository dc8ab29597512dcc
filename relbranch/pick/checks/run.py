"""The checks that every pick gets. A new one is a module beside this one, listed here."""

from __future__ import annotations

from dataclasses import asdict

from relbranch.pick.checks.doubled import doubled_lines
from relbranch.pick.checks.fidelity import Fidelity, fidelity_of
from relbranch.pick.checks.model import PickCheck, Problem, TriedPick
from relbranch.pick.checks.renames import false_renames

CHECKS: tuple[PickCheck, ...] = (doubled_lines, false_renames)


def check_pick(pick: TriedPick) -> tuple[Fidelity, tuple[Problem, ...]]:
    def work_out() -> object:
        return fidelity_of(pick), [asdict(problem) for check in CHECKS for problem in check(pick)]

    branch = pick.branch
    question = f"{branch.base} {branch.head} with {pick.change} as {pick.tree}"
    fidelity, rows = branch.repository.answers.get(question, work_out)
    return fidelity, tuple(Problem(**row | {"commits": tuple(row["commits"])}) for row in rows)
