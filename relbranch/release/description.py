"""The combined pull request's text, made from what was built."""

from __future__ import annotations

import itertools
import re
from collections.abc import Iterator, Mapping, Sequence

from relbranch.git.diffs import Size, sizes
from relbranch.history.backports import originals
from relbranch.history.changes import Change
from relbranch.history.repository import Repository
from relbranch.markdown import code, link, prose, sentence
from relbranch.names import PullRef, RepoName
from relbranch.pick.result import EntryResult, Pick
from relbranch.release.assembly import Assembly
from relbranch.wording import counted, listed, short
from relbranch.workspace import Workspace

GITHUB_BODY_LIMIT = 65_536


def describe(
    workspace: Workspace,
    assembly: Assembly,
    *,
    gates: str = "",
    limit: int = GITHUB_BODY_LIMIT,
    published: Mapping[str, str] | None = None,
) -> str:
    """`gates` is the Test Plan's Markdown. `published` maps built commits to their signed twins."""
    writer = _Writer(workspace.repository, assembly, published or {})
    sections = {
        "Motivation": writer.motivation(),
        "Commits": writer.commits(),
        "Notes": writer.notes(),
        "Test Plan": [
            *(f"- {prose(step)}" for step in workspace.manifest.pull_request.test_plan),
            "",
            *gates.splitlines(),
        ],
    }
    if not any(sections["Test Plan"]):
        sections["Test Plan"] = ["No gate has been run, and the manifest gives no test plan."]
    return _within(limit, {title: lines for title, lines in sections.items() if lines})


def _within(limit: int, sections: dict[str, list[str]]) -> str:
    """Cuts the longest section first, and says what it left out."""
    left_out = dict.fromkeys(sections, 0)
    lengths = {title: sum(len(line) + 1 for line in lines) for title, lines in sections.items()}
    notice = "\n\n_{} left out to fit GitHub's limit. `relbranch describe --full` prints all._"
    if sum(lengths.values()) + 20 * len(sections) > limit:
        while sum(lengths.values()) + (20 + len(notice)) * len(sections) > limit and any(lengths.values()):
            title = max(lengths, key=lengths.__getitem__)
            line = sections[title].pop()
            lengths[title] -= len(line) + 1
            left_out[title] += bool(line) and not line.startswith("###")
    blocks = []
    for title, lines in sections.items():
        what = counted(left_out[title], "more commit" if title == "Commits" else "more line")
        blocks.append(
            f"## {title}\n\n" + "\n".join(lines).strip() + (notice.format(what) if left_out[title] else "")
        )
    return "\n\n".join(blocks) + "\n"


