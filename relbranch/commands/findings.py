"""What stops a build, each with the ways to get past it."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING

from relbranch.errors import Finding
from relbranch.hints import manifest_command
from relbranch.history.changes import Change
from relbranch.history.pulls.ranges import entry_name
from relbranch.manifest.writer import as_yaml
from relbranch.names import as_typed
from relbranch.pick.advice import is_entry_of
from relbranch.pick.checks.model import Problem
from relbranch.pick.result import EntryResult
from relbranch.pick.series import Entry
from relbranch.wording import listed, short, short_ids

if TYPE_CHECKING:
    from relbranch.commands.assembly import Assembly

_MOST_NAMES = 5
_FORMS = {"commits": "its own commits", "merge": "the merge's whole change as one commit"}


class Hints:
    """Says how to change the manifest. `backport` has its own, since its options write the manifest."""

    def to_set(self, assembly: Assembly, entry: Entry, key: str, *values: str) -> str:
        value = as_yaml([*entry.allow_undefined, *values]) if key == "allow-undefined" else values[0]
        return f"write `{key}: {value}` in its entry"

    def to_take(self, assembly: Assembly, entry: Entry, prerequisites: Sequence[str]) -> str | None:
        """Gives the command that lists the commits which clear the entry's conflict."""
        # `add` goes by the lock, so it would not meet the conflict of an update.
        if assembly.is_update:
            return None
        ref = as_typed(entry.source, assembly.manifest.upstream)
        return manifest_command("add", assembly.manifest.path, ref, "--with-prerequisites")

    def to_add(self, assembly: Assembly, entry: Entry, commits: Sequence[str]) -> str:
        """Gives the command that lists those commits above the entry, and what they need in turn."""
        manifest = assembly.manifest
        refs = (
            as_typed(entry_name(assembly.repository, Change(each)), manifest.upstream) for each in commits
        )
        before = as_typed(entry.change, manifest.upstream)
        return manifest_command(
            "add", manifest.path, *map(short_ids, refs), "--before", before, "--with-prerequisites"
        )


MANIFEST_HINTS = Hints()


def findings_of(assembly: Assembly, result: EntryResult, hints: Hints) -> Iterator[Finding]:
    entry = result.entry
    if result.status == "conflict":
        yield conflict_finding(assembly, result, hints)
    for advice in result.advice:
        if advice.kind == "reverted" and not entry.force:
            yield Finding(
                f"{entry.ref}: {advice.message}", *_keep_or_skip(assembly, result, hints), place=entry.place
            )
    if result.undefined:
        yield _names_finding(assembly, result, hints)
    if edits := [each for each in result.problems if each.kind == "merge-edits"]:
        yield _merge_finding(assembly, entry, edits, hints)
    for problem in (each for each in result.problems if each not in edits):
        lines = _keep_or_skip(assembly, result, hints)
        if problem.kind == "ambiguous-patch":
            lines.insert(0, "make the patch again from this branch, with no diff in its message")
        if problem.kind == "local-driver":
            lines.insert(
                0, "commit that line to the branch's .gitattributes: the file is then a conflict to resolve"
            )
        if problem.commits and not entry.is_revert and not entry.backported_as:
            commit = short(problem.commits[0])
            how = hints.to_set(assembly, entry, "backported-as", commit)
            lines.insert(0, f"if {commit} is its backport, {how}")
        yield Finding(f"{entry.ref}: {problem.message}", *lines, place=entry.place)


def conflict_finding(assembly: Assembly, result: EntryResult, hints: Hints = MANIFEST_HINTS) -> Finding:
    entry, pick = result.entry, result.picks[-1]
    lines = [refusal for each in result.picks for refusal in each.refusals]
    if pick.driver_paths:
        lines.append(
            f"both sides changed {listed(pick.driver_paths)}, whose merge driver relbranch does not run"
        )
    if pick.clean_form:
        how = hints.to_set(assembly, entry, "as", pick.clean_form)
        what = "with all of its commits" if pick.clean_form == "commits" else "as one commit"
        lines.append(f"it applies cleanly {what}: {how}")
    for advice in (each for each in result.advice if each.kind == "prerequisite"):
        lines.append(advice.message)
        if not result.provisional and (command := hints.to_take(assembly, entry, advice.commits)):
            lines.append(f"to take what it needs: {command}")
    if result.provisional:
        lines.append("this is provisional: it may go away once the conflict above is resolved")
    elif pick.can_be_resolved:
        command = manifest_command("resolve", assembly.manifest.path, *["--update"] * assembly.is_update)
        lines.append(f"{'or ' if lines else ''}resolve it once, from a proposal or by hand: {command}")
    return Finding(f"{entry.ref} conflicts in {listed(result.conflicts)}", *lines, place=entry.place)


def _keep_or_skip(assembly: Assembly, result: EntryResult, hints: Hints) -> list[str]:
    entry = result.entry
    keep = hints.to_set(assembly, entry, "force", "REASON")
    if entry.backported_as:
        keep = f"remove its `backported-as`, and {keep}"
    return [
        f"to pick it all the same, {keep}",
        f"to leave it out, {hints.to_set(assembly, entry, 'skip', 'REASON')}",
    ]


def _names_finding(assembly: Assembly, result: EntryResult, hints: Hints) -> Finding:
    from relbranch.pick.undefined import suppliers_of  # Slow to import.

    repository, entry, (first, *others) = assembly.repository, result.entry, result.undefined
    lines = [f"also, {each.message}" for each in others[:_MOST_NAMES]]
    lines += [f"and {len(rest)} more, which `--json` lists"] if (rest := others[_MOST_NAMES:]) else []
    wanted = []
    for commit in suppliers_of(repository, result.undefined):
        names = listed(
            dict.fromkeys(each.name for each in result.undefined if commit in each.supplied_by), most=3
        )
        entry_of_it = next((each for each in assembly.entries if is_entry_of(repository, each, commit)), None)
        remark = f", whose entry is {entry_of_it.status}" if entry_of_it else ""
        lines.append(f"for {names} it needs {repository.label_and_title(commit)}{remark}")
        wanted += [] if entry_of_it else [commit]
    if wanted:
        lines.append(f"to take what it needs: {hints.to_add(assembly, entry, wanted)}")
    elif assembly.complete:
        command = manifest_command(
            "resolve", assembly.manifest.path, "--edit", entry.ref, *["--update"] * assembly.is_update
        )
        lines.append(f"to adapt it by hand: {command}")
    how = hints.to_set(
        assembly, entry, "allow-undefined", *dict.fromkeys(each.name for each in result.undefined)
    )
    return Finding(
        f"{entry.ref}: {first.message}", *lines, f"if it builds all the same, {how}", place=entry.place
    )


def _merge_finding(assembly: Assembly, entry: Entry, edits: Sequence[Problem], hints: Hints) -> Finding:
    merge, paths = short(edits[0].commits[0]), listed(dict.fromkeys(each.path for each in edits))
    return Finding(
        f"{entry.ref}: the merge {merge} does not change {paths} as its own commits do",
        f"to see the merge's own edits: git show --remerge-diff {merge}",
        *(f"to pick {what}, {hints.to_set(assembly, entry, 'as', form)}" for form, what in _FORMS.items()),
        place=entry.place,
    )
