"""A dry run as GitHub Actions shows it: annotations at the manifest's lines, and a step summary."""

from __future__ import annotations

import os
import secrets
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Literal, TextIO

from relbranch.commands.assembly import Assembly
from relbranch.errors import Place, RelbranchError
from relbranch.hints import keeping_options
from relbranch.markdown import code, prose, sentence, table
from relbranch.render.assembly import outcome, remarks, short_ref
from relbranch.wording import counted, printable, short

if TYPE_CHECKING:
    from relbranch.commands.check import DryRun

# Actions drops a larger summary, and says nothing.
SUMMARY_BYTES = 2**20

Level = Literal["error", "warning", "notice"]


@dataclass(frozen=True)
class Annotation:
    level: Level
    place: Place
    message: str
    hints: Sequence[str] = ()


class ActionsReport:
    def __init__(self) -> None:
        self._annotations: list[Annotation] = []
        self._sections: list[tuple[bool, list[str]]] = []

    def add_failure(self, manifest: Path, error: RelbranchError) -> None:
        self._add(manifest, "could not be checked", [], list(_errors(manifest, [error])))

    def add_result(self, run: DryRun) -> DryRun:
        assembly, findings, manifest = run.assembly, run.findings, run.assembly.manifest
        lead = f"{code(manifest.branch)} of {code(manifest.repo)}, on {code(short(assembly.base))}"
        rows = [
            (
                code(short_ref(result)),
                f"**{result.status}**" if result.status == "conflict" else result.status,
                prose("; ".join(filter(None, ["provisional" * result.provisional, outcome(result)]))),
            )
            for result in assembly.entries
        ]
        details = [f"{lead}, gives tree {code(short(assembly.tree))}." if assembly.complete else f"{lead}."]
        details += ["", *table(("Entry", "Status", "Details"), rows).split("\n")] if rows else []
        patches = [
            (code(each.consumer.name), code(patch.patch.path), patch.status)
            for each in run.consumers
            for patch in each.patches
        ]
        details += ["", *table(("Consumer", "Patch", "Status"), patches).split("\n")] if patches else []
        found = [*_errors(manifest.path, findings), *_warnings(assembly), *_consumer_warnings(run)]
        self._add(manifest.path, counted(len(findings), "finding") if findings else "ok", details, found)
        return run

    def annotations(self) -> Iterator[str]:
        for each in self._annotations:
            line = f",line={each.place.line}" if each.place.line else ""
            file = _escaped(_in_checkout(each.place.file)).replace(":", "%3A").replace(",", "%2C")
            text = "\n".join([each.message, *(f"hint: {hint}" for hint in each.hints)])
            yield f"::{each.level} title=relbranch,file={file}{line}::{_escaped(text)}"

    def summary(self, room: int) -> bytes:
        """Gives the Markdown, cut to `room` bytes. Manifests that failed come first, so a cut takes the others."""
        sections = sorted(self._sections, key=lambda section: section[0])
        text = "".join(f"{line}\n" for _, lines in sections for line in lines).encode()
        notice = b"\n\n_The rest is left out, to fit the limit of a summary. The log has it all._\n"
        return text if len(text) <= room else text[: max(room - len(notice), 0)].rpartition(b"\n")[0] + notice

    def _add(self, manifest: Path, verdict: str, details: list[str], annotations: list[Annotation]) -> None:
        self._annotations += annotations
        lines = [f"## {code(_in_checkout(manifest))}: {verdict}", ""]
        for each in annotations:
            if each.level == "notice":  # The table says the same.
                continue
            place = code(Place(Path(each.place.file.name), each.place.line))
            lines.append(f"- **{each.level.capitalize()}** at {place}: {sentence(each.message)}")
            lines += (f"  - {sentence(hint)}" for hint in each.hints)
        self._sections.append((verdict == "ok", [*lines, "", *details, ""]))


@contextmanager
def reporting_to_actions(stream: TextIO) -> Iterator[ActionsReport]:
    """Under Actions, suspends workflow commands during the block, and delivers the report when it ends."""
    report = ActionsReport()
    is_runner = os.environ.get("GITHUB_ACTIONS") == "true"
    # The runner obeys commands in the log, where we print other people's commit messages.
    resume = secrets.token_hex(16)
    if is_runner:
        _send(stream, [f"::stop-commands::{resume}"])
    try:
        # A hint in a runner's log is pasted on another machine, where the runner's paths mean nothing.
        with keeping_options(shared=() if is_runner else None):
            yield report
    finally:
        if is_runner:
            _send(stream, [f"::{resume}::", *report.annotations()])
        if path := os.environ.get("GITHUB_STEP_SUMMARY"):
            with open(path, "ab") as file:
                file.write(report.summary(SUMMARY_BYTES - file.tell()))


def _send(stream: TextIO, commands: Iterable[str]) -> None:
    stream.writelines(f"{command}\n" for command in commands)
    stream.flush()


def _errors(manifest: Path, errors: Iterable[RelbranchError]) -> Iterator[Annotation]:
    for fault in (fault for error in errors for fault in error.faults):
        yield Annotation("error", fault.place or Place(manifest), fault.message, fault.hints)


def _warnings(assembly: Assembly) -> Iterator[Annotation]:
    for each in remarks(assembly):
        if each.label != "temporary":
            yield Annotation("warning", each.place, each.message)
    for result in assembly.entries:
        if result.status in ("present", "empty"):
            yield Annotation(
                "notice", result.entry.place, f"{short_ref(result)} is left out: {result.evidence}"
            )


def _consumer_warnings(run: DryRun) -> Iterator[Annotation]:
    for result in run.consumers:
        unchecked = [f"not checked: {result.not_checked}"] if result.not_checked else []
        for warning in (*unchecked, *result.warnings):
            yield Annotation("warning", result.consumer.place, f"{result.consumer.name}: {warning}")


def _in_checkout(path: Path) -> str:
    """Gives the path from the root of the checkout, which is how an annotation names its file."""
    real, root = Path(os.path.realpath(path)), os.path.realpath(os.environ.get("GITHUB_WORKSPACE") or ".")
    return str(real.relative_to(root) if real.is_relative_to(root) else path)


def _escaped(text: str) -> str:
    return printable(text).replace("%", "%25").replace("\n", "%0A")