class _Writer:
    def __init__(self, repository: Repository, assembly: Assembly, published: Mapping[str, str]) -> None:
        self.repository, self.store, self.assembly, self.published = (
            repository,
            repository.store,
            assembly,
            published,
        )
        self.manifest = assembly.manifest

    def motivation(self) -> list[str]:
        manifest, request = self.manifest, self.manifest.pull_request
        paragraphs = [prose(text) for text in re.split(r"\n\s*\n", request.motivation or "") if text]
        base = self._commit_link(self.assembly.base, manifest.repo)
        commits = counted(len(self.assembly.commits), "commit")
        paragraphs.append(f"This puts {commits} on {code(manifest.branch)}, starting from {base}.")
        if request.supersedes:
            paragraphs[-1] += f" It supersedes {listed(map(_pull_link, request.supersedes), most=100)}."
        return "\n\n".join(paragraphs).split("\n")

    def commits(self) -> list[str]:
        built = [(result, pick) for result in self.assembly.entries for pick in result.picks if pick.commit]
        if not built:
            return ["None: there was nothing to pick."]
        pairs = [
            trees
            for _, pick in built
            for trees in (
                self.repository.trees(pick.change),
                self.repository.trees(Change(pick.commit or "")),
            )
        ]
        measured = iter(sizes(self.store, pairs))
        lines, numbers = ["Oldest first."], itertools.count(1)
        has_groups = any(result.entry.group for result, _ in built)
        for group, members in itertools.groupby(built, key=lambda pair: pair[0].entry.group):
            lines += ["", f"### {prose(group or 'Other changes')}", ""] if has_groups else [""]
            for result, pick in members:
                lines.append(f"{next(numbers)}. {self._commit(result, pick, next(measured), next(measured))}")
        return lines

    def _commit(self, result: EntryResult, pick: Pick, source: Size, built: Size) -> str:
        assert pick.commit
        commit = self._commit_link(self.published.get(pick.commit, pick.commit), self.manifest.repo)
        is_upstreams = self._is_upstreams(result, pick)
        original = "upstream" if is_upstreams else "its source"
        fidelity = {
            "identical": f"as {original}: {built}",
            "partial": f"**partial**: {built}, where {original} has {source}",
            "adapted": f"**adapted**: {built}, where {original} has {source}",
        }[pick.fidelity or "identical"]
        subject = code(
            self.repository.title(pick.change.commit)
            if not pick.change.since
            else self.store.commit(pick.commit).subject
        )
        return f"{commit} {subject} ({self._source(result, pick)}; {fidelity})"

    def _is_upstreams(self, result: EntryResult, pick: Pick) -> bool:
        change = result.entry.change
        if isinstance(change, PullRef):
            return change.repo == self.manifest.upstream
        return not pick.change.patch and self.repository.is_upstream(pick.change.commit)

    def _source(self, result: EntryResult, pick: Pick) -> str:
        change, commit = result.entry.change, pick.change.commit
        if pick.change.patch:
            return f"from {code(change)}"
        if isinstance(change, PullRef):
            return f"from {_pull_link(change)}, {self._commit_link(commit, change.repo)}"
        if not self._is_upstreams(result, pick):
            return f"from {self._commit_link(commit, self.manifest.repo)}"
        pull = self.repository.pull_of(commit)
        return f"from {_pull_link(pull) + ', ' if pull else ''}{self._commit_link(commit, self.manifest.upstream)}"

    def notes(self) -> list[str]:
        by_kind: dict[str, list[str]] = {kind: [] for kind in _NOTE_KINDS}
        for result in self.assembly.entries:
            for kind, text in self._notes_on(result):
                by_kind[kind].append(f"- **{kind}:** {self._name(result)}{text}")
        own = [f"- {prose(note)}" for note in self.manifest.pull_request.notes]
        return [*itertools.chain(*by_kind.values()), *own]

    def _notes_on(self, result: EntryResult) -> Iterator[tuple[str, str]]:
        entry, origin = result.entry, result.origin
        if result.status == "present":
            yield "Already present", f", so not picked: {sentence(result.evidence)}"
        elif result.status == "empty":
            yield "Empty", f", so left out: {sentence(result.evidence)}"
        elif result.evidence and not entry.skip:
            yield "Already present", f", in part: {sentence(result.evidence)}"
        if origin and origin.head and result.commits and isinstance(entry.change, PullRef):
            head = self._commit_link(origin.head, entry.change.repo)
            yield "Unmerged", f" is picked from the pull request's head {head}, not from a merged commit."
        for pick in result.picks:
            for path, strategy in pick.strategies.items():
                yield "Resolved", f" conflicted in {code(path)}: {_STRATEGIES[strategy]} ({code(strategy)})."
            if pick.record:
                by_hand = [code(path) for path in pick.conflicts if path not in pick.strategies]
                what = (
                    f"conflicted in {listed(by_hand, most=20)}, and was resolved"
                    if by_hand
                    else "was adapted"
                )
                yield (
                    "Resolved",
                    f" {what} as recorded in {code(pick.record.relative_to(self.manifest.folder))}.",
                )
        if result.commits and not any(self._has_upstream_form(result, pick) for pick in result.picks):
            yield "Release-only", f" is not from {prose(self.manifest.upstream.text)}'s main line."
        reasons = (
            ("Skipped", entry.skip),
            ("Forced", entry.force),
            ("Temporary", entry.temporary),
            ("Note", entry.note),
        )
        yield from ((kind, f": {sentence(reason)}") for kind, reason in reasons if reason)
        yield from (("Advice", f": {sentence(advice.message)}") for advice in result.advice)
        yield from (("Warning", f": {sentence(warning)}") for warning in result.warnings)

    def _has_upstream_form(self, result: EntryResult, pick: Pick) -> bool:
        if self._is_upstreams(result, pick):
            return True
        if any(advice.kind == "landed" for advice in result.advice):
            return True
        repository = self.repository
        # Without upstream at hand, only a patch is known to be the release's own.
        return not pick.change.patch and (
            not repository.main
            or any(repository.is_upstream(each.commit) for each in originals(repository, pick.change.commit))
        )

    def _name(self, result: EntryResult) -> str:
        change, picks = result.entry.change, result.picks
        if isinstance(change, PullRef):
            name = _pull_link(change)
        elif len(picks) == 1 and not picks[0].change.patch:
            repo = self.manifest.upstream if self._is_upstreams(result, picks[0]) else self.manifest.repo
            name = self._commit_link(picks[0].change.commit, repo)
        else:
            name = code(change)
        needs_title = picks and (not result.commits or not isinstance(change, PullRef))
        return f"{name} {code(self.repository.title(picks[0].change.commit))}" if needs_title else name

    @staticmethod
    def _commit_link(commit: str, repo: RepoName) -> str:
        return link(code(short(commit)), repo.web_url and f"{repo.web_url}/commit/{commit}")


_NOTE_KINDS: Sequence[str] = (
    "Already present",
    "Empty",
    "Skipped",
    "Unmerged",
    "Resolved",
    "Forced",
    "Release-only",
    "Temporary",
    "Note",
    "Advice",
    "Warning",
)
_STRATEGIES = {
    "own-hunks": "only its own edits were applied",
    "ours": "the branch's side was kept",
    "theirs": "its side was taken",
    "union": "both sides were kept",
}


def _pull_link(pull: PullRef) -> str:
    return link(code(pull), pull.web_url)
